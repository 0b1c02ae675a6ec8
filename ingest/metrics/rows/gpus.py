"""dcgm-exporter, AMD's exporter and our own agent."""

from graphsvc.faults.xids import XIDS
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.rows.exporter import exporter
from graphsvc.model.signals import HARDWARE_SLOWDOWN, POWER_BRAKE, POWER_CAP, THERMAL

_DCGM = exporter(
    "DCGM_FI_",
    "gpu",
    ("DEV_SM_CLOCK", "clock"),
    ("DEV_MEM_CLOCK", "memory_clock"),
    ("DEV_GPU_TEMP|DEV_GPU_TEMP_CELSIUS", "temperature"),
    ("DEV_MEMORY_TEMP|DEV_MEMORY_TEMP_CELSIUS", "memory_temperature"),
    ("DEV_POWER_USAGE|DEV_BOARD_POWER_WATTS", "power"),
    ("DEV_(ENFORCED_POWER|POWER_MGMT)_LIMIT", "power_limit"),
    ("DEV_BOARD_POWER_LIMIT_(ENFORCED|REQUESTED)_WATTS", "power_limit"),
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
    ("DEV_PCIE_LINK_GEN", "pcie_generation"),
    ("DEV_GPU_RECOVERY_ACTION|DEV_GET_GPU_RECOVERY_ACTION", "unhealthy", {"above": 0}),
    ("DEV_XID_ERRORS?", "last_xid"),
    ("DEV_ECC_SBE_VOL_TOTAL", "ecc_corrected"),
    ("DEV_ECC_DBE_VOL_TOTAL", "ecc_uncorrected"),
    (
        "DEV_CORRECTABLE_REMAPPED_ROWS|DEV_ROW_REMAP_CORRECTABLE_TOTAL",
        "rows_remapped",
        {"term": "correctable"},
    ),
    (
        "DEV_UNCORRECTABLE_REMAPPED_ROWS|DEV_ROW_REMAP_UNCORRECTABLE_TOTAL",
        "rows_remapped",
        {"term": "uncorrectable"},
    ),
    ("DEV_ROW_REMAP_FAILURE|DEV_ROW_REMAP_FAILED", "remap_failed"),
    ("DEV_ROW_REMAP_PENDING", "remap_pending"),
    ("DEV_NVLINK_(CRC_FLIT|CRC_DATA|REPLAY|RECOVERY)_ERROR(?:_COUNT)?_TOTAL", "nvlink_errors"),
    ("DEV_NVLINK_COUNT_(RX_ERRORS|LINK_RECOVERY_EVENTS)", "nvlink_errors"),
    # A field's old and new names share a term, so that a site with both counts it once.
    *(
        (f"DEV_NVLINK_(?:{names})", "nvlink_errors", {"term": term})
        for term, names in {
            "rx_errors": "RX_ERROR_TOTAL",
            "link_recovery_events": "RECOVERY_EVENT_TOTAL",
            "crc_flit": "ERROR_DL_CRC|CRC_ERROR_TOTAL",
            "replay": "ERROR_DL_REPLAY|REPLAY_TOTAL",
            "recovery": "ERROR_DL_RECOVERY|RECOVERY_TOTAL",
        }.items()
    ),
    ("DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP_NS", "power_throttling", {"scale": 1e-9}),
    ("DEV_CLOCKS_EVENT_REASON_[SH]W_THERM_SLOWDOWN_NS", "thermal_throttling", {"scale": 1e-9}),
)

_CLOCK_EVENTS = {
    "power_cap": POWER_CAP,
    "hw_slowdown": HARDWARE_SLOWDOWN,
    "[sh]w_thermal": THERMAL,
    "hw_power_brake": POWER_BRAKE,
}
_DCGM_COMPUTED = exporter(
    "DCGM_EXP_",
    "gpu",
    # 10 is a warning, which a mere power cap raises. 20 is a failure.
    ("GPU_HEALTH_STATUS", "unhealthy", {"above": 10, "lane": "health_watch"}),
    *(
        (
            "CLOCK_EVENTS_COUNT",
            "clock_events",
            {"above": 0, "scale": bits, "where": {"clock_event": event}, "lane": "clock_event"},
        )
        for event, bits in _CLOCK_EVENTS.items()
    ),
    # Unlike the gauge, this counts each code, so one that follows hides no fatal one before it.
    *(
        (
            "XID_ERRORS_COUNT",
            "fatal_xid",
            {"above": 0, "scale": code, "where": {"xid": str(code)}, "lane": "xid"},
        )
        for code, meaning in XIDS.items()
        if meaning.severity == "fatal"
    ),
)

_AMD = exporter(
    "(?:amd_)?",
    "gpu",
    ("gpu_clock", "clock", {"where": {"clock_type": "system|.*_SYSTEM"}, "lane": "clock_index"}),
    ("gpu_clock", "memory_clock", {"where": {"clock_type": "memory|.*_MEMORY"}}),
    ("gpu_junction_temperature", "temperature"),
    ("gpu_memory_temperature", "memory_temperature"),
    ("gpu_power_usage|gpu_package_power", "power"),
    ("gpu_gfx_activity", "utilization", {"scale": 0.01}),
    ("gpu_prof_tensor_active_percent", "tensor_activity", {"scale": 0.01}),
    ("gpu_prof_sm_active", "core_activity", {"scale": 0.01}),
    ("gpu_health", "unhealthy", {"equals": 0}),
    # The percentage of the time that a limit held the clock down.
    (
        "gpu_violation_(processor_hot|socket_thermal|vr_thermal|hbm_thermal)_residency_percentage",
        "clock_events",
        {"above": 5, "scale": THERMAL},
    ),
    ("gpu_violation_ppt_residency_percentage", "clock_events", {"above": 5, "scale": POWER_CAP}),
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

ROWS = (*_DCGM, *_DCGM_COMPUTED, *_AMD, *_AGENT)
