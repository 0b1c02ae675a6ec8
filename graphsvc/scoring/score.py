"""Runs every detector, and carries open findings over from one pass to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingKey, JobHealth
from graphsvc.model.memo import remembered
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import LARGE_JOBS, PlacedJob
from graphsvc.scoring.detectors import CLUSTER_DETECTORS, JOB_DETECTORS, PART_DETECTORS
from graphsvc.scoring.host.job_state import judge_by_hosts
from graphsvc.scoring.isolation import FAILED, alone, failure
from graphsvc.scoring.job.by_design import allow_for_design
from graphsvc.scoring.job.endings import judge_endings
from graphsvc.scoring.job.hangs import waits_in_collectives
from graphsvc.scoring.job.health import JobStanding, judge_job
from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.job.stretching import settle_by_traffic
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.partitioning import HERE, Task, is_shared_out, job_tasks, run
from graphsvc.series.steps import column_of

_BY_RECORDERS = Phrase(
    "basis_flight_recorders",
    "its flight recorders show unfinished collectives",
    "飞行记录器显示有未完成的集合通信",
)
_BY_LOSS = Phrase("basis_loss", "its loss; its pace is not known", "损失值；其速度未知")

ScoredJob = tuple[JobStanding, list[Finding]]
_NOT_SENT_BACK = PlacedJob("", "", None, None, 0.0)


@dataclass
class Scores:
    standings: dict[str, JobStanding] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    seen_parts: frozenset[str] = frozenset()  # those with fresh telemetry
    coverage: dict[str, int] = field(default_factory=dict)  # how many parts report each signal
    failures: list[Finding] = field(default_factory=list)  # of detectors; see `isolation`

    @property
    def scored_parts(self) -> frozenset[str]:
        """The parts that are healthy if nothing was found: those seen, by every detector."""
        if not self.failures:
            return self.seen_parts
        if not all(each.part for each in self.failures):
            return frozenset()
        jobs = [self.standings[names.job_of(each.part)].placed for each in self.failures]
        ranks = [names.rank(job.id, rank) for job in jobs for rank in job.ranks]
        return self.seen_parts.difference(ranks, *(job.gpus for job in jobs))


def score(seen: Observations) -> Scores:
    judged = [job for job in seen.jobs if job.id not in seen.steady]
    of_jobs, signals = job_tasks(seen, judged, _score_jobs), seen.window.signal_names()
    of_parts = [
        Task(_score_parts, (place, signal), signal)
        for place, detector in enumerate(PART_DETECTORS)
        for signal in detector.signals(seen)
    ]
    of_coverage = [Task(_fresh_rows, (signal,), signal) for signal in signals]
    results = iter(run(seen, [*of_jobs, *of_parts, *of_coverage]))
    scored = {each[0].health.id: each for _ in of_jobs for each in next(results)}
    scored |= {job: (standing, []) for job, standing in seen.steady.items()}
    jobs = [(replace(scored[job.id][0], placed=job), scored[job.id][1]) for job in seen.jobs]
    scores, ranks = _gather(seen, jobs, [finding for _ in of_parts for finding in next(results)])
    parts, scores.coverage = _fresh_parts(seen, dict(zip(signals, results, strict=True)))
    scores.seen_parts = _union(*parts, *ranks)
    return scores


def _score_jobs(seen: Observations, jobs: Sequence[PlacedJob]) -> list[ScoredJob]:
    scored = [score_job(seen, job) for job in jobs]
    for standing, _ in scored:
        standing.placed = _NOT_SENT_BACK
    return scored


def _score_parts(seen: Observations, detector: int, signal: str) -> list[Finding]:
    return alone(PART_DETECTORS[detector].detect)(seen, signal)


def _gather(
    seen: Observations, jobs: list[ScoredJob], of_parts: list[Finding]
) -> tuple[Scores, list[list[str]]]:
    """`jobs` are in the order of `seen.jobs`. Also gives their ranks that have fresh records."""
    scores, ranks = Scores(), []
    for job, (standing, findings) in zip(seen.jobs, jobs, strict=True):
        scores.standings[job.id] = standing
        scores.findings += findings
        try:
            settle_by_traffic(seen, standing)
            ranks.append(_ranks_with_records(seen, job))
        except Exception as error:
            scores.findings += _doubted(standing, [failure("gather", error, job.id)])
    current = [standing for standing, _ in jobs if standing.current]
    scores.findings += of_parts
    scores.findings += [f for detect in CLUSTER_DETECTORS for f in alone(detect)(seen, current)]
    scores.failures = [finding for finding in scores.findings if finding.signal == FAILED]
    scores.findings = [finding for finding in scores.findings if finding.signal != FAILED]
    judge_endings(seen, scores.standings.values(), scores.findings)
    switched_off = CATALOGUE.keys() - seen.catalogue.keys()
    wanted = (finding for finding in scores.findings if finding.kind not in switched_off)
    unique = {f.key: f for f in sorted(wanted, key=lambda finding: finding.score)}
    scores.findings = [_continued(f, seen.open_findings.get(key)) for key, f in unique.items()]
    return scores, ranks


def score_job(seen: Observations, job: PlacedJob) -> ScoredJob:
    try:
        standing, findings = _score_job(seen, job)
    except Exception as error:
        standing, findings = _unknown(job), [failure("judge_job", error, job.id)]
    return standing, _doubted(standing, findings)


def leaving_out(
    scores: Scores, pieces: set[FindingKey | str], failures: Sequence[Finding]
) -> Scores:
    """As if nothing were known of these findings and jobs."""
    if not pieces:
        return scores
    standings = {
        job: _unknown(each.placed) if job in pieces else each
        for job, each in scores.standings.items()
    }
    for each in failures:
        if each.part:
            _doubted(standings[names.job_of(each.part)], [each])
    findings = [f for f in scores.findings if pieces.isdisjoint((f.key, names.job_of(f.part)))]
    failures = [*scores.failures, *failures]
    return replace(scores, standings=standings, findings=findings, failures=failures)


def _unknown(job: PlacedJob) -> JobStanding:
    health = JobHealth(job.id, "unknown", gpus=job.gpu_count, running=job.end is None)
    return JobStanding(job, health)


def _doubted(standing: JobStanding, findings: list[Finding]) -> list[Finding]:
    """A job on which a detector failed is unknown, unless it is known to be harmed."""
    for finding in findings:
        if finding.signal == FAILED and standing.health.state in ("healthy", "unknown"):
            standing.health.state, standing.health.basis = "unknown", finding.text
    return findings


def _score_job(seen: Observations, job: PlacedJob) -> ScoredJob:
    gpus = JobGpus(seen, job)
    standing = judge_job(seen, gpus)
    health = standing.health
    if not standing.current:
        return standing, []
    allow_for_design(gpus, standing)
    judge_by_hosts(gpus, standing)
    if health.state == "unknown" and job.end is None and waits_in_collectives(seen, job.id):
        health.state, health.basis = "hung", _BY_RECORDERS()
    findings = _detect(gpus, standing)
    if health.state == "unknown" and standing.pace is None and job.end is None:
        steps = seen.job_steps(job)
        if steps is not None and "loss" in steps and steps["step"].nunique() >= 20:
            health.state, health.basis = "healthy", _BY_LOSS() if health.running else health.basis
    return standing, findings


def _detect(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    state, is_large = standing.health.state, is_shared_out(gpus.seen, gpus.job)
    tasks = [
        Task(_detect_apart, (place, gpus.running, gpus.frozen_from, standing), each.beside)
        if is_large and each.beside
        else Task(_detect_with, (place, gpus, standing), HERE)
        for place, each in enumerate(JOB_DETECTORS)
        if state in each.states
    ]
    results = run(gpus.seen, tasks)
    standing.sees_stragglers = any(sees for _, sees in results)
    return [finding for found, _ in results for finding in found]


def _detect_apart(
    seen: Observations, detector: int, running: Any, frozen: dict[str, int], standing: JobStanding
) -> tuple[list[Finding], bool]:
    gpus = JobGpus(seen, standing.placed)
    gpus.running = running  # which its steps have a say in
    gpus.leave_out(frozen)
    return _detect_with(seen, detector, gpus, standing)


def _detect_with(
    _: Observations, detector: int, gpus: JobGpus, standing: JobStanding
) -> tuple[list[Finding], bool]:
    found = alone(JOB_DETECTORS[detector].detect, gpus.job.id)(gpus, standing)
    return found, standing.sees_stragglers


def _continued(finding: Finding, earlier: Finding | None) -> Finding:
    """An onset slides out of the window, but the finding keeps it."""
    if earlier is None or earlier.role != finding.role:
        return finding
    got_worse = finding.onset_seen and not earlier.onset_seen
    if got_worse or (finding.onset_seen and earlier.since > finding.since):
        return finding
    if not finding.onset_seen and earlier.onset_seen and earlier.baseline is not None:
        finding = replace(finding, text=earlier.text)
    if earlier.facts.reference is not None:
        finding = finding.knowing(reference=earlier.facts.reference)
    return replace(
        finding, since=earlier.since, onset_seen=earlier.onset_seen, baseline=earlier.baseline
    )


def _ranks_with_records(seen: Observations, job: PlacedJob) -> list[str]:
    if job.id not in seen.steps or job.end is not None:
        return []
    times, ranks = (column_of(seen.steps, job.id, name) for name in ("time", "rank"))
    fresh = np.flatnonzero(np.bincount(ranks[(ranks >= 0) & ~(times < seen.now - 600)].astype(int)))
    return _rank_names(job.id, fresh.tolist())


@remembered(LARGE_JOBS)
def _rank_names(job: str, ranks: list[int]) -> list[str]:
    return [names.rank(job, rank) for rank in ranks]


def _fresh_rows(seen: Observations, signal: str) -> Any:
    series = seen.series(signal)
    return np.isfinite(series.values[:, -FRESH_SLOTS:]).any(axis=1) if series else None


def _fresh_parts(
    seen: Observations, fresh_rows: Mapping[str, Any]
) -> tuple[list[list[str]], dict[str, int]]:
    """Lists of them, and how many report each signal."""
    lists: list[list[str]] = []
    coverage = {}
    for signal, fresh in fresh_rows.items():
        series = seen.series(signal)
        if series is None or fresh is None:
            continue
        coverage[signal] = int(fresh.sum())
        parts = series.parts if fresh.all() else list(compress(series.parts, fresh.tolist()))
        # A device's signals mostly list the same parts, and comparing is cheaper than hashing.
        if parts not in lists:
            lists.append(parts)
    return lists, coverage


@remembered()
def _union(*lists: list[str]) -> frozenset[str]:
    return frozenset(chain.from_iterable(lists))
