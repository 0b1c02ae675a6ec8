"""The name of each variant of fault."""

from graphsvc.model.errors import InputError
from graphsvc.sim import decoys, fabric_faults, fatal_faults, host_faults
from graphsvc.sim.mechanism import Mechanism

_FAULTS: dict[str, type[Mechanism]] = {
    "gpu_thermal": host_faults.GpuThermal,
    "gpu_clock": host_faults.GpuClock,
    "gpu_failure": fatal_faults.GpuFailure,
    "gpu_memory": fatal_faults.GpuMemory,
    "pcie": host_faults.Pcie,
    "nvlink_errors": host_faults.NvlinkErrors,
    "nvlink_xid": fatal_faults.NvlinkXid,
    "nvlink_domain": host_faults.NvlinkDomain,
    "host_link_errors": fabric_faults.LossyCable,
    "uplink_errors": fabric_faults.LossyUplink,
    "host_link_flap": fabric_faults.FlappingCable,
    "uplink_flap": fabric_faults.FlappingUplink,
    "host_link_speed": fabric_faults.SlowCable,
    "uplink_speed": fabric_faults.SlowUplink,
    "pause_storm": fabric_faults.PauseStorm,
    "leaf_switch": fabric_faults.FailingLeaf,
    "spine_switch": fabric_faults.FailingSpine,
    "congestion": fabric_faults.Congestion,
    "cooling": host_faults.RackCooling,
    "power": host_faults.RackPower,
    "power_cap": host_faults.PowerCap,
    "disk": host_faults.SlowDisk,
    "host_input_stall": host_faults.InputStall,
    "shared_storage": host_faults.SharedStorage,
    "gpu_contention": host_faults.GpuContention,
    "gpudirect_off": host_faults.GpuDirectOff,
    "tcp_fallback": host_faults.TcpFallback,
    "out_of_memory": fatal_faults.OutOfMemory,
    "collective_mismatch": fatal_faults.CollectiveMismatch,
    "sequence_imbalance": host_faults.SequenceImbalance,
    "stage_imbalance": host_faults.StageImbalance,
    "gc_pause": host_faults.GcPause,
    "slow_rank": host_faults.SlowRank,
    "hang_watchdog": fatal_faults.Hang,
    "hang_flight_recorder": fatal_faults.HangWithDumps,
    "hang_missing_dump": fatal_faults.HangWithMissingDump,
    "unexplained": host_faults.Unexplained,
}
_DECOYS: dict[str, type[Mechanism]] = {
    "harmless_errors": decoys.HarmlessErrors,
    "noisy_cable": decoys.NoisyCable,
    "unused_errors": decoys.UnusedErrors,
    "fading_optics": decoys.FadingOptics,
    "warm_gpu": decoys.WarmGpu,
    "corrected_memory_errors": decoys.CorrectedMemoryErrors,
    "application_xid": decoys.ApplicationXid,
    "stale_xid": decoys.StaleXid,
}
FAULTS = {name: variant.kind for name, variant in _FAULTS.items()}  # variant name to kind
DECOYS = tuple(_DECOYS)


def variant_of(name: str) -> type[Mechanism]:
    variants = _FAULTS | _DECOYS
    if name not in variants:
        raise InputError(f"no fault called {name!r}; choose from {', '.join(variants)}")
    return variants[name]
