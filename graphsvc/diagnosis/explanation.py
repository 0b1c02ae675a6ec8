"""The last stage of a diagnosis: a chosen cause as an incident that a person can act on."""

import re
from collections.abc import Mapping, Sequence

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.selection import Choice, alternatives
from graphsvc.diagnosis.walks import Walks
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase, Value, sentences
from graphsvc.model.report import Evidence, Incident
from graphsvc.scoring.job.health import JobStanding

_SHOWN_FINDINGS = 3
_AT_THE_SAME_TIME_S = 30.0
_SURE = 0.7  # a page shows the summary alone, so below this confidence it must say so
_OF_THE_JOB = (
    (r" \({place}\)", ""),
    ("^{place}", "it"),
    ("on {place}", "on its hosts"),
    ("{place}", "the job"),
)

PLACE = Phrase("place", "{part:place}", "{part:place}")
_A_GPU_OF = Phrase("a_gpu_of", "a GPU of {host}", "{host} 的一块 GPU")
_ITS_HOST = Phrase("its_host", "its host", "其所在主机")
_ITS_PORT = Phrase("its_port", "its switch port", "其交换机端口")
MOVE_FIRST = Phrase(
    "move_first",
    "First drain {host} and move its jobs: they would fail when its NIC loses its only link.",
    "先排空 {host} 并迁走其上的作业：网卡失去唯一的链路后，这些作业会失败。",
)
_SUMMARY = Phrase(
    "summary", "Job {job} {harm}{others}: {verdict}.", "作业 {job} {harm}{others}：{verdict}。"
)
PROBABLY = Phrase("probably", "probably {verdict}", "可能是{verdict}")
_HARM = {
    "slow": Phrase("harm.slow", "is slow", "变慢"),
    "hung": Phrase("harm.hung", "is hung", "已卡住"),
    "failed": Phrase("harm.failed", "failed", "已失败"),
    "corrupt": Phrase("harm.corrupt", "is corrupt", "数值出错"),
}
_TIMES_SLOWER = Phrase("harm.times", "is {times:.1f}× slower", "每步耗时变为 {times:.1f} 倍")
_SHARE_SLOWER = Phrase("harm.share", "is {share:.0%} slower", "慢了 {share:.0%}")
_ONE_OTHER = Phrase("one_other_job", " (1 other job harmed too)", "（另有 1 个作业受影响）")
_OTHERS = Phrase("other_jobs", " ({count} other jobs harmed too)", "（另有 {count} 个作业受影响）")
_RUNS_HOT = Phrase("runs_hot", "runs at {heat:.0f} °C", "温度为 {heat:.0f} °C")
_MORE_ENDS = Phrase(
    "more_ends",
    "{sign}; {count} more cable ends behind the fault show the same",
    "{sign}；故障上游另有 {count} 个端口也是如此",
)
_BEFORE_THE_DATA = Phrase(
    "when.before_the_data",
    "{sign}, since before the data begins",
    "{sign}，在数据开始之前就已如此",
)
_AT = Phrase("when.at", "{sign}, at {at:clock}", "{sign}，发生于 {at:clock}")
_AS = Phrase("when.as", "{dated}, as the job {changed}", "{dated}，与作业{changed}同时")
_BEFORE = Phrase(
    "when.before",
    "{dated}, {gap:duration} before the job {changed}",
    "{dated}，比作业{changed}早 {gap:duration}",
)
_AFTER = Phrase(
    "when.after",
    "{dated}, {gap:duration} after the job {changed}",
    "{dated}，比作业{changed}晚 {gap:duration}",
)
_SLOWED, _STOPPED = Phrase("slowed", "slowed", "变慢"), Phrase("stopped", "stopped", "停止")


def explain(
    choice: Choice, standings: Mapping[str, JobStanding], walks: Walks, layout: Layout
) -> Incident:
    cause, fault = choice.candidate, choice.candidate.fault
    jobs = sorted(choice.scores, key=lambda job: -standings[job].health.gpus)
    root = cause.root or names.job(jobs[0])
    words = _words(cause, root, jobs[0], layout)
    advice = next((each.facts.advice for each in cause.findings if each.facts.advice), "")
    is_shared = bool(cause.cables or cause.stands_for)
    at_fault = not is_shared and names.kind_of(root) in ("rank", "gpu", "host")
    verdict = _verdict(cause, root, words)
    if choice.confidence < _SURE and fault.blame != "unknown":
        verdict = PROBABLY(verdict=verdict)
    return Incident(
        root,
        fault.kind,
        fault.blame,
        choice.confidence,
        cause.since or None,
        jobs,
        summary=summarise([standings[job] for job in jobs], verdict),
        ranks=list(cause.jobs[jobs[0]].ranks) if at_fault else [],
        path=_path(cause, root, jobs[0], walks),
        evidence=_evidence(cause, root, standings[jobs[0]]),
        alternatives=alternatives(choice.rivals, choice.total_odds),
        action=sentences([_precaution(cause), fault.says("action", **words), advice]),
        confirm=fault.says("confirm", **words),
        ticket=_ticket(cause, walks) if fault.blame == "hardware" else {},
        explains=[finding.key for finding in cause.explains],
        fault=fault.name,
    )


def summarise(harmed: Sequence[JobStanding], verdict: str) -> str:
    health, others = harmed[0].health, len(harmed) - 1
    harm = _HARM[health.state]()
    if health.state == "slow" and (times := health.slowdown):
        harm = _TIMES_SLOWER(times=times) if times >= 1.5 else _SHARE_SLOWER(share=times - 1)
    also = _OTHERS(count=others) if others > 1 else _ONE_OTHER() if others else ""
    return _SUMMARY(job=health.id, harm=harm, others=also, verdict=verdict)


def _verdict(cause: Candidate, root: str, words: dict[str, Value]) -> str:
    """It follows the job's name, and claims no more than is known of the part."""
    fault, kind = cause.fault, names.kind_of(root)
    english, chinese = fault.verdict
    if kind == "job":
        for pattern, instead in _OF_THE_JOB:
            english = re.sub(pattern, instead, english)
        chinese = re.sub(r" ?{place} ?", "它", chinese.replace("（{place}）", ""))
        return Phrase(f"{fault.name}.verdict_of_job", english, chinese)(**words)
    is_a_gpus = fault.blame == "hardware" and fault.sits_on[0] == "gpu"
    is_unplaced = kind == "host" and any(finding.part == root for finding in cause.findings)
    if (
        is_a_gpus
        and is_unplaced
        and english.startswith("{place}")
        and "nvswitch" not in fault.sits_on
    ):
        words = words | {"place": _A_GPU_OF(host=names.id_of(root))}
    return fault.says("verdict", **words)


def _words(cause: Candidate, root: str, job: str, layout: Layout) -> dict[str, Value]:
    ends = [end for cable in cause.cables[:1] for end in (cable.end, cable.far)]
    return words_for(root, layout.host_of(root), ends, job)


def words_for(root: str, host: str | None, ends: Sequence[str], job: str) -> dict[str, Value]:
    """What fills the fields of a fault's messages. `ends` are those of its cable."""
    ports = sorted(end for end in ends if end.startswith("port/"))
    return {
        "place": PLACE(part=root),
        "host": host or _ITS_HOST(),
        "port": PLACE(part=ports[0]) if ports else _ITS_PORT(),
        "job": job,
    }


def _precaution(cause: Candidate) -> str:
    ends = [cause.root, *(end for cable in cause.cables[:1] for end in cable)]
    nics = [end for end in ends if end.startswith("nic/") and cause.fault.takes_port_down]
    return MOVE_FIRST(host=names.owner_of(nics[0])) if nics else ""


def _path(cause: Candidate, root: str, job: str, walks: Walks) -> list[str]:
    if root.startswith("job/"):
        return [root]
    route = cause.jobs[job].route
    if route and route[-1].startswith("nic/"):
        route = route[:-1] + walks.route(route[-1], root)
    return [names.job(job), *route]


def _evidence(cause: Candidate, root: str, standing: JobStanding) -> list[Evidence]:
    evidence = [Evidence(root, cause.note)] if cause.note else []
    own, theirs = cause.findings[:_SHOWN_FINDINGS], [*cause.symptoms, *cause.nearby][:1]
    remarked = [f for group in (own, theirs) for f in [f for f in group if f.facts.remarks][:1]]
    for finding in (*own, *theirs, *cause.asides[:1]):
        evidence.append(Evidence(finding.part, _dated(finding, standing), finding.signal))
        if finding in remarked:  # the first remark says whose line it was, or quotes it
            evidence.append(Evidence(finding.part, finding.facts.remarks[0]))
    for finding in own[:1]:
        if heat := finding.facts.temperature:
            evidence.append(Evidence(finding.part, _RUNS_HOT(heat=heat), "temperature"))
    evidence += [Evidence(f.part, remark) for f in remarked for remark in f.facts.remarks[1:]]
    victims = [finding for finding in cause.blocked if finding not in own]
    if victims:
        worst = max(victims, key=lambda finding: finding.value or 0)
        others = len({finding.part for finding in victims}) - 1
        text = _MORE_ENDS(sign=worst.text, count=others) if others else worst.text
        evidence.append(Evidence(worst.part, text, worst.signal))
    return evidence


def _dated(finding: Finding, standing: JobStanding) -> str:
    if not finding.since or finding.facts.untimed:
        return finding.text
    if not finding.onset_seen:
        return finding.text if finding.facts.testified else _BEFORE_THE_DATA(sign=finding.text)
    dated = _AT(sign=finding.text, at=finding.since)
    if not standing.onsets:
        return dated
    gap = min((onset - finding.since for onset in standing.onsets), key=abs)
    changed = _SLOWED() if standing.health.state == "slow" else _STOPPED()
    if abs(gap) <= _AT_THE_SAME_TIME_S:
        return _AS(dated=dated, changed=changed)
    return (_BEFORE if gap > 0 else _AFTER)(dated=dated, gap=gap, changed=changed)


def _ticket(cause: Candidate, walks: Walks) -> dict[str, str]:
    ends = sorted(cause.cables[0][::2]) if cause.root.startswith("link/") and cause.cables else []
    return ticket_for(cause.root, ends, walks)


def ticket_for(root: str, ends: Sequence[str], walks: Walks) -> dict[str, str]:
    known = walks.identities([root, *ends])
    ticket = {"part": root}
    for prefix, part in (("", root), *zip(("end_a", "end_b"), ends, strict=False)):
        if prefix:
            ticket[prefix] = part
        for name, value in known.get(part, {}).items():
            if value and name not in ("part", "coarse"):
                ticket[f"{prefix}_{name}".lstrip("_")] = str(value)
    if known.get(root, {}).get("coarse"):
        ticket["note"] = "drawn from a topology without ports: find the cable on site"
    return ticket
