"""All that is shown of one incident, on its page and in a report."""

from dataclasses import dataclass, field

from graphsvc.model import names
from graphsvc.model.findings import Alert
from graphsvc.service.views import Series, StoredIncident, Views
from graphsvc.web.drawings import Drawing, incident_drawing
from graphsvc.web.links import Links

_LISTED_ALERTS = 200


@dataclass(frozen=True, slots=True)
class Charts:
    """Series drawn one above another."""

    series: list[Series]
    onset: float | None = None
    end: float | None = None
    expected: float | None = None  # the level that the series "pace" should be at
    flagged: list[tuple[str, str]] = field(default_factory=list)  # each a part and its signal


@dataclass(frozen=True, slots=True)
class IncidentView:
    incident: StoredIncident
    drawing: Drawing
    charts: Charts
    alerts: list[Alert]


def incident_view(views: Views, incident_id: str, links: Links | None) -> IncidentView:
    incident = views.incident(incident_id)
    series = views.evidence_series([incident.id])[incident.id]
    # Once the incident is over, the job's expected pace is about a later time.
    jobs = views.jobs_by_id(incident.jobs[:1]) if incident.status == "open" else {}
    expected = next((job.expected_step_time_s for job in jobs.values()), None)
    is_overruled = incident.judgement and incident.judgement.overrules
    cited = [(each.part, each.signal) for each in series if not is_overruled]
    return IncidentView(
        incident,
        incident_drawing(incident, links, _place_of_rank(views, incident)),
        Charts(series, incident.since, incident.until, expected, cited),
        views.alerts(incident, _LISTED_ALERTS).items,
    )


def _place_of_rank(views: Views, incident: StoredIncident) -> str | None:
    if names.kind_of(incident.root) != "rank":
        return None
    around = views.neighbours([incident.root], incident.since)[incident.root]
    places = (each.part.name for each in around if each.part.kind in ("gpu", "host"))
    return min(places, default=None)  # a GPU before a host
