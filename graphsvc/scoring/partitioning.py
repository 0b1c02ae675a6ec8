"""Runs work where the samples are. In one process that is here, and nothing is copied.

A shard holds its signals whole, so a task sees every peer and no statistic is put together from
pieces. What a task reads of other signals, its shard fetches from their holders.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.observations import Observations, shared_by_readers
from graphsvc.scoring.stats.shifts import Rows
from graphsvc.series.split import ShardLostError, SplitWindow
from graphsvc.series.window import Series

T = TypeVar("T")

# Enough for the shards to end together, and few enough for each to be worth its messages.
_BATCHES_A_SHARD = 4
_JOB_COSTS_AS_GPUS = 200


@dataclass(frozen=True, slots=True)
class Task:
    """`work(seen, *arguments)`. On a shard, `seen` has no jobs, steps or events unless `given`."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    signal: str | None = None  # it runs where this is held; or else on any shard that is free
    given: Mapping[str, Any] = field(default_factory=dict)
    gpus: Sequence[str] | None = None  # if it reads no other GPU's series


def beside(seen: Observations, signals: Sequence[str], work: Callable[..., T], *more: Any) -> T:
    """`work(seen, *more)`, where the first of these signals that has samples is held."""
    present = seen.window.signal_names()
    signal = next((each for each in signals if each in present), "")
    result: T = run(seen, [Task(work, more, signal)])[0]
    return result


def run(seen: Observations, tasks: Sequence[Task]) -> list[Any]:
    """Their results, in their order. All shards work at once."""
    window = _split_window(seen)
    if window is None:
        return [task.work(seen, *task.arguments) for task in tasks]
    placed: dict[str | None, list[int]] = defaultdict(list)
    for place, task in enumerate(tasks):
        if task.signal is not None:
            placed[window.holder_of(task.signal)].append(place)
    free = deque(place for place, task in enumerate(tasks) if task.signal is None)
    results: dict[int, Any] = {}
    common = {name: getattr(seen, name) for name in ("open_findings", "catalogue")}

    def keep_busy(holder: str) -> None:
        for places in _turns(placed.get(holder, []), free):
            work = partial(_run_here, seen.now, seen.as_stored, common, [tasks[n] for n in places])
            results.update(zip(places, window.ask(holder, work), strict=True))

    holders = _holders(window) if free else list(filter(None, placed))
    try:
        with ThreadPoolExecutor(max(1, len(holders)), "graphsvc-shard") as pool:
            list(pool.map(keep_busy, holders))
    except ShardLostError:
        seen = replace(seen)  # which then has no series
    return [
        results[place] if place in results else task.work(seen, *task.arguments)
        for place, task in enumerate(tasks)
    ]


def job_tasks(seen: Observations, jobs: list[PlacedJob], work: Callable[..., Any]) -> list[Task]:
    """Each is `work(seen, jobs)`, and the largest comes first."""
    window = _split_window(seen)
    if window is None or not (holders := _holders(window)):
        return [Task(work, (jobs,))]
    total = sum(len(job.gpus) + _JOB_COSTS_AS_GPUS for job in jobs)
    batches: list[list[PlacedJob]] = []
    room = 0.0
    for job in sorted(jobs, key=lambda job: -len(job.gpus)):
        if room <= 0:
            batches.append([])
            room = total / len(holders) / _BATCHES_A_SHARD
        batches[-1].append(job)
        room -= len(job.gpus) + _JOB_COSTS_AS_GPUS
    # Of the other jobs, a job is told only whether any has GPUDirect.
    others = PlacedJob("", "", None, None, seen.now)
    others.gpudirect_ranks = sum(job.gpudirect_ranks for job in seen.jobs)
    return [_job_task(seen, work, batch, others) for batch in batches]


def _job_task(
    seen: Observations, work: Callable[..., Any], jobs: list[PlacedJob], others: PlacedJob
) -> Task:
    ids = {job.id for job in jobs}
    given = {
        "jobs": [*jobs, others],
        "steps": {job: seen.steps[job] for job in ids if job in seen.steps},
        "events": seen.events,
        "collectives": [record for record in seen.collectives if record.job in ids],
        "communicators": {key: ranks for key, ranks in seen.communicators.items() if key[0] in ids},
    }
    return Task(work, (jobs,), None, given, [gpu for job in jobs for gpu in job.gpus])


def _turns(own: list[int], free: deque[int]) -> Iterator[list[int]]:
    """The largest free tasks begin at once, and the smaller ones fill the time at the end."""
    for turn in range(len(free) + 2):
        if turn == 1 and own:
            yield own
        try:
            yield [free.popleft()]
        except IndexError:
            continue


def _holders(window: SplitWindow) -> list[str]:
    return sorted(filter(None, set(map(window.holder_of, window.signal_names()))))


def _split_window(seen: Observations) -> SplitWindow | None:
    window = seen.window.whole.window if isinstance(seen.window, _Excerpt) else seen.window
    return window if isinstance(window, SplitWindow) else None


def _run_here(
    now: float, as_stored: bool, common: dict[str, Any], tasks: list[Task], window: SplitWindow
) -> list[Any]:
    whole = shared_by_readers(window, now, as_stored)
    plain = Observations(now, _Excerpt(whole), signals=whole.signals, as_stored=as_stored, **common)
    results = []
    for task in tasks:
        seen = plain
        if task.given or task.gpus is not None:
            seen = replace(plain, window=_Excerpt(whole, task.gpus), **task.given)
        results.append(task.work(seen, *task.arguments))
    if window.lost:
        raise ShardLostError(window.lost)
    return results


class _Excerpt:
    """A shard's view of all series. Given some GPUs, it fetches their rows a signal at a time."""

    def __init__(self, whole: Observations, gpus: Sequence[str] | None = None) -> None:
        self.whole, self.step, self.times = whole, whole.step, whole.times
        self._gpus = None if gpus is None else list(dict.fromkeys(gpus))
        self._chosen: list[tuple[list[str], tuple[Rows, list[str], dict[str, int]]]] = []

    def signal_names(self) -> list[str]:
        return self.whole.window.signal_names()

    def get(self, signal: str) -> Series | None:
        series = self.whole.series(signal)
        if series is None or self._gpus is None or self.whole.signals[signal].part != "gpu":
            return series
        if 2 * len(self._gpus) > len(series.parts):
            return replace(series, values=np.asarray(series.values))
        rows, parts, row_of = self._rows(series, self._gpus)
        # Laid out as in the window, so that sums are taken in the same order and round alike.
        values = np.asfortranarray(series.values[rows])
        totals = None if series.totals is None else series.totals[rows]
        return Series(signal, parts, row_of, series.times, values, totals)

    def _rows(self, series: Series, gpus: list[str]) -> tuple[Rows, list[str], dict[str, int]]:
        for listed, chosen in self._chosen:
            if listed is series.parts:
                return chosen
        parts = [gpu for gpu in gpus if gpu in series.row_of]
        rows = np.array([series.row_of[part] for part in parts], np.intp)
        chosen = rows, parts, {part: row for row, part in enumerate(parts)}
        self._chosen.append((series.parts, chosen))
        return chosen
