"""Every part that any source has named, and the other names that it goes by.

It only grows: a GPU that has fallen off the bus is in no listing, yet its Xid must find it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from graphsvc.graph.join.drawing import Properties
from graphsvc.model import names
from graphsvc.model.records import GpuRecord, HostRecord, NicRecord

# What a machine calls itself before it has been given a name.
NAMELESS = frozenset({"", "localhost", "ubuntu", "debian", "(none)", "127.0.0.1", "::1"})
# The one NIC drawn for a host that is known only from a coarse topology.
COARSE_NIC = "network"
_RDMA_DEVICE = re.compile(r"mlx\d|roce|rdmap|ibp\d|bnxt_re|ionic|irdma|hfi\d|efa")


def is_address(host: str) -> bool:
    """A host's name has lost its domain and its port by now."""
    return "." in host or ":" in host


@dataclass(slots=True)
class Gpu:
    host: str
    index: int
    uuid: str = ""
    pci: str = ""
    clique: str = ""
    nvlink: bool | None = None
    nics: tuple[str, ...] = ()  # the nearest
    logged_nics: tuple[str, ...] = ()  # those that a job was seen to use
    facts: Properties = field(default_factory=dict)
    name: str = field(init=False)  # one string, which all that name this GPU share

    def __post_init__(self) -> None:
        self.name = names.gpu(self.host, self.index)


@dataclass(slots=True)
class Nic:
    host: str
    device: str
    netdev: str = ""
    guid: str = ""
    mac: str = ""
    dpu: bool = False
    facts: Properties = field(default_factory=dict)

    @property
    def name(self) -> str:
        return names.nic(self.host, self.device)

    @property
    def stands_in(self) -> bool:
        """It is known as `HCA-1` or `eth2`, and not as the RDMA device that a GPU would name."""
        return self.netdev in ("", self.device) and not _RDMA_DEVICE.match(self.device)


@dataclass(slots=True)
class Host:
    host: str
    rack: str = ""
    building: str = ""
    nvlink_domain: str = ""
    aliases: tuple[str, ...] = ()
    facts: Properties = field(default_factory=dict)
    gpus: dict[int, Gpu] = field(default_factory=dict)
    nics: dict[str, Nic] = field(default_factory=dict)
    others: tuple[str, ...] = ()  # the names of its disks and NVSwitches
    storage: tuple[str, ...] = ()

    def nic(self, local: str) -> Nic | None:
        if not local or local in self.nics:
            return self.nics.get(local)
        return next((nic for nic in self.nics.values() if nic.netdev == local), None)

    def gpu_at(self, pci: str) -> Gpu | None:
        return next((gpu for gpu in self.gpus.values() if pci and gpu.pci == pci), None)

    def domain_of(self, gpu: Gpu) -> str:
        if self.nvlink_domain or gpu.clique:
            return f"nvlink/{self.nvlink_domain or gpu.clique}"
        if gpu.nvlink is False:
            return ""
        clique = next((other.clique for other in self.gpus.values() if other.clique), "")
        return f"nvlink/{clique or self.host}"


@dataclass(slots=True)
class Switch:
    name: str
    guid: str = ""
    tier: int | None = None
    facts: Properties = field(default_factory=dict)
    ports: set[str] = field(default_factory=set)


class Hardware:
    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.switches: dict[str, Switch] = {}
        self.gpu_by_uuid: dict[str, Gpu] = {}
        self.nic_by_address: dict[str, Nic] = {}  # GUIDs and MACs
        self.reported_addresses: set[str] = set()  # those that the host itself told us
        self.switch_by_guid: dict[str, Switch] = {}
        self.stray_gpus: dict[str, GpuRecord] = {}  # listed without an index, and not yet placed
        self.changed_hosts: set[str] = set()
        self.changed_switches: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._switch_by_short_name: dict[str, Switch] = {}
        self._ambiguous_racks: set[str] = set()

    def find_host(self, text: str) -> Host | None:
        short = names.short_host(text)
        return self.hosts.get(self._aliases.get(short, short))

    def host(self, text: str) -> Host:
        host = self.find_host(text)
        if host is None:
            short = names.short_host(text)
            host = self.hosts[short] = Host(short)
            self.changed_hosts.add(short)
        return host

    def gpu(self, host: Host, index: int) -> Gpu:
        if index not in host.gpus:
            host.gpus[index] = Gpu(host.host, index)
            self.changed_hosts.add(host.host)
        return host.gpus[index]

    def nic(self, host: Host, local: str) -> Nic:
        nic = host.nic(local)
        if nic is None:
            nic = host.nics[local] = Nic(host.host, local)
            self.changed_hosts.add(host.host)
        return nic

    def find_switch(self, text: str) -> Switch | None:
        known = self._switch_by_short_name.get(names.short_host(text))
        if known and known.facts.get("address") == text:
            return known
        return self.switches.get(text) or known

    def switch(self, name: str) -> Switch:
        if name not in self.switches:
            self.switches[name] = Switch(name)
            self._switch_by_short_name.setdefault(names.short_host(name), self.switches[name])
            self.changed_switches.add(name)
        return self.switches[name]

    def note_address(self, switch: Switch) -> None:
        """snmp_exporter knows a switch only by the address that LLDP gives for it."""
        address = names.short_host(str(switch.facts.get("address", "")))
        if address and address != switch.name:
            self._switch_by_short_name[address] = switch

    def port(self, switch: Switch, local: str) -> str:
        if local not in switch.ports:
            switch.ports.add(local)
            self.changed_switches.add(switch.name)
        return names.port(switch.name, local)

    def rack_of(self, host: Host) -> str:
        """Two buildings may each have a rack `r01`."""
        if host.rack in self._ambiguous_racks and host.building:
            return f"{host.building}-{host.rack}"
        return host.rack

    def note(self, part: Host | Gpu | Nic, **values: Any) -> None:
        """Takes in what a source says about a part. What it does not say stays as it was."""
        for key, value in values.items():
            if key == "facts" and value:
                value = part.facts | value
            if (value or value is False) and getattr(part, key) != value:
                setattr(part, key, value)
                self.changed_hosts.add(part.host)

    def identify_gpu(self, gpu: Gpu, uuid: str) -> None:
        if not uuid or gpu.uuid == uuid:
            return
        if former := self.gpu_by_uuid.get(uuid):
            former.uuid = ""
            self.changed_hosts.add(former.host)
        if gpu.uuid:
            del self.gpu_by_uuid[gpu.uuid]
            gpu.facts = {}
        self.gpu_by_uuid[uuid] = gpu
        self.note(gpu, uuid=uuid)

    def add_hosts(self, records: list[HostRecord]) -> None:
        for record in records:
            self._add_aliases(record)
        for record in records:
            self.note(
                self.host(record.host),
                rack=record.rack,
                building=record.building,
                nvlink_domain=record.nvlink_domain,
                facts=record.facts,
            )
        if records:
            self._find_ambiguous_racks()

    def _add_aliases(self, record: HostRecord) -> None:
        aliases = {names.short_host(alias) for alias in record.aliases} - NAMELESS
        if not aliases:
            return
        host = self.host(record.host)
        # A container and a machine that are reached at one address are one host.
        for other in filter(None, map(self.find_host, sorted(aliases))):
            if names.stands_in(host.host) and not names.stands_in(other.host):
                host, other = other, host
            if names.stands_in(other.host) and not names.stands_in(host.host):
                aliases.update((other.host, *other.aliases, *host.aliases))
        aliases.discard(host.host)
        for alias in aliases:
            self._aliases[alias] = host.host
            self.hosts.pop(alias, None)
        self.note(host, aliases=tuple(sorted(aliases)))

    def _find_ambiguous_racks(self) -> None:
        buildings = defaultdict(set)
        for host in self.hosts.values():
            if host.rack and host.building:
                buildings[host.rack].add(host.building)
        ambiguous = {rack for rack, found in buildings.items() if len(found) > 1}
        if ambiguous != self._ambiguous_racks:
            self._ambiguous_racks = ambiguous
            self.changed_hosts.update(self.hosts)

    def add_gpus(self, records: Iterable[GpuRecord]) -> None:
        records = list(records)
        self._merge_hosts_that_share_gpus(records)
        placed: set[str] = set()
        # New GPUs go first: they show that their host is real, and not a pod that sees a known one.
        for record in sorted(records, key=lambda r: (r.index is None, r.uuid in self.gpu_by_uuid)):
            gpu = self.find_gpu(record.uuid)
            # A container, or a driver that has lost a GPU, numbers the same one otherwise.
            if not (
                gpu
                and record.uuid in placed
                and self.find_host(record.host) is self.hosts[gpu.host]
            ):
                gpu = self._gpu_of(record)
            key = f"{record.host} {record.uuid or record.pci}"
            if gpu is None:
                self.stray_gpus[key] = record
                continue
            self.stray_gpus.pop(key, None)
            self.identify_gpu(gpu, record.uuid)
            placed.add(record.uuid)
            host = self.hosts[gpu.host]
            self.note(
                gpu,
                pci=record.pci,
                clique=record.clique,
                nvlink=record.nvlink,
                nics=tuple(self.nic(host, local).device for local in record.nics),
                facts=record.facts,
            )

    def _merge_hosts_that_share_gpus(self, records: list[GpuRecord]) -> None:
        """One UUID is one GPU, so two names that list the same GPUs are one host.

        A GPU that was moved leaves the others behind, or is listed only later.
        """
        uuids: defaultdict[str, set[str]] = defaultdict(set)
        for record in records:
            if record.uuid and record.host not in NAMELESS:
                known = self.find_host(record.host)
                uuids[known.host if known else record.host].add(record.uuid)

        def doubt(name: str) -> tuple[bool, bool, bool, int, str]:
            host = self.hosts.get(name)
            is_told_of = bool(host and (host.gpus or host.rack or host.facts))
            return names.stands_in(name), is_address(name), not is_told_of, len(name), name

        holder: dict[str, str] = {}
        for name in sorted(uuids, key=doubt):
            own = uuids[name]
            listed = {holder[uuid] for uuid in own if uuid in holder}
            earlier = {gpu.host for uuid in own if (gpu := self.find_gpu(uuid))} - {name}
            for other in sorted(listed or earlier):
                is_twin = len(own) > 1 and uuids.get(other) == own
                if names.stands_in(other) and other not in uuids:
                    self._add_alias(other, name)
                elif names.stands_in(name) or is_twin:
                    self._add_alias(name, other)
                    break
            else:
                holder |= dict.fromkeys(own, name)

    def _add_alias(self, alias: str, name: str) -> None:
        others = self.hosts[alias].aliases if alias in self.hosts else ()
        self._add_aliases(HostRecord(name, aliases=(alias, *others, *self.host(name).aliases)))

    def _gpu_of(self, record: GpuRecord) -> Gpu | None:
        same = self.find_gpu(record.uuid)
        if same and (record.index is None or not self.find_host(record.host)):
            return same
        if not record.host:
            return None
        host = self.host(record.host)
        return host.gpu_at(record.pci) if record.index is None else self.gpu(host, record.index)

    def find_gpu(self, uuid: str) -> Gpu | None:
        gpu = self.gpu_by_uuid.get(uuid)
        return gpu if gpu and gpu.host in self.hosts else None

    def find_nic(self, address: str) -> Nic | None:
        nic = self.nic_by_address.get(address.lower())
        host = self.hosts.get(nic.host) if nic else None
        return nic if nic and host and host.nics.get(nic.device) is nic else None

    def add_nics(self, records: Iterable[NicRecord]) -> None:
        for record in sorted(records, key=lambda record: not record.device):
            if not record.host or not (record.device or record.netdev):
                continue
            host = self.host(record.host)
            nic = self.nic(host, record.device or record.netdev)
            addresses = [each.lower() for each in (*record.guids, record.mac) if each]
            self._drop_placeholders(host, nic, record.netdev, addresses)
            self.nic_by_address.update(dict.fromkeys(addresses, nic))
            self.reported_addresses.update(addresses)
            self.note(
                nic,
                netdev=record.netdev,
                guid="" if nic.guid in record.guids else next(iter(record.guids), ""),
                mac=record.mac.lower(),
                dpu=record.dpu or None,
                facts=record.facts,
            )

    def _drop_placeholders(self, host: Host, nic: Nic, netdev: str, addresses: list[str]) -> None:
        """`eth2` or `HCA-1` has turned out to be `mlx5_0`."""
        if netdev != nic.device:
            host.nics.pop(netdev, None)
        for address in addresses:
            other = self.find_nic(address)
            if other and other is not nic and other.stands_in:
                del self.hosts[other.host].nics[other.device]
