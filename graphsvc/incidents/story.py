"""How a new verdict continues an incident, so that the incident keeps its story."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.graph.database import Row
from graphsvc.incidents.deeds import GRAPHSVC, Deed
from graphsvc.incidents.judgement import continued, speaks_for
from graphsvc.model.findings import JobHealth
from graphsvc.model.report import Evidence, Incident

# An incident resolves once its cause has been absent for this long.
RESOLVE_AFTER_S = 90.0
# A better verdict on the same harm revises the incident.
SAME_HARM_S = 600.0
# Under this share of its worst loss, a fault is mending, and its signs fade one by one.
_MENDING = 0.75
_MOST_TRANSITIONS = 100

Transition = Literal["opened", "revised", "reopened", "resolved", "judged"]


@dataclass(frozen=True)
class Worst:
    """What an incident said when it cost most, which is what it says once it has resolved."""

    gpu_hours_lost_per_hour: float = 0.0
    summary: str = ""
    evidence: list[Evidence] = field(default_factory=list)
    slowdowns: dict[str, float] = field(default_factory=dict)  # by job


@dataclass
class Tracked:
    incident: Incident
    opened: float
    last_seen: float
    until: float | None = None
    series: list[dict[str, Any]] = field(default_factory=list)
    harms: dict[str, Row] = field(default_factory=dict)  # by job
    linked: set[str] = field(default_factory=set)  # the findings and events already joined to it
    worst: Worst = field(default_factory=Worst)
    judgements: int = 0  # how many people have made; the last stands
    transitions: list[str] = field(default_factory=list)  # the diagnosis's deeds

    @property
    def is_estimated(self) -> bool:
        """Whether its cost is still reckoned from its rate of loss."""
        has_failed = all(harm.get("state") == "failed" for harm in self.harms.values())
        return bool(self.incident.gpu_hours_lost_per_hour) and not has_failed

    def is_same_harm(self, incident: Incident, now: float) -> bool:
        earlier = self.incident
        if self.until is not None or not set(earlier.jobs) & set(incident.jobs):
            return False
        if self.fades_into(incident) and now - self.last_seen > SAME_HARM_S:
            return False  # what is left after so long is another incident
        if earlier.judgement:  # a verdict that nobody has looked at is news, and no revision
            return speaks_for(earlier, incident) or self.fades_into(incident)
        near = abs((earlier.since or 0) - (incident.since or 0)) <= SAME_HARM_S
        unexplained = UNEXPLAINED.kind in (earlier.kind, incident.kind)
        return near or earlier.root == incident.root or unexplained

    def fades_into(self, incident: Incident) -> bool:
        """A job recovers a little after its cause has gone, and that does not unsay the cause."""
        earlier = self.incident
        if (earlier.root, earlier.kind) == (incident.root, incident.kind):
            return False
        if speaks_for(earlier, incident):
            return False
        less = incident.gpu_hours_lost_per_hour < _MENDING * self.worst.gpu_hours_lost_per_hour
        # A job that ends loses nothing more, and its last lines may name the cause at last.
        mending = less and incident.gpu_hours_lost_per_hour > 0
        if earlier.judgement and earlier.judgement.overrules:
            return mending
        return _vagueness(incident) > _vagueness(earlier) or (mending and not _vagueness(earlier))

    def is_dark(self, incident: Incident, is_seen: Callable[[str], bool]) -> bool:
        """Nor does the loss of the telemetry that showed the cause, however long it lasts."""
        gone = any(each.signal and not is_seen(each.part) for each in self.incident.evidence[:1])
        return gone and incident.blame == "unknown" != self.incident.blame

    def go_on(self, incident: Incident, now: float) -> Transition | None:
        earlier, was_resolved = self.incident, self.until is not None
        incident = continued(earlier, incident)
        revised = (earlier.root, earlier.kind) != (incident.root, incident.kind)
        lost = incident.gpu_hours_lost + earlier.gpu_hours_lost
        if self.until is None or now - self.last_seen < RESOLVE_AFTER_S:  # or resolved by hand
            more = incident.gpu_hours_lost_per_hour * (now - self.last_seen) / 3600
            lost = max(incident.gpu_hours_lost, earlier.gpu_hours_lost + more)
        counts = earlier.alert_counts | {
            name: max(count, earlier.alert_counts.get(name, 0))
            for name, count in incident.alert_counts.items()
        }
        self.incident = replace(
            incident,
            id=earlier.id,
            since=earlier.since
            if was_resolved or incident.root == earlier.root
            else incident.since,
            gpu_hours_lost=round(lost, 2),
            alerts=list(dict.fromkeys(earlier.alerts + incident.alerts)),
            alert_counts=counts,
        )
        self.last_seen, self.until = now, None
        self.worst = Worst() if revised else self.worst
        return "reopened" if was_resolved else "revised" if revised else None

    def note(self, transition: Transition, now: float) -> None:
        cause = f"{self.incident.kind} on {self.incident.root}"
        deed = Deed(now, GRAPHSVC, transition, "" if transition == "resolved" else cause)
        self.transitions = [*self.transitions, deed.to_text()][-_MOST_TRANSITIONS:]

    def note_harm(self, jobs: Mapping[str, JobHealth]) -> None:
        incident, slowdowns = self.incident, dict(self.worst.slowdowns)
        for harm in self.harms.values():
            harm["until"] = harm.get("until") or self.last_seen
        for health in (jobs[job] for job in incident.jobs if job in jobs):
            self.harms[health.id] = {
                "job": health.id,
                "from": health.since or incident.since,
                "until": None,
                "state": health.state,
                "slowdown": health.slowdown,
            }
            if health.slowdown:
                slowdowns[health.id] = max(health.slowdown, slowdowns.get(health.id, 0.0))
        rate, worst = incident.gpu_hours_lost_per_hour, self.worst
        if rate >= worst.gpu_hours_lost_per_hour:
            worst = Worst(rate, incident.summary, incident.evidence)
        self.worst = replace(worst, slowdowns=slowdowns)

    def resolve(self, at: float) -> None:
        self.until, incident, worst = at, self.incident, self.worst
        self.incident = replace(
            incident,
            summary=worst.summary or incident.summary,
            evidence=worst.evidence or incident.evidence,
            gpu_hours_lost_per_hour=0.0,
        )
        for job, harm in self.harms.items():
            harm["until"] = harm.get("until") or self.last_seen
            harm["slowdown"] = worst.slowdowns.get(job)


def _vagueness(incident: Incident) -> int:
    return (incident.blame == "unknown") + (incident.kind == UNEXPLAINED.kind)
