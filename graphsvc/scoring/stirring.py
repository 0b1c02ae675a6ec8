"""Quick looks for any sign that a healthy job has changed. They find no fault, and err to yes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.gpu.activity import BUSIER, SECOND_TENANT_MIB
from graphsvc.scoring.gpu.clocks import HEATED_C, HELD_DOWN, SLOWER
from graphsvc.scoring.gpu.idleness import STARVED
from graphsvc.scoring.job.health import SHORTEST_HANG_S
from graphsvc.scoring.job.job_gpus import START_UP_S
from graphsvc.scoring.job.ranks import LATE
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import Task, run
from graphsvc.scoring.stats.shifts import (
    PERSISTENCE,
    Flags,
    Floats,
    Rows,
    latest,
    log,
    mean,
    median,
    quantiles,
)
from graphsvc.series.steps import StepRows

# What is usual is taken from before this, so that a change is not learned while it is being judged.
USUAL_BEFORE_S = 300.0
_NEW_FOR_S = 90.0
_MARGIN = 0.8  # of the least change that a detector would report
_WORK_FELL = 0.03
_NUMBERS_MOVED = 0.1
_PAST_SLOTS = 8
_SPANS = (PERSISTENCE, 3 * PERSISTENCE)  # of slots: a slight change shows only in a longer mean
_SURPRISE = 3.3  # sigmas
_NO_MEASURES = ("step", "rank", "time")


@dataclass(frozen=True, slots=True)
class UsualSteps:
    names: tuple[str, ...]
    low: Floats  # for each name
    high: Floats
    longest_gap: float

    @classmethod
    def of(cls, rows: StepRows, step_s: float, now: float) -> Self | None:
        past = rows.values[:, rows.column("time") < now - USUAL_BEFORE_S]
        gaps = np.diff(np.sort(past[rows.names.index("time")]))
        if np.count_nonzero(gaps) < PERSISTENCE:
            return None
        low, high = quantiles(past, 0.0, axis=1), quantiles(past, 0.98, axis=1)
        timed = np.array([name.endswith("_time_s") for name in rows.names])
        low = np.where(timed, -np.inf, low - _NUMBERS_MOVED * np.abs(low))
        high += np.where(timed, LATE / 2 * step_s, _NUMBERS_MOVED * np.abs(high))
        free = np.array([name in _NO_MEASURES for name in rows.names])
        low[free], high[free] = -np.inf, np.inf
        return cls(rows.names, low[:, None], high[:, None], float(gaps.max()))

    def holds(self, rows: StepRows, now: float) -> bool:
        if rows.names != self.names:
            return False
        times = rows.column("time")
        if not now - times[-1] < max(SHORTEST_HANG_S, 2 * self.longest_gap) * _MARGIN:
            return False
        new = rows.values[:, times > now - _NEW_FOR_S]
        return bool((((new >= self.low) & (new <= self.high)) | np.isnan(new)).all())


class _Samples:
    """One signal of many jobs: a row a slot, and a column a GPU, one job's after another's."""

    def __init__(self, values: Floats, usual_slots: int, firsts: Rows) -> None:
        self._values, self._split, self._firsts = values, usual_slots, firsts
        self._sizes = np.diff(firsts, append=values.shape[1])
        self.newest = values[-PERSISTENCE:]
        self.now = latest(self.newest.T)
        self.usual = median(values[usual_slots - 1 :: -max(1, usual_slots // _PAST_SLOTS)], axis=0)

    def in_any(self, flags: Flags) -> Flags:
        found: Flags = np.logical_or.reduceat(flags, self._firsts)
        return found

    def rose(self, least: float) -> Flags:
        return self.in_any(self.now - self.usual > least * _MARGIN)

    def all_fell(self) -> Flags:
        best = np.fmax.reduce(self.newest, axis=0)
        return np.asarray(self._of_job(best) < self._of_job(self.usual) * (1 - _WORK_FELL))

    def froze(self) -> Flags:
        return self.in_any((self.newest == self.newest[0]).all(axis=0))

    def came_or_went(self) -> Flags:
        """The last slot may still be waiting for its sample."""
        return self.in_any(np.isnan(self.newest[-2:]).all(axis=0) != np.isnan(self.usual))

    def parted(self, effect: float) -> Flags:
        """A GPU has left the others, upward or downward as `effect` is, by more than its noise."""
        levels = log(self._values) * np.float32(np.sign(effect))
        leads = levels - self._of_job(levels).repeat(self._sizes, axis=-1)
        past = leads[: self._split]
        usual, parted = mean(past, axis=0), np.zeros(len(self._firsts), np.bool_)
        for slots in _SPANS:
            # The noise of a mean is measured, since neighbouring samples are much alike.
            whole = len(past) // slots * slots
            means = mean(past[len(past) - whole :].reshape(-1, slots, len(usual)), axis=1)
            noise = np.sqrt(self._of_job(mean((means - usual) ** 2, axis=0)))
            least = np.fmax(abs(effect) * _MARGIN, _SURPRISE * noise).repeat(self._sizes)
            parted |= self.in_any(mean(leads[-slots:], axis=0) - usual > least)
        return parted

    def _of_job(self, values: Floats) -> Floats:
        """The mean of each job's known values."""
        known = np.isfinite(values)
        sums = np.add.reduceat(np.where(known, values, 0), self._firsts, axis=-1)
        counts = np.add.reduceat(known, self._firsts, axis=-1, dtype=sums.dtype)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


_SIGNS: dict[str, Callable[[_Samples], Flags]] = {
    "tensor_activity": lambda each: each.parted(BUSIER) | each.all_fell(),
    "core_activity": lambda each: each.parted(BUSIER) | each.all_fell(),
    "utilization": lambda each: each.parted(-STARVED),
    "power": lambda each: each.all_fell() | each.froze(),
    "clock": lambda each: each.parted(-SLOWER),
    "temperature": lambda each: each.rose(HEATED_C * 2 / 3),
    "memory_used": lambda each: each.rose(SECOND_TENANT_MIB),
    "processes": lambda each: each.rose(1),
    "last_xid": lambda each: each.in_any(np.abs(each.newest[-1] - each.usual) > 0),
    "clock_events": lambda each: each.in_any(np.nan_to_num(each.now).astype(int) & HELD_DOWN > 0),
}


def gpus_stirred(seen: Observations, jobs: Sequence[PlacedJob]) -> Flags:
    """For each job, all of which have GPUs. Each signal is read once, for all jobs together."""
    sizes = [len(job.gpus) for job in jobs]
    gpus = [gpu for job in jobs for gpu in job.gpus]
    warm = np.repeat([(job.start or -np.inf) + START_UP_S for job in jobs], sizes)
    firsts = np.cumsum([0, *sizes[:-1]])
    signals = _SIGNS.keys() & seen.window.signal_names()
    tasks = [Task(_stirred, (signal, gpus, firsts, warm), signal) for signal in signals]
    stirred: Flags = np.logical_or.reduce([np.zeros(len(jobs), np.bool_), *run(seen, tasks)])
    return stirred


def _stirred(seen: Observations, signal: str, gpus: list[str], firsts: Rows, warm: Floats) -> Flags:
    series, usual_slots = seen.series(signal), int((seen.times < seen.now - USUAL_BEFORE_S).sum())
    if series is None or usual_slots < PERSISTENCE:
        return np.ones(len(firsts), np.bool_)
    rows = seen.rows_of(series, gpus)
    values = series.values.T.take(rows, axis=1)
    values[(seen.times[:, None] < warm) | (rows < 0)] = np.nan
    samples = _Samples(values, usual_slots, firsts)
    return _SIGNS[signal](samples) | samples.came_or_went()
