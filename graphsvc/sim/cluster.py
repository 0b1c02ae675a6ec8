"""The hardware, as arrays.

Cable `c` has the ends `2c` (nearer the hosts) and `2c + 1`, so `end ^ 1` is the far end. An end
also stands for the direction in which it sends. The NICs' cables come first: NIC `n` is end `2n`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.sim.scenario import Fabric

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

NIC = -1  # in `end_switch`
DOMAIN_HOSTS, SLICE_HOSTS = 18, 16
DISK = "nvme1n1"
_GPU_BUSES = (0x18, 0x2A, 0x3A, 0x5D, 0x9A, 0xAB, 0xBA, 0xDB)


@dataclass
class Cluster:
    fabric: Fabric
    hosts: list[str]
    gpus_per_host: int
    nics_per_host: int
    host_rack: Ints
    host_building: Ints
    switches: list[str]
    switch_tier: Ints  # a leaf is 1
    end_switch: Ints
    end_port: Ints
    cable_gbps: Floats

    @property
    def gpus(self) -> int:
        return len(self.hosts) * self.gpus_per_host

    @property
    def nics(self) -> int:
        return len(self.hosts) * self.nics_per_host

    @property
    def ends(self) -> int:
        return len(self.end_switch)

    @property
    def ethernet(self) -> bool:
        return self.fabric == "roce"

    @property
    def model(self) -> str:
        return "NVIDIA GB200" if self.fabric == "nvl72" else "NVIDIA H100 80GB HBM3"

    @cached_property
    def gpu_host(self) -> Ints:
        return np.arange(self.gpus) // self.gpus_per_host

    @cached_property
    def gpu_domain(self) -> Ints:
        return self.gpu_host // DOMAIN_HOSTS if self.fabric == "nvl72" else self.gpu_host

    @cached_property
    def gpu_nics(self) -> Ints:
        """One row a GPU: the NICs that it sends through."""
        first = np.arange(self.gpus) * self.nics_per_host // self.gpus_per_host
        return first[:, None] + np.arange(max(1, self.nics_per_host // self.gpus_per_host))

    @cached_property
    def end_tier(self) -> Ints:
        return np.where(self.end_switch == NIC, 0, self.switch_tier[self.end_switch])

    @cached_property
    def nic_ends(self) -> Ints:
        return 2 * np.arange(self.nics)

    @cached_property
    def port_ends(self) -> Ints:
        ends = np.flatnonzero(self.end_switch != NIC)
        return ends[np.lexsort((self.end_port[ends], self.end_switch[ends]))]

    @cached_property
    def end_gbps(self) -> Floats:
        return np.repeat(self.cable_gbps, 2)

    def gpus_of(self, hosts: Ints) -> Ints:
        return (hosts[:, None] * self.gpus_per_host + np.arange(self.gpus_per_host)).ravel()

    def host_of_gpu(self, gpu: int) -> str:
        return self.hosts[gpu // self.gpus_per_host]

    def host_of_nic(self, nic: int) -> str:
        return self.hosts[nic // self.nics_per_host]

    def device(self, nic: int) -> str:
        return f"mlx5_{nic % self.nics_per_host}"

    def netdev(self, nic: int) -> str:
        return f"{'eth' if self.ethernet else 'ib'}{nic % self.nics_per_host + 1}"

    def bus(self, gpu: int) -> int:
        return _GPU_BUSES[gpu % self.gpus_per_host]

    def uuid(self, gpu: int) -> str:
        return f"GPU-{(gpu + 1) * 2654435761 % 2**32:08x}-51ab-4c0d-9e2f-{gpu:012x}"

    def nic_guid(self, nic: int) -> int:
        return 0xA088C20300000000 + 2 * nic

    def switch_guid(self, switch: int) -> int:
        return 0xFC6A1C0300000000 + 0x40 * switch

    def port(self, end: int) -> str:
        return f"{'swp' if self.ethernet else ''}{self.end_port[end]}"

    def rack(self, host: int) -> str:
        return f"r{self.host_rack[host] + 1:03d}"

    def domain(self, gpu: int) -> str:
        if self.fabric == "nvl72":
            return f"block{self.gpu_domain[gpu] + 1:03d}"
        return self.host_of_gpu(gpu)

    def gpu_name(self, gpu: int) -> str:
        return names.gpu(self.host_of_gpu(gpu), gpu % self.gpus_per_host)

    def end_name(self, end: int) -> str:
        if self.end_switch[end] == NIC:
            return names.nic(self.host_of_nic(end // 2), self.device(end // 2))
        return names.port(self.switches[self.end_switch[end]], self.port(end))

    def link_name(self, end: int) -> str:
        return names.link(self.end_name(end), self.end_name(end ^ 1))

    def find_gpu(self, name: str) -> int:
        host, index = names.owner_of(name), names.local_of(name)
        if host not in self.hosts or index not in map(str, range(self.gpus_per_host)):
            raise InputError(f"the simulated cluster has no GPU called {name!r}")
        return self.hosts.index(host) * self.gpus_per_host + int(index)
