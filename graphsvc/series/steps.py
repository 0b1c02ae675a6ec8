"""Each job's step records, kept so that adding and forgetting cost only the rows concerned."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from graphsvc.model.records import StepTable
from graphsvc.series.slots import Floats

_WHOLE = ("step", "rank")
_ROOM = 1.25


@dataclass(frozen=True)
class StepRows:
    """Some columns of `room`, which has one row for each of `names` and space to grow."""

    names: tuple[str, ...]
    room: Floats
    start: int
    end: int
    shown: int  # what lies before this may be in a reader's hands, and never changes

    @classmethod
    def of(cls, table: StepTable) -> Self:
        columns = table.columns
        values = np.array(list(columns.values()), np.float64)
        return cls(tuple(columns), values, 0, values.shape[1], values.shape[1])

    @property
    def values(self) -> Floats:
        return self.room[:, self.start : self.end]

    def column(self, name: str) -> Floats:
        column: Floats = self.room[self.names.index(name), self.start : self.end]
        return column

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = {
            name: values.astype(np.int64) if name in _WHOLE else values
            for name, values in zip(self.names, self.values, strict=True)
        }
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = frame.columns.astype(object)  # so a column is found twice as fast
        return frame

    def laid_out(self, names: tuple[str, ...]) -> Floats:
        """`names` holds all of its own."""
        if names == self.names:
            return self.values
        values = np.full((len(names), self.end - self.start), np.nan)
        values[[names.index(name) for name in self.names]] = self.values
        return values

    def adding(self, others: Sequence["StepRows"]) -> "StepRows":
        names = tuple(dict.fromkeys(name for each in (self, *others) for name in each.names))
        new = np.hstack([each.laid_out(names) for each in others])
        # Only the few rows that overlap in time can be repeats.
        earliest = np.fmin.reduce(new[names.index("time")], initial=np.nan)
        settled = self.column("time") < earliest
        kept, own = int(np.count_nonzero(settled)), self.laid_out(names)
        is_in_order = bool(settled[:kept].all())
        if kept < len(settled) or len(others) > 1:
            overlap = own[:, kept:] if is_in_order else own[:, ~settled]
            new = _without_repeats(np.hstack((overlap, new)), names)
        at = self.start + kept
        end = at + new.shape[1]
        if is_in_order and names == self.names and self.shown <= at and end <= self.room.shape[1]:
            self.room[:, at:end] = new
            return StepRows(names, self.room, self.start, end, self.shown)
        end -= self.start
        room = np.empty((len(names), int(end * _ROOM)))
        room[:, :kept], room[:, kept:end] = own[:, :kept] if is_in_order else own[:, settled], new
        return StepRows(names, room, 0, end, 0)

    def since(self, time: float) -> "StepRows":
        """Readers may be given the result."""
        old = self.column("time") < time
        count = int(np.count_nonzero(old))
        if not count and self.shown >= self.end:
            return self
        if old[:count].all():
            return StepRows(self.names, self.room, self.start + count, self.end, self.end)
        left = len(old) - count
        return StepRows(self.names, self.values[:, ~old], 0, left, left)


class Steps(Mapping[str, pd.DataFrame]):
    """By job. A frame costs more than all else that a steady job needs, so it is made on demand."""

    def __init__(self, rows: Mapping[str, StepRows] | None = None) -> None:
        self.rows = dict(rows or {})

    def __getitem__(self, job: str) -> pd.DataFrame:
        return self.rows[job].frame

    def __contains__(self, job: object) -> bool:
        return job in self.rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, job: str, tables: Sequence[StepTable]) -> None:
        """Rows that it has already are left out."""
        new = [StepRows.of(table) for table in tables]
        if job not in self.rows and len(new) == 1:
            self.rows[job] = new[0]
        else:
            none = StepRows(new[0].names, new[0].values[:, :0], 0, 0, 0)
            self.rows[job] = self.rows.get(job, none).adding(new)

    def forget(self, before: float) -> None:
        left = {job: rows.since(before) for job, rows in self.rows.items()}
        self.rows = {job: rows for job, rows in left.items() if rows.end > rows.start}

    def less_silent(self, jobs: Container[str], since: float) -> "Steps":
        """A copy, without those of these jobs that have said nothing since then."""
        return Steps(
            {
                job: rows
                for job, rows in self.rows.items()
                if job not in jobs or (rows.column("time") > since).any()
            }
        )


def column_of(steps: Mapping[str, pd.DataFrame], job: str, name: str) -> Floats:
    """One column, with no frame made for it."""
    if isinstance(steps, Steps):
        return steps.rows[job].column(name)
    return steps[job][name].to_numpy(np.float64)


def _without_repeats(values: Floats, names: tuple[str, ...]) -> Floats:
    times, steps, ranks = (values[names.index(name)] for name in ("time", *_WHOLE))
    keys = np.sort(steps * 1_000_003 + ranks)
    if (keys[1:] == keys[:-1]).any():
        fresh = ~pd.DataFrame(values.T).duplicated().to_numpy()
        values, times = values[:, fresh], times[fresh]
    in_order = not np.isfinite(times).all() or (times[1:] >= times[:-1]).all()
    return values if in_order else values[:, np.argsort(times, kind="stable")]
