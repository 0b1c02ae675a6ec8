"""Faults of one GPU and of its links to the host and to other GPUs."""

from math import inf

from graphsvc.faults.spec import (
    ByChance,
    ErrorCounter,
    Fault,
    Gauge,
    Lift,
    Symptom,
    Unfit,
    kernel_lines,
)

GPU_FAILURE = Fault(
    name="gpu_failure",
    leaves_part_down=True,
    blame="hardware",
    shown_by="a fatal Xid, or a GPU that stops reporting",
    sits_on=("gpu", "host"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(
        faulty=("silence", "unhealthy", "shows_gpu_needs_reset"),
        suspect=("xid_154", "logged_gpu_failure"),
        states=("silence", "frozen", "unhealthy"),
    ),
    verdict=("{place} has failed", "{place} 已失效"),
    action=(
        "Drain and reboot {host}. Replace the GPU if it fails again.",
        "排空并重启 {host}。若再次失效，则更换该 GPU。",
    ),
    confirm=(
        "On {host}, look at `nvidia-smi` and `dmesg -T | grep Xid`.",
        "在 {host} 上查看 `nvidia-smi` 和 `dmesg -T | grep Xid`。",
    ),
    gauges=(Gauge("unhealthy", 0.9, limit=0.5),),
    signatures=(
        *kernel_lines(
            0.95,
            r"amdgpu.*device lost from bus",
            r"amdgpu.*GPU reset\(\d+\) failed",
            r"uncorrectable hardware error ?\(ERREVENT",
        ),
        *kernel_lines(
            0.8, r"NVRM: .*(?:GSP RPC|GSP-RM|RPC from GSP).*(?i:time ?out|timed out|crash)"
        ),
        # A program's endless kernel also ends in a time-out and a reset.
        *kernel_lines(0.7, r"amdgpu.*(?:GPU reset begin|MES failed to respon|ring \S+ timeout)"),
    ),
    surfaces_as=(
        "gpu_lost",
        "device_error",
        "gpus_invisible",
        "gpu_held",
        "nvlink_error",
        "late_to_rendezvous",
    ),
    lifts=(Lift("rack", "power"), Lift("host")),
    warns_from=0.0,
    alerts=("errors",),
    needs=("GPU addresses, for Xids",),
    topics=("xid", "gpu"),
    seen_in="real data",
)

GPU_MISSING = Fault(
    name="gpu_missing",
    kind="gpu_failure",
    blame="hardware",
    sits_on=("gpu", "host"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(
        faulty=("gpus_reporting", "shows_gpu_missing", "logged_gpu_missing"),
        suspect=("odd_gpus",),
        states=("gpus_reporting",),
    ),
    verdict=(
        "a GPU of {host} is missing: its driver cannot start it",
        "{host} 缺少一个 GPU：驱动无法将其启动",
    ),
    action=(
        "Drain and power-cycle {host}. If the GPU is still missing, reseat or replace it.",
        "排空 {host} 并断电重启。若该 GPU 仍然缺失，则重新插拔或更换。",
    ),
    confirm=(
        "On {host}, `nvidia-smi -L` lists too few GPUs; see also `dmesg -T | grep NVRM`.",
        "在 {host} 上，`nvidia-smi -L` 列出的 GPU 不全；另见 `dmesg -T | grep NVRM`。",
    ),
    signatures=kernel_lines(
        0.6,
        r"RmInitAdapter failed",
        r"NVRM: The NVIDIA probe routine failed for",
        r"amdgpu.*Fatal error during GPU init",
    ),
    shown_by="fewer GPUs in `nvidia-smi` than other hosts have",
    surfaces_as=("gpus_invisible", "gpu_lost", "fabric_manager"),
    lifts=(Lift("host"),),
    set_at_start_up=True,
    warns_from=0.0,
    topics=("gpu",),
    seen_in="written cases",
)

GPU_MEMORY = Fault(
    name="gpu_memory",
    blame="hardware",
    shown_by="an Xid",
    sits_on=("gpu",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(
        faulty=("remap_failed", "shows_remap_failed", "ecc_uncorrected", "logged_gpu_memory"),
        suspect=("xid_94", "shows_ecc_errors"),
        states=("remap_failed", "remap_pending"),
    ),
    verdict=("{place} has memory errors", "{place} 出现显存错误"),
    action=(
        "Drain {host} and reset the GPU. Replace it if row remapping has failed.",
        "排空 {host} 并重置该 GPU。若行重映射失败，则更换。",
    ),
    confirm=(
        "On {host}, `nvidia-smi -q -d ECC,ROW_REMAPPER` shows the errors.",
        "在 {host} 上，`nvidia-smi -q -d ECC,ROW_REMAPPER` 会显示这些错误。",
    ),
    counters=(
        ErrorCounter("ecc_corrected", least=30),
        ErrorCounter("ecc_uncorrected", 0, least=1, quiet_s=inf, stops=True),
        ErrorCounter("rows_remapped", 0, least=1, quiet_s=inf, role="trend"),
    ),
    gauges=(Gauge("remap_failed", 0.9, limit=0.5), Gauge("remap_pending", 0.9, limit=0.5)),
    signatures=kernel_lines(
        0.92,
        r"\b[1-9]\d* (?:new )?uncorrectable hardware errors detected in +(?i:umc)",
        r"RAS poison consumption",
    ),
    surfaces_as=("ecc_error", "device_error"),
    causes=(Symptom.LATE_RANK,),
    by_chance=ByChance.VERY_OFTEN,
    warns_from=0.0,
    alerts=("errors",),
    needs=("GPU addresses, for Xids", "GPU memory errors"),
    topics=("memory", "xid", "gpu"),
)

GPU_THERMAL = Fault(
    name="gpu_thermal",
    blame="hardware",
    shown_by="a hot GPU whose clock is below its peers'",
    sits_on=("gpu", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(suspect=("clock_events", "throttled")),
    verdict=("{place} overheats and throttles its clock", "{place} 过热并已降频"),
    action=(
        "Drain {host}, then check the GPU's heat sink, fans or coolant flow.",
        "排空 {host}，然后检查该 GPU 的散热器、风扇或冷却液流量。",
    ),
    confirm=(
        "On {host}, `nvidia-smi -q -d TEMPERATURE,PERFORMANCE` shows a thermal slowdown.",
        "在 {host} 上，`nvidia-smi -q -d TEMPERATURE,PERFORMANCE` 会显示过热降频。",
    ),
    gauges=(
        Gauge("temperature", None, limit=80.0),
        Gauge("memory_temperature", 25.0, limit=95.0, near_limit=True),
    ),
    causes=(Symptom.LATE_RANK, Symptom.SLOW_STAGE),
    must_show=True,
    by_chance=ByChance.SELDOM,
    lifts=(Lift("rack", "cooling"), Lift("host")),
    family="clock",
    warns_from=0.0,
    alerts=("heat", "clock"),
    needs=("GPU clocks", "GPU temperatures"),
    topics=("heat", "clock", "gpu"),
)

GPU_CLOCK = Fault(
    name="gpu_clock",
    blame="hardware",
    shown_by="a cool GPU whose clock is below its peers'",
    sits_on=("gpu", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(suspect=("clock_events", "throttled")),
    verdict=("{place} runs at a low clock, without heat", "{place} 频率偏低，但并未过热"),
    action=(
        "Drain {host}. Undo any clock or power limit (`nvidia-smi -rgc`); if there is none, "
        "replace the GPU.",
        "排空 {host}。解除频率或功率限制（`nvidia-smi -rgc`）；若没有限制，则更换该 GPU。",
    ),
    confirm=(
        "On {host}, compare `nvidia-smi -q -d CLOCK,POWER` across GPUs; run `dcgmi diag -r 3`.",
        "在 {host} 上对比各 GPU 的 `nvidia-smi -q -d CLOCK,POWER`，再运行 `dcgmi diag -r 3`。",
    ),
    causes=(Symptom.LATE_RANK, Symptom.SLOW_STAGE),
    must_show=True,
    by_chance=ByChance.VERY_OFTEN,
    lifts=(Lift("fleet", "power_cap"), Lift("rack", "power"), Lift("host")),
    family="clock",
    warns_from=0.75,  # healthy GPUs differ in clock
    alerts=("clock",),
    needs=("GPU clocks",),
    topics=("clock", "gpu"),
)

PCIE = Fault(
    name="pcie",
    blame="hardware",
    sits_on=("gpu",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(faulty=("pcie_width",), suspect=("pcie_generation",), states=("pcie_width",)),
    verdict=("the PCIe link of {place} is degraded", "{place} 的 PCIe 链路已降级"),
    action=(
        "Drain {host}, then reseat the GPU or its riser.",
        "排空 {host}，然后重新插拔该 GPU 或其转接卡。",
    ),
    confirm=(
        "On {host}, `nvidia-smi -q` shows replays rising or a narrow link.",
        "在 {host} 上，`nvidia-smi -q` 会显示重传增加或链路变窄。",
    ),
    # A replay repeats a few packets, so it takes a steady stream of them to cost time.
    counters=(ErrorCounter("pcie_replays", slows_from=1.0),),
    gauges=(
        Gauge("pcie_width", 3.0, "cause"),
        Gauge("pcie_generation", 0.9, "cause", only_changes=True, under_load=True),
    ),
    # Each batch crosses this link, and a loader's time may include that copy.
    causes=(Symptom.LATE_RANK, Symptom.STARVED_RANK),
    by_chance=ByChance.SELDOM,
    warns_from=0.0,
    alerts=("errors",),
    needs=("PCIe health",),
    topics=("pcie", "gpu"),
)

NVLINK = Fault(
    name="nvlink",
    blame="hardware",
    shown_by="an Xid or SXid",
    sits_on=("gpu", "nvswitch", "nvlink", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(faulty=("nvlinks_down",), states=("nvlinks_down",)),
    verdict=("{place} has NVLink faults", "{place} 出现 NVLink 故障"),
    action=(
        "Drain the hosts of {place} and reset the GPUs. If it recurs, reseat or replace the tray.",
        "排空 {place} 所在的主机并重置 GPU。若复发，则重新插拔或更换托盘。",
    ),
    confirm=(
        "`nvidia-smi nvlink -e` and Fabric Manager's log show which links fail.",
        "`nvidia-smi nvlink -e` 和 Fabric Manager 日志会显示出错的链路。",
    ),
    counters=(ErrorCounter("nvlink_errors", slows_from=1.0),),
    gauges=(Gauge("nvlinks_down", 0.9, "cause"),),
    surfaces_as=("nvlink_error", "device_error", "fabric_manager"),
    causes=(Symptom.LATE_RANK,),
    by_chance=ByChance.SELDOM,
    lifts=(Lift("nvlink"), Lift("host")),
    warns_from=0.0,
    alerts=("errors",),
    needs=("NVLink errors",),
    topics=("xid", "nvlink", "gpu"),
)
