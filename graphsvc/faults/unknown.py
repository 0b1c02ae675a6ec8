"""Verdicts for when the data does not show the reason."""

from graphsvc.faults.spec import ByChance, Fault, Lift, Symptom

SLOW_RANK = Fault(
    name="slow_rank",
    blame="unknown",
    shown_by="a rank's compute time, or a GPU that stays busier than its peers",
    sits_on=("rank", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    verdict=(
        "{place} is late in every step, and the data does not show why",
        "{place} 每一步都迟到，但数据未显示原因",
    ),
    action=(
        "Restart without its host. Do not replace anything until the slowness follows the GPU.",
        "避开它的主机重启作业。在确认变慢跟随该 GPU 之前，不要更换任何部件。",
    ),
    confirm=(
        "Profile the rank (`py-spy`, `nsys`), and collect its GPU's clocks, heat and processes.",
        "对该 rank 做性能分析（`py-spy`、`nsys`），并收集其 GPU 的频率、温度和进程。",
    ),
    is_symptom=Symptom.LATE_RANK,
    by_chance=ByChance.SOMETIMES,
    lifts=(Lift("host"),),
    seen_in="real data",
)

ABSENT_RANK = Fault(
    name="absent_rank",
    blame="unknown",
    shown_by="flight recorders, time-outs, or a GPU that is idle while the others spin",
    sits_on=("rank",),
    harms=("stops",),
    remedy="restart_without_hosts",
    verdict=(
        "{place} never arrived, and the others wait for it",
        "{place} 始终没有到达，其他 rank 都在等它",
    ),
    action=(
        "Take its stack trace, then restart the job without its host.",
        "先获取它的调用栈，然后避开它的主机重启作业。",
    ),
    confirm=(
        "`py-spy dump` on the rank shows where it is stuck; `dmesg -T` shows any Xid.",
        "对该 rank 运行 `py-spy dump` 可看到它卡在何处；`dmesg -T` 可查看有无 Xid。",
    ),
    is_symptom=Symptom.STOPPED_RANK,
    needs=("scheduler",),
)

UNEXPLAINED = Fault(
    name="unexplained",
    blame="unknown",
    shown_by="a harmed job that no other fault explains",
    sits_on=("job",),
    harms=("slows", "stops"),
    remedy="collect",
    verdict=("nothing that can be seen explains it", "现有数据无法解释原因"),
    action=(
        "Do not drain anything on this evidence. Collect more, as below.",
        "不要据此排空任何节点。请先收集更多数据。",
    ),
    confirm=("", ""),
)
