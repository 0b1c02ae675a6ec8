"""What the verdicts say of a part: that it is the cause, or why it is not."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import StoredIncident, Views


@dataclass(frozen=True, slots=True)
class RuledOut:
    incident: StoredIncident
    part: str
    why_not: str


def recent_incidents(views: Views) -> list[StoredIncident]:
    """All that are open, and the newest of the others."""
    open_now = views.incidents(status="open", first=LARGEST_PAGE).items
    return open_now + views.incidents(status="resolved").items


def ruled_out(incidents: Iterable[StoredIncident], parts: Collection[str]) -> list[RuledOut]:
    return [
        RuledOut(incident, each.root, each.why_not)
        for incident in incidents
        for each in incident.alternatives
        if each.root in parts and incident.root not in parts
    ]
