"""The incident of a harmed job that no candidate accounts for: its leads, and what to collect."""

from collections.abc import Sequence
from math import exp

from graphsvc.diagnosis.candidates.pressure import Pressure, severity
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.explanation import summarise
from graphsvc.diagnosis.selection import Ranked, alternatives
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase, sentences
from graphsvc.model.report import Evidence, Incident
from graphsvc.scoring.fabric.cable_ends import is_brief, sees_pressure
from graphsvc.scoring.job.health import JobStanding

_WORTH_A_TRIAL = -2.0  # log odds: about one chance in eight
_MOST_CONFIDENT, _WITH_A_LEAD = 0.9, 0.5
_MOST_LEADS = 6

_PRESSURE_ENDS = Phrase(
    "pressure_ends_unexplained",
    "back-pressure from this job ends here, but no cable of it shows why",
    "该作业的反压止于此处，但这里的线缆都没有显示原因",
)
_HELD_BACK = Phrase(
    "held_back_by_unseen_network",
    "{sign}; the network began to hold back {count} of the job's NICs as it slowed",
    "{sign}；作业变慢时，网络开始阻滞它的 {count} 块网卡",
)
_ONE_OF_SEVERAL = Phrase(
    "one_of_several",
    "{count} parts could each explain it, and the data cannot tell which",
    "有 {count} 个部件都可能是原因，但数据无法区分",
)
_TRIAL = Phrase(
    "trial",
    "Run the job clear of {part:place}: if it speeds up, that is the cause.",
    "让作业避开 {part:place} 运行：若速度恢复，它就是原因。",
)
_COLLECT = Phrase("collect", "Collect {each:; }.", "请收集：{each:；}。")
_DUMPS = Phrase(
    "collect.dumps",
    "flight-recorder dumps or `ncclras` output, and each host's `dmesg -T`",
    "flight recorder 转储或 `ncclras` 输出，以及每台主机的 `dmesg -T`",
)
_RANK_TIMES = Phrase(
    "collect.rank_times",
    "each rank's data, compute and communication time (graphsvc.probe)",
    "每个 rank 的数据、计算和通信耗时（graphsvc.probe）",
)
_GPU_METRICS = Phrase("collect.gpu_metrics", "dcgm-exporter metrics", "dcgm-exporter 指标")
_COUNTERS = Phrase(
    "collect.counters",
    "the switches' and NICs' error, wait and pause counters",
    "交换机和网卡的错误、等待及暂停计数器",
)
_CABLING = Phrase(
    "collect.cabling",
    "the cabling and the switches' counters, or ask whoever runs the network",
    "布线信息和交换机计数器，或询问网络的运维方",
)
_RESENDING = Phrase(
    "collect.resending",
    "the NICs' retransmission counters (`packet_seq_err`)",
    "网卡的重传计数器（`packet_seq_err`）",
)
_CHANGES = Phrase(
    "collect.changes",
    "what changed at the onset in the job's code, data and settings",
    "故障开始时作业的代码、数据和设置有何变化",
)


def unexplained(
    case: Case,
    standing: JobStanding,
    symptoms: Sequence[Finding],
    rest: Sequence[Ranked],
    pressure: Pressure,
) -> Incident | None:
    """`symptoms` are the job's own. One that failed with none is no incident of the cluster's."""
    placed, health = standing.placed, standing.health
    cut_off = [finding for finding in symptoms if finding.facts.stops]
    if health.state == "failed" and placed.status != "node_fail" and not cut_off:
        return None
    hosts = set(placed.hosts)
    leads = [
        Evidence(sink, _PRESSURE_ENDS())
        for sink in pressure.sinks()
        if any(names.owner_of(end) in hosts for end in pressure.upstream(sink))
    ]
    leads += (held_back := _held_back_nics(case, standing, pressure))
    leads += [Evidence(each.part, remark) for each in cut_off for remark in each.facts.remarks]
    rivals = [(each.candidate, each.scores[placed.id]) for each in rest if placed.id in each.scores]
    tied = [candidate for candidate, score in rivals if score.odds > 0]
    signs = (sign for each in tied for sign in (each.findings or each.blocked)[:1])
    leads += [Evidence(each.part, each.text, each.signal) for each in signs]
    total = 1 + sum(exp(score.odds) for _, score in rivals)
    trials = [
        _TRIAL(part=candidate.root)
        for candidate, score in sorted(rivals, key=lambda rival: -rival[1].odds)[:1]
        if candidate.fault.blame == "hardware" and score.odds > _WORTH_A_TRIAL
    ]
    most = _WITH_A_LEAD if leads or trials else _MOST_CONFIDENT
    verdict = _ONE_OF_SEVERAL(count=len(tied)) if tied else UNEXPLAINED.says("verdict")
    return Incident(
        names.job(placed.id),
        UNEXPLAINED.kind,
        UNEXPLAINED.blame,
        _WITH_A_LEAD if tied else round(min(most, 1 / total), 2),
        health.since,
        [placed.id],
        summary=summarise([standing], verdict),
        path=[names.job(placed.id)],
        evidence=leads[:_MOST_LEADS],
        alternatives=alternatives(rivals, total),
        action=UNEXPLAINED.says("action"),
        confirm=sentences([*trials, _what_to_collect(case, standing, bool(held_back))]),
        fault=UNEXPLAINED.name,
    )


def _held_back_nics(case: Case, standing: JobStanding, pressure: Pressure) -> list[Evidence]:
    """With no cabling, they still tell a fault of the network from one of the job."""
    hosts = set(standing.placed.hosts)
    waits = [
        each
        for each in pressure.uncabled
        if names.owner_of(each.part) in hosts and each.onset_seen and not is_brief(each)
        if any(abs(gap) <= case.within.lead for gap in standing.gaps_from(each.since))
    ]
    if not waits:
        return []
    worst, count = max(waits, key=severity), len({each.part for each in waits})
    return [Evidence(worst.part, _HELD_BACK(sign=worst.text, count=count), worst.signal)]


def _what_to_collect(case: Case, standing: JobStanding, lacks_cabling: bool) -> str:
    """The missing data that is most likely to explain it."""
    wanted = []
    if standing.health.state in ("hung", "failed"):
        wanted.append(_DUMPS)
    elif not case.readings.times_each_rank(standing.placed.id):
        wanted.append(_RANK_TIMES)
    if "clock" not in case.coverage:
        wanted.append(_GPU_METRICS)
    if lacks_cabling:
        wanted.append(_CABLING)
    elif not sees_pressure(case.coverage):
        wanted.append(_COUNTERS)
    elif "retransmits" not in case.coverage and standing.health.state == "slow":
        wanted.append(_RESENDING)
    return _COLLECT(each=tuple(phrase() for phrase in (*wanted, _CHANGES)))
