"""Cuts scoring into tasks for other machines. Each runs the detectors that one process runs.

A task holds every peer that its detector compares with, so no statistic is put together from
pieces, and the findings are those of one process, in the same order.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.placement import PlacedJob
from graphsvc.model.tasks import Spread
from graphsvc.scoring.detectors import PART_DETECTORS, PartDetector
from graphsvc.scoring.isolation import FAILED, alone
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import ScoredJob, Scores, gather, score_job
from graphsvc.series.window import Series

# A job that is throttled throughout is measured against the clocks of all other GPUs.
_YARDSTICK = "clock"


@dataclass
class _Share:
    """What one task found."""

    jobs: list[ScoredJob]
    findings: list[Finding]
    detector: int | None = None  # its place among the detectors of parts


@dataclass
class _Excerpt:
    """Some of a window's series."""

    step: float
    times: NDArray[np.float64]
    series: dict[str, Series]
    withheld: Collection[str]

    def signal_names(self) -> list[str]:
        return sorted(self.series)

    def get(self, signal: str) -> Series | None:
        # To answer None would pass a signal off as missing, and could change a verdict.
        if signal in self.withheld:
            raise LookupError(f"a detector reads {signal}, which its task was not given")
        return self.series.get(signal)


def score_in_shares(spread: Spread, buildings: Mapping[str, str], seen: Observations) -> Scores:
    """Gives what `score` gives. `buildings` are by host; all other parts count as one more."""
    shares = list(spread(chain(_job_tasks(seen, buildings), _part_tasks(seen, buildings))))
    jobs = {
        standing.placed.id: (standing, found) for each in shares for standing, found in each.jobs
    }
    findings: list[Finding] = []
    for place, detector in enumerate(PART_DETECTORS):
        found = [finding for each in shares if each.detector == place for finding in each.findings]
        if detector.task_for_each == "building":
            found.sort(key=partial(_place_in_window, seen, detector.signals(seen)))
        findings += found
    return gather(seen, [jobs[job.id] for job in seen.jobs], findings)


def _job_tasks(seen: Observations, buildings: Mapping[str, str]) -> Iterator[Callable[[], _Share]]:
    """One for the jobs of each building, and one for each job that spans several."""
    groups: dict[tuple[str, str], list[PlacedJob]] = {}
    for job in seen.jobs:
        homes = {buildings.get(host, "") for host in set(job.hosts)}
        key = ("building", homes.pop()) if len(homes) == 1 else ("job", job.id)
        groups.setdefault(key, []).append(job)
    signals = [name for name in seen.window.signal_names() if seen.signals[name].part == "gpu"]
    for jobs in groups.values():
        ids = {job.id for job in jobs}
        gpus = list(dict.fromkeys(gpu for job in jobs for gpu in job.gpus))
        share = replace(
            _excerpt(seen, {name: None if name == _YARDSTICK else gpus for name in signals}),
            jobs=seen.jobs,
            steps={job: rows for job, rows in seen.steps.items() if job in ids},
            events=seen.events,
            collectives=[record for record in seen.collectives if record.job in ids],
            communicators={
                key: ranks for key, ranks in seen.communicators.items() if key[0] in ids
            },
        )
        yield partial(_score_jobs, share, jobs)


def _part_tasks(seen: Observations, buildings: Mapping[str, str]) -> Iterator[Callable[[], _Share]]:
    for place, detector in enumerate(PART_DETECTORS):
        for wanted in _pieces(seen, detector, buildings):
            yield partial(_score_parts, place, _excerpt(seen, wanted))


def _pieces(
    seen: Observations, detector: PartDetector, buildings: Mapping[str, str]
) -> Sequence[Mapping[str, Sequence[str] | None]]:
    """What each of a detector's tasks is given, as `_excerpt` takes it."""
    signals = detector.signals(seen)
    if detector.task_for_each == "cluster":
        return [dict.fromkeys(signals)]
    if detector.task_for_each == "signal":
        return [{signal: None} for signal in signals]
    by_building: dict[str, dict[str, list[str]]] = {}
    for signal in dict.fromkeys(signals):
        for part in series.parts if (series := seen.series(signal)) else ():
            building = buildings.get(names.owner_of(part), "")
            if building not in by_building:
                by_building[building] = {name: [] for name in signals}
            by_building[building][signal].append(part)
    return list(by_building.values())


def _score_jobs(seen: Observations, jobs: list[PlacedJob]) -> _Share:
    return _Share([score_job(seen, job) for job in jobs], [])


def _score_parts(detector: int, seen: Observations) -> _Share:
    return _Share([], alone(PART_DETECTORS[detector].detect)(seen), detector)


def _excerpt(seen: Observations, wanted: Mapping[str, Sequence[str] | None]) -> Observations:
    """Of each signal, the parts that are listed; or all of them, for None."""
    kept = {
        signal: _rows(series, parts)
        for signal, parts in wanted.items()
        if (series := seen.series(signal))
    }
    withheld = set(seen.window.signal_names()) - wanted.keys()
    return Observations(
        seen.now,
        _Excerpt(seen.step, seen.times, kept, withheld),
        open_findings=dict(seen.open_findings),
        catalogue=seen.catalogue,
        signals=dict(seen.signals),
    )


def _rows(series: Series, parts: Sequence[str] | None) -> Series:
    if parts is not None:
        known = [part for part in parts if part in series.row_of]
        rows = np.array([series.row_of[part] for part in known], np.intp)
        row_of = {part: row for row, part in enumerate(known)}
        series = replace(series, parts=known, row_of=row_of, values=series.values[rows])
        series.totals = None if series.totals is None else series.totals[rows]
    # Laid out as in the window, so that sums are taken in the same order and round alike.
    return replace(series, values=np.asfortranarray(series.values))


def _place_in_window(seen: Observations, signals: Sequence[str], found: Finding) -> tuple[int, int]:
    if found.signal == FAILED:
        return -1, 0
    series = seen.series(found.signal)
    return signals.index(found.signal), series.row_of[found.part] if series else 0
