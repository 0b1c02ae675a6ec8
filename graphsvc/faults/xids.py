"""What NVIDIA's Xid and SXid codes mean, whom they blame, and what to do."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from graphsvc.faults.spec import Wording

# fatal: stops the job. link: an NVLink error, often an echo of a peer's. warning: the job goes on.
# application: the program's doing. echo: follows from another code, or only informs.
Severity: TypeAlias = Literal["fatal", "link", "warning", "application", "echo"]


@dataclass(frozen=True, slots=True)
class Code:
    meaning: Wording
    severity: Severity
    kind: str
    action: Wording


def _table(*rows: tuple[tuple[int, ...], Wording, Severity, str, Wording]) -> dict[int, Code]:
    return {code: Code(*row[1:]) for row in rows for code in row[0]}


_RERUN = (
    "Restart the program. If it recurs on this GPU alone, run dcgmi diag.",
    "重启程序。若只在该 GPU 上复发，则运行 dcgmi diag。",
)
_RESET = ("Reset the GPU.", "重置该 GPU。")
_RESET_AND_REPORT = (
    "Reset the GPU, and open a case with the vendor.",
    "重置该 GPU，并向厂商报修。",
)
_WATCH = ("No action now; report it to the vendor if it recurs.", "暂不处理；若复发则报告厂商。")
_REBOOT = ("Reboot the host and have the NVSwitch inspected.", "重启主机，并检查 NVSwitch。")
_NOTICE = ("a notice from the driver", "驱动的通知")
_NO_ACTION = ("No action is needed.", "无需处理。")

OFF_THE_BUS = 79
RECOVERY_ACTION = 154

XIDS = _table(
    (
        (8, 43),
        ("the GPU stopped processing a program's work", "GPU 停止处理某个程序的任务"),
        "application",
        "",
        _RERUN,
    ),
    (
        (11, 25, 32, 69),
        ("a program sent invalid commands", "某个程序发出了无效命令"),
        "application",
        "",
        _RERUN,
    ),
    ((13,), ("graphics engine exception", "图形引擎异常"), "application", "", _RERUN),
    ((31,), ("memory page fault", "显存缺页错误"), "application", "", _RERUN),
    ((137,), ("NVLink privilege error", "NVLink 权限错误"), "application", "", _RERUN),
    (
        (45,),
        ("clean-up after an earlier error", "先前错误之后的清理"),
        "echo",
        "",
        ("Follow the Xid before it.", "按它之前的 Xid 处理。"),
    ),
    (
        (154,),
        ("the driver asks for a recovery action", "驱动要求执行恢复操作"),
        "echo",
        "",
        ("Do what the line names.", "执行该行所指的操作。"),
    ),
    (
        (48, 171, 172),
        ("double-bit ECC memory error", "显存双比特错误"),
        "fatal",
        "gpu_memory",
        _RESET,
    ),
    (
        (63,),
        ("a memory row was remapped", "一个显存行已被重映射"),
        "warning",
        "gpu_memory",
        ("Reset the GPU when it is idle.", "在 GPU 空闲时将其重置。"),
    ),
    ((64,), ("row remapping failed", "行重映射失败"), "fatal", "gpu_memory", _RESET_AND_REPORT),
    (
        (92,),
        ("high rate of single-bit memory errors", "显存单比特错误率过高"),
        "warning",
        "gpu_memory",
        _WATCH,
    ),
    (
        (94,),
        ("contained ECC memory error", "已隔离的显存错误"),
        "fatal",
        "gpu_memory",
        ("Restart the program that it hit.", "重启受影响的程序。"),
    ),
    ((95,), ("uncontained ECC memory error", "未能隔离的显存错误"), "fatal", "gpu_memory", _RESET),
    (
        (140,),
        ("unrecovered ECC memory error", "未能恢复的显存错误"),
        "fatal",
        "gpu_memory",
        _RESET_AND_REPORT,
    ),
    ((156,), ("a resource was retired", "一项资源已被停用"), "warning", "gpu_memory", _RESET),
    (
        (157,),
        ("retiring a resource failed", "停用资源失败"),
        "warning",
        "gpu_failure",
        _WATCH,
    ),
    (
        (54,),
        ("auxiliary power is missing", "缺少辅助供电"),
        "fatal",
        "gpu_failure",
        ("Check the power cables.", "检查电源线。"),
    ),
    ((62,), ("a micro-controller halted", "一个微控制器已停止"), "fatal", "gpu_failure", _RESET),
    (
        (79,),
        ("the GPU fell off the bus", "GPU 从总线上掉线"),
        "fatal",
        "gpu_failure",
        ("Reboot the host.", "重启主机。"),
    ),
    ((109,), ("context switch timed out", "上下文切换超时"), "fatal", "gpu_failure", _RESET),
    (
        (119, 120),
        ("the GPU's system processor (GSP) failed", "GPU 的系统处理器（GSP）失效"),
        "fatal",
        "gpu_failure",
        _RESET,
    ),
    (
        (143, 158),
        ("initialisation error or fatal time-out", "初始化错误或致命超时"),
        "fatal",
        "gpu_failure",
        _RESET,
    ),
    ((121,), ("chip-to-chip link error", "芯片间链路错误"), "warning", "nvlink", _WATCH),
    ((136,), ("link training failed", "链路训练失败"), "fatal", "nvlink", _RESET_AND_REPORT),
    ((74, 144, 145, 146, 147, 148, 150), ("NVLink error", "NVLink 错误"), "link", "nvlink", _RESET),
    ((149,), ("an NVLink went down", "一条 NVLink 已断开"), "fatal", "nvlink", _RESET_AND_REPORT),
    (
        (46,),
        ("the GPU stopped and timed out", "GPU 停止响应并超时"),
        "fatal",
        "gpu_failure",
        _RESET,
    ),
    ((110,), ("security fault", "安全故障"), "fatal", "gpu_failure", _RESET),
    (
        (151,),
        ("key rotation failed", "密钥轮换失败"),
        "fatal",
        "gpu_failure",
        ("Restart the virtual machine.", "重启虚拟机。"),
    ),
    ((155,), ("software took an NVLink down", "软件关闭了一条 NVLink"), "fatal", "nvlink", _RESET),
    (
        (167,),
        ("fatal PCIe time-out", "致命的 PCIe 超时"),
        "fatal",
        "gpu_failure",
        _RESET_AND_REPORT,
    ),
    ((169,), ("a micro-controller halted", "一个微控制器已停止"), "fatal", "gpu_failure", _RESET),
    (
        (173,),
        ("the chip-to-chip link failed", "芯片间链路失效"),
        "fatal",
        "gpu_failure",
        _RESET_AND_REPORT,
    ),
    (
        (175,),
        ("a fatal error in the GPU", "GPU 发生致命错误"),
        "fatal",
        "gpu_failure",
        _RESET,
    ),
    ((93, 162, 163, 164, 165), _NOTICE, "echo", "", _NO_ACTION),
)

# NVLink 5 says in the line whether an error is fatal, and recovers from the others by itself.
RECOVERED = dict.fromkeys(
    range(144, 151),
    Code(("non-fatal NVLink error", "非致命的 NVLink 错误"), "warning", "nvlink", _WATCH),
)

SXIDS = _table(
    ((22013,), _NOTICE, "echo", "", _NO_ACTION),
    (
        (11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 24001, 24002, 24003),
        ("single-bit error in the NVSwitch", "NVSwitch 单比特错误"),
        "warning",
        "nvlink",
        _WATCH,
    ),
    (
        (20001, 20009, 20012),
        ("NVSwitch link errors", "NVSwitch 链路错误"),
        "link",
        "nvlink",
        _WATCH,
    ),
    (
        (11004, 12028, 19084),
        ("NVSwitch access or heartbeat error", "NVSwitch 访问或心跳错误"),
        "warning",
        "nvlink",
        _REBOOT,
    ),
    (
        (10004, 10005),
        ("NVSwitch thermal event", "NVSwitch 过热事件"),
        "warning",
        "nvlink",
        ("Check the host's cooling.", "检查主机的散热。"),
    ),
    (
        (11001, 11013, 11018, 11019, 12022, 12024, 19047, 19048, *range(24004, 24008)),
        (
            "NVSwitch double-bit error, invalid command or time-out",
            "NVSwitch 双比特错误、无效命令或超时",
        ),
        "fatal",
        "nvlink",
        _REBOOT,
    ),
    ((20034,), ("NVSwitch link fault", "NVSwitch 链路故障"), "fatal", "nvlink", _REBOOT),
    (
        (10003, 12020, 22003, 22011, *range(23001, 23018)),
        ("the NVSwitch failed, and its whole fabric with it", "NVSwitch 失效，整个互联随之中断"),
        "fatal",
        "nvlink",
        _REBOOT,
    ),
)

# We do not know what it means, so it blames nothing.
UNKNOWN = Code(
    ("not in our table", "不在我们的表中"),
    "warning",
    "gpu_failure",
    ("Look the code up with the vendor.", "向厂商查询该错误码。"),
)

# What drivers and tools report without a code.
OTHER_EVENTS = {
    "gpu_lost": Code(
        ("the GPU is lost", "GPU 已丢失"),
        "fatal",
        "gpu_failure",
        ("Reboot the host.", "重启主机。"),
    ),
    "nvlink_down": Code(("its NVLinks are down", "其 NVLink 已断开"), "fatal", "nvlink", _RESET),
    "link_down": Code(
        ("the kernel logged a link drop", "内核记录了链路断开"), "link", "link_flap", ("", "")
    ),
}
