"""Runs every scorer, and carries open findings over from one pass to the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.counters import score_errors
from graphsvc.scoring.fabric.cable_ends import score_fabric
from graphsvc.scoring.gauges import score_drift
from graphsvc.scoring.gpu.activity import score_gpus
from graphsvc.scoring.gpu.job_gpus import JobGpus
from graphsvc.scoring.host.kernel_events import score_events
from graphsvc.scoring.host.storage import score_storage
from graphsvc.scoring.job.hangs import score_hang, waits_in_collectives
from graphsvc.scoring.job.health import JobStanding, judge_job
from graphsvc.scoring.job.ranks import score_ranks
from graphsvc.scoring.job.transport import score_transport
from graphsvc.scoring.numerics.corruption import score_numbers
from graphsvc.scoring.observations import FRESH_SLOTS, Observations

ScoredJob = tuple[JobStanding, list[Finding]]


@dataclass
class Scores:
    standings: dict[str, JobStanding] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    seen_parts: set[str] = field(default_factory=set)  # those with fresh telemetry
    coverage: dict[str, int] = field(default_factory=dict)  # how many parts report each signal


def score(seen: Observations) -> Scores:
    jobs = [score_job(seen, job) for job in seen.jobs]
    scorers = (score_errors, score_fabric, score_storage, score_drift)
    return gather(seen, jobs, [finding for scorer in scorers for finding in scorer(seen)])


def gather(seen: Observations, jobs: list[ScoredJob], of_parts: list[Finding]) -> Scores:
    """`jobs` are in the order of `seen.jobs`."""
    scores = Scores()
    for job, (standing, findings) in zip(seen.jobs, jobs, strict=True):
        scores.standings[job.id] = standing
        scores.findings += findings
        scores.seen_parts.update(_ranks_with_records(seen, job))
    scores.findings += of_parts + score_events(seen)
    unique = {f.key: f for f in sorted(scores.findings, key=lambda finding: finding.score)}
    scores.findings = [_continued(f, seen.open_findings.get(key)) for key, f in unique.items()]
    _note_coverage(seen, scores)
    return scores


def score_job(seen: Observations, job: PlacedJob) -> ScoredJob:
    gpus = JobGpus(seen, job)
    standing = judge_job(seen, gpus)
    health = standing.health
    if not standing.current:
        return standing, []
    if health.state == "unknown" and job.end is None and waits_in_collectives(seen, job.id):
        health.state, health.basis = "hung", "its flight recorders show unfinished collectives"
    findings = score_gpus(gpus, standing)
    if health.state in ("hung", "failed"):
        findings += score_hang(seen, standing)
    else:
        findings += score_ranks(seen, standing) + score_transport(seen, job)
    steps = seen.job_steps(job)
    if steps is not None:
        findings += score_numbers(job.id, steps, seen.job_events(job), stages=job.stages)
        numbers_only = health.state == "unknown" and standing.pace is None and "loss" in steps
        if numbers_only and job.end is None and steps["step"].nunique() >= 20:
            health.state, health.basis = "healthy", "its loss; its pace is not known"
    return standing, findings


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
    steps = seen.steps.get(job.id)
    if steps is None or job.end is not None:
        return []
    fresh = steps["rank"][~(steps["time"] < seen.now - 600)].unique()
    return [names.rank(job.id, rank) for rank in fresh if rank >= 0]


def _note_coverage(seen: Observations, scores: Scores) -> None:
    covered: list[list[str]] = []
    for signal in seen.window.signal_names():
        series = seen.series(signal)
        if series is None:
            continue
        fresh = np.isfinite(series.values[:, -FRESH_SLOTS:]).any(axis=1)
        scores.coverage[signal] = int(fresh.sum())
        # A device's signals mostly list the same parts, and comparing is cheaper than hashing.
        if not fresh.all():
            scores.seen_parts.update(series.parts[row] for row in np.flatnonzero(fresh))
        elif series.parts not in covered:
            covered.append(series.parts)
            scores.seen_parts.update(series.parts)
