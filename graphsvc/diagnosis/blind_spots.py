"""What the diagnosis could not see. Missing data is unknown, never healthy."""

from collections.abc import Mapping, Sequence

from graphsvc.diagnosis.case import Case
from graphsvc.model import names
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Incident
from graphsvc.scoring.fabric.cable_ends import sees_pressure
from graphsvc.scoring.job.health import JobStanding

_NAMED = 5
_FAR_MORE = 3.0

_UNJUDGED = Phrase(
    "blind.job", "job {job} cannot be judged: {basis}", "作业 {job} 无法判断：{basis}"
)
_MORE_UNJUDGED = Phrase(
    "blind.more_jobs", "{count} more jobs cannot be judged", "另有 {count} 个作业无法判断"
)
_BY_DESIGN = Phrase(
    "blind.by_design",
    "job {job} is taken to have changed by design: {basis}",
    "作业 {job} 的变化被视为出于设计：{basis}",
)
_SHORTFALL = Phrase(
    "blind.shortfall",
    "what was found costs job {job} about {costs:.0%} of its time, but {lost:.0%} is lost: "
    "a second cause may be unseen",
    "已找到的原因约占作业 {job} 时间的 {costs:.0%}，而实际损失为 {lost:.0%}：可能还有未发现的原因",
)
_NO_JOBS = Phrase(
    "blind.no_jobs",
    "no job is known: give the scheduler's job list, a job's log or step records",
    "没有已知的作业：请提供调度器的作业列表、作业日志或每步记录",
)
_NO_GPUS = Phrase(
    "blind.no_gpus",
    "there is no GPU telemetry, so heat, clocks and PCIe cannot be seen",
    "没有 GPU 遥测数据，因此看不到温度、频率和 PCIe",
)
_DARK_HOST = Phrase("blind.host", "{host} has no GPU telemetry", "{host} 没有 GPU 遥测数据")
_MORE_DARK = Phrase(
    "blind.more_hosts",
    "{count} more hosts have no GPU telemetry",
    "另有 {count} 台主机没有 GPU 遥测数据",
)
_UNNAMED = Phrase(
    "blind.unnamed",
    "the GPU metrics of {count} hosts give only an address or a container's id, such as {first}; "
    "add `node_uname_info` or `kube_pod_info`, or an inventory with the addresses",
    "{count} 台主机的 GPU 指标只给出了地址或容器 ID（如 {first}）；"
    "请补充 `node_uname_info` 或 `kube_pod_info`，或带地址的资产清单",
)
_NOT_EXPORTED = Phrase(
    "blind.not_exported",
    "the GPU exporter reports no {each: or }",
    "GPU 导出器没有上报{each:和}",
)
_OFTEN_NOT_EXPORTED = {
    "clock_events": Phrase("blind.clock_reasons", "clock reasons", "降频原因"),
    "nvlink_errors": Phrase("blind.nvlink_errors", "NVLink errors", " NVLink 错误"),
}
_NO_CABLING = Phrase(
    "blind.cabling",
    "the cabling is not known, so no cable can be named",
    "布线未知，因此无法指出具体的线缆",
)
_NO_ERRORS = Phrase("blind.errors", "there are no network error counters", "没有网络错误计数器")
_SOME_ERRORS = Phrase(
    "blind.some_errors",
    "the error counters of {count} cable ends are missing or saturated",
    "{count} 个端口的错误计数器缺失或已饱和",
)
_NO_PRESSURE = Phrase(
    "blind.pressure",
    "there are no wait or pause counters, so congestion cannot be followed",
    "没有等待或暂停计数器，因此无法追踪拥塞",
)


def blind_spots(
    case: Case, standings: Mapping[str, JobStanding], incidents: Sequence[Incident]
) -> list[str]:
    plain = {job for each in incidents if _is_plain(case, each) for job in each.jobs}
    plain |= {job for job, each in standings.items() if each.ended_by}
    plain -= {job for each in incidents if not _is_plain(case, each) for job in each.jobs}
    if plain and plain == standings.keys():
        return []
    current = [each for job, each in standings.items() if each.current and job not in plain]
    unjudged = [each.health for each in current if each.health.state == "unknown"]
    spots: list[str] = [_UNJUDGED(job=each.id, basis=each.basis) for each in unjudged[:_NAMED]]
    if len(unjudged) > _NAMED:
        spots.append(_MORE_UNJUDGED(count=len(unjudged) - _NAMED))
    changed = [
        each.health
        for each in current
        if each.doubt and each.health.state == "healthy" and each.health.slowdown is None
    ]
    spots += [_BY_DESIGN(job=each.id, basis=each.basis) for each in changed[:_NAMED]]
    if not standings:
        spots.append(_NO_JOBS())
    spots += _gpu_gaps(case, current)
    if any(len(set(each.placed.hosts)) != 1 or not each.placed.hosts[0] for each in current):
        spots += _fabric_gaps(case)
    return spots


def shortfalls(standings: Mapping[str, JobStanding], costs: Mapping[str, float]) -> list[str]:
    """`costs` are the shares of each job's time that its causes are measured to waste."""
    return [
        _SHORTFALL(job=job, costs=cost, lost=lost)
        for job, cost in costs.items()
        if (lost := 1 - 1 / (standings[job].health.slowdown or 1)) > _FAR_MORE * cost
        if not standings[job].doubt
    ]


def _is_plain(case: Case, incident: Incident) -> bool:
    """The job's own words settle it, and no telemetry could overturn them."""
    fault = case.catalogue[incident.fault]
    return fault.is_users_crash and not fault.is_symptom and "network" not in fault.topics


def _gpu_gaps(case: Case, standings: list[JobStanding]) -> list[str]:
    if not any(case.coverage.get(signal) for signal in ("clock", "power", "utilization")):
        return [_NO_GPUS()]
    used = (gpu for each in standings if each.placed.end is None for gpu in each.placed.gpus)
    dark = sorted({names.owner_of(gpu) for gpu in used if gpu and gpu not in case.seen_parts})
    spots = _unnamed_hosts(case) if dark else []
    spots += [_DARK_HOST(host=names.host(host)) for host in dark[:_NAMED]]
    if len(dark) > _NAMED:
        spots.append(_MORE_DARK(count=len(dark) - _NAMED))
    missing = [say() for name, say in _OFTEN_NOT_EXPORTED.items() if not case.coverage.get(name)]
    return spots + ([_NOT_EXPORTED(each=tuple(missing))] if missing else [])


def _unnamed_hosts(case: Case) -> list[str]:
    reporting = {names.owner_of(part) for part in case.seen_parts if part.startswith("gpu/")}
    unnamed = sorted(filter(names.stands_in, reporting))
    return [_UNNAMED(count=len(unnamed), first=unnamed[0])] if unnamed else []


def _fabric_gaps(case: Case) -> list[str]:
    coverage = case.coverage
    spots: list[str] = [] if case.walks.has_cabling() else [_NO_CABLING()]
    if not coverage.get("link_errors"):
        spots.append(_NO_ERRORS())
    elif (unseen := coverage.get("sent_bytes", 0) - coverage["link_errors"]) > 0:
        spots.append(_SOME_ERRORS(count=unseen))
    if not sees_pressure(coverage):
        spots.append(_NO_PRESSURE())
    return spots
