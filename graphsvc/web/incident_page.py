"""The page of an incident, and what people do on it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.service import judging
from graphsvc.service.remediation import Action, Breaker, Caller, RefusedError, Remediation
from graphsvc.web.incident_view import incident_view
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import PageVisit, Visit, go_to

router = APIRouter(route_class=PageRoute, prefix="/incidents/{incident_id}")


@dataclass(frozen=True, slots=True)
class Remedy:
    actions: list[Action]
    breaker: Breaker
    dry_run: bool
    note: str  # why no action, or no more, could be proposed


@router.get("")
def incident(visit: Visit, incident_id: str) -> Response:
    return _page(visit, incident_id)


@router.post("/acknowledge")
def acknowledge(visit: Visit, incident_id: str) -> Response:
    visit.views.acknowledge(incident_id, visit.actor())
    return go_to(visit.links.incident(incident_id))


@router.post("/silence")
def silence(visit: Visit, incident_id: str, seconds: Annotated[float, Form()]) -> Response:
    visit.views.silence(incident_id, visit.actor(), seconds)
    return go_to(visit.links.incident(incident_id))


@router.post("/note")
def annotate(visit: Visit, incident_id: str, text: Annotated[str, Form()] = "") -> Response:
    visit.views.annotate(incident_id, visit.actor(), text)
    return go_to(visit.links.incident(incident_id) + "#notes")


@router.post("/judge")
def judge(
    visit: Visit,
    incident_id: str,
    outcome: Annotated[str, Form()],
    shown_root: Annotated[str, Form()],
    shown_kind: Annotated[str, Form()],
    root: Annotated[str, Form()] = "",
    kind: Annotated[str, Form()] = "",
    note: Annotated[str, Form()] = "",
) -> Response:
    typed = {"root": root, "kind": kind, "note": note}
    by, shown = visit.actor(), (shown_root, shown_kind)
    try:
        if outcome == "confirmed" and (root.strip() or kind):
            raise InputError("to name another cause, press Correct; to confirm, name none")
        judging.judge(visit.views, incident_id, by, outcome, shown=shown, **typed)
    except (InputError, NotFoundError) as error:
        return _page(visit, incident_id, refused=typed | {"why": str(error)})
    return go_to(visit.links.incident(incident_id))


@router.post("/resolve")
def resolve(visit: Visit, incident_id: str) -> Response:
    visit.views.resolve(incident_id, visit.actor())
    return go_to(visit.links.incident(incident_id))


@router.post("")
def propose(visit: Visit, incident_id: str) -> Response:
    """Why there is no action is not stored, so the answer is the page itself."""
    proposal = _remediation(visit).propose(incident_id, Caller(visit.actor()))
    if proposal.note:
        return _page(visit, incident_id, proposal.note)
    return go_to(visit.links.incident(incident_id) + "#actions")


@router.post("/actions")
def decide(
    visit: Visit,
    incident_id: str,
    action: Annotated[str, Form()],
    decision: Annotated[Literal["approve", "override", "reject", "resume"], Form()],
) -> Response:
    caller, remediation = Caller(visit.actor()), _remediation(visit)
    if remediation.action(action).incident != incident_id:
        raise NotFoundError(f"incident {incident_id} has no action {action!r}")
    if decision == "reject":
        remediation.reject(action, caller)
    elif decision == "resume":
        remediation.resume(action, caller)
    else:
        remediation.approve(action, caller, override=decision == "override")
    return go_to(visit.links.incident(incident_id) + "#actions")


@router.post("/breaker")
def set_breaker(visit: Visit, incident_id: str, tripped: Annotated[bool, Form()]) -> Response:
    caller, remediation = Caller(visit.actor()), _remediation(visit)
    if tripped:
        remediation.trip_breaker(caller)
    else:
        remediation.reset_breaker(caller)
    return go_to(visit.links.incident(incident_id) + "#actions")


def _page(
    visit: PageVisit, incident_id: str, note: str = "", refused: dict[str, str] | None = None
) -> Response:
    view = incident_view(visit.views, incident_id, visit.links)
    remedy = None
    if live := visit.views.live:
        source = live.remediation
        remedy = Remedy(source.actions(incident_id), source.breaker(), source.dry_run, note)
    return visit.show(
        "incident.html",
        400 if refused else 200,
        refused=refused or {},
        kinds=judging.KINDS,
        history=visit.views.histories([incident_id])[incident_id],
        view=view,
        now=visit.views.now(),
        browser=visit.views.browser_link(view.incident),
        remedy=remedy,
        blind_spots=visit.views.overview().blind_spots if view.incident.status == "open" else [],
    )


def _remediation(visit: PageVisit) -> Remediation:
    if (live := visit.views.live) is None:
        raise RefusedError(f"this service acts only on its own cluster, {visit.live.cluster}")
    return live.remediation
