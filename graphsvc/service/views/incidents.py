"""Incidents as the graph holds them, and what people add to them."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from graphsvc.faults.catalogue import BLAME
from graphsvc.graph.connection import browser_link
from graphsvc.graph.database import Row
from graphsvc.incidents.deeds import GRAPHSVC, Deed, checked_note
from graphsvc.incidents.stored import incident_from
from graphsvc.model.errors import InputError, LimitError, NotFoundError
from graphsvc.model.findings import Alert
from graphsvc.model.report import Incident
from graphsvc.model.times import duration
from graphsvc.service.paging import PAGE, Page, bounds, checked_size, page_of
from graphsvc.service.views.scope import Scope
from graphsvc.service.views.subgraph import subgraph_cypher

MOST_NOTES = 200
LONGEST_SILENCE_S = 30 * 86_400


@dataclass(frozen=True, slots=True)
class Note:
    by: str
    time: float
    text: str


@dataclass(frozen=True, slots=True)
class Victim:
    """One harmed job, standing for all its ranks."""

    cluster: str
    job_id: str
    gpus: int
    hosts: int
    state: str
    slowdown: float | None
    since: float | None
    until: float | None


@dataclass(slots=True, kw_only=True)
class StoredIncident(Incident):
    cluster: str
    status: Literal["open", "resolved"]
    opened: float
    last_seen: float
    until: float | None = None
    victims: list[Victim] = field(default_factory=list)
    acknowledged_by: str | None = None
    acknowledged_at: float | None = None
    silenced_by: str | None = None
    silenced_until: float | None = None
    resolved_by: str | None = None  # only if by hand
    notes: list[Note] = field(default_factory=list)

    @property
    def cypher(self) -> str:
        """Draws the incident and its path in Neo4j Browser."""
        return subgraph_cypher(self.cluster, self.id, self.path)


class IncidentViews(Scope):
    def incident(self, incident_id: str) -> StoredIncident:
        found = self.incidents_by_id([incident_id])
        if incident_id not in found:
            raise NotFoundError(f"there is no incident {incident_id!r} in {self.cluster}")
        return found[incident_id]

    def incidents_by_id(self, ids: Iterable[str]) -> dict[str, StoredIncident]:
        rows = self._read("incidents_by_id", keys=list(ids))
        return {incident.id: incident for incident in map(_stored, rows)}

    def incidents(
        self,
        *,
        status: str | None = None,
        kind: str | None = None,
        blame: str | None = None,
        job: str | None = None,
        root: str | None = None,
        at: float | None = None,
        since: float | None = None,
        until: float | None = None,
        costliest_first: bool = False,
        first: int = PAGE,
        after: str | None = None,
    ) -> Page[StoredIncident]:
        """Newest first. `at` keeps those open then; `since` and `until`, those in that period."""
        if status not in (None, "open", "resolved"):
            raise InputError(f"an incident is open or resolved, not {status!r}")
        if kind is not None and kind not in BLAME:
            raise InputError(f"{kind!r} is no kind of incident; they are {', '.join(BLAME)}")
        if at is not None and (since, until) != (None, None):
            raise InputError("give a moment (at) or a period (since, until), not both")
        filters = {"status": status, "kind": kind, "blame": blame, "job": job, "root": root}
        period = {"since": since, "until": until} if at is None else {"since": at, "until": at}
        order = "gpu_hours_lost" if costliest_first else "opened"
        page = bounds(first, after, float, str)
        (row,) = self._read("incidents", **filters, **period, order=order, **page)
        found = self.incidents_by_id(row["ids"]) if row["ids"] else {}
        listed = [found[each] for each in row["ids"] if each in found]
        return page_of(listed, row["total"], first, lambda i: [float(getattr(i, order)), i.id])

    def incidents_of(
        self, parts: Iterable[str], first: int = PAGE
    ) -> dict[str, list[StoredIncident]]:
        """Newest first: those blamed on each part, on what it holds or on its cable; of a job,
        those that harmed it."""
        ids = self._read_each("incidents_of", parts, lambda r: r["id"], limit=checked_size(first))
        found = self.incidents_by_id({each for listed in ids.values() for each in listed})
        return {part: [found[i] for i in listed if i in found] for part, listed in ids.items()}

    def alerts(
        self, incident: Incident, first: int = PAGE, after: str | None = None
    ) -> Page[Alert]:
        """The folded alerts still in memory, oldest first. `alert_counts` outlives them."""
        held = self._flow.journal.alerts if self._flow else {}
        alerts = list(filter(None, map(held.get, incident.alerts)))

        def key(alert: Alert) -> list[Any]:
            return [float(alert.start or 0), alert.fingerprint]

        last = bounds(first, after, float, str)["after"]
        rest = sorted((alert for alert in alerts if not last or key(alert) > last), key=key)
        return page_of(rest, len(alerts), first, key)

    def browser_link(self, incident: StoredIncident) -> str | None:
        address = self.database.address
        return browser_link(address, incident.cypher) if address.browser else None

    def acknowledge(self, incident_id: str, by: str) -> StoredIncident:
        deed = Deed(self.clock(), by, "acknowledged")
        return self._mark(incident_id, deed, {"acknowledged_by": by, "acknowledged_at": deed.time})

    def silence(self, incident_id: str, by: str, seconds: float) -> StoredIncident:
        """It sends no notification for that long. 0 ends a silence."""
        if not 0 <= seconds <= LONGEST_SILENCE_S:
            raise InputError(f"a silence lasts 0 to {LONGEST_SILENCE_S} seconds")
        now = self.clock()
        did = ("silenced", f"for {duration(seconds)}") if seconds else ("unsilenced",)
        marks = {"silenced_by": by, "silenced_until": now + seconds if seconds else None}
        return self._mark(incident_id, Deed(now, by, *did), marks)

    def annotate(self, incident_id: str, by: str, text: str) -> StoredIncident:
        deed = Deed(self.clock(), by, "noted", checked_note(text))
        if len(self.incident(incident_id).notes) >= MOST_NOTES:
            raise LimitError(f"an incident holds {MOST_NOTES} notes at most")
        note = json.dumps({"by": by, "time": deed.time, "text": deed.text})
        return self._mark(incident_id, deed, {}, [note])

    def resolve(self, incident_id: str, by: str) -> StoredIncident:
        """If the next diagnosis still finds its cause, it is open again."""
        incident = self.incident(incident_id)
        if incident.status == "resolved":
            return incident
        now = self.now()
        marks = {"status": "resolved", "until": now, "resolved_by": by, "resolved_at": now}
        return self._mark(incident_id, Deed(self.clock(), by, "resolved"), marks)

    def histories(self, ids: Iterable[str]) -> dict[str, list[Deed]]:
        """Who did what to each incident and to its actions, oldest first."""
        return {row["id"]: _history(row) for row in self._read("histories", keys=list(ids))}

    def is_snapshot(self) -> bool:
        return not self.live and self._state()["mode"] == "snapshot"

    def clock(self) -> float:
        return self.live.clock() if self.live else time.time()

    def _mark(
        self, incident_id: str, deed: Deed, marks: Row, notes: Sequence[str] = ()
    ) -> StoredIncident:
        self.database.write(
            "write/add_to_incident",
            cluster=self.cluster,
            id=incident_id,
            marks=marks,
            notes=list(notes),
            entries=[] if notes else [deed.to_text()],  # a note is its own entry, and is kept
            **deed.parameters(),
        )
        return self.incident(incident_id)


def _history(row: Row) -> list[Deed]:
    stored = row["incident"]
    deeds = [*map(Deed.from_text, stored["transitions"] or ())]
    deeds += map(Deed.from_text, stored["deeds"] or ())
    # An incident that was stored without a history still says this much.
    for event, by, at in (
        ("opened", GRAPHSVC, stored["opened"]),
        ("acknowledged", stored["acknowledged_by"], stored["acknowledged_at"]),
        ("resolved", stored["resolved_by"] or GRAPHSVC, stored["until"]),
    ):
        if at is not None and all(each.event != event for each in deeds):
            deeds.append(Deed(at, by, event))
    for note in map(json.loads, stored["notes"] or ()):
        deeds.append(Deed(note["time"], note["by"], "noted", note["text"]))
    for action in map(json.loads, row["actions"]):
        for entry in action["log"]:
            said = entry["event"] != "proposed" and entry["text"]
            text = f"{action['summary']}: {said}" if said else action["summary"]
            deeds.append(Deed(entry["at"], entry["who"], f"action_{entry['event']}", text))
    return sorted(deeds, key=lambda each: each.time)


def _stored(row: Row) -> StoredIncident:
    stored, verdict = row["incident"], incident_from(row["incident"])
    if stored["status"] == "resolved":
        verdict.gpu_hours_lost_per_hour = 0.0
    marks = ("until", "acknowledged_by", "acknowledged_at", "silenced_until")
    # The history dates the end anew, but only a later sighting undoes a resolution by hand.
    by_hand = stored["status"] == "resolved" and (stored["resolved_at"] or 0) >= stored["last_seen"]
    return StoredIncident(
        **{each.name: getattr(verdict, each.name) for each in fields(Incident)},
        **{name: stored[name] for name in ("cluster", "status", "opened", "last_seen", *marks)},
        victims=[Victim(stored["cluster"], **each) for each in row["victims"]],
        silenced_by=stored["silenced_by"] if stored["silenced_until"] else None,
        resolved_by=stored["resolved_by"] if by_hand else None,
        notes=[Note(**json.loads(each)) for each in stored["notes"] or ()],
    )
