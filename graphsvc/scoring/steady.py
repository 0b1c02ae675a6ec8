"""On a cluster of many jobs, those that are plainly steady take turns to be judged in full."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stirring import UsualSteps, gpus_stirred
from graphsvc.series.steps import Steps

ALWAYS_JUDGED = 100  # with no more jobs than this, none waits
_TURNS_A_WINDOW = 4
_LONGEST_TURN_S = 450.0
_ROUTINE = ("checkpoint_start", "checkpoint_end")


@dataclass(frozen=True, slots=True)
class _Calm:
    standing: JobStanding
    judged: float
    steps: UsualSteps | None  # None if it logs none


class SteadyJobs:
    def __init__(self) -> None:
        self._calm: dict[str, _Calm] = {}
        self._at = -math.inf
        self._events: set[object] = set()

    def spared(self, seen: Observations, steps: Steps) -> dict[str, JobStanding]:
        """The jobs whose last judgement still stands, each with it."""
        if seen.now < self._at or seen.is_blind or not (jobs := self.unmoved(seen, steps)):
            return {}
        turn = min(_LONGEST_TURN_S, len(seen.window.times) * seen.window.step / _TURNS_A_WINDOW)
        jobs = [job for job in jobs if seen.now - self._calm[job.id].judged < turn]
        # Taking the longest unjudged early keeps them from all falling due at once.
        jobs.sort(key=lambda job: self._calm[job.id].judged)
        due = math.ceil(len(jobs) * (seen.now - self._at) / turn)
        due = max(due, ALWAYS_JUDGED - (len(seen.jobs) - len(jobs)))
        return {job.id: self._calm[job.id].standing for job in jobs[due:]}

    def unmoved(self, seen: Observations, steps: Steps) -> list[PlacedJob]:
        """The jobs that were well when they were last judged, and show no sign of change."""
        if not self._calm:
            return []
        news = (e for e in seen.events if e.kind not in _ROUTINE and e not in self._events)
        heard = {event.part for event in news} | {part for part, _ in seen.open_findings}
        noisy = {*map(names.job_of, heard), *(record.job for record in seen.collectives)}
        jobs = [
            job
            for job in seen.jobs
            if job.id in self._calm and job.id not in noisy and heard.isdisjoint(job.gpus)
            if _is_unchanged(job, self._calm[job.id], steps, seen.now)
        ]
        return list(compress(jobs, ~gpus_stirred(seen, jobs))) if jobs else []

    def remember(
        self,
        seen: Observations,
        steps: Steps,
        standings: Mapping[str, JobStanding],
        findings: Iterable[Finding],
    ) -> None:
        before, self._calm, self._at = self._calm, {}, seen.now
        if len(standings) <= ALWAYS_JUDGED:
            return
        self._events = set(seen.events)
        found = {finding.part for finding in findings}
        suspect = set(map(names.job_of, found))
        for job, standing in standings.items():
            if job in suspect or not found.isdisjoint(standing.placed.gpus):
                continue
            if calm := before[job] if job in seen.steady else _calm(standing, steps, seen.now):
                self._calm[job] = calm


def _calm(standing: JobStanding, steps: Steps, now: float) -> _Calm | None:
    health, pace, job = standing.health, standing.pace, standing.placed
    is_well = health.state == "healthy" and health.running and pace is not None and not pace.slow
    if not (is_well and job.gpus):
        return None
    if job.id not in steps:
        return _Calm(standing, now, None)
    step_s = health.expected_step_time_s
    usual = UsualSteps.of(steps.rows[job.id], step_s, now) if step_s else None
    return _Calm(standing, now, usual) if usual else None


def _is_unchanged(job: PlacedJob, calm: _Calm, steps: Steps, now: float) -> bool:
    if replace(calm.standing.placed, moment=job.moment) != job:
        return False
    rows = steps.rows.get(job.id)
    return calm.steps.holds(rows, now) if calm.steps and rows else not (calm.steps or rows)
