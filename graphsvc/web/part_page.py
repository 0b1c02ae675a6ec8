"""The page of a part."""

from fastapi import APIRouter, Response

from graphsvc.model import names
from graphsvc.model.readings import READINGS
from graphsvc.scoring.observations import FRESH_SLOTS
from graphsvc.service.views import Part, Series, Views
from graphsvc.web.drawings import neighbour_drawing
from graphsvc.web.incident_view import Charts
from graphsvc.web.part_facts import part_facts
from graphsvc.web.routing import PageRoute
from graphsvc.web.standing import recent_incidents, ruled_out
from graphsvc.web.visit import Visit, go_to

router = APIRouter(route_class=PageRoute)

_MOST_NEIGHBOURS = 200


@router.get("/part")
def part(visit: Visit, name: str = "") -> Response:
    if names.kind_of(name) in ("job", "incident"):
        return go_to(visit.links.part(name))
    views, found = visit.views, visit.views.part(name)
    past = _last_in_place(views, found)
    neighbours = views.neighbours([name], past, _MOST_NEIGHBOURS)[name]
    findings = views.findings([name])[name]
    blamed = views.incidents_of([name])[name]
    series = views.series(name)
    if not series and blamed:
        kept = views.evidence_series([blamed[0].id])[blamed[0].id]
        own = {name, *(each.part for each in findings)}
        series = [each for each in kept if each.part in own]
    flagged = {each.key for each in findings}
    series.sort(key=lambda each: (each.part, each.signal) not in flagged)
    moving = [each for each in series if (each.part, each.signal) in flagged or _moves(each)]
    # A verdict names a cable for what is seen at its ends.
    same = {name, *(each.part.name for each in neighbours if each.relationship == "PLUGGED_INTO")}
    incidents = recent_incidents(views)
    roots = {each.root for each in incidents if each.status == "open"}
    places = [each.part.name for each in neighbours if each.part.kind in ("gpu", "host")]
    return visit.show(
        "part.html",
        part=found,
        past=past,
        place=min(places, default=None) if found.kind == "rank" else None,
        neighbours=neighbours,
        more_neighbours=len(neighbours) == _MOST_NEIGHBOURS,
        drawing=neighbour_drawing(found, neighbours, visit.links, roots),
        charts=Charts(moving, found.anomaly_since, flagged=list(flagged)),
        steady=[each for each in series if each not in moving],
        last_level=_last_level,
        findings=findings,
        incidents=blamed,
        is_cause=not roots.isdisjoint(same),
        ruled_out=ruled_out(incidents, same),
        events=views.events([name])[name],
        devices=views.devices([name])[name],
        exposed=views.blast_radius(name, past).jobs,
        facts=part_facts(found),
        freshness=views.freshness(),
        declared=READINGS.get(found.kind, {}),
    )


def just_before(end: float | None) -> float | None:
    """Periods are half open, so at its very end nothing is in place."""
    return end and end - 0.001


def _last_in_place(views: Views, part: Part) -> float | None:
    """For a rank whose job has stopped, or a cable that was taken out."""
    if part.kind != "rank":
        until = part.properties.get("until")
        return just_before(until) if isinstance(until, int | float) else None
    job = names.job_of(part.name)
    attempts = views.attempts([job])[job]
    return just_before(attempts[-1].end if attempts else views.job(job).end)


def _last_level(series: Series) -> tuple[float | None, float | None]:
    """With its time if the series has since gone silent: a dead GPU's old zeros are not health."""
    known = [at for at, value in enumerate(series.values) if value is not None]
    if not known:
        return None, None
    is_silent = series.axis == "time" and len(series.values) - known[-1] > FRESH_SLOTS
    return series.values[known[-1]], series.times[known[-1]] if is_silent else None


def _moves(series: Series) -> bool:
    return len(set(series.values) - {None}) > 1
