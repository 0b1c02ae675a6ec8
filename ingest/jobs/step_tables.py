"""Builds `StepTable`s, from columns or from the lines of a log."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model.records import WHOLE_JOB, Records, StepTable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def step_table(job: str, columns: Mapping[str, ArrayLike]) -> StepTable:
    """Measures that no row gives are left out."""
    import numpy as np
    import pandas as pd

    kept = {name: np.asarray(columns[name]).astype(np.int64) for name in ("step", "rank")}
    kept["time"] = np.full(len(kept["step"]), np.nan)
    for name, column in columns.items():
        if name not in ("step", "rank"):
            values = np.asarray(column, dtype=np.float64)
            if not np.isnan(values).all():
                kept[name] = values
    return StepTable(job, pd.DataFrame(kept, copy=False))


class StepLog:
    """The part of a `LineReader` that gathers steps which one line gives for the whole job."""

    def __init__(self, format_name: str, origin: Origin) -> None:
        self.origin = origin
        self.records = Records()
        self._format = format_name
        self._rows: list[dict[str, float]] = []
        self._steps: set[int] = set()

    def add(self, step: int, time: float | None, measures: dict[str, float]) -> None:
        measures["step"], measures["time"] = step, math.nan if time is None else time
        self._rows.append(measures)
        self._steps.add(step)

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
