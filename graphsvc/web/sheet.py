"""All that is shown of one incident, on its page and in a report."""

from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class IncidentSheet:
    incident: StoredIncident
    drawing: Drawing
    charts: Charts
    alerts: list[Alert]


def incident_sheet(views: Views, incident_id: str, links: Links | None) -> IncidentSheet:
    incident = views.incident(incident_id)
    series = views.evidence_series([incident.id])[incident.id]
    # Once the incident is over, the job's expected pace is about a later time.
    jobs = views.jobs_by_id(incident.jobs[:1]) if incident.status == "open" else {}
    expected = next((job.expected_step_time_s for job in jobs.values()), None)
    return IncidentSheet(
        incident,
        incident_drawing(incident, links),
        Charts(series, incident.since, incident.until, expected),
        views.alerts(incident, _LISTED_ALERTS).items,
    )
