"""The jobs that depended on a part at some time in a period."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

from graphsvc.diagnosis.walks import Walks
from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.service.views.jobs import Job
from graphsvc.service.views.reach import ReachViews

MOST_WALKS = 200
_INSTANT = 0.001
_ON_ONE_HOST = ("host", "gpu", "nic", "dpu", "disk", "nvswitch")


@dataclass(frozen=True, slots=True)
class Dependent:
    """One attempt of a job. Its times are cut to the period."""

    job: Job
    attempt: int
    since: float
    until: float
    ranks: list[int]  # those that ran on or in the part; none if only its traffic crossed it


class _Run(NamedTuple):
    job: str
    attempt: int
    since: float
    until: float


class DependentViews(ReachViews):
    def dependents(self, part: str, since: float, until: float | None = None) -> list[Dependent]:
        """Oldest first. Each attempt is walked on its own placement."""
        if until is not None and until < since:
            raise InputError("the period ends before it begins")
        kind, now = self.part(part).kind, self.now()
        until = now if until is None else min(until, now)
        if until < since:
            return []
        period = {"since": since, "until": until + _INSTANT}  # its last moment counts
        host = names.owner_of(part) if kind in _ON_ONE_HOST else None
        (row,) = self._read(
            "period", part=part, host=host, job=names.job_of(part) or None, **period
        )
        runs = [
            _Run(job, n, start, end or period["until"]) for job, n, start, end in row["attempts"]
        ]
        rounds = list(_rounds(runs, [since, *row["changes"], period["until"]]))
        if len(rounds) > MOST_WALKS:
            raise LimitError(
                f"jobs were restarted or {part} was recabled more than {MOST_WALKS} times in "
                "that period; ask for a shorter one"
            )
        found: dict[tuple[str, int], list[tuple[_Run, list[int]]]] = defaultdict(list)
        for at, walked in rounds:
            moments = {run.job: run.until - _INSTANT for run in walked}
            walks = Walks(self.database, self.cluster, at, moments)
            for exposures in self._exposures(walks, part, at):
                for run in walked:
                    if run.job in exposures:
                        found[run.job, run.attempt].append((run, exposures[run.job].ranks))
        jobs = self.jobs_by_id({job for job, _ in found})
        dependents = [
            Dependent(
                jobs[job],
                attempt,
                stays[0][0].since,
                min(until, stays[-1][0].until),
                sorted({rank for _, ranks in stays for rank in ranks}),
            )
            for (job, attempt), stays in found.items()
            if job in jobs
        ]
        return sorted(dependents, key=lambda each: (each.since, each.job.id))


def _rounds(runs: list[_Run], edges: list[float]) -> Iterator[tuple[float, list[_Run]]]:
    """A walk reads one cabling, and one placement of each job."""
    for start, end in pairwise(edges):
        by_job = defaultdict(list)
        for run in runs:
            if run.since < end and run.until > start:
                cut = run._replace(since=max(run.since, start), until=min(run.until, end))
                by_job[run.job].append(cut)
        for walked in zip_longest(*by_job.values()):
            yield end - _INSTANT, [run for run in walked if run]
