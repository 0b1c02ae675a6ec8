"""The page of the actions that are not over, and what people decide there or on an incident."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from graphsvc.model.errors import NotFoundError
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.remediation import Caller, RefusedError
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import PageVisit, Visit, go_to

router = APIRouter(route_class=PageRoute)

_RECENT = 10


@router.get("/actions")
def actions(visit: Visit) -> Response:
    source = visit.remediation()
    unsettled, total = source.unsettled()
    over = ("done", "failed", "interrupted", "rejected", "expired")
    return visit.show(
        "action_page.html",
        unsettled=unsettled,
        total=total,
        open={each.id for each in visit.views.incidents(status="open", first=LARGEST_PAGE).items},
        recent=[each for each in source.actions(states=over, limit=_RECENT) if not each.holding],
        dry_run=source.dry_run,
    )


@router.post("/actions")
@router.post("/incidents/{incident_id}/actions")
def decide(
    visit: Visit,
    action: Annotated[str, Form()],
    decision: Annotated[Literal["approve", "override", "reject", "resume", "retry"], Form()],
    terms: Annotated[str | None, Form()] = None,
    incident_id: str = "",
) -> Response:
    caller, remediation = Caller(visit.actor()), visit.remediation()
    if incident_id and remediation.action(action).incident != incident_id:
        raise NotFoundError(f"incident {incident_id} has no action {action!r}")
    if decision == "reject":
        remediation.reject(action, caller)
    elif decision == "retry":
        remediation.retry(action, caller)
    elif terms is None and "origin" in visit.request.headers:  # a browser, and not a script
        raise RefusedError("that page does not say what it showed; reload it, and look again")
    elif decision == "resume":
        remediation.resume(action, caller, terms)
    else:
        remediation.approve(action, caller, override=decision == "override", terms=terms)
    return _back(visit, incident_id)


@router.post("/breaker")
@router.post("/incidents/{incident_id}/breaker")
def set_breaker(
    visit: Visit,
    tripped: Annotated[bool, Form()],
    seen: Annotated[float | None, Form()] = None,
    incident_id: str = "",
) -> Response:
    caller, remediation = Caller(visit.actor()), visit.remediation()
    if tripped:
        remediation.trip_breaker(caller)
    else:
        remediation.reset_breaker(caller, seen=seen)
    return _back(visit, incident_id)


def _back(visit: PageVisit, incident_id: str) -> Response:
    return go_to(visit.links.incident(incident_id) + "#actions" if incident_id else "/actions")
