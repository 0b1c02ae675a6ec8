"""What the live cluster accepted and then could not use."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import Visit, go_to

router = APIRouter(prefix="/quarantine", route_class=PageRoute)


@router.get("")
def quarantine(visit: Visit) -> Response:
    return visit.show("quarantine.html", entries=visit.live.quarantine.entries())


@router.post("")
def decide(
    visit: Visit,
    entry: Annotated[str, Form()],
    decision: Annotated[Literal["retry", "drop"], Form()],
) -> Response:
    visit.actor()
    if decision == "retry":
        visit.live.quarantine.retry(entry)
    else:
        visit.live.quarantine.drop(entry)
    return go_to("/quarantine")
