"""The life of incidents: they open, grow, resolve and reopen, without flapping or duplicates."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.graph.database import Database, Row
from graphsvc.graph.messages import messages_property, restored
from graphsvc.model.findings import JobHealth, NextStep
from graphsvc.model.report import Alternative, Evidence, Incident, Recovery

# An incident resolves once its cause has been absent for this long.
RESOLVE_AFTER_S = 90.0
# The same cause within this time of resolving is the same incident.
REOPEN_WITHIN_S = 1800.0
# Harm shows a scrape or two before its cause does, so a verdict of "unknown" waits.
UNKNOWN_WAITS_S = 60.0
# A better verdict on the same harm revises the incident.
SAME_HARM_S = 600.0

Transition = Literal["opened", "revised", "reopened", "resolved"]


@dataclass
class Tracked:
    incident: Incident
    opened: float
    last_seen: float
    until: float | None = None
    series: list[dict[str, Any]] = field(default_factory=list)
    harms: dict[str, Row] = field(default_factory=dict)  # by job
    linked: set[str] = field(default_factory=set)  # the findings and events already joined to it


def incident_from(stored: Mapping[str, Any]) -> Incident:
    """The incident that an `Incident` node's properties hold."""
    fields = json.loads(stored["detail"])
    fields["evidence"] = [Evidence(**each) for each in fields["evidence"]]
    fields["alternatives"] = [Alternative(**each) for each in fields["alternatives"]]
    fields["recovery"] = fields["recovery"] and Recovery(**fields["recovery"])
    fields["next_step"] = (step := fields.get("next_step")) and NextStep(**step)
    alerts = fields.pop("alerts")  # a storm's are many, and none is a message
    incident = restored(Incident(**{"fault": fields["kind"]} | fields), stored)
    return replace(incident, alerts=alerts)


class IncidentHistory:
    def __init__(self, database: Database, cluster: str, now: float, *, live: bool) -> None:
        self._database, self._cluster, self._live = database, cluster, live
        self._waiting: dict[tuple[str, str], float] = {}
        self._tracked: list[Tracked] = []
        since = now - REOPEN_WITHIN_S
        for row in database.read("read/recent_incidents", cluster=cluster, since=since):
            stored = row["incident"]
            incident = incident_from(stored)
            harms = {job: {"job": job, "from": incident.since} for job in stored["harming"]}
            series = json.loads(stored["series"])
            # Time spent stopped is no evidence that a cause has gone.
            last_seen = now if "until" not in stored else stored["last_seen"]
            self._tracked.append(
                Tracked(incident, stored["opened"], last_seen, stored.get("until"), series, harms)
            )

    @property
    def open(self) -> list[Incident]:
        found = (each.incident for each in self._tracked if each.until is None)
        return sorted(found, key=harm_order)

    @property
    def held(self) -> frozenset[tuple[str, str]]:
        """The verdicts that stand until a rival is clearly better."""
        return frozenset((incident.root, incident.kind) for incident in self.open)

    def update(
        self,
        diagnosed: list[Incident],
        jobs: Mapping[str, JobHealth],
        now: float,
        series_of: Callable[[Incident], list[dict[str, Any]]],
        links_of: Callable[[Incident], Iterable[str]],
        is_seen: Callable[[str], bool] = lambda _part: True,
    ) -> list[tuple[Transition, Incident]]:
        """`links_of` gives the names of the findings and events that an incident explains."""
        changes = self._resolved_by_hand()
        rows, lingering = [], []
        matches = self._match(diagnosed)
        for incident, tracked in zip(diagnosed, matches, strict=True):
            if tracked is None:
                if self._must_wait(incident, now):
                    continue
                incident.id = self._new_id(incident, now)
                tracked = Tracked(incident, now, now)
                self._tracked.append(tracked)
                changes.append(("opened", incident))
            elif _lingers(tracked, incident, now) or _is_dark(tracked, incident, is_seen):
                lingering.append(tracked)
                continue
            elif transition := _continue(tracked, incident, now):
                changes.append((transition, incident))
            fresh = series_of(incident)
            tracked.series = fresh if _shows_onset(fresh, incident, tracked) else tracked.series
            rows.append(_row(tracked, jobs, set(links_of(incident)) - tracked.linked))
        for tracked in self._tracked:
            absent = tracked.until is None and not any(tracked is each for each in lingering)
            if absent and _is_over(tracked, jobs, now):
                tracked.until = tracked.last_seen
                tracked.incident.gpu_hours_lost_per_hour = 0.0
                changes.append(("resolved", tracked.incident))
                rows.append(_row(tracked, {}, set()))
        causes = {(incident.root, incident.kind) for incident in diagnosed}
        self._waiting = {key: time for key, time in self._waiting.items() if key in causes}
        self._tracked = [t for t in self._tracked if now - (t.until or now) <= REOPEN_WITHIN_S]
        if rows:
            self._database.write("write/save_incidents", cluster=self._cluster, incidents=rows)
        return changes

    def _resolved_by_hand(self) -> list[tuple[Transition, Incident]]:
        still_open = {each.incident.id: each for each in self._tracked if each.until is None}
        if not still_open:
            return []
        rows = self._database.read(
            "read/resolved_by_hand", cluster=self._cluster, ids=list(still_open)
        )
        for row in rows:
            still_open[row["id"]].until = row["until"]
        return [("resolved", still_open[row["id"]].incident) for row in rows]

    def _match(self, diagnosed: list[Incident]) -> list[Tracked | None]:
        by_cause = {(each.incident.root, each.incident.kind): each for each in self._tracked}
        matches = [by_cause.get((incident.root, incident.kind)) for incident in diagnosed]
        for position, incident in enumerate(diagnosed):
            if matches[position] is None:
                free = (t for t in self._tracked if not any(t is each for each in matches))
                matches[position] = next((t for t in free if _same_harm(t, incident)), None)
        return matches

    def _must_wait(self, incident: Incident, now: float) -> bool:
        first = self._waiting.setdefault((incident.root, incident.kind), now)
        return self._live and incident.blame == "unknown" and now - first < UNKNOWN_WAITS_S

    def _new_id(self, incident: Incident, now: float) -> str:
        seed = f"{self._cluster} {incident.root} {incident.kind} {now:.0f}"
        return hashlib.sha256(seed.encode()).hexdigest()[:10]


def harm_order(incident: Incident) -> tuple[float, float, float]:
    return -incident.gpu_hours_lost_per_hour, -incident.gpu_hours_lost, -incident.confidence


def _same_harm(tracked: Tracked, incident: Incident) -> bool:
    earlier = tracked.incident
    if tracked.until is not None or not set(earlier.jobs) & set(incident.jobs):
        return False
    near = abs((earlier.since or 0) - (incident.since or 0)) <= SAME_HARM_S
    return (
        near or earlier.root == incident.root or UNEXPLAINED.kind in (earlier.kind, incident.kind)
    )


def _lingers(tracked: Tracked, incident: Incident, now: float) -> bool:
    """A job recovers a little after its cause has gone, and that does not unsay the cause."""
    explained = tracked.incident.kind != UNEXPLAINED.kind
    return (
        explained and incident.kind == UNEXPLAINED.kind and now - tracked.last_seen <= SAME_HARM_S
    )


def _is_dark(tracked: Tracked, incident: Incident, is_seen: Callable[[str], bool]) -> bool:
    """Nor does the loss of the telemetry that showed the cause."""
    earlier = tracked.incident
    gone = any(each.signal and not is_seen(each.part) for each in earlier.evidence[:1])
    return gone and incident.blame == "unknown" != earlier.blame


def _continue(tracked: Tracked, incident: Incident, now: float) -> Transition | None:
    earlier, was_resolved = tracked.incident, tracked.until is not None
    incident.id = earlier.id
    unbroken = tracked.until is None or now - tracked.last_seen < RESOLVE_AFTER_S  # or by hand
    if was_resolved or incident.root == earlier.root:
        incident.since = earlier.since
    if unbroken:
        more = incident.gpu_hours_lost_per_hour * (now - tracked.last_seen) / 3600
        incident.gpu_hours_lost = max(incident.gpu_hours_lost, earlier.gpu_hours_lost + more)
    else:
        incident.gpu_hours_lost += earlier.gpu_hours_lost
    incident.gpu_hours_lost = round(incident.gpu_hours_lost, 2)
    incident.alerts = list(dict.fromkeys(earlier.alerts + incident.alerts))
    for name, count in earlier.alert_counts.items():
        incident.alert_counts[name] = max(count, incident.alert_counts.get(name, 0))
    tracked.incident, tracked.last_seen, tracked.until = incident, now, None
    if was_resolved:
        return "reopened"
    return "revised" if (earlier.root, earlier.kind) != (incident.root, incident.kind) else None


def _is_over(tracked: Tracked, jobs: Mapping[str, JobHealth], now: float) -> bool:
    unseen = any(
        job in jobs and jobs[job].state == "unknown" and jobs[job].running
        for job in tracked.incident.jobs
    )
    return not unseen and now - tracked.last_seen >= RESOLVE_AFTER_S


def _shows_onset(series: list[dict[str, Any]], incident: Incident, tracked: Tracked) -> bool:
    """Once the onset is about to leave the window, the evidence is kept as it stands."""
    starts = [each["times"][0] for each in series if each["axis"] == "time"]
    return not tracked.series or max(starts, default=0) < (incident.since or 0) - SAME_HARM_S / 2


def _row(tracked: Tracked, jobs: Mapping[str, JobHealth], links: set[str]) -> Row:
    incident = tracked.incident
    harmed = [job for job in incident.jobs if job in jobs]
    for harm in tracked.harms.values():
        harm["until"] = harm.get("until") or tracked.last_seen
    for job in harmed:
        health = jobs[job]
        since = health.since or incident.since
        tracked.harms[job] = {"job": job, "from": since, "until": None}
        tracked.harms[job] |= {"state": health.state, "slowdown": health.slowdown}
    tracked.linked |= links
    # `asdict` would copy a storm's alerts one by one.
    told = replace(incident, alerts=[], explains=[])
    detail = asdict(told) | {"alerts": incident.alerts}
    del detail["explains"]
    properties = {
        "name": f"incident/{incident.id}",
        "id": incident.id,
        "caption": incident.kind.replace("_", " "),
        "status": "open" if tracked.until is None else "resolved",
        "from": incident.since,
        "until": tracked.until,
        "opened": tracked.opened,
        "last_seen": tracked.last_seen,
        "harming": harmed,
        "detail": json.dumps(detail, default=lambda scalar: scalar.item()),
        "series": json.dumps(tracked.series),
        **messages_property(told),
    }
    shown = ("root", "kind", "blame", "confidence", "summary", "jobs", "gpu_hours_lost")
    return {
        "properties": properties | {name: detail[name] for name in shown},
        "harms": list(tracked.harms.values()),
        "findings": [name for name in links if name.startswith("finding/")],
        "events": [name for name in links if name.startswith("event/")],
    }
