"""The vendor-neutral signals that metrics are mapped onto."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from graphsvc.model.messages import Phrase

Direction: TypeAlias = Literal["high", "low", "none"]


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    part: str  # gpu, host, disk, or "end": either end of a cable, a NIC or a switch port
    counter: bool  # counters become rates per second
    unit: str
    bad: Direction
    title: str


def _signals(part: str, *rows: tuple[str, bool, str, Direction, str, str]) -> dict[str, Signal]:
    return {
        name: Signal(name, part, counter, unit, bad, Phrase(f"signal.{name}", english, chinese)())
        for name, counter, unit, bad, english, chinese in rows
    }


COUNTER, GAUGE = True, False

SIGNALS: dict[str, Signal] = {
    **_signals(
        "gpu",
        ("clock", GAUGE, "MHz", "low", "core clock", "核心频率"),
        ("memory_clock", GAUGE, "MHz", "low", "memory clock", "显存频率"),
        ("temperature", GAUGE, "°C", "high", "temperature", "温度"),
        ("memory_temperature", GAUGE, "°C", "high", "memory temperature", "显存温度"),
        ("power", GAUGE, "W", "none", "power draw", "功耗"),
        ("power_limit", GAUGE, "W", "low", "power limit", "功率上限"),
        ("utilization", GAUGE, "share", "low", "utilisation", "利用率"),
        ("tensor_activity", GAUGE, "share", "low", "tensor activity", "张量核心活跃度"),
        ("core_activity", GAUGE, "share", "low", "core activity", "核心活跃度"),
        ("memory_used", GAUGE, "MiB", "none", "memory in use", "显存用量"),
        ("processes", GAUGE, "", "high", "processes", "进程数"),
        ("clock_events", GAUGE, "mask", "none", "clock event reasons", "降频原因"),
        ("thermal_throttling", COUNTER, "s", "high", "time throttled by heat", "过热降频时间"),
        ("power_throttling", COUNTER, "s", "none", "time capped by power", "功率受限时间"),
        ("pcie_replays", COUNTER, "", "high", "PCIe replays", "PCIe 重传"),
        ("pcie_width", GAUGE, "lanes", "low", "PCIe width", "PCIe 宽度"),
        ("pcie_generation", GAUGE, "", "low", "PCIe generation", "PCIe 代数"),
        ("unhealthy", GAUGE, "flag", "high", "the vendor's flag of ill health", "厂商的故障标志"),
        ("last_xid", GAUGE, "code", "none", "last Xid", "最近的 Xid"),
        ("fatal_xid", GAUGE, "code", "high", "recent fatal Xid", "近期的致命 Xid"),
        ("ecc_corrected", COUNTER, "", "high", "corrected memory errors", "已纠正的显存错误"),
        (
            "ecc_uncorrected",
            COUNTER,
            "",
            "high",
            "uncorrectable memory errors",
            "不可纠正的显存错误",
        ),
        ("rows_remapped", COUNTER, "", "high", "remapped memory rows", "显存行重映射"),
        ("remap_failed", GAUGE, "flag", "high", "failed row remapping", "行重映射失败"),
        ("remap_pending", GAUGE, "flag", "high", "pending row remapping", "待完成的行重映射"),
        ("nvlink_errors", COUNTER, "", "high", "NVLink errors", "NVLink 错误"),
        ("nvlinks_down", GAUGE, "", "high", "inactive NVLinks", "未激活的 NVLink"),
    ),
    **_signals(
        "end",
        ("sent_bytes", COUNTER, "B", "none", "traffic sent", "发送流量"),
        ("received_bytes", COUNTER, "B", "none", "traffic received", "接收流量"),
        ("link_errors", COUNTER, "", "high", "receive errors", "接收错误"),
        ("link_downs", COUNTER, "", "high", "link drops", "链路断开次数"),
        ("link_speed", GAUGE, "Gb/s", "low", "link speed", "链路速率"),
        ("link_width", GAUGE, "lanes", "low", "link width", "链路宽度"),
        ("lane_speed", GAUGE, "Gb/s", "low", "speed of a lane", "单通道速率"),
        ("link_up", GAUGE, "flag", "low", "link state", "链路状态"),
        ("send_wait", COUNTER, "ticks", "high", "transmit wait", "发送等待"),
        ("pauses_received", COUNTER, "", "high", "pause frames received", "收到的暂停帧"),
        ("pauses_sent", COUNTER, "", "high", "pause frames sent", "发出的暂停帧"),
        ("paused_time", COUNTER, "s", "high", "time paused", "被暂停的时间"),
        ("pausing_time", COUNTER, "s", "high", "time spent pausing its peer", "暂停对端的时间"),
        ("discards", COUNTER, "", "high", "discarded packets", "丢弃的报文"),
        ("ecn_marks", COUNTER, "", "high", "ECN marks", "ECN 标记"),
        (
            "slowdown_requests",
            COUNTER,
            "",
            "high",
            "congestion notices handled",
            "已处理的拥塞通知",
        ),
        ("retransmits", COUNTER, "", "high", "retransmissions", "重传"),
        ("received_light", GAUGE, "dBm", "low", "received light", "接收光功率"),
        ("sent_light", GAUGE, "dBm", "low", "transmitted light", "发送光功率"),
        ("module_temperature", GAUGE, "°C", "high", "transceiver temperature", "光模块温度"),
        ("raw_ber", GAUGE, "ratio", "high", "bit error rate before FEC", "纠错前误码率"),
        ("effective_ber", GAUGE, "ratio", "high", "bit error rate after FEC", "纠错后误码率"),
    ),
    **_signals(
        "disk",
        ("disk_write_time", COUNTER, "s", "high", "time spent writing", "写入耗时"),
        ("disk_writes", COUNTER, "", "none", "writes", "写入"),
        ("disk_read_time", COUNTER, "s", "high", "time spent reading", "读取耗时"),
        ("disk_reads", COUNTER, "", "none", "reads", "读取"),
    ),
    **_signals(
        "host",
        ("cpu_pressure", COUNTER, "s", "high", "time waiting for a CPU", "等待 CPU 的时间"),
        ("io_pressure", COUNTER, "s", "high", "time waiting for I/O", "等待 I/O 的时间"),
        ("storage_wait", COUNTER, "s", "high", "time waiting for shared storage", "共享存储等待"),
        ("storage_requests", COUNTER, "", "none", "requests to shared storage", "共享存储请求"),
        ("host_power", GAUGE, "W", "none", "power draw", "功耗"),
        ("fan_speed", GAUGE, "rpm", "low", "fan speed", "风扇转速"),
        ("inlet_temperature", GAUGE, "°C", "high", "inlet temperature", "进风温度"),
    ),
}

# Bits of `clock_events`.
IDLE = 0x1
POWER_CAP = 0x4
HARDWARE_SLOWDOWN = 0x8
THERMAL = 0x20 | 0x40
POWER_BRAKE = 0x80
