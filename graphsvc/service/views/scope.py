"""What every view stands on: one cluster's graph and, where they are at hand, its samples."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from graphsvc.graph.database import Database, Row
from graphsvc.model.errors import NotFoundError
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow

if TYPE_CHECKING:
    from graphsvc.service.live import LiveService

T = TypeVar("T")


class Scope:
    """Samples come from `live`, or from the `flow` of a folder that this process has read."""

    def __init__(
        self,
        database: Database,
        cluster: str,
        live: "LiveService | None" = None,
        *,
        flow: Flow | None = None,
    ) -> None:
        self.database, self.cluster = database, cluster
        self.live = live if live and live.cluster == cluster else None
        # Its journal's entries are replaced, never changed, so single ones are read with no lock.
        self._flow = self.live.flow if self.live else flow

    def now(self) -> float:
        """The time of the newest diagnosis."""
        if self.live and self.live.latest and self.live.latest.report.at:
            return self.live.latest.report.at
        return float(self._state().get("at", time.time()))

    def _state(self) -> Row:
        rows = self._read("cluster")
        if not rows:
            raise NotFoundError(f"there is no cluster named {self.cluster!r}")
        return dict(rows[0]["cluster"])

    def _read(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.database.read(f"read/view_{name}", cluster=self.cluster, **parameters)

    def _read_each(
        self, name: str, keys: Iterable[str], build: Callable[[Row], T], /, **parameters: Any
    ) -> dict[str, list[T]]:
        """One statement for all the keys. Each of its rows names the `key` that it belongs to."""
        found: dict[str, list[T]] = {key: [] for key in keys}
        for row in self._read(name, keys=list(found), **parameters):
            found[row.pop("key")].append(build(row))
        return found

    def _until_next_diagnosis(self, question: Hashable, work: Callable[[], T]) -> T:
        """For an answer that reads all of a job's ranks. It is shared, so never change it."""
        return self.live.tick_cache.get(question, work) if self.live else work()

    def _steps(self, job_id: str) -> pd.DataFrame | None:
        return self._flow.journal.steps.get(job_id) if self._flow else None

    @contextmanager
    def _window(self) -> Iterator[Window | None]:
        """Ingest waits for this block, so copy what is needed and leave."""
        with self._flow.window_lock if self._flow else nullcontext():
            yield self._flow.window if self._flow else None
