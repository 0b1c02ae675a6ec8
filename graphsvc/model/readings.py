"""The few numbers that each part carries on its node. A reading's name is its property."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from graphsvc.model.messages import Phrase
from graphsvc.model.signals import Direction

# The newest sample, the mean of the fresh ones, or a counter's increase over `COUNTED_S`.
Summary: TypeAlias = Literal["newest", "mean", "increase"]
# Of the members that have the reading. "zeros" is how many read 0, and "count" how many of that
# kind have any reading.
Combination: TypeAlias = Literal["max", "sum", "mean", "count", "zeros"]

COUNTED_S = 1800.0
READ_AT = "readings_at"


@dataclass(frozen=True, slots=True)
class Sampled:
    signal: str
    summary: Summary
    scale: float = 1.0


@dataclass(frozen=True, slots=True)
class RollUp:
    of: str  # a reading of the GPUs, NICs or ports inside
    by: Combination


@dataclass(frozen=True, slots=True)
class Reading:
    """The dead band is `band`, or `band_share` of the stored value if that is more."""

    name: str
    title: str
    unit: str
    source: Sampled | RollUp
    band: float
    band_share: float = 0.0
    bad: Direction = "none"
    digits: int = 0


def _reading(
    name: str,
    titles: tuple[str, str],
    unit: str,
    source: Sampled | RollUp,
    band: float = 1,
    share: float = 0.0,
    bad: Direction = "none",
    digits: int = 0,
) -> Reading:
    title = Phrase(f"reading.{name}", *titles)()
    return Reading(name, title, unit, source, band, share, bad, digits)


def _errors(name: str, english: str, chinese: str, source: RollUp | None = None) -> Reading:
    titles = f"{english} in 30 minutes", f"30 分钟内的{chinese}"
    return _reading(name, titles, "", source or Sampled(name, "increase"), 1, 0.1, "high")


def _heat(name: str, english: str, chinese: str, source: Sampled | RollUp) -> Reading:
    return _reading(name, (english, chinese), "°C", source, 2, bad="high")


def _power(name: str, english: str, chinese: str, source: Sampled | RollUp) -> Reading:
    return _reading(name, (english, chinese), "W", source, 25, 0.1)


def _share(name: str, english: str, chinese: str, source: Sampled | RollUp) -> Reading:
    return _reading(name, (english, chinese), "share", source, 0.1, digits=2)


def _link_counts(rolled_up: bool) -> list[Reading]:
    rows = ("link_errors", "receive errors", "接收错误"), ("link_downs", "link drops", "链路断开")
    return [_errors(*row, RollUp(row[0], "sum") if rolled_up else None) for row in rows]


def _traffic(source: Sampled | RollUp) -> Reading:
    return _reading("sent_gbps", ("traffic sent", "发送流量"), "Gb/s", source, 5, 0.25, digits=1)


_OF_A_GPU = [
    _heat("temperature_c", "temperature", "温度", Sampled("temperature", "newest")),
    _power("power_w", "power draw", "功耗", Sampled("power", "mean")),
    _share("utilization", "utilisation", "利用率", Sampled("utilization", "mean")),
    _reading(
        "clock_mhz", ("core clock", "核心频率"), "MHz", Sampled("clock", "mean"), 100, bad="low"
    ),
    _reading(
        "memory_used_mib",
        ("memory in use", "显存用量"),
        "MiB",
        Sampled("memory_used", "newest"),
        512,
        0.1,
    ),
    _errors("ecc_corrected", "corrected memory errors", "已纠正显存错误"),
    _errors("ecc_uncorrected", "uncorrectable memory errors", "不可纠正显存错误"),
    _errors("pcie_replays", "PCIe replays", " PCIe 重传"),
    _errors("nvlink_errors", "NVLink errors", " NVLink 错误"),
]
_OF_AN_END = [
    _traffic(Sampled("sent_bytes", "mean", 8e-9)),
    _reading(
        "speed_gbps", ("link speed", "链路速率"), "Gb/s", Sampled("link_speed", "newest"), bad="low"
    ),
    *_link_counts(rolled_up=False),
]
_OF_MANY_GPUS = [
    _heat("max_gpu_temperature_c", "hottest GPU", "GPU 最高温度", RollUp("temperature_c", "max")),
    _power("gpu_power_w", "GPUs' power draw", "GPU 总功耗", RollUp("power_w", "sum")),
    _share("gpu_utilization", "GPUs' utilisation", "GPU 平均利用率", RollUp("utilization", "mean")),
    _reading("gpus_idle", ("idle GPUs", "空闲 GPU 数"), "", RollUp("utilization", "zeros")),
    _reading(
        "gpus_reporting",
        ("GPUs that report", "有数据的 GPU 数"),
        "",
        RollUp("temperature_c", "count"),
        bad="low",
    ),
    *_link_counts(rolled_up=True),
]
_OF_A_HOST = [
    _heat(
        "inlet_temperature_c",
        "inlet temperature",
        "进风温度",
        Sampled("inlet_temperature", "newest"),
    ),
    _power("host_power_w", "host's power draw", "整机功耗", Sampled("host_power", "mean")),
]
_OF_A_SWITCH = [
    _traffic(RollUp("sent_gbps", "sum")),
    *_link_counts(rolled_up=True),
    _reading(
        "ports_reporting",
        ("ports that report", "有数据的端口数"),
        "",
        RollUp("sent_gbps", "count"),
        bad="low",
    ),
]

# By kind of part, and then by name. Members come before what they are rolled up into.
READINGS: dict[str, dict[str, Reading]] = {
    kind: {reading.name: reading for reading in readings}
    for kind, readings in {
        "gpu": _OF_A_GPU,
        "nic": _OF_AN_END,
        "port": _OF_AN_END,
        "host": _OF_MANY_GPUS + _OF_A_HOST,
        "rack": _OF_MANY_GPUS,
        "switch": _OF_A_SWITCH,
    }.items()
}
MEMBERS = {"host": ("gpu", "nic"), "rack": ("gpu", "nic"), "switch": ("port",)}
