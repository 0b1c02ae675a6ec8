"""Which NVML call gives each of dcgm-exporter's metrics, in dcgm-exporter's unit."""

from collections.abc import Callable
from typing import Any, TypeAlias

import pynvml as nvml

Handle: TypeAlias = Any
Readings: TypeAlias = dict[str, Callable[[Handle], float]]

_MIB = 1 << 20
# The members of NVML's value union, in the order of its value types.
_MEMBERS = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")


def field(gpu: Handle, name: str, link: int = 0) -> float:
    identifier = getattr(nvml, f"NVML_FI_DEV_{name}", None)
    if identifier is None:  # The bindings are older than the field.
        raise nvml.NVMLError(nvml.NVML_ERROR_NOT_SUPPORTED)
    [answer] = nvml.nvmlDeviceGetFieldValues(gpu, [(identifier, link)])
    if answer.nvmlReturn != nvml.NVML_SUCCESS:
        raise nvml.NVMLError(answer.nvmlReturn)
    value: float = getattr(answer.value, _MEMBERS[answer.valueType])
    return value


def _clock_events(gpu: Handle) -> int:
    try:
        return int(nvml.nvmlDeviceGetCurrentClocksEventReasons(gpu))
    except nvml.NVMLError_FunctionNotFound:  # Renamed in driver 535.
        return int(nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu))


def _memory_used(gpu: Handle) -> int:
    """Version 1 would count the driver's reserve, which DCGM and nvidia-smi leave out."""
    return int(nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2).used // _MIB)


def _clock(kind: int) -> Callable[[Handle], float]:
    return lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, kind)


def _violation(policy: int) -> Callable[[Handle], float]:
    return lambda gpu: nvml.nvmlDeviceGetViolationStatus(gpu, policy).violationTime


def _ecc(kind: int) -> Callable[[Handle], float]:
    return lambda gpu: nvml.nvmlDeviceGetTotalEccErrors(gpu, kind, nvml.NVML_VOLATILE_ECC)


def _remapped(position: int) -> Callable[[Handle], float]:
    return lambda gpu: nvml.nvmlDeviceGetRemappedRows(gpu)[position]


GAUGES: Readings = {
    "DCGM_FI_DEV_SM_CLOCK": _clock(nvml.NVML_CLOCK_SM),
    "DCGM_FI_DEV_MEM_CLOCK": _clock(nvml.NVML_CLOCK_MEM),
    "DCGM_FI_DEV_CLOCKS_EVENT_REASONS": _clock_events,
    "DCGM_FI_DEV_GPU_TEMP": lambda gpu: nvml.nvmlDeviceGetTemperature(
        gpu, nvml.NVML_TEMPERATURE_GPU
    ),
    "DCGM_FI_DEV_MEMORY_TEMP": lambda gpu: field(gpu, "MEMORY_TEMP"),
    "DCGM_FI_DEV_POWER_USAGE": lambda gpu: nvml.nvmlDeviceGetPowerUsage(gpu) / 1000,
    "DCGM_FI_DEV_ENFORCED_POWER_LIMIT": lambda gpu: (
        nvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000
    ),
    "DCGM_FI_DEV_GPU_UTIL": lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
    "DCGM_FI_DEV_FB_USED": _memory_used,
    "DCGM_FI_DEV_PCIE_LINK_WIDTH": lambda gpu: nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu),
    "DCGM_FI_DEV_PCIE_LINK_GEN": lambda gpu: nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu),
    "DCGM_FI_DEV_ROW_REMAP_PENDING": _remapped(2),
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": _remapped(3),
    "graphsvc_gpu_processes": lambda gpu: len(nvml.nvmlDeviceGetComputeRunningProcesses(gpu)),
}

COUNTERS: Readings = {
    "DCGM_FI_DEV_POWER_VIOLATION": _violation(nvml.NVML_PERF_POLICY_POWER),
    "DCGM_FI_DEV_THERMAL_VIOLATION": _violation(nvml.NVML_PERF_POLICY_THERMAL),
    "DCGM_FI_DEV_PCIE_REPLAY_COUNTER": lambda gpu: nvml.nvmlDeviceGetPcieReplayCounter(gpu),
    "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL": _ecc(nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": _ecc(nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
    "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS": _remapped(0),
    "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS": _remapped(1),
}


def _link_errors(counter: int) -> Callable[[Handle, int], float]:
    return lambda gpu, link: nvml.nvmlDeviceGetNvLinkErrorCounter(gpu, link, counter)


def _link_field(name: str) -> Callable[[Handle, int], float]:
    return lambda gpu, link: field(gpu, name, link)


# Read link by link, and summed. Blackwell has only the last two.
LINK_COUNTERS: dict[str, Callable[[Handle, int], float]] = {
    "DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL": _link_errors(nvml.NVML_NVLINK_ERROR_DL_REPLAY),
    "DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL": _link_errors(
        nvml.NVML_NVLINK_ERROR_DL_RECOVERY
    ),
    "DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL": _link_errors(
        nvml.NVML_NVLINK_ERROR_DL_CRC_FLIT
    ),
    "DCGM_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL": _link_errors(
        nvml.NVML_NVLINK_ERROR_DL_CRC_DATA
    ),
    "DCGM_FI_DEV_NVLINK_COUNT_RX_ERRORS": _link_field("NVLINK_COUNT_RCV_ERRORS"),
    "DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS": _link_field(
        "NVLINK_COUNT_LINK_RECOVERY_EVENTS"
    ),
}
