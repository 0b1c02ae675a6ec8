"""The vendor-neutral signals that metrics are mapped onto."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Direction: TypeAlias = Literal["high", "low", "none"]


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    part: str  # gpu, host, disk, or "end": either end of a cable, a NIC or a switch port
    counter: bool  # counters become rates per second
    unit: str
    bad: Direction
    title: str


def _signals(part: str, *rows: tuple[str, bool, str, Direction, str]) -> dict[str, Signal]:
    return {row[0]: Signal(row[0], part, *row[1:]) for row in rows}


COUNTER, GAUGE = True, False

SIGNALS: dict[str, Signal] = {
    **_signals(
        "gpu",
        ("clock", GAUGE, "MHz", "low", "core clock"),
        ("memory_clock", GAUGE, "MHz", "low", "memory clock"),
        ("temperature", GAUGE, "°C", "high", "temperature"),
        ("memory_temperature", GAUGE, "°C", "high", "memory temperature"),
        ("power", GAUGE, "W", "none", "power draw"),
        ("power_limit", GAUGE, "W", "low", "power limit"),
        ("utilization", GAUGE, "share", "low", "utilisation"),
        ("tensor_activity", GAUGE, "share", "low", "tensor activity"),
        ("core_activity", GAUGE, "share", "low", "core activity"),
        ("memory_used", GAUGE, "MiB", "none", "memory in use"),
        ("processes", GAUGE, "", "high", "processes"),
        ("clock_events", GAUGE, "mask", "none", "clock event reasons"),
        ("thermal_throttling", COUNTER, "s", "high", "time throttled by heat"),
        ("power_throttling", COUNTER, "s", "none", "time capped by power"),
        ("pcie_replays", COUNTER, "", "high", "PCIe replays"),
        ("pcie_width", GAUGE, "lanes", "low", "PCIe width"),
        ("last_xid", GAUGE, "code", "none", "last Xid"),
        ("ecc_corrected", COUNTER, "", "high", "corrected memory errors"),
        ("ecc_uncorrected", COUNTER, "", "high", "uncorrectable memory errors"),
        ("rows_remapped", COUNTER, "", "high", "remapped memory rows"),
        ("remap_failed", GAUGE, "flag", "high", "failed row remapping"),
        ("nvlink_errors", COUNTER, "", "high", "NVLink errors"),
        ("nvlinks_down", GAUGE, "", "high", "inactive NVLinks"),
    ),
    **_signals(
        "end",
        ("sent_bytes", COUNTER, "B", "none", "traffic sent"),
        ("received_bytes", COUNTER, "B", "none", "traffic received"),
        ("link_errors", COUNTER, "", "high", "receive errors"),
        ("link_downs", COUNTER, "", "high", "link drops"),
        ("link_speed", GAUGE, "Gb/s", "low", "link speed"),
        ("link_up", GAUGE, "flag", "low", "link state"),
        ("send_wait", COUNTER, "ticks", "high", "transmit wait"),
        ("pauses_received", COUNTER, "", "high", "pause frames received"),
        ("pauses_sent", COUNTER, "", "high", "pause frames sent"),
        ("paused_time", COUNTER, "s", "high", "time paused"),
        ("pausing_time", COUNTER, "s", "high", "time spent pausing its peer"),
        ("discards", COUNTER, "", "high", "discarded packets"),
        ("ecn_marks", COUNTER, "", "high", "ECN marks"),
        ("slowdown_requests", COUNTER, "", "high", "congestion notices handled"),
        ("retransmits", COUNTER, "", "high", "retransmissions"),
        ("received_light", GAUGE, "dBm", "low", "received light"),
        ("sent_light", GAUGE, "dBm", "low", "transmitted light"),
        ("module_temperature", GAUGE, "°C", "high", "transceiver temperature"),
        ("raw_ber", GAUGE, "ratio", "high", "bit error rate before FEC"),
        ("effective_ber", GAUGE, "ratio", "high", "bit error rate after FEC"),
    ),
    **_signals(
        "disk",
        ("disk_write_time", COUNTER, "s", "high", "time spent writing"),
        ("disk_writes", COUNTER, "", "none", "writes"),
        ("disk_read_time", COUNTER, "s", "high", "time spent reading"),
        ("disk_reads", COUNTER, "", "none", "reads"),
    ),
    **_signals(
        "host",
        ("cpu_pressure", COUNTER, "s", "high", "time waiting for a CPU"),
        ("io_pressure", COUNTER, "s", "high", "time waiting for I/O"),
        ("storage_wait", COUNTER, "s", "high", "time waiting for shared storage"),
        ("storage_requests", COUNTER, "", "none", "requests to shared storage"),
        ("host_power", GAUGE, "W", "none", "power draw"),
        ("fan_speed", GAUGE, "rpm", "low", "fan speed"),
        ("inlet_temperature", GAUGE, "°C", "high", "inlet temperature"),
    ),
}

# Bits of `clock_events`.
IDLE = 0x1
CLOCK_SETTING = 0x2
POWER_CAP = 0x4
HARDWARE_SLOWDOWN = 0x8
THERMAL = 0x20 | 0x40
POWER_BRAKE = 0x80
