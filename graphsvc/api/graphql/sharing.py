"""Reads and the cycle share one interpreter. While a cycle runs, equal queries share one answer."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future

from strawberry.types import ExecutionResult

from graphsvc.service.stores.tick_cache import TickCache

_LONGEST_S = 5.0
_MOST_ANSWERS = 64

_Answer = Future[ExecutionResult]


class SharedAnswers:
    def __init__(self, cycles: TickCache) -> None:
        self._cycles = cycles
        self._answers: dict[Hashable, tuple[float, _Answer]] = {}
        self._since = -1  # the diagnosis that they follow

    async def answer(
        self, query: str, key: Hashable, begin: Callable[[], _Answer]
    ) -> ExecutionResult:
        """`key` is all else that decides the answer, such as who asks."""
        if "mutation" in query or not self._cycles.is_busy:
            try:
                return await asyncio.wrap_future(begin())
            finally:
                self._answers = {}  # whoever has changed something must see it
        now, before = time.monotonic(), self._since
        self._since = self._cycles.diagnoses
        self._answers = {
            asked: (at, answer)
            for asked, (at, answer) in self._answers.items()
            if before == self._since and now - at < _LONGEST_S and not _has_failed(answer)
        }
        shared = self._answers.get((query, key)) or (now, begin())
        if len(self._answers) < _MOST_ANSWERS:
            self._answers[query, key] = shared
        # One client that gives up must not take the answer from the others.
        return await asyncio.shield(asyncio.wrap_future(shared[1]))


def _has_failed(answer: _Answer) -> bool:
    return answer.done() and bool(answer.exception() or answer.result().errors)
