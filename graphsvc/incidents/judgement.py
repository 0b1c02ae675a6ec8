"""What a person's judgement makes of a verdict.

A judged incident says what the person found, so whatever reads incidents needs no rule for it:
a corrected one blames the true part, and a rejected one blames nothing, as if unexplained.
"""

from dataclasses import dataclass, field, replace
from typing import cast

from graphsvc.diagnosis.explanation import MOVE_FIRST, PLACE, PROBABLY, words_for
from graphsvc.faults.spec import Fault
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.model import names
from graphsvc.model.findings import NextStep
from graphsvc.model.messages import Message, Phrase, sentences
from graphsvc.model.report import Alternative, Evidence, Incident, Judgement

_REJECTED = Phrase(
    "judged.rejected",
    "the cause is unknown, as {by} rejected the verdict on {part}",
    "原因不明，{by} 已否定对 {part} 的结论",
)
_LOOK_ELSEWHERE = Phrase(
    "judged.look_elsewhere",
    "Drain and replace nothing on this verdict. Once the cause is found, correct the verdict.",
    "不要依据此结论排空或更换任何部件。找到原因后，请更正结论。",
)
_RULED_OUT = Phrase("judged.ruled_out", "{by} ruled it out", "{by} 已将其排除")
_NAMED = Phrase("judged.named", "{by} named it as the cause", "{by} 认定它是根因")

# What the diagnosis goes on measuring, whatever the cause.
_RUNNING = (
    "jobs",
    "alerts",
    "alert_counts",
    "gpu_hours_lost",
    "gpu_hours_lost_per_hour",
    "explains",
)


@dataclass(frozen=True, slots=True)
class TruePart:
    name: str
    fault: Fault
    host: str = ""  # that holds it, or that its cable leads to
    ends: list[str] = field(default_factory=list)  # of a cable
    path: list[str] = field(default_factory=list)  # from the harmed job
    ticket: dict[str, str] = field(default_factory=dict)


def judged(
    current: Incident, diagnosed: Incident, judgement: Judgement, true: TruePart | None
) -> Incident:
    """`diagnosed` is graphsvc's own verdict, which an earlier judgement may have replaced."""
    if judgement.outcome == "confirmed":
        was_overruled = current.judgement and current.judgement.overrules
        verdict = _confirmed(diagnosed if was_overruled else current)
    elif true is None:
        verdict = _rejected(diagnosed, judgement)
    else:
        verdict = _corrected(diagnosed, judgement, true)
    return replace(_running_as(current, verdict), judgement=judgement)


def speaks_for(incident: Incident, fresh: Incident) -> bool:
    """Whether the incident's judgement also settles a new verdict on the same harm."""
    if not (judgement := incident.judgement):
        return False
    causes = {(judgement.root, judgement.kind), (incident.root, incident.kind)}
    same_part = fresh.root in (judgement.root, incident.root) and not fresh.root.startswith("job/")
    is_vague = judgement.overrules and fresh.blame == "unknown"
    return (fresh.root, fresh.kind) in causes or same_part or is_vague


def continued(incident: Incident, fresh: Incident) -> Incident:
    """The new verdict, as far as the incident's judgement lets it stand."""
    if not (judgement := incident.judgement):
        return fresh
    if not judgement.overrules and (fresh.root, fresh.kind) == (incident.root, incident.kind):
        return replace(_confirmed(fresh), judgement=judgement)
    return _running_as(fresh, incident)


def reworded(summary: str, verdict: Incident) -> str:
    """The same harm, put down to the cause that this verdict names."""
    return _ending(summary, _end_of(verdict.summary))


def _running_as(running: Incident, verdict: Incident) -> Incident:
    measured = {name: getattr(running, name) for name in _RUNNING}
    return replace(verdict, summary=reworded(running.summary, verdict), **measured)


def _end_of(summary: str) -> str:
    """A summary tells of the harm, and then of the cause."""
    if isinstance(summary, Message):
        return cast(str, summary.values["verdict"])
    return summary.partition(": ")[2].removesuffix(".")  # it was stored without its message


def _ending(summary: str, verdict: str) -> str:
    if isinstance(summary, Message):
        return summary.phrase(**{**summary.values, "verdict": verdict})
    return f"{summary.partition(': ')[0]}: {verdict}."


def _confirmed(verdict: Incident) -> Incident:
    said, summary = _end_of(verdict.summary), verdict.summary
    if isinstance(said, Message) and said.phrase.id == PROBABLY.id:
        summary = _ending(summary, cast(str, said.values["verdict"]))
    return replace(verdict, confidence=1.0, summary=summary)


def _overruled(diagnosed: Incident, judgement: Judgement, root: str, fault: Fault) -> Incident:
    others = [each for each in diagnosed.alternatives if each.root != root]
    wrong = Alternative(diagnosed.root, 0.0, _RULED_OUT(by=judgement.by))
    return replace(
        diagnosed,
        root=root,
        kind=fault.kind,
        fault=fault.name,
        blame=fault.blame,
        ranks=[],
        evidence=[each for each in diagnosed.evidence if each.part.startswith("job/")],
        alternatives=others if diagnosed.root == root else [wrong, *others],
        recovery=None,
    )


def _rejected(diagnosed: Incident, judgement: Judgement) -> Incident:
    job, action = names.job(diagnosed.jobs[0]), _LOOK_ELSEWHERE()
    said = _REJECTED(by=judgement.by, part=PLACE(part=diagnosed.root))
    return replace(
        _overruled(diagnosed, judgement, job, UNEXPLAINED),
        confidence=0.0,
        summary=_ending(diagnosed.summary, said),
        path=[job],
        action=action,
        confirm="",
        ticket={},
        next_step=NextStep("collect", action),
    )


def _corrected(diagnosed: Incident, judgement: Judgement, true: TruePart) -> Incident:
    fault, words = true.fault, words_for(true.name, true.host, true.ends, diagnosed.jobs[0])
    cuts_off = fault.takes_port_down and true.host
    first = MOVE_FIRST(host=true.host) if cuts_off else ""
    action = sentences([first, fault.says("action", **words)])
    leaves = [true.host] if true.host and fault.remedy == "restart_without_hosts" else []
    step = "fix" if fault.remedy == "restart_without_hosts" and not leaves else fault.remedy
    verdict = _overruled(diagnosed, judgement, true.name, fault)
    return replace(
        verdict,
        confidence=1.0,
        summary=_ending(diagnosed.summary, fault.says("verdict", **words)),
        ranks=[int(names.local_of(true.name))] if true.name.startswith("rank/") else [],
        path=true.path,
        evidence=[Evidence(true.name, _NAMED(by=judgement.by)), *verdict.evidence],
        action=action,
        confirm=fault.says("confirm", **words),
        ticket=true.ticket if fault.blame == "hardware" else {},
        next_step=NextStep(step, action, leaves),
    )
