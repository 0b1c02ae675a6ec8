"""The assistant. The conversation is kept in the page's form; the newest answers also in memory."""

import secrets
import threading
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, Response

from graphsvc.assistant.answer import Answer, Asker
from graphsvc.assistant.ask import LONGEST_QUESTION, ask
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import PageVisit, Visit

router = APIRouter(route_class=PageRoute)

_KEPT_TURNS = 6
_KEPT_ANSWERS = 100


@dataclass(frozen=True, slots=True)
class _Turn:
    question: str
    history: list[tuple[str, str]]
    answer: Answer | None


class Answers:
    """So that the Back button finds a follow-up's answer, which its question alone cannot give."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, str], _Turn] = {}
        self._lock = threading.Lock()

    def keep(self, cluster: str, turn: _Turn) -> str:
        key = secrets.token_urlsafe(12)
        with self._lock:
            self._turns[cluster, key] = turn
            if len(self._turns) > _KEPT_ANSWERS:
                del self._turns[next(iter(self._turns))]
        return key

    def find(self, cluster: str, key: str) -> _Turn | None:
        return self._turns.get((cluster, key))


@router.get("/ask")
def follow_link(visit: Visit, q: str = "", turn: str = "") -> Response:
    """Anyone can write a link, so its question is asked without the reader's right to act."""
    kept = _answers(visit).find(visit.views.cluster, turn)
    return _page(visit, kept or _ask(visit, q, [], may_act=False), earlier=kept is not None)


@router.post("/ask")
def converse(
    visit: Visit,
    q: Annotated[str, Form()] = "",
    asked: Annotated[tuple[str, ...], Form()] = (),
    answered: Annotated[tuple[str, ...], Form()] = (),
) -> Response:
    history = list(zip(asked, answered, strict=False))[-_KEPT_TURNS:]
    turn = _ask(visit, q, history, may_act=visit.may_act)
    key = _answers(visit).keep(visit.views.cluster, turn)
    return _page(visit, turn, address=visit.links.page("/ask", q=q, turn=key))


def _answers(visit: PageVisit) -> Answers:
    answers: Answers = visit.request.app.state.answers
    return answers


def _ask(
    visit: PageVisit, question: str, history: list[tuple[str, str]], *, may_act: bool
) -> _Turn:
    if not question.strip():
        return _Turn(question, history, None)
    asker = Asker(visit.caller.name, may_act) if visit.caller else Asker()
    return _Turn(question, history, ask(visit.views, question, visit.live.config, history, asker))


def _page(visit: PageVisit, turn: _Turn, *, address: str = "", earlier: bool = False) -> Response:
    return visit.show(
        "ask.html",
        question=turn.question,
        answer=turn.answer,
        history=turn.history,
        address=address,
        earlier=earlier,
        longest=LONGEST_QUESTION,
        example=next(iter(visit.views.jobs(first=1).items), None),
    )
