"""The metrics that each exporter publishes, and their labels."""

from typing import Literal, NamedTuple, TypeAlias

from graphsvc.model.records import PartRef
from graphsvc.model.signals import SIGNALS
from graphsvc.sim.cluster import DISK, Cluster
from graphsvc.sim.scenario import Scenario

Space: TypeAlias = Literal["gpu", "nic", "netdev", "port", "disk", "host", "mount", "bmc"]
Labels: TypeAlias = dict[str, str]
DEFAULT, USUAL, FULL = 0, 1, 2
STORAGE = "nfs1:/datasets"


class Metric(NamedTuple):
    name: str
    space: Space
    signal: str
    level: int = DEFAULT
    scale: float = 1.0  # the published value for 1 of the signal
    digits: int = 0
    lane: str = ""  # tells it from other series of the same part and signal

    @property
    def counter(self) -> bool:
        return SIGNALS[self.signal].counter


_GBPS = 1e9 / 8
_HOSTS = (
    Metric("DCGM_FI_DEV_SM_CLOCK", "gpu", "clock"),
    Metric("DCGM_FI_DEV_GPU_TEMP", "gpu", "temperature"),
    Metric("DCGM_FI_DEV_POWER_USAGE", "gpu", "power", digits=3),
    Metric("DCGM_FI_DEV_GPU_UTIL", "gpu", "utilization", scale=100),
    Metric("DCGM_FI_DEV_FB_USED", "gpu", "memory_used"),
    Metric("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "gpu", "tensor_activity", digits=4),
    Metric("DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "gpu", "pcie_replays"),
    Metric("DCGM_FI_DEV_XID_ERRORS", "gpu", "last_xid"),
    Metric("DCGM_FI_DEV_CLOCKS_EVENT_REASONS", "gpu", "clock_events", USUAL),
    Metric("DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", "gpu", "nvlink_errors", USUAL),
    Metric("DCGM_FI_DEV_POWER_MGMT_LIMIT", "gpu", "power_limit", USUAL),
    Metric("DCGM_FI_DEV_MEM_CLOCK", "gpu", "memory_clock", FULL),
    Metric("DCGM_FI_DEV_MEMORY_TEMP", "gpu", "memory_temperature", FULL),
    Metric("DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", "gpu", "ecc_corrected", FULL),
    Metric("DCGM_FI_DEV_PCIE_LINK_WIDTH", "gpu", "pcie_width", FULL),
    Metric("node_disk_writes_completed_total", "disk", "disk_writes"),
    Metric("node_disk_write_time_seconds_total", "disk", "disk_write_time", digits=3),
    Metric("node_pressure_cpu_waiting_seconds_total", "host", "cpu_pressure", digits=3),
    Metric(
        "node_mountstats_nfs_operations_requests_total", "mount", "storage_requests", lane=STORAGE
    ),
    Metric(
        "node_mountstats_nfs_operations_request_time_seconds_total",
        "mount",
        "storage_wait",
        digits=3,
        lane=STORAGE,
    ),
    Metric("ipmi_temperature_celsius", "bmc", "inlet_temperature", FULL),
    Metric("node_infiniband_port_data_transmitted_bytes_total", "nic", "sent_bytes"),
    Metric("node_infiniband_link_downed_total", "nic", "link_downs"),
    Metric("node_infiniband_rate_bytes_per_second", "nic", "link_speed", scale=_GBPS),
    Metric("node_infiniband_port_data_received_bytes_total", "nic", "received_bytes", FULL),
    Metric("node_infiniband_port_discards_transmitted_total", "nic", "discards", FULL),
    Metric("node_infiniband_packet_sequence_errors_total", "nic", "retransmits", USUAL),
    Metric("node_infiniband_rp_cnp_packets_handled_total", "nic", "slowdown_requests", FULL),
)
_IB_PORT = "infiniband_switch_port"
_INFINIBAND = (
    Metric("node_infiniband_symbol_error_total", "nic", "link_errors"),
    Metric("node_infiniband_port_transmit_wait_total", "nic", "send_wait"),
    Metric("node_infiniband_state_id", "nic", "link_up", FULL, scale=4),
    Metric(f"{_IB_PORT}_transmit_data_bytes_total", "port", "sent_bytes"),
    Metric(f"{_IB_PORT}_symbol_error_total", "port", "link_errors"),
    Metric(f"{_IB_PORT}_link_downed_total", "port", "link_downs"),
    Metric(f"{_IB_PORT}_rate_bytes_per_second", "port", "link_speed", scale=_GBPS),
    Metric(f"{_IB_PORT}_transmit_wait_total", "port", "send_wait"),
    Metric(f"{_IB_PORT}_receive_data_bytes_total", "port", "received_bytes", FULL),
    Metric(f"{_IB_PORT}_transmit_discards_total", "port", "discards", FULL),
    Metric(f"{_IB_PORT}_receive_errors_total", "port", "link_errors", FULL, lane="packets"),
)
_SPECTRUM = "nvswitch_interface"
_ETHERNET = (
    Metric("node_ethtool_received_crc_errors_phy", "netdev", "link_errors"),
    Metric("node_ethtool_received_prio3_pause", "netdev", "pauses_received"),
    Metric("node_ethtool_transmitted_prio3_pause", "netdev", "pauses_sent"),
    Metric(f"{_SPECTRUM}_if_out_octets", "port", "sent_bytes"),
    Metric(f"{_SPECTRUM}_dot3_stats_fcs_errors", "port", "link_errors"),
    Metric(f"{_SPECTRUM}_carrier_down_changes_total", "port", "link_downs"),
    Metric(f"{_SPECTRUM}_oper_aggregate_speed", "port", "link_speed", scale=1e9),
    Metric(f"{_SPECTRUM}_sp_rx_pause", "port", "pauses_received"),
    Metric(f"{_SPECTRUM}_sp_tx_pause", "port", "pauses_sent"),
    Metric(f"{_SPECTRUM}_if_in_octets", "port", "received_bytes", FULL),
    Metric(f"{_SPECTRUM}_phy_stats_raw_ber", "port", "raw_ber", FULL, digits=12),
)


def metrics_of(scenario: Scenario) -> list[Metric]:
    level = ("default", "usual", "full").index(scenario.series)
    fabric = _ETHERNET if scenario.fabric == "roce" else _INFINIBAND
    return [metric for metric in (*_HOSTS, *fabric) if metric.level <= level]


class Labeller:
    """Describes the series of each space. Ports are in the order of `Cluster.port_ends`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def size(self, space: Space) -> int:
        cluster = self._cluster
        sizes = {"gpu": cluster.gpus, "nic": cluster.nics, "netdev": cluster.nics}
        return len(cluster.port_ends) if space == "port" else sizes.get(space, len(cluster.hosts))

    def labels(self, space: Space, index: int) -> Labels:
        part = self._part(space, index)
        if space == "gpu":
            return {
                "gpu": part.local,
                "UUID": part.uid,
                "pci_bus_id": f"0000{part.pci.upper()}.0",
                "device": f"nvidia{part.local}",
                "modelName": self._cluster.model,
                "Hostname": part.owner,
                "instance": f"{part.owner}:9400",
                "job": "dcgm",
            }
        if space == "port" and self._cluster.ethernet:
            return {"interface": part.local, "instance": part.owner, "job": "switches"}
        if space == "port":
            return {"guid": part.uid, "port": part.local, "instance": "sm1:9315", "job": "fabric"}
        if space == "bmc":
            return {"id": "1", "name": "Inlet Temp", "instance": part.owner, "job": "ipmi"}
        own = {
            "nic": {"device": part.local, "port": "1"},
            "host": {},
            "mount": {"export": STORAGE, "operation": "READ", "protocol": "tcp"},
        }.get(space, {"device": part.local})
        return own | {"instance": f"{part.owner}:9100", "job": "node"}

    def parts(self, space: Space) -> list[PartRef]:
        return [self._part(space, index) for index in range(self.size(space))]

    def _part(self, space: Space, index: int) -> PartRef:
        cluster = self._cluster
        if space == "gpu":
            local, pci = str(index % cluster.gpus_per_host), f"0000:{cluster.bus(index):02x}:00"
            return PartRef("gpu", cluster.host_of_gpu(index), local, cluster.uuid(index), pci)
        if space in ("nic", "netdev"):
            local = cluster.device(index) if space == "nic" else cluster.netdev(index)
            return PartRef("nic", cluster.host_of_nic(index), local)
        if space == "port":
            end = int(cluster.port_ends[index])
            switch = int(cluster.end_switch[end])
            if cluster.ethernet:
                return PartRef("port", cluster.switches[switch], cluster.port(end))
            return PartRef("port", "", cluster.port(end), f"0x{cluster.switch_guid(switch):016x}")
        if space == "disk":
            return PartRef("disk", cluster.hosts[index], DISK)
        return PartRef("host", cluster.hosts[index])
