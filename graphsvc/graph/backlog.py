"""Lets Neo4j write one batch while the next is being drawn."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self


class Backlog:
    """One piece of work at a time, in order. None outlives the `with` block."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "graphsvc-write")
        self._last: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._thread.shutdown()
        if error is None:
            self.wait()

    def add(self, work: Callable[[], None]) -> None:
        self.wait()
        self._last = self._thread.submit(work)

    def wait(self) -> None:
        """Raises what the work raised."""
        if self._last:
            self._last.result()
