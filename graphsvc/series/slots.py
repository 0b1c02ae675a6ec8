"""Writes samples into evenly spaced slots, for many series at once.

Time is counted in steps here: a sample at 12.5 lies in slot 12. `state` has one row for each of
the names below and one column a series; `cells` has one row a slot and the same columns.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.series.rolling import Cells, Rolling

Floats: TypeAlias = NDArray[np.float64]
Columns: TypeAlias = NDArray[np.intp]
Run: TypeAlias = Columns | slice  # neighbouring columns need no list, and are worked on in place

LAST_TIME, LAST_VALUE = 0, 1
INTERVAL = 2  # of a gauge: the time between its last two samples
CARRIED, CARRIED_TIME, FIRST_TIME, FIRST_TOTAL = range(2, 6)  # of a counter

NEW_GAUGE = np.array([[-np.inf], [np.nan], [1.0]])
NEW_COUNTER = np.array([[-np.inf], [np.nan], [0.0], [0.0], [np.inf], [np.nan]])

_JITTER = 1.5  # a gap of more intervals than this has lost a sample


@dataclass(slots=True)
class Slots:
    rolling: Rolling
    state: Floats
    first: int  # the slot of the first row
    step: float

    @property
    def cells(self) -> Cells:
        return self.rolling.cells

    def add_gauges(self, run: Run, times: Floats, values: Floats, longest_hold: float) -> None:
        """A slot keeps its newest sample. One that a slower source skips repeats the one before."""
        spacing = float(np.median(np.diff(times))) if len(times) > 1 else None
        for time, sample in zip(times.tolist(), values, strict=True):
            if self._comes_next(time, run, sample):
                self.cells[int(time) - self.first][run] = sample
                self.state[INTERVAL][run] = 1.0
                self.state[LAST_TIME][run], self.state[LAST_VALUE][run] = time, sample
                continue
            chosen, sample = _where(~np.isnan(sample), _listed(run), sample)
            slot, before = int(time // 1), self.state[LAST_TIME][chosen]
            if slot >= self.first:
                overtaken = (before > time) & (before < slot + 1)
                written, kept = _where(~overtaken, chosen, sample)
                self.cells[slot - self.first][written] = kept
            newer = before < time
            (chosen, sample), before = _where(newer, chosen, sample), before[newer]
            gap = time - before
            if (skipped := np.isfinite(before) & (before < slot - 1)).any():
                usual = self.state[INTERVAL][chosen] if spacing is None else spacing
                skipped &= gap <= np.minimum(_JITTER * usual, longest_hold)
                self._hold(*_where(skipped, chosen, np.floor(before)), slot)
            self.state[INTERVAL][chosen] = np.where(np.isinf(gap), 1.0, gap)
            self.state[LAST_TIME][chosen], self.state[LAST_VALUE][chosen] = time, sample

    def _comes_next(self, time: float, columns: Run, sample: Floats) -> bool:
        """As nearly always: every series has a value at a slot's time, and had at the last one."""
        return bool(
            time.is_integer()
            and time >= self.first
            and (self.state[LAST_TIME][columns] == time - 1).all()
            and not np.isnan(sample).any()
        )

    def _hold(self, columns: Columns, since: Floats, until: int) -> None:
        for slot in range(max(int(since.min(initial=until)) + 1, self.first), until):
            held = columns[since < slot]
            self.cells[slot - self.first, held] = self.state[LAST_VALUE][held]

    def add_counters(self, run: Run, times: Floats, totals: Floats) -> None:
        """A slot gets the increase during the step that ends at its time, per second."""
        began = self.state[FIRST_TIME][run]
        older = np.isfinite(began) & (times[0] < began)
        if older.any():
            self._backfill(_listed(run)[older], times, totals[:, older])
        for time, sample in zip(times.tolist(), totals, strict=True):
            if self._comes_next(time, run, sample):
                self._count_one_step(time, run, sample)
                continue
            fresh = ~np.isnan(sample) & (self.state[LAST_TIME][run] < time)
            if fresh.any():
                self._count(time, *_where(fresh, _listed(run), sample))

    def _backfill(self, columns: Columns, times: Floats, totals: Floats) -> None:
        """Counts samples from before a series' first one afresh, and joins them to it."""
        saved = self.state[:, columns]
        began, first_totals = saved[FIRST_TIME], saved[FIRST_TOTAL]
        self.state[:, columns] = NEW_COUNTER
        self.add_counters(columns, times, np.where(times[:, None] < began, totals, np.nan))
        for time in np.unique(began).tolist():
            self._count(time, *_where(began == time, columns, first_totals))
        saved[FIRST_TIME:] = self.state[FIRST_TIME:, columns]
        self.state[:, columns] = saved

    def _count_one_step(self, time: float, columns: Run, totals: Floats) -> None:
        """Nothing is carried over from a sample at a slot's time."""
        rate = (totals - self.state[LAST_VALUE][columns]) / self.step
        row = self.cells[int(time) - self.first]
        row[columns] = np.where(rate >= 0, rate, row[columns])
        self.state[LAST_TIME][columns], self.state[LAST_VALUE][columns] = time, totals

    def _count(self, time: float, columns: Columns, totals: Floats) -> None:
        state, slot = self.state, int(time // 1)
        before = state[LAST_TIME][columns]
        if (new := np.isinf(before)).any():
            state[FIRST_TIME][columns[new]], state[FIRST_TOTAL][columns[new]] = time, totals[new]
            before[new] = time
        with np.errstate(invalid="ignore", divide="ignore"):
            rate = (totals - state[LAST_VALUE][columns]) / ((time - before) * self.step)
        known = rate >= 0  # a decrease is a reset, and the increase around it is unknown
        rate[~known] = 0.0
        # The increase is split at each slot's time. What is left over waits for the next sample.
        open_slot = np.floor(before) + 1
        head = (np.minimum(open_slot, time) - before) * known
        carried = state[CARRIED][columns] + rate * head
        carried_time = state[CARRIED_TIME][columns] + head
        closes = open_slot <= slot
        with np.errstate(invalid="ignore"):
            shown = closes & (open_slot >= self.first) & (carried_time > 0)
            closed, mean = _where(shown, columns, carried / carried_time)
        self.cells[(open_slot[shown] - self.first).astype(np.intp), closed] = mean
        if (gaps := known & (open_slot < slot)).any():
            self._spread(columns[gaps], open_slot[gaps], slot, rate[gaps])
        state[CARRIED][columns] = np.where(closes, rate * (time - slot), carried)
        state[CARRIED_TIME][columns] = np.where(closes, known * (time - slot), carried_time)
        state[LAST_TIME][columns], state[LAST_VALUE][columns] = time, totals

    def _spread(self, columns: Columns, after: Floats, until: int, rate: Floats) -> None:
        for slot in range(max(int(after.min()) + 1, self.first), until + 1):
            inside = after < slot
            self.cells[slot - self.first, columns[inside]] = rate[inside]


def as_run(columns: Columns) -> Run:
    is_run = len(columns) and (np.diff(columns) == 1).all()
    return slice(int(columns[0]), int(columns[-1]) + 1) if is_run else columns


def _listed(run: Run) -> Columns:
    return np.arange(run.start, run.stop) if isinstance(run, slice) else run


def _where(chosen: NDArray[np.bool_], columns: Columns, values: Floats) -> tuple[Columns, Floats]:
    return (columns, values) if chosen.all() else (columns[chosen], values[chosen])
