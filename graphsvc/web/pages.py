"""The pages that only read."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.service.views import Series
from graphsvc.web.drawings import neighbour_drawing
from graphsvc.web.incident_view import Charts
from graphsvc.web.odd_ranks import odd_ranks
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import Visit, go_to

router = APIRouter(route_class=PageRoute)

_JOBS_AT_A_GLANCE = 14
_RECENT_INCIDENTS = 5
_JOB_MEASURES = ("step_time_s", "loss")
_MOST_HITS = 50
_MOST_NEIGHBOURS = 200


@router.get("/")
def overview(visit: Visit) -> Response:
    views = visit.views
    if views.live and views.live.latest is None:
        return visit.show("waiting.html", sources=views.sources())
    return visit.show(
        "overview.html",
        overview=views.overview(),
        most_jobs=_JOBS_AT_A_GLANCE,
        resolved=views.incidents(status="resolved", first=_RECENT_INCIDENTS).items,
    )


@router.get("/incidents")
def incidents(visit: Visit, status: str = "", after: str = "") -> Response:
    page = visit.views.incidents(status=status or None, after=after or None)
    return visit.show("incidents.html", page=page, status=status)


@router.get("/jobs")
def jobs(visit: Visit, status: str = "", after: str = "") -> Response:
    page = visit.views.jobs(status=status or None, after=after or None)
    return visit.show("jobs.html", page=page, status=status)


@router.get("/job")
def job(visit: Visit, id: str = "", measure: str = "") -> Response:
    views, found = visit.views, visit.views.job(id)
    harms = views.incidents_of([found.name])[found.name]
    ranks = views.rank_map(id, measure or None)
    series = views.series(found.name, _JOB_MEASURES)
    if not series and harms:
        kept = views.evidence_series([harms[0].id])[harms[0].id]
        series = [each for each in kept if each.part == found.name]
    return visit.show(
        "job.html",
        job=found,
        incidents=harms,
        suspects=views.suspects(id) if found.state in HARMED_STATES else [],
        ranks=ranks,
        odd=odd_ranks(ranks),
        charts=Charts(series, found.since, expected=found.expected_step_time_s),
        attempts=views.attempts([id])[id],
    )


@router.get("/part")
def part(visit: Visit, name: str = "") -> Response:
    if names.kind_of(name) in ("job", "incident"):
        return go_to(visit.links.part(name))
    views, found = visit.views, visit.views.part(name)
    neighbours = views.neighbours([name], first=_MOST_NEIGHBOURS)[name]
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
    return visit.show(
        "part.html",
        part=found,
        neighbours=neighbours,
        more_neighbours=len(neighbours) == _MOST_NEIGHBOURS,
        drawing=neighbour_drawing(found, neighbours, visit.links),
        charts=Charts(moving, found.anomaly_since, flagged=list(flagged)),
        steady=[each for each in series if each not in moving],
        findings=findings,
        incidents=blamed,
        events=views.events([name])[name],
        devices=views.devices([name])[name],
        exposed=views.blast_radius(name).jobs,
    )


@router.get("/search")
def search(visit: Visit, q: str = "") -> Response:
    hits = visit.views.search(q, _MOST_HITS)
    exact = [hit for hit in hits if q.strip() in (hit.name, names.id_of(hit.name))]
    if len(exact) == 1:
        return go_to(visit.links.part(exact[0].name))
    return visit.show("search.html", query=q, hits=hits, more=len(hits) == _MOST_HITS)


@router.get("/clusters")
def clusters(visit: Visit) -> Response:
    return visit.show("clusters.html", clusters=visit.views.clusters())


@router.get("/pulse")
def pulse(visit: Visit) -> Response:
    """Open pages ask this, which costs no query, and fetch themselves again when it changes."""
    return PlainTextResponse(visit.pulse, headers={"Cache-Control": "no-store"})


def _moves(series: Series) -> bool:
    return len(set(series.values) - {None}) > 1
