"""Runs work where the samples are. In one process that is here, and nothing is copied.

A shard holds its signals whole, so a task sees every peer and no statistic is put together from
pieces. What a task reads of other signals, its shard fetches from their holders.
"""

import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from graphsvc.model.findings import Finding
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.observations import Observations, shared_by_readers
from graphsvc.scoring.stats.shifts import Rows
from graphsvc.scoring.step_copies import send_steps, steps_sent_to, trimmed
from graphsvc.series.split import ShardLostError, SplitWindow
from graphsvc.series.steps import Steps
from graphsvc.series.window import Series

T = TypeVar("T")

# Enough for the shards to end together, and few enough for each to be worth its messages.
_BATCHES_A_SHARD = 4
_JOB_COSTS_AS_GPUS, _SMALLEST_BATCH = 200, 1000
LARGE_JOB_GPUS = 2048
HERE = ""  # as a task's signal: no shard holds it, so the task stays in this process


@dataclass(frozen=True, slots=True)
class Task:
    """`work(seen, *arguments)`. On a shard, `seen` has no jobs, steps or events unless `given`."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    signal: str | None = None  # it runs where this is held; or else on any shard that is free
    given: Mapping[str, Any] = field(default_factory=dict)
    gpus: Sequence[str] | None = None  # if it reads no other GPU's series
    holder: str | None = None  # the shard that it runs on, whatever its signal


def beside(seen: Observations, signals: Sequence[str], work: Callable[..., T], *more: Any) -> T:
    """`work(seen, *more)`, where the first of these signals that has samples is held."""
    present = seen.window.signal_names()
    signal = next((each for each in signals if each in present), HERE)
    result: T = run(seen, [Task(work, more, signal)])[0]
    return result


def run(seen: Observations, tasks: Sequence[Task]) -> list[Any]:
    """Their results, in their order. All shards work at once."""
    window = _split_window(seen)
    if window is None or all(task.signal == HERE for task in tasks):
        return [task.work(seen, *task.arguments) for task in tasks]
    placed: dict[str | None, list[int]] = defaultdict(list)
    free: deque[int] = deque()
    for place, task in enumerate(tasks):
        is_free = task.signal is None and task.holder is None
        (free if is_free else placed[task.holder or window.holder_of(task.signal or "")]).append(
            place
        )
    results: dict[int, Any] = {}

    def keep_busy(holder: str) -> None:
        for places in _turns(placed.get(holder, []), free):
            work = partial(
                _run_here, seen.now, seen.as_stored, seen.open_findings, [tasks[n] for n in places]
            )
            results.update(zip(places, window.ask(holder, work), strict=True))

    holders = list(filter(None, {*placed, *(window.holders() if free else ())}))
    with ThreadPoolExecutor(max(1, len(holders)), "graphsvc-shard") as pool:
        calls = [pool.submit(keep_busy, holder) for holder in holders]
        results.update((n, tasks[n].work(seen, *tasks[n].arguments)) for n in placed.get(None, ()))
    with suppress(ShardLostError):
        for call in calls:
            call.result()
    if len(results) < len(tasks):
        seen = replace(seen)  # which has no series, since a shard is lost
    return [
        results[place] if place in results else task.work(seen, *task.arguments)
        for place, task in enumerate(tasks)
    ]


def is_shared_out(seen: Observations, job: PlacedJob) -> bool:
    """Its detectors each run on the shard of their own signal."""
    return len(job.gpus) >= LARGE_JOB_GPUS and _split_window(seen) is not None


def job_tasks(seen: Observations, jobs: list[PlacedJob], work: Callable[..., Any]) -> list[Task]:
    """Each is `work(seen, jobs)`: of one large job, or of some small ones."""
    window = _split_window(seen)
    if window is None or not (holders := window.holders()) or not isinstance(seen.steps, Steps):
        return [Task(work, (jobs,), HERE)]
    steps = seen.steps.rows
    # Of the other jobs, a job is told only whether any has GPUDirect.
    others = PlacedJob("", "", None, None, seen.now)
    others.gpudirect_ranks = sum(job.gpudirect_ranks for job in seen.jobs)
    large = [job for job in jobs if is_shared_out(seen, job)]
    # The shard of the clocks has the most to do for a large job already.
    homes = [each for each in holders if each != window.holder_of("clock")] or holders
    home_of = {job.id: homes[zlib.crc32(job.id.encode()) % len(homes)] for job in large}
    try:
        for holder in holders:
            own = {
                job: steps[job] for job, home in home_of.items() if home == holder and job in steps
            }
            send_steps(window, holder, own)
    except ShardLostError:
        return [Task(work, (jobs,), HERE)]
    tasks = [
        Task(work, ([job],), given=_records(seen, [job], others), holder=home_of[job.id])
        for job in large
    ]
    for batch in _batches([job for job in jobs if job.id not in home_of], len(holders)):
        given = _records(seen, batch, others)
        given["steps"] = Steps({job.id: trimmed(steps[job.id]) for job in batch if job.id in steps})
        tasks.append(Task(work, (batch,), None, given, [gpu for job in batch for gpu in job.gpus]))
    return tasks


def _batches(jobs: list[PlacedJob], shards: int) -> list[list[PlacedJob]]:
    """The largest jobs come first."""
    total = sum(len(job.gpus) + _JOB_COSTS_AS_GPUS for job in jobs)
    batches: list[list[PlacedJob]] = []
    room = 0.0
    for job in sorted(jobs, key=lambda job: -len(job.gpus)):
        if room <= 0:
            batches.append([])
            room = max(total / shards / _BATCHES_A_SHARD, _SMALLEST_BATCH)
        batches[-1].append(job)
        room -= len(job.gpus) + _JOB_COSTS_AS_GPUS
    return batches


def _records(seen: Observations, jobs: list[PlacedJob], others: PlacedJob) -> dict[str, Any]:
    ids = {job.id for job in jobs}
    return {
        "jobs": [*jobs, others],
        "events": seen.events,
        "collectives": [record for record in seen.collectives if record.job in ids],
        "communicators": {key: ranks for key, ranks in seen.communicators.items() if key[0] in ids},
    }


def _turns(own: list[int], free: deque[int]) -> Iterator[list[int]]:
    if own:
        yield own
    with suppress(IndexError):
        while True:
            yield [free.popleft()]


def _split_window(seen: Observations) -> SplitWindow | None:
    window = seen.window.whole.window if isinstance(seen.window, _Excerpt) else seen.window
    return window if isinstance(window, SplitWindow) else None


def _run_here(
    now: float,
    as_stored: bool,
    open_findings: Mapping[tuple[str, str], Finding],
    tasks: list[Task],
    window: SplitWindow,
) -> list[Any]:
    plain = Observations(
        now,
        _Excerpt(whole := shared_by_readers(window, now, as_stored)),
        steps=steps_sent_to(window),
        open_findings=open_findings,
        signals=window.signals,
        catalogue=window.kept["catalogue"],
        as_stored=as_stored,
    )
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
