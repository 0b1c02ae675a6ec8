"""Faults of power and cooling, which reach many hosts at once."""

from graphsvc.faults.spec import ByChance, Fault, Gauge, Symptom, Unfit

COOLING = Fault(
    name="cooling",
    blame="hardware",
    shown_by="many hot, slow GPUs in one rack",
    sits_on=("rack", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=(
        "{place} is not cooled enough, and its GPUs throttle",
        "{place} 散热不足，其 GPU 过热降频",
    ),
    action=(
        "Call facilities to {place}: check its airflow or coolant. Its GPUs are not at fault.",
        "请机房人员检查 {place} 的风道或冷却液。GPU 本身没有故障。",
    ),
    confirm=(
        "The inlet or coolant temperature of {place} rose at the onset.",
        "{place} 的进风或冷却液温度在故障开始时上升。",
    ),
    gauges=(Gauge("inlet_temperature", 7.0, limit=40.0), Gauge("fan_speed", 4000.0)),
    causes=(Symptom.LATE_RANK, Symptom.SLOW_STAGE),
    by_chance=ByChance.NEVER,
    warns_from=0.0,
    alerts=("heat", "clock"),
    needs=("racks", "GPU temperatures", "fans and inlets"),
    topics=("heat", "clock"),
)

POWER = Fault(
    name="power",
    blame="hardware",
    shown_by="many GPUs of one rack that slow down or fail together",
    sits_on=("rack", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} is short of power", "{place} 供电不足"),
    action=(
        "Call facilities to {place}: check its feeds and power shelves. Its GPUs are not at fault.",
        "请机房人员检查 {place} 的供电线路和电源框。GPU 本身没有故障。",
    ),
    confirm=(
        "The PDU or BMC logs of {place} show a lost feed or a power brake.",
        "{place} 的 PDU 或 BMC 日志会显示掉电或功率制动。",
    ),
    causes=(Symptom.LATE_RANK, Symptom.SLOW_STAGE),
    by_chance=ByChance.NEVER,
    warns_from=0.0,
    alerts=("clock",),
    needs=("racks", "GPU clock reasons"),
    topics=("clock", "power"),
)

POWER_CAP = Fault(
    name="power_cap",
    blame="workload",
    shown_by="cool GPUs whose clocks fall across racks at once",
    sits_on=("fleet",),
    harms=("slows",),
    remedy="fix",
    verdict=("a power cap has lowered clocks across the fleet", "功率上限使整个集群降频"),
    action=(
        "Ask whoever manages power whether the cap is meant. The hardware is healthy.",
        "向负责供电的人确认该上限是否有意设置。硬件没有故障。",
    ),
    confirm=(
        "`nvidia-smi -q -d POWER` shows the same lowered limit on every host.",
        "每台主机上的 `nvidia-smi -q -d POWER` 都会显示同样被调低的上限。",
    ),
    gauges=(Gauge("power_limit", 20.0, "symptom"),),
    causes=(Symptom.LATE_RANK,),
    by_chance=ByChance.NEVER,
    spares_some_jobs=True,
    alerts=("clock",),
    needs=("GPU clock reasons",),
    topics=("clock", "power"),
)
