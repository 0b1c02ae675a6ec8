"""Whether a candidate proves harm to a job that may have slowed by design."""

from math import log

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.scoring.job.health import JobStanding

_SAME_SHAPE = log(1.25)


def proves_harm(case: Case, candidate: Candidate, standing: JobStanding, direct: bool) -> bool:
    """`direct` is whether the job shows the candidate's symptom, or something names it."""
    if candidate.findings and all(each.facts.by_activity for each in candidate.findings):
        return False
    if standing.doubt in (None, "wander") or direct:
        return True
    if any(each.facts.whole_job for each in candidate.findings):
        return True  # capacity that is measured to be lost
    return standing.doubt == "no_steps" and _is_only_stretched(case, standing)


def _is_only_stretched(case: Case, standing: JobStanding) -> bool:
    """A fault stretches the same steps, so a job's traffic falls just as its GPUs' work does."""
    health = standing.health
    if not (health.since and health.slowdown):
        return False
    kept = case.readings.traffic_since(standing.placed.id, health.since)
    return bool(kept and abs(log(kept * health.slowdown)) < min(_SAME_SHAPE, -log(kept)))
