"""Answers that cost much, are asked for by many, and hold until the next diagnosis."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_ANSWERS = 64


class TickCache:
    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self._at_work: list[None] = []  # one for each thread
        self.diagnoses = 0

    @property
    def is_busy(self) -> bool:
        """Whether a source is being read, or a diagnosis made."""
        return bool(self._at_work)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        self._at_work.append(None)
        try:
            yield
        finally:
            self._at_work.pop()

    def get(self, question: Hashable, work: Callable[[], T]) -> T:
        """Those who ask at the same time wait for one of them to do the work."""
        if len(self._answers) >= _MOST_ANSWERS and question not in self._answers:
            return work()
        lock, kept = self._answers.setdefault(question, (threading.Lock(), []))
        with lock:
            if not kept:
                kept.append(work())
        answer: T = kept[0]
        return answer

    def forget(self) -> None:
        self._answers, self.diagnoses = {}, self.diagnoses + 1
