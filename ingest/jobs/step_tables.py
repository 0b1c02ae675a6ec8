"""Builds `StepTable`s, from columns or from the lines of a log."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model.records import WHOLE_JOB, Records, StepTable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RESTART_S = 20  # an earlier step that comes sooner than this is a late rank's line


def step_table(job: str, columns: Mapping[str, ArrayLike]) -> StepTable:
    """Measures that no row gives are left out."""
    import numpy as np

    kept = {name: np.asarray(columns[name], np.int64) for name in ("step", "rank")}
    measures = {"time": np.full(len(kept["step"]), np.nan)}
    for name, column in columns.items():
        if name not in kept:
            values = np.asarray(column, dtype=np.float64)
            if not np.isnan(values).all():
                measures[name] = values
    return StepTable(job, {**kept, **measures})


class StepLog:
    """The part of a `LineReader` that gathers steps which one line gives for the whole job."""

    def __init__(self, format_name: str, origin: Origin) -> None:
        self.origin = origin
        self.records = Records()
        self._format = format_name
        self._rows: list[dict[str, float]] = []
        self._steps: set[int] = set()
        self._latest: tuple[int, float | None] = (-1, None)

    def add(self, step: int, time: float | None, measures: dict[str, float]) -> None:
        measures["step"], measures["time"] = step, math.nan if time is None else time
        self._rows.append(measures)
        self._steps.add(step)

    def add_once(self, step: int, time: float | None, measures: dict[str, float]) -> None:
        """For lines that several ranks may print, and that leave the step time to the clock."""
        last_step, last_time = self._latest
        gap = None if time is None or last_time is None else time - last_time
        if step == last_step or (step < last_step and gap is not None and abs(gap) < _RESTART_S):
            if self._rows and self._rows[-1]["step"] == step:
                self._rows[-1] |= measures
            return
        if gap is not None and gap > 0 and step > last_step:
            measures.setdefault("step_time_s", gap / (step - last_step))
        self._latest = step, time
        self.add(step, time, measures)

    def result(self) -> Parsed | None:
        if not self._steps and not self.records.events:
            return None
        records, rows, self.records, self._rows = self.records, self._rows, Records(), []
        if rows:
            names = dict.fromkeys(name for row in rows for name in row)
            columns = {name: [row.get(name, math.nan) for row in rows] for name in names}
            columns["rank"] = [WHOLE_JOB] * len(rows)
            records.steps.append(step_table(self.origin.job, columns))
        counts = {"steps": len(self._steps), "events": len(records.events)}
        return Parsed(self._format, records, {name: n for name, n in counts.items() if n})
