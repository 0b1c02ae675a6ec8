"""Carries notes, judgements and history over when a folder is diagnosed again."""

from dataclasses import replace

from graphsvc.graph.database import Database, Row
from graphsvc.incidents.judgement import continued, speaks_for
from graphsvc.incidents.stored import incident_from, own_verdict
from graphsvc.incidents.story import SAME_HARM_S, Tracked
from graphsvc.model.report import Incident

_JUDGEMENT = ("judgement", "judged_root", "judged_kind", "diagnosed")


class Shelf:
    """The incidents of earlier snapshots of one name, to which people had added something."""

    def __init__(self, database: Database, cluster: str) -> None:
        self._database, self._cluster = database, cluster
        rows = database.read("read/shelved_incidents", cluster=cluster)
        self._shelved = {row["incident"]["id"]: row["incident"] for row in rows}

    def __contains__(self, incident_id: str) -> bool:
        return incident_id in self._shelved

    def take(self, diagnosed: list[Incident], now: float) -> dict[int, Tracked]:
        """By position, the incident that each verdict continues. The rest stay for later."""
        earlier = [incident_from(each) for each in self._shelved.values()]
        pairs = sorted(
            (likeness, new, old)
            for new, incident in enumerate(diagnosed)
            for old, each in enumerate(earlier)
            if (likeness := _likeness(each, incident)) is not None
        )
        found: dict[int, Tracked] = {}
        rows: dict[int, Row] = {}
        for _, new, old in pairs:
            if new not in found and old not in rows:
                stored = self._shelved[earlier[old].id]
                found[new], rows[old] = _carried(earlier[old], stored, diagnosed[new], now)
        if rows:
            taken = list(rows.values())
            self._database.write("write/unshelve_incidents", cluster=self._cluster, rows=taken)
            for each in taken:
                del self._shelved[each["id"]]
        return found


def _likeness(earlier: Incident, incident: Incident) -> int | None:
    """Less is more alike. None if they are about different harms."""
    if set(earlier.jobs).isdisjoint(incident.jobs):
        return None
    own = earlier.judgement or earlier
    if (own.root, own.kind) == (incident.root, incident.kind):
        return 0
    if incident.root in (own.root, earlier.root):
        return 1
    onsets = earlier.since, incident.since
    return 2 if not all(onsets) or abs((onsets[0] or 0) - (onsets[1] or 0)) <= SAME_HARM_S else None


def _carried(earlier: Incident, stored: Row, fresh: Incident, now: float) -> tuple[Tracked, Row]:
    """A judgement of quite another verdict stays only in the history."""
    changed: Row = {"maintenance": None}
    if not speaks_for(earlier, fresh):
        changed |= dict.fromkeys(_JUDGEMENT)
        incident = replace(fresh, id=earlier.id)
    else:
        incident = replace(continued(earlier, fresh), id=earlier.id)
        if (fresh.root, fresh.kind) == (stored["judged_root"], stored["judged_kind"]):
            changed["diagnosed"] = own_verdict(replace(fresh, id=earlier.id))
    tracked = Tracked(incident, now, now, judgements=stored.get("judgements", 0))
    return tracked, {"id": earlier.id, "properties": changed | {"heeded": tracked.judgements}}
