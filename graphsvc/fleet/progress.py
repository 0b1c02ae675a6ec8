"""A job's progress, boiled down from every rank's step records to one mark a step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage, sparse

from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.stats.shifts import Floats

Ints = NDArray[np.int64]

# A rank that skips fewer marks than this is logging less often, and has not gone.
_SKIPPED_MARKS = 11
# Some ranks' newest records may still be on their way.
_IN_TRANSIT_S = 90.0
_WITNESSES = 8
# Ranks that fall back to an earlier step within this time of each other do so in one restart.
_ONE_RESTART_S = 60.0


@dataclass(frozen=True, slots=True)
class Marks:
    """In order of time. Step numbers fall back at a restart."""

    times: Floats
    steps: Ints
    ranks: Ints  # how many report; 0 where one log speaks for the whole job
    seconds: Floats  # the step time that they report, or NaN

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: NDArray[np.bool_] | Ints) -> "Marks":
        return Marks(
            self.times[chosen], self.steps[chosen], self.ranks[chosen], self.seconds[chosen]
        )


NO_MARKS = Marks(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def marks_of(rows: pd.DataFrame | None, since: float, now: float) -> Marks:
    """The job's log and its ranks may number steps differently, so only one of them is used."""
    if rows is None:
        return NO_MARKS
    times, ranks = rows["time"].to_numpy(), rows["rank"].to_numpy()
    recent = (times > since) & (times <= now)
    of_ranks = _summarise(rows, recent & (ranks != WHOLE_JOB), now)
    of_log = _summarise(rows, recent & (ranks == WHOLE_JOB), now)
    if len(of_ranks) and _span(of_ranks) >= 0.8 * _span(of_log):
        return of_ranks
    return Marks(of_log.times, of_log.steps, np.zeros_like(of_log.ranks), of_log.seconds)


def _span(marks: Marks) -> float:
    return float(np.ptp(marks.times)) if len(marks) else 0.0


def _summarise(rows: pd.DataFrame, chosen: NDArray[np.bool_], now: float) -> Marks:
    """Sorts no row, since a large job has millions."""
    if not chosen.any():
        return NO_MARKS
    times = rows["time"].to_numpy(np.float64)[chosen]
    steps = rows["step"].to_numpy(np.int64)[chosen]
    ranks = np.maximum(rows["rank"].to_numpy(np.int64)[chosen], 0)
    restarts = _restart_times(times, steps, ranks)
    codes, numbers = pd.factorize(steps)
    if restarts.size:
        codes, keys = pd.factorize(np.searchsorted(restarts, times) * len(numbers) + codes)
        numbers = numbers[keys % len(numbers)]
    ended = times[0] + np.bincount(codes, times - times[0]) / np.bincount(codes)
    seconds = np.full(len(numbers), np.nan)
    if "step_time_s" in rows:
        reported = rows["step_time_s"].to_numpy(np.float64)[chosen]
        known = np.isfinite(reported)
        counts = np.bincount(codes, known)
        np.divide(
            np.bincount(codes, np.where(known, reported, 0)), counts, seconds, where=counts > 0
        )
    marks = Marks(ended, numbers, _ranks_of_each(codes, ranks), seconds)
    marks = marks[np.lexsort((numbers, ended))]
    marks.ranks[:] = ndimage.grey_closing(marks.ranks, _SKIPPED_MARKS, mode="nearest")
    arrived = max(0, int(np.searchsorted(marks.times, now - _IN_TRANSIT_S)) - 1)
    marks.ranks[arrived:] = np.maximum.accumulate(marks.ranks[arrived:])
    return marks


def _ranks_of_each(marks: Ints, ranks: Ints) -> Ints:
    pairs = marks * (ranks.max() + 1) + ranks
    if (pairs[1:] > pairs[:-1]).all():  # then no rank is there twice
        return np.bincount(marks)
    table = sparse.csr_array((np.ones(len(marks), np.bool_), (marks, ranks)))
    return np.asarray(np.diff(table.indptr), np.int64)


def _restart_times(times: Floats, steps: Ints, ranks: Ints) -> Floats:
    """When a rank's own step number fell. Between ranks it may fall because their clocks differ."""
    if (steps[1:] >= steps[:-1]).all() and (times[1:] >= times[:-1]).all():
        return np.empty(0)
    present = np.flatnonzero(np.bincount(ranks))
    falls: list[float] = []
    for witness in present[:: max(1, len(present) // _WITNESSES)]:
        own = np.flatnonzero(ranks == witness)
        own = own[np.lexsort((steps[own], times[own]))]
        fell = np.flatnonzero(np.diff(steps[own]) < 0)
        falls += ((times[own[fell]] + times[own[fell + 1]]) / 2).tolist()
    ordered = np.sort(falls)
    return ordered[np.diff(ordered, prepend=-np.inf) > _ONE_RESTART_S]
