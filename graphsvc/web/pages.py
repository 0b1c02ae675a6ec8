"""The pages that only read."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.service.judging import track_record
from graphsvc.service.views.spellings import guid_in, ids_for
from graphsvc.web.incident_view import Charts
from graphsvc.web.odd_ranks import judged_ranks
from graphsvc.web.part_page import just_before
from graphsvc.web.routing import PageRoute
from graphsvc.web.standing import ruled_out
from graphsvc.web.visit import Visit, go_to

router = APIRouter(route_class=PageRoute)

_JOBS_AT_A_GLANCE = 14
_RECENT_INCIDENTS = 5
_JOB_MEASURES = ("step_time_s", "loss")
_MOST_HITS = 50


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
    record = [] if after else track_record(visit.views)
    return visit.show("incidents.html", page=page, status=status, record=record)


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
    current = [each for each in harms if each.status == "open"] or harms[: bool(found.end)]
    suspects = views.suspects(id) if found.state in HARMED_STATES else []
    dismissed = {
        each.part: why.why_not for each in suspects for why in ruled_out(current, {each.part})
    }
    roots = {each.root for each in current}
    return visit.show(
        "job.html",
        job=found,
        incidents=harms,
        suspects=sorted(suspects, key=lambda each: each.part not in roots),
        roots=roots,
        dismissed=dismissed,
        ranks=ranks,
        odd=judged_ranks(views, ranks, current, just_before(found.end)),
        charts=Charts(series, found.since, expected=found.expected_step_time_s),
        attempts=views.attempts([id])[id],
    )


@router.get("/search")
def search(visit: Visit, q: str = "") -> Response:
    hits = visit.views.search(q, _MOST_HITS)
    spellings, is_guid = set(ids_for(q.strip())), bool(guid_in(q.strip()))
    exact = [hit for hit in hits if is_guid or spellings & {hit.name, names.id_of(hit.name)}]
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
