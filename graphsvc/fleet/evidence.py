"""What one diagnosis knows of a job that bears on how its time was spent."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphsvc.fleet.cohorts import Span
from graphsvc.fleet.progress import Marks, marks_of
from graphsvc.model.findings import Event
from graphsvc.scoring.job.health import WAITING_POWER_W, JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import median

# The diagnosis dates a harm to within a scrape or two.
SLACK_S = 120.0
STOPPED = ("hung", "failed")
_FAILURES = ("watchdog_timeout", "out_of_memory", "rank_error", "rank_unresponsive")
_AT_WORK = {"tensor_activity": 0.02, "power": WAITING_POWER_W}
_SAMPLED_GPUS = 64


@dataclass(frozen=True, slots=True)
class Harm:
    incident: str  # "" where no incident explains it
    state: str
    since: float
    until: float
    slowdown: float | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    marks: Marks
    events: Sequence[Event]  # those with a time, oldest first
    harms: Sequence[Harm]
    busy: Sequence[Span]  # when its GPUs were seen at work
    expected_s: float | None  # the step time that the diagnosis expects of it

    def harms_in(self, start: float, end: float, states: Iterable[str] = ()) -> list[Harm]:
        """Those that an incident explains come first, and of them the nearest."""
        found = (
            harm
            for harm in self.harms
            if harm.since - SLACK_S < end and start < harm.until + SLACK_S
            if not states or harm.state in states
        )
        return sorted(found, key=lambda harm: (not harm.incident, abs(harm.since - start)))

    def stopped_by(self, start: float, end: float) -> str:
        """The incident behind an interruption. A slow job may have been restarted on purpose."""
        harms = [harm for harm in self.harms_in(start, end) if harm.incident]
        return min(harms, key=lambda harm: harm.state == "slow").incident if harms else ""

    def logged(self, kinds: Iterable[str], start: float, end: float) -> list[Event]:
        return [e for e in self.events if e.kind in kinds and start <= (e.time or 0) < end]

    def first_failure(self, start: float, end: float) -> float | None:
        return next((event.time for event in self.logged(_FAILURES, start, end)), None)


def gather_evidence(
    seen: Observations,
    job: str,
    standing: JobStanding | None,
    events: Iterable[Event],
    harms: list[Harm],
    since: float,
    busy: list[Span],
) -> Evidence:
    marks = marks_of(seen.steps.get(job), since, seen.now)
    in_order = sorted(events, key=lambda event: event.time or 0)
    if standing is None:
        return Evidence(marks, in_order, harms, [], None)
    health = standing.health
    if health.state in ("slow", *STOPPED):
        start = health.since or standing.placed.end or standing.placed.start or 0.0
        harms = [
            *harms,
            Harm("", health.state, start, standing.placed.end or math.inf, health.slowdown),
        ]
    expected = health.expected_step_time_s
    if health.state == "slow" and health.step_time_s and health.slowdown:
        # A job that has had a straggler from the start has no better past to compare with.
        expected = health.step_time_s / health.slowdown
    return Evidence(marks, in_order, harms, busy, expected)


def busy_spans(seen: Observations, standings: Iterable[JobStanding]) -> dict[str, list[Span]]:
    """By job, when its GPUs were at work."""
    jobs = (standing.placed for standing in standings)
    sampled = {job.id: job.gpus[:: max(1, len(job.gpus) // _SAMPLED_GPUS)] for job in jobs}
    return beside(seen, list(_AT_WORK), _each_busy, sampled)


def _each_busy(seen: Observations, gpus: dict[str, list[str]]) -> dict[str, list[Span]]:
    return {job: _busy(seen, sampled) for job, sampled in gpus.items()}


def _busy(seen: Observations, sampled: list[str]) -> list[Span]:
    """Utilisation is no use here: a GPU that waits for a hung peer reports 100%."""
    for signal, least in _AT_WORK.items():
        values = seen.matrix(signal, sampled)
        if values is not None:
            most_report = 2 * np.isfinite(values).sum(axis=0) > len(sampled)
            working = most_report & (median(values, axis=0) > least)
            edges = np.flatnonzero(np.diff(working, prepend=False, append=False))
            times = np.append(seen.times, seen.times[-1] + seen.step) - seen.step / 2
            return [(float(times[a]), float(times[b])) for a, b in edges.reshape(-1, 2)]
    return []
