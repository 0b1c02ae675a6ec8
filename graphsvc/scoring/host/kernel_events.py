"""Findings from what kernels and drivers log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphsvc.faults.program import BAD_KERNEL
from graphsvc.faults.xids import OTHER_EVENTS, RECOVERED, SXIDS, UNKNOWN, XIDS, Code
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts, Role
from graphsvc.model.messages import Phrase
from graphsvc.scoring.host.recovery_action import with_recovery_actions
from graphsvc.scoring.host.witnesses import Witnesses, data_start
from graphsvc.scoring.host.xid_gauge import lone_sequels, xid_gauge_changes
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.stop.timeline import timeline_of
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

# An event older than this is history. It neither explains a job nor warns of anything.
REMEMBERED_S = 6 * 3600.0
# Repeats that are further apart than this are separate episodes, and the newest one counts.
EPISODE_S = 900.0

_FATAL = 0.85  # the chance that a fatal code near the stop of a job was its cause
_UNDATED = 0.75  # of its certainty is left to a line that may be from any time since the boot
_DOUBTFUL = 0.7  # a line no more certain than this may be a program's doing
_ECHO_S = 60.0
_OF_LINKS = {f"xid_{code}" for code in RECOVERED}
_KINDS = {"xid", "sxid", "kernel_signature", *OTHER_EVENTS}
_ROLES: dict[str, Role] = {"application": "symptom", "warning": "trend"}
_VENDORS_ADVICE = Phrase(
    "vendors_advice",
    "the vendor's advice for this code: {action}",
    "厂商对该错误码的建议：{action}",
)
_CODED = Phrase("coded_event", "{label} {code}: {meaning}", "{label} {code}：{meaning}")
_UNTIMED = Phrase("untimed_event", "{text} (the log gives no time)", "{text}（日志未给出时间）")
_LOGGED = Phrase("host_logged", "the host logged: {quote}", "主机日志记录：{quote}")


def score_events(seen: Observations, standings: Sequence[JobStanding]) -> list[Finding]:
    # A host's log may run on for long after the job that is asked about.
    stops = (standing.stopped for standing in standings if standing.stopped)
    oldest = min(stops, default=seen.now) - REMEMBERED_S
    groups: dict[tuple[str, str, object], list[Event]] = defaultdict(list)
    shown = xid_gauge_changes(seen)
    for event in (*seen.events, *shown):
        if event.kind in _KINDS and _is_current(seen, event, oldest):
            groups[event.part, event.kind, event.facts.get("fault", event.code)].append(event)
    witnesses = Witnesses(seen, standings)
    findings = [
        _from_signature(witnesses, events)
        if kind == "kernel_signature"
        else _from_code(witnesses, events)
        for (_, kind, _), events in groups.items()
    ]
    found = _without_echoes(_with_peers([finding for finding in findings if finding]))
    found = witnesses.pooled(found) + lone_sequels(seen, shown)
    current = [event for events in groups.values() for event in events]
    return with_recovery_actions(found, current, seen.now)


def _with_peers(findings: list[Finding]) -> list[Finding]:
    """A link that fails for good makes its peers log errors that alone would be harmless."""
    failures = [each for each in findings if each.facts.fatal and each.signal in _OF_LINKS]
    return [
        replace(each, role="cause").knowing(stops=True)
        if each.signal in _OF_LINKS
        and any(
            f.since - _ECHO_S <= each.last_sign and each.since <= f.since + _ECHO_S
            for f in failures
        )
        else each
        for each in findings
    ]


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """GPUs that nothing tells apart report as their host, also when they echo a failed sibling."""
    failed = {
        (names.host(names.owner_of(each.part)), each.kind)
        for each in findings
        if each.facts.fatal and names.kind_of(each.part) == "gpu"
    }
    return [
        replace(each, role="symptom")
        if (each.part, each.kind) in failed and not each.facts.fatal
        else each
        for each in findings
    ]


def _is_current(seen: Observations, event: Event, oldest: float) -> bool:
    fault = seen.catalogue.get(str(event.facts.get("fault")))
    if fault and fault.set_at_start_up:
        return (event.time or seen.now) <= seen.now
    if event.time is None:
        return float(event.facts.get("age_s", 0)) <= REMEMBERED_S
    return oldest <= event.time <= seen.now


def _episode(seen: Observations, events: list[Event], signal: str, kind: str, text: str) -> Finding:
    times = sorted(event.time for event in events if event.time is not None)
    breaks = np.flatnonzero(np.diff(times) > EPISODE_S)
    times = times[int(breaks[-1]) + 1 :] if breaks.size else times
    first = next(event for event in events if not times or event.time == times[0])
    return Finding(
        first.part,
        signal,
        "cause",
        times[0] if times else data_start(seen),
        text if times else _UNTIMED(text=text),
        0.5,
        kind=kind,
        onset_seen=bool(times),
        facts=FindingFacts(
            count=len(times) or len(events),
            last=times[-1] if times else None,
            untimed=not times,
            remarks=(quoted(first),) if "file" in first.facts else (),
        ),
    )


def _from_code(witnesses: Witnesses, events: list[Event]) -> Finding | None:
    first = events[0]
    code = _code_of(first)
    if code.severity == "echo":
        return None
    signal = words = first.kind if first.code is None else f"{first.kind}_{first.code}"
    recovered = first.kind == "xid" and RECOVERED.get(first.code or 0)
    if recovered and all(event.facts.get("fatal") is False for event in events):
        code, words = recovered, "xid_recovered"
    text: str = Phrase(f"{words}.meaning", *code.meaning)()
    if label := {"xid": "Xid", "sxid": "SXid"}.get(first.kind):
        text = _CODED(label=label, code=first.code or 0, meaning=text)
    finding = _episode(witnesses.seen, events, signal, code.kind, text)
    said_fatal = {event.facts["fatal"] for event in events if "fatal" in event.facts}
    fatal = any(said_fatal) if said_fatal else code.severity == "fatal"
    # The name of the process that hit it is in the line too, and may be any word.
    fatal = fatal and code.severity != "application"
    advice = _VENDORS_ADVICE(action=Phrase(f"{words}.action", *code.action)())
    finding = replace(
        finding,
        role="cause" if fatal else _ROLES.get(code.severity, "cause"),
        score=0.95 if fatal else 0.5,
    ).knowing(
        stops=code.severity != "warning",
        fatal=fatal,
        remarks=finding.facts.remarks + ((advice,) if code.action[0] else ()),
    )
    if finding.role != "cause":
        return finding
    # Where a job's pace is known, the diagnosis weighs the timing itself.
    undated = all(each.pace is None for each in witnesses.on_host_of(finding.part))
    certainty = _discounted(_FATAL, finding) if label else _FATAL
    tied = witnesses.tie(finding, certainty if fatal and undated else 0, lasts=fatal)
    return tied or witnesses.with_job(finding)


def _discounted(certainty: float, finding: Finding) -> float:
    return certainty * _UNDATED if finding.facts.untimed else certainty


def _code_of(event: Event) -> Code:
    codes = XIDS if event.kind == "xid" else SXIDS
    return OTHER_EVENTS.get(event.kind) or codes.get(event.code or 0, UNKNOWN)


def _from_signature(witnesses: Witnesses, events: list[Event]) -> Finding | None:
    fault = witnesses.seen.catalogue.get(str(events[0].facts["fault"]))
    if fault is None:
        return None
    finding = _episode(witnesses.seen, events, f"logged_{fault.name}", fault.name, "")
    episode = [event for event in events if (event.time or finding.since) >= finding.since]
    surest = max(episode, key=lambda event: float(event.facts["certainty"]))
    text = _LOGGED(quote=quoted(surest))
    finding = replace(finding, text=_UNTIMED(text=text) if finding.facts.untimed else text)
    finding, certainty = finding.knowing(remarks=()), float(surest.facts["certainty"])
    is_sequel = (
        certainty <= _DOUBTFUL and "gpu" in fault.sits_on and _follows_a_bug(witnesses, finding)
    )
    tied = witnesses.tie(finding, _discounted(certainty, finding), lasts=fault.set_at_start_up)
    if tied and not is_sequel:
        return tied
    # Another program's crash says nothing about the host.
    return replace(finding, role="trend") if fault.blame == "hardware" else None


def _follows_a_bug(witnesses: Witnesses, finding: Finding) -> bool:
    """A driver also resets a sound GPU after a program's illegal access."""
    jobs = (each.placed for each in witnesses.on_host_of(finding.part))
    failures = (timeline_of(witnesses.seen, job).failure for job in jobs)
    return any(each and each.fault.name == BAD_KERNEL.name for each in failures)
