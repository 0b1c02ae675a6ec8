"""What NVIDIA's Xid and SXid codes mean, whom they blame, and what to do."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

# fatal: stops the job. link: an NVLink error, often an echo of a peer's. warning: the job goes on.
# application: the program's doing. echo: follows from another code, or only informs.
Severity: TypeAlias = Literal["fatal", "link", "warning", "application", "echo"]


@dataclass(frozen=True, slots=True)
class Code:
    meaning: str
    severity: Severity
    kind: str
    action: str


def _table(*rows: tuple[tuple[int, ...], str, Severity, str, str]) -> dict[int, Code]:
    return {code: Code(*row[1:]) for row in rows for code in row[0]}


_RERUN = "Restart the program. If it recurs on this GPU alone, run dcgmi diag."
_RESET = "Reset the GPU."
_RESET_AND_REPORT = "Reset the GPU, and open a case with the vendor."
_WATCH = "No action now; report it to the vendor if it recurs."
_REBOOT = "Reboot the host and have the NVSwitch inspected."

XIDS = _table(
    ((8, 43), "the GPU stopped processing a program's work", "application", "", _RERUN),
    ((11, 32, 69), "a program sent invalid commands", "application", "", _RERUN),
    ((13,), "graphics engine exception", "application", "", _RERUN),
    ((31,), "memory page fault", "application", "", _RERUN),
    ((137,), "NVLink privilege error", "application", "", _RERUN),
    ((45,), "clean-up after an earlier error", "echo", "", "Follow the Xid before it."),
    ((154,), "the driver asks for a recovery action", "echo", "", "Do what the line names."),
    ((48, 171, 172), "double-bit memory error", "fatal", "gpu_memory", _RESET),
    ((63,), "a memory row was remapped", "warning", "gpu_memory", "Reset the GPU when it is idle."),
    ((64,), "row remapping failed", "fatal", "gpu_memory", _RESET_AND_REPORT),
    ((92,), "high rate of single-bit memory errors", "warning", "gpu_memory", _WATCH),
    ((94,), "contained memory error", "fatal", "gpu_memory", "Restart the program that it hit."),
    ((95,), "uncontained memory error", "fatal", "gpu_memory", _RESET),
    ((140,), "unrecovered memory error", "fatal", "gpu_memory", _RESET_AND_REPORT),
    ((156,), "a resource was retired", "warning", "gpu_memory", _RESET),
    ((157,), "retiring a resource failed", "fatal", "gpu_failure", _RESET_AND_REPORT),
    ((54,), "auxiliary power is missing", "fatal", "gpu_failure", "Check the power cables."),
    ((62,), "a micro-controller halted", "fatal", "gpu_failure", _RESET),
    ((79,), "the GPU fell off the bus", "fatal", "gpu_failure", "Reboot the host."),
    ((109,), "context switch timed out", "fatal", "gpu_failure", _RESET),
    ((119, 120), "the GPU's system processor failed", "fatal", "gpu_failure", _RESET),
    ((143, 158), "initialisation error or fatal time-out", "fatal", "gpu_failure", _RESET),
    ((121,), "chip-to-chip link error", "warning", "nvlink", _WATCH),
    ((136,), "link training failed", "fatal", "nvlink", _RESET_AND_REPORT),
    ((74, 144, 145, 146, 147, 148, 150), "NVLink error", "link", "nvlink", _RESET),
    ((149,), "an NVLink went down", "fatal", "nvlink", _RESET_AND_REPORT),
)

SXIDS = _table(
    (
        (11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 24001, 24002, 24003),
        "single-bit error in the NVSwitch",
        "warning",
        "nvlink",
        _WATCH,
    ),
    ((20001, 20009, 20012, 22013), "NVSwitch link errors", "link", "nvlink", _WATCH),
    ((11004, 12028, 19084), "NVSwitch access or heartbeat error", "warning", "nvlink", _REBOOT),
    ((10004, 10005), "NVSwitch thermal event", "warning", "nvlink", "Check the host's cooling."),
    (
        (11001, 11013, 11018, 11019, 12022, 12024, 19047, 19048, *range(24004, 24008)),
        "NVSwitch double-bit error, invalid command or time-out",
        "fatal",
        "nvlink",
        _REBOOT,
    ),
    ((20034,), "NVSwitch link fault", "fatal", "nvlink", _REBOOT),
    (
        (10003, 12020, 22003, 22011, *range(23001, 23018)),
        "the NVSwitch failed, and its whole fabric with it",
        "fatal",
        "nvlink",
        _REBOOT,
    ),
)

# We do not know what it means, so it blames nothing.
UNKNOWN = Code("not in our table", "warning", "gpu_failure", "Look the code up with the vendor.")
