"""Faults of a host and of its storage."""

from graphsvc.faults.spec import ByChance, Fault, Symptom, Unfit

DISK = Fault(
    name="disk",
    blame="hardware",
    shown_by="latency under load, and checkpoints that take longer",
    sits_on=("disk",),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} is slow, and the job waits for it", "{place} 很慢，作业在等待它"),
    action=(
        "Drain {host} and replace the disk, or use another one for checkpoints and data.",
        "排空 {host} 并更换该磁盘，或把检查点和数据放到别的磁盘。",
    ),
    confirm=(
        "On {host}, `iostat -x` shows the latency and `smartctl -a` the wear.",
        "在 {host} 上，`iostat -x` 会显示延迟，`smartctl -a` 会显示磨损。",
    ),
    causes=(Symptom.STARVED_RANK, Symptom.LONG_STALLS),
    by_chance=ByChance.SELDOM,
    in_bursts=True,
    spares_some_jobs=True,
    warns_from=0.0,
    alerts=("storage",),
    needs=("disk latency",),
    topics=("storage",),
)
