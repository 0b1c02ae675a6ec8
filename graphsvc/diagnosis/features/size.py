"""Whether a candidate is large enough to account for a job's slowdown."""

from math import log
from statistics import mean, median

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.features.features import LARGE_ENOUGH, UNKNOWN, Answer, Explained
from graphsvc.faults.spec import Symptom
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import Pace

_TOO_SMALL = Phrase(
    "too_small",
    "it could cost {costs:.0%} of the job's time, and {lost:.0%} is lost",
    "它至多浪费作业 {costs:.0%} 的时间，而实际损失为 {lost:.0%}",
)
_TOO_FEW = Phrase(
    "too_few", "it has too few errors to slow a job", "它的错误太少，不足以让作业变慢"
)
_NOT_LATE_ENOUGH = Phrase(
    "not_late_enough",
    "it is not late enough to account for the slowdown",
    "它迟到得不够多，不足以解释作业变慢",
)
# Shares of the loss: under the first a candidate is doubted, and at the second it is ruled out.
_SMALL, _FAR_TOO_SMALL = 0.25, 0.1
# The rest of a larger loss may be by design. But new work also parts healthy GPUs by a few percent.
_BESIDE_A_CHANGE = 0.3
_STALL_SLACK_S = 30.0


def measured_cost(
    candidate: Candidate, standing: JobStanding, explained: Explained
) -> float | None:
    """The share of the job's time that the candidate wastes, where that can be measured."""
    signs = explained.fresh([*candidate.findings, *candidate.symptoms])
    if timed := [each.facts.costs for each in signs if each.facts.costs is not None]:
        return max(timed)
    if Symptom.LONG_STALLS in candidate.fault.causes and standing.pace:
        return _cost_in_stalls(candidate.findings[0], standing.pace)
    # Activity shows a cost only where a physical sign says that it is not the job's own design.
    leads = [each.facts.leads for each in candidate.symptoms if each.facts.leads is not None]
    return median(leads) if leads else None


def greatest_cost(candidate: Candidate) -> float | None:
    """The share of a job's time that it could waste at worst, if each of its findings says."""
    bounds = [finding.facts.could_cost for finding in candidate.findings]
    return None if None in bounds else max(filter(None, bounds), default=0.0 if bounds else None)


def size_of(
    candidate: Candidate, standing: JobStanding, explained: Explained, costs: float | None
) -> Answer:
    health = standing.health
    lost = 1 - 1 / (health.slowdown or 1)
    if costs is None and (leads := [f.facts.leads for f in candidate.findings if f.facts.leads]):
        if max(leads) < lost / 2:
            return Answer(-0.25, _NOT_LATE_ENOUGH())
        return UNKNOWN if health.id in explained.onsets else Answer(0.75)
    left = lost - explained.costs.get(health.id, 0.0) if health.state == "slow" else 0.0
    if costs is not None and standing.doubt:
        left = min(left, _BESIDE_A_CHANGE)
    bound = greatest_cost(candidate)
    if bound == 0:
        # Back-pressure points at a cable by itself, however few of its errors are counted.
        return Answer(-0.2 if candidate.cables else -1.0, _TOO_FEW())
    most = min((each for each in (costs, bound) if each is not None), default=None)
    if most is None:
        is_sized = any(finding.facts.could_cost for finding in candidate.findings)
        return Answer(LARGE_ENOUGH) if is_sized else UNKNOWN
    if most < _SMALL * left:
        short = log(_SMALL * left / max(most, 1e-3)) / log(_SMALL / _FAR_TOO_SMALL)
        return Answer(-min(1.0, short), _TOO_SMALL(costs=most, lost=left))
    timed = any(f.facts.costs is not None for f in (*candidate.findings, *candidate.symptoms))
    return Answer(1.0 if timed and costs is not None else LARGE_ENOUGH)


def _cost_in_stalls(sign: Finding, pace: Pace) -> float | None:
    if not (sign.baseline and sign.value):
        return None
    since, avoidable = sign.since - _STALL_SLACK_S, 1 - sign.baseline / sign.value
    before = [stall.lost_s for stall in pace.stalls if stall.end < since]
    after = [stall.lost_s for stall in pace.stalls if stall.end >= since]
    if before and after:
        avoidable = min(avoidable, 1 - median(before) / mean(after))
    return pace.stall_share(since) * avoidable
