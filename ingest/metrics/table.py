"""Every metric that is understood without configuration. `# TYPE` lines are never trusted."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.model.errors import ConfigError
from graphsvc.model.signals import SIGNALS, Signal

__all__ = ["METRICS", "Metric", "Table", "name_patterns", "name_regex", "signals_with"]

_GBPS_OF_BYTES = 8e-9
_MAX_4, _MAX_8, _MAX_16, _MAX_32 = (2**bits - 1 for bits in (4, 8, 16, 32))


def _exporter(prefix: str, part: str, *rows: tuple[Any, ...], **common: Any) -> list[Metric]:
    """Each row is a name without the prefix, a signal and, perhaps, a dict of other fields."""
    return [
        Metric(f"{prefix}(?:{name})" if "|" in name else prefix + name, part, signal, **fields)
        for name, signal, *more in rows
        for fields in [common | dict(*more)]
    ]


_DCGM = _exporter(
    "DCGM_FI_",
    "gpu",
    ("DEV_SM_CLOCK", "clock"),
    ("DEV_MEM_CLOCK", "memory_clock"),
    ("DEV_GPU_TEMP|DEV_GPU_TEMP_CELSIUS", "temperature"),
    ("DEV_MEMORY_TEMP|DEV_MEMORY_TEMP_CELSIUS", "memory_temperature"),
    ("DEV_POWER_USAGE|DEV_BOARD_POWER_WATTS", "power"),
    ("DEV_(ENFORCED_POWER|POWER_MGMT)_LIMIT", "power_limit"),
    # The new name is an alias of the same field, so it is still a percentage.
    ("DEV_GPU_UTIL|DEV_GPU_UTIL_RATIO", "utilization", {"scale": 0.01}),
    ("PROF_PIPE_TENSOR_ACTIVE|PROF_TENSOR_UTIL_RATIO", "tensor_activity"),
    ("PROF_SM_ACTIVE|PROF_SM_UTIL_RATIO", "core_activity"),
    ("DEV_FB_USED", "memory_used"),
    ("DEV_CLOCKS_EVENT_REASONS|DEV_CLOCK_THROTTLE_REASONS", "clock_events"),
    ("DEV_THERMAL_VIOLATION", "thermal_throttling", {"scale": 1e-9}),
    ("DEV_POWER_VIOLATION", "power_throttling", {"scale": 1e-9}),
    ("DEV_PCIE_REPLAY_COUNTER|DEV_PCIE_REPLAY_TOTAL", "pcie_replays"),
    ("DEV_PCIE_LINK_WIDTH", "pcie_width"),
    ("DEV_XID_ERRORS?", "last_xid"),
    ("DEV_ECC_SBE_VOL_TOTAL", "ecc_corrected"),
    ("DEV_ECC_DBE_VOL_TOTAL", "ecc_uncorrected"),
    ("DEV_CORRECTABLE_REMAPPED_ROWS", "rows_remapped", {"term": "correctable"}),
    ("DEV_UNCORRECTABLE_REMAPPED_ROWS", "rows_remapped", {"term": "uncorrectable"}),
    ("DEV_ROW_REMAP_FAILURE", "remap_failed"),
    ("DEV_NVLINK_(CRC_FLIT|CRC_DATA|REPLAY|RECOVERY)_ERROR(?:_COUNT)?_TOTAL", "nvlink_errors"),
    ("DEV_NVLINK_COUNT_(RX_ERRORS|LINK_RECOVERY_EVENTS)", "nvlink_errors"),
)

_AMD = _exporter(
    "(?:amd_)?",
    "gpu",
    ("gpu_clock", "clock", {"where": {"clock_type": "system|.*_SYSTEM"}, "lane": "clock_index"}),
    ("gpu_clock", "memory_clock", {"where": {"clock_type": "memory|.*_MEMORY"}}),
    ("gpu_junction_temperature", "temperature"),
    ("gpu_memory_temperature", "memory_temperature"),
    ("gpu_power_usage|gpu_package_power", "power"),
    ("gpu_gfx_activity", "utilization", {"scale": 0.01}),
    ("gpu_used_vram", "memory_used"),
    ("pcie_replay_count", "pcie_replays"),
    ("gpu_ecc_correct_total", "ecc_corrected"),
    ("gpu_ecc_uncorrect_total", "ecc_uncorrected"),
    ("gpu_ecc_(correct|uncorrect)_xgmi_wafl", "nvlink_errors"),
)

_AGENT = [
    Metric("graphsvc_gpu_processes", "gpu", "processes"),
    Metric("graphsvc_gpu_nvlinks_down", "gpu", "nvlinks_down"),
    # A lost GPU has only this series. As a reading, it would pass for telemetry.
    Metric("graphsvc_gpu_up", "gpu", ""),
    Metric("graphsvc_gpu_info", "gpu", ""),
    Metric("graphsvc_nic_info", "nic", ""),
]

# An InfiniBand port's counters: the signal, its term, where the classic counter sticks, and its
# name in node_exporter, in treydock's exporter and in guilbaults'.
_PORT_COUNTERS = (
    ("link_errors", "symbol", _MAX_16, "symbol_error", "symbol_error", "symbolerrorcounter"),
    ("link_errors", "receive", _MAX_16, "port_errors_received", "receive_errors", "portrcverrors"),
    (
        *("link_errors", "recovery", _MAX_8),
        *("link_error_recovery", "link_error_recovery", "linkerrorrecoverycounter"),
    ),
    (
        *("link_errors", "integrity", _MAX_4),
        *("local_link_integrity_errors", "local_link_integrity_errors", "locallinkintegrityerrors"),
    ),
    ("link_downs", "", _MAX_8, "link_downed", "link_downed", "linkdownedcounter"),
    ("send_wait", "", _MAX_32, "port_transmit_wait", "transmit_wait", "portxmitwait"),
    (
        *("discards", "sent", _MAX_16),
        *("port_discards_transmitted", "transmit_discards", "portxmitdiscards"),
    ),
)


def _port_counters(spelling: int) -> list[tuple[Any, ...]]:
    return [
        (f"{names[spelling]}_total", signal, {"term": term, "saturates": most})
        for signal, term, most, *names in _PORT_COUNTERS
    ]


_NODE_INFINIBAND = _exporter(
    "node_infiniband_",
    "nic",
    *_port_counters(0),
    ("port_data_transmitted_bytes_total", "sent_bytes", {"saturates": 4 * _MAX_32}),
    ("port_data_received_bytes_total", "received_bytes", {"saturates": 4 * _MAX_32}),
    ("rate_bytes_per_second", "link_speed", {"scale": _GBPS_OF_BYTES}),
    ("state_id", "link_up", {"equals": 4}),
    ("np_ecn_marked_roce_packets_received_total", "ecn_marks"),
    ("rp_cnp_packets_handled_total", "slowdown_requests"),
    ("out_of_buffer_drops_total", "discards", {"term": "buffer"}),
    ("(packet_sequence_errors|local_ack_timeout_errors|roce_adp_retransmits)_total", "retransmits"),
    ("info", ""),
)

_ETHTOOL = _exporter(
    "node_ethtool_",
    "nic",
    ("received_(prio[0-9]+|global)_pause", "pauses_received"),
    ("transmitted_(prio[0-9]+|global)_pause", "pauses_sent"),
    ("received_(prio[0-9]+|global)_pause_duration", "paused_time", {"scale": 1e-6}),
    ("transmitted_(prio[0-9]+|global)_pause_duration", "pausing_time", {"scale": 1e-6}),
    ("received_(prio[0-9]+)_discards", "discards"),
    ("transmitted_discards_phy", "discards", {"term": "sent"}),
    ("received_crc_errors_phy", "link_errors", {"term": "receive"}),
    ("received_symbol_err_phy", "link_errors", {"term": "symbol"}),
    ("link_down_events_phy", "link_downs"),
    ("transmitted_bytes_phy", "sent_bytes"),
    ("received_bytes_phy", "received_bytes"),
)

_DISKS = _exporter(
    "node_disk_",
    "disk",
    ("write_time_seconds_total", "disk_write_time"),
    ("writes_completed_total", "disk_writes"),
    ("read_time_seconds_total", "disk_read_time"),
    ("reads_completed_total", "disk_reads"),
    # Device-mapper volumes repeat the I/O of the disks below them.
    where={"device": r"(?!dm-|(?:loop|z?ram|sr)\d).+"},
)

_HOSTS = [
    Metric("node_pressure_cpu_waiting_seconds_total", "host", "cpu_pressure"),
    Metric("node_pressure_io_waiting_seconds_total", "host", "io_pressure"),
    *_exporter(
        "node_mountstats_nfs_operations_",
        "host",
        ("request_time_seconds_total", "storage_wait"),
        ("requests_total", "storage_requests"),
        lane="export",
        total_over=("operation", "protocol", "mountaddr"),
    ),
    # Lustre servers time each client. Whatever the name says, the unit is microseconds.
    *_exporter(
        "lustre_client_export_",
        "host",
        ("milliseconds_total", "storage_wait", {"scale": 1e-6}),
        ("stats", "storage_requests"),
        owner="nid",
        lane="target",
        total_over=("name", "target"),
        where={"units": "usecs?"},
    ),
    *_exporter(
        "ipmi_",
        "host",
        ("dcmi_power_consumption(?:_current)?_watts", "host_power"),
        ("fan_speed_rpm", "fan_speed", {"lane": ("name", "id")}),
        (
            "temperature_celsius",
            "inlet_temperature",
            {"lane": ("name", "id"), "where": {"name": "(?i)(?!.*psu).*(?:inlet|ambient).*"}},
        ),
    ),
]

_TREYDOCK_PORTS = _exporter(
    "infiniband_switch_",
    "port",
    *((f"port_{name}", *rest) for name, *rest in _port_counters(1)),
    ("port_transmit_data_bytes_total", "sent_bytes"),
    ("port_receive_data_bytes_total", "received_bytes"),
    ("port_rate_bytes_per_second", "link_speed", {"scale": _GBPS_OF_BYTES}),
    ("uplink_info", ""),
)
_TREYDOCK_HCAS = [
    *(replace(row, name=row.name.replace("switch", "hca"), part="nic") for row in _TREYDOCK_PORTS),
    Metric("infiniband_hca_rate_bytes_per_second", "nic", "link_speed", scale=_GBPS_OF_BYTES),
]

_GUILBAULTS = [
    row
    for part, component in (("port", "switch"), ("nic", "ca"))
    for row in _exporter(
        "infiniband_",
        part,
        *_port_counters(2),
        ("portxmitdata_total", "sent_bytes", {"scale": 4, "saturates": _MAX_32}),
        ("portrcvdata_total", "received_bytes", {"scale": 4, "saturates": _MAX_32}),
        where={"component": component},
    )
]

_PRIORITY = {"lane": ("sp", "priority", "pg", "tc")}
_SPECTRUM = [
    *_exporter(
        "nvswitch_interface_",
        "port",
        ("if_out_octets", "sent_bytes"),
        ("if_in_octets", "received_bytes"),
        ("dot3_stats_fcs_errors", "link_errors", {"term": "receive"}),
        ("dot3_stats_symbol_errors", "link_errors", {"term": "symbol"}),
        ("if_out_discards", "discards", {"term": "sent"}),
        ("if_in_discards", "discards", {"term": "received"}),
        ("sp_rx_pause", "pauses_received", _PRIORITY),
        ("sp_tx_pause", "pauses_sent", _PRIORITY),
        ("dot3_in_pause_frames", "pauses_received", {"term": "global"}),
        ("dot3_out_pause_frames", "pauses_sent", {"term": "global"}),
        ("sp_rx_pause_duration", "paused_time", _PRIORITY | {"scale": 1e-6}),
        ("sp_tx_pause_duration", "pausing_time", _PRIORITY | {"scale": 1e-6}),
        ("tc_tx_ecn_marked_tc", "ecn_marks", _PRIORITY),
        ("tx_wait", "send_wait"),
        ("carrier_down_changes_total", "link_downs"),
        ("oper_aggregate_speed", "link_speed", {"scale": 1e-9}),
        ("oper_state", "link_up", {"equals": 1}),
        ("phy_stats_raw_ber", "raw_ber", {"lane": "lane"}),
        ("phy_stats_effective_ber", "effective_ber"),
    ),
    *_exporter(
        "nv(?:switch_)?platform_transceiver_",
        "port",
        ("temperature", "module_temperature"),
        ("channel_power", "received_light", {"where": {"direction": "(?i)rx|in.*"}}),
        ("channel_power", "sent_light", {"where": {"direction": "(?i)tx|out.*"}}),
        local=("interface", "name"),
        lane="channel",
    ),
]

_SNMP = _exporter(
    "if",
    "port",
    ("HCOutOctets", "sent_bytes"),
    ("HCInOctets", "received_bytes"),
    ("InErrors", "link_errors", {"term": "receive"}),
    ("OutDiscards", "discards", {"term": "sent"}),
    ("InDiscards", "discards", {"term": "received"}),
    ("OperStatus", "link_up", {"equals": 1}),
    ("HighSpeed", "link_speed", {"scale": 1e-3}),
)

METRICS: tuple[Metric, ...] = (
    *_DCGM,
    *_AMD,
    *_AGENT,
    *_NODE_INFINIBAND,
    *_ETHTOOL,
    *_DISKS,
    *_HOSTS,
    *_TREYDOCK_PORTS,
    *_TREYDOCK_HCAS,
    *_GUILBAULTS,
    *_SPECTRUM,
    *_SNMP,
)


class Table:
    """Finds the rows for a metric's name. The user's rows for a name replace the built-in ones."""

    def __init__(self, extra: Sequence[Metric] = ()) -> None:
        self._tiers = [(re.compile(name_regex(rows, ())), rows) for rows in (extra, METRICS)]

    def rows_for(self, name: str) -> list[tuple[Metric, str]]:
        """Each row with its term, to which the groups in its name have been added."""
        rows = next((rows for any_of, rows in self._tiers if any_of.fullmatch(name)), ())
        return [
            (row, "/".join(filter(None, (row.term, *found.groups()))).lower())
            for row in rows
            if (found := re.fullmatch(row.name, name))
        ]


def name_patterns(extra: Sequence[Metric] = (), built_in: Sequence[Metric] = METRICS) -> list[str]:
    """One regular expression a metric, to ask Prometheus for as `{__name__=~"..."}`."""
    return list(dict.fromkeys(row.name for row in (*extra, *built_in)))


def name_regex(extra: Sequence[Metric] = (), built_in: Sequence[Metric] = METRICS) -> str:
    return "|".join(f"(?:{pattern})" for pattern in name_patterns(extra, built_in))


def signals_with(extra: Sequence[Metric]) -> dict[str, Signal]:
    """The built-in signals and the user's own."""
    signals = dict(SIGNALS)
    for row in extra:
        if (own := row.own_signal()) and signals.setdefault(own.name, own) != own:
            raise ConfigError(f"metric {row.name!r}: another row defines {own.name!r} differently")
    return signals
