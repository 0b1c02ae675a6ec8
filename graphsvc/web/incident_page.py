"""The page of an incident, and what people do on it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, Response

from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.service import judging
from graphsvc.service.remediation import Action, Breaker, Caller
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
@router.get("/judge")  # where a refused judgement leaves the browser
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
        if outcome != "corrected" and (root.strip() or kind):
            raise InputError("another cause is named, so press Save correction, or clear it")
        judging.judge(visit.views, incident_id, by, outcome, shown=shown, **typed)
    except (InputError, NotFoundError) as error:
        return _page(visit, incident_id, refused=typed | {"why": str(error)})
    return go_to(visit.links.incident(incident_id) + "#verdict")


@router.post("/resolve")
def resolve(visit: Visit, incident_id: str) -> Response:
    visit.views.resolve(incident_id, visit.actor())
    return go_to(visit.links.incident(incident_id))


@router.post("")
def propose(visit: Visit, incident_id: str) -> Response:
    """Why there is no action is not stored, so the answer is the page itself."""
    proposal = visit.remediation().propose(incident_id, Caller(visit.actor()))
    if proposal.note:
        return _page(visit, incident_id, proposal.note)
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
        acquitted=judging.acquitted_part(view.incident),
        history=visit.views.histories([incident_id])[incident_id],
        view=view,
        now=visit.views.now(),
        browser=visit.views.browser_link(view.incident),
        remedy=remedy,
        blind_spots=visit.views.overview().blind_spots if view.incident.status == "open" else [],
    )
