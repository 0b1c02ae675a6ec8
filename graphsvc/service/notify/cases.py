"""Incidents with the labels that they are routed by, as the graph has them."""

from collections.abc import Collection
from dataclasses import dataclass

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.fitness.marks import Place
from graphsvc.fitness.store import FitnessStore
from graphsvc.graph.database import Database, Row
from graphsvc.incidents.stored import incident_from
from graphsvc.model import names
from graphsvc.model.report import Incident

# After a gap in which nothing could be queued, an incident that has resolved is news for this long.
_NEWS_FOR_S = 3600.0


@dataclass(frozen=True, slots=True)
class Case:
    incident: Incident
    labels: dict[str, list[str]]
    owners: dict[str, str]  # by job
    opened: float
    until: float | None = None
    silenced: bool = False  # by a person, or by a maintenance window
    device: str = ""  # the UUID or GUID in the root's place
    told_by_version_1: Collection[str] = ()
    silenced_by: str = ""  # the last person to begin or end a silence
    silenced_until: float = 0.0

    @property
    def rejected(self) -> bool:
        judgement = self.incident.judgement
        return judgement is not None and judgement.outcome == "rejected"

    def is_news(self, now: float) -> bool:
        """To someone who has not heard of it."""
        is_recent = self.until is None or self.until >= now - _NEWS_FOR_S
        return is_recent and not (self.silenced or self.rejected)

    @property
    def is_users_crash(self) -> bool:
        fault = CATALOGUE.get(self.incident.fault)
        return fault is not None and fault.is_users_crash


def read_cases(database: Database, cluster: str, now: float, ids: Collection[str]) -> list[Case]:
    """Those that are open, lately resolved or lately judged, and those of `ids`."""
    rows = database.read(
        "read/incidents_to_notify", cluster=cluster, since=now - _NEWS_FOR_S, now=now, ids=[*ids]
    )
    incidents = [incident_from(row["incident"]) for row in rows]
    places = FitnessStore(database, cluster).places({each.root for each in incidents})
    return [
        _case(cluster, incident, row, places.get(incident.root) or Place(incident.root))
        for incident, row in zip(incidents, rows, strict=True)
    ]


def _case(cluster: str, incident: Incident, row: Row, place: Place) -> Case:
    parts = [incident.root, *place.hosts, *row["rank_places"]]
    owners = {job: owner for job, owner in row["jobs"] if owner}
    labels: dict[str, list[str]] = {
        "cluster": [cluster],
        "root": [incident.root],
        "kind": [incident.kind],
        "blame": [incident.blame],
        "host": sorted({names.owner_of(p) for p in parts if names.kind_of(p) in names.IN_A_HOST}),
        "job": sorted({*incident.jobs, *(job for job, _ in row["jobs"])}),
        "owner": sorted(set(owners.values())),
    }
    stored = row["incident"]
    return Case(
        incident,
        labels,
        owners,
        stored["opened"],
        stored["until"],
        row["silenced"],
        device=place.device,
        told_by_version_1=stored["notified"] or (),
        silenced_by=stored["silenced_by"] or "",
        silenced_until=stored["silenced_until"] or 0.0,
    )
