"""Faults of one GPU and of its links to the host and to other GPUs."""

from math import inf

from graphsvc.faults.spec import ByChance, ErrorCounter, Fault, Gauge, Lift, Symptom

GPU_FAILURE = Fault(
    name="gpu_failure",
    blame="hardware",
    shown_by="a fatal Xid, or a GPU that stops reporting",
    sits_on=("gpu", "host"),
    harms=("stops",),
    remedy="restart_without_hosts",
    verdict=("{place} has failed", "{place} 已失效"),
    action=(
        "Drain and reboot {host}. Replace the GPU if it fails again.",
        "排空并重启 {host}。若再次失效，则更换该 GPU。",
    ),
    confirm=(
        "On {host}, look at `nvidia-smi` and `dmesg -T | grep Xid`.",
        "在 {host} 上查看 `nvidia-smi` 和 `dmesg -T | grep Xid`。",
    ),
    lifts=(Lift("rack", "power"), Lift("host")),
    warns_from=0.0,
    alerts=("errors",),
    needs=("GPU addresses, for Xids",),
    topics=("xid", "gpu"),
    seen_in="real data",
)

GPU_MEMORY = Fault(
    name="gpu_memory",
    blame="hardware",
    shown_by="an Xid",
    sits_on=("gpu",),
    harms=("slows",),
    remedy="restart_without_hosts",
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
    gauges=(Gauge("remap_failed", 0.9, limit=0.5),),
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
    verdict=("{place} overheats and throttles its clock", "{place} 过热并已降频"),
    action=(
        "Drain {host}, then check the GPU's heat sink, fans or coolant flow.",
        "排空 {host}，然后检查该 GPU 的散热器、风扇或冷却液流量。",
    ),
    confirm=(
        "On {host}, `nvidia-smi -q -d TEMPERATURE,PERFORMANCE` shows a thermal slowdown.",
        "在 {host} 上，`nvidia-smi -q -d TEMPERATURE,PERFORMANCE` 会显示过热降频。",
    ),
    gauges=(Gauge("temperature", None, limit=80.0), Gauge("memory_temperature", 25.0, limit=95.0)),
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
    gauges=(Gauge("pcie_width", 3.0, "cause"),),
    causes=(Symptom.LATE_RANK,),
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
    causes=(Symptom.LATE_RANK,),
    by_chance=ByChance.SELDOM,
    lifts=(Lift("nvlink"), Lift("host")),
    warns_from=0.0,
    alerts=("errors",),
    needs=("NVLink errors",),
    topics=("xid", "nvlink", "gpu"),
)
