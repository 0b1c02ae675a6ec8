"""The assistant. The conversation is kept in the page's form, not in the service."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from graphsvc.assistant.answer import Asker
from graphsvc.assistant.ask import LONGEST_QUESTION, ask
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import PageVisit, Visit

router = APIRouter(route_class=PageRoute)

_KEPT_TURNS = 6


@router.get("/ask")
def follow_link(visit: Visit, q: str = "") -> Response:
    """Anyone can write a link, so its question is asked without the reader's right to act."""
    return _page(visit, q, [], may_act=False)


@router.post("/ask")
def converse(
    visit: Visit,
    q: Annotated[str, Form()] = "",
    asked: Annotated[tuple[str, ...], Form()] = (),
    answered: Annotated[tuple[str, ...], Form()] = (),
) -> Response:
    history = list(zip(asked, answered, strict=False))[-_KEPT_TURNS:]
    return _page(visit, q, history, may_act=visit.may_act)


def _page(
    visit: PageVisit, question: str, history: list[tuple[str, str]], *, may_act: bool
) -> Response:
    views, answer = visit.views, None
    if question.strip():
        asker = Asker(visit.caller.name, may_act) if visit.caller else Asker()
        answer = ask(views, question, visit.live.config, history, asker)
    return visit.show(
        "ask.html",
        question=question,
        answer=answer,
        history=history,
        longest=LONGEST_QUESTION,
        example=next(iter(views.jobs(first=1).items), None),
    )
