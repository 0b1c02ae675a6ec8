"""What the rest of the cluster says of a candidate: the other jobs on it, and its look-alikes."""

from collections.abc import Sequence
from math import log1p

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.features import UNKNOWN, Answer
from graphsvc.model.messages import Phrase

_UNHARMED = 1.02
_ONE_IS_HEALTHY = Phrase(
    "one_job_is_healthy",
    "job {job} depends on it too, and is healthy",
    "作业 {job} 也依赖它，却运行正常",
)
_MANY_ARE_HEALTHY = Phrase(
    "many_jobs_are_healthy",
    "{count} other jobs depend on it too, and are healthy",
    "另有 {count} 个作业也依赖它，却运行正常",
)


def exposure_of(case: Case, candidate: Candidate) -> Answer:
    exposed = [case.standings[job] for job in candidate.jobs]
    harmed = sum(
        any(abs(onset - candidate.since) <= case.within.together for onset in each.onsets)
        for each in exposed
    )
    healthy = [
        each.health.id
        for each in exposed
        if each.health.state == "healthy" and (each.health.slowdown or _UNHARMED) < _UNHARMED
    ]
    # Without an onset, the jobs that seem healthy may always have been held back.
    if not harmed:
        return UNKNOWN
    count = 0 if candidate.fault.spares_some_jobs else len(healthy)
    if count < harmed:
        return Answer(min(1.0, (harmed - 1) / (1 + count)))
    doubt = _MANY_ARE_HEALTHY(count=count) if count > 1 else _ONE_IS_HEALTHY(job=healthy[0])
    return Answer(-log1p(count / harmed) * count / (count + harmed), doubt)


def chance_of(case: Case, candidate: Candidate, onsets_of_its_kind: Sequence[float]) -> float:
    """The more parts begin to look like this at other times, the likelier one does so by luck."""
    apart = sum(abs(each - candidate.since) > case.within.creeping for each in onsets_of_its_kind)
    return candidate.fault.by_chance.value + log1p(apart) / 2
