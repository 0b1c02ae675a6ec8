"""Whether a slow job shows the very symptom that a candidate's fault would cause."""

from collections.abc import Sequence
from math import inf, log

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.pressure import RARE_WAIT, severity
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.features import UNKNOWN, Answer, Explained
from graphsvc.faults.spec import Symptom
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.fabric.cable_ends import BLOCKING, is_brief, sees_pressure
from graphsvc.scoring.job.health import JobStanding

_NOT_LATE = Phrase("not_late", "its rank is not late", "它的 rank 并没有迟到")
_NO_PRESSURE = Phrase(
    "no_pressure", "it holds nothing up: no back-pressure leads to it", "没有反压指向它"
)
_PRESSURE_ACCOUNTED_FOR = Phrase(
    "pressure_accounted_for",
    "another cause accounts for the back-pressure",
    "反压已由另一个原因解释",
)
_PREDATES_PRESSURE = Phrase(
    "predates_pressure", "its errors predate the back-pressure", "它的错误在反压之前就已存在"
)
_POOR_PATTERN = Phrase(
    "poor_pattern", "the back-pressure fits it less well", "反压的分布与它不太吻合"
)
_CLEAR_PRESSURE = 10.0  # times the usual
_NOTICEABLE_STALLS = 0.03  # of the job's time


def symptom_in_ranks(
    case: Case,
    candidate: Candidate,
    standing: JobStanding,
    explained: Explained,
    costs: float | None,
) -> Answer:
    fault = candidate.fault
    if any(finding.facts.costs is not None for finding in candidate.findings):
        # Its finding is the symptom itself, which says less than a reason and a symptom together.
        return Answer(0.3)
    late = any(_goes_with(case, each, candidate) for each in explained.fresh(candidate.symptoms))
    if late or (Symptom.LONG_STALLS in fault.causes and (costs or 0) > _NOTICEABLE_STALLS):
        return Answer(0.9)
    shared = any(finding.facts.whole_job for finding in candidate.findings)
    would_show = fault.must_show and Symptom.LATE_RANK in fault.causes and not shared
    return Answer(-1.0, _NOT_LATE()) if would_show and standing.sees_stragglers else UNKNOWN


def symptom_in_fabric(
    case: Case, candidate: Candidate, explained: Explained
) -> tuple[Answer, Answer]:
    """The symptom and its pattern."""
    fresh = blocked = explained.fresh(candidate.blocked)
    if candidate.findings and candidate.onset_seen:
        earliest, latest = -1.5 * case.within.lag, case.within.creeping
        # A cable that went bad while it was idle holds up the first traffic, whenever that comes.
        blocked = [
            each
            for each in fresh
            if earliest <= each.since - candidate.since <= (latest if each.onset_seen else inf)
        ]
    if not blocked or _could_be_chance(candidate, blocked):
        if candidate.blocked and not fresh:
            return Answer(-1.3, _PRESSURE_ACCOUNTED_FOR()), UNKNOWN
        if not sees_pressure(case.coverage):
            return UNKNOWN, UNKNOWN
        return Answer(-1.0 if candidate.fault.must_show else -0.35, _NO_PRESSURE()), UNKNOWN
    pattern = Answer(candidate.pattern - 1, _POOR_PATTERN())
    older = not (candidate.inferred or candidate.onset_seen)
    if older and any(finding.onset_seen for finding in blocked):
        return Answer(-0.01, _PREDATES_PRESSURE()), pattern
    return Answer(min(1.0, 0.8 + 0.08 * log(len(blocked)))), pattern


def shows_its_fault(candidate: Candidate) -> bool:
    return any(finding.role == "cause" for finding in candidate.findings)


def is_beyond_doubt(candidate: Candidate) -> bool:
    """Whether it holds up more than the unluckiest of many healthy ports does."""
    # Pauses are counted at both ends of a cable, and are one sign.
    waits = [severity(each) for each in candidate.blocked if each.signal not in BLOCKING]
    waits = waits or list(map(severity, candidate.blocked))
    return sum(each for each in waits if each >= RARE_WAIT) >= 2 * RARE_WAIT


def is_borne_out(candidate: Candidate) -> bool:
    """By a fault of its own, or by waits that need none."""
    return shows_its_fault(candidate) or is_beyond_doubt(candidate)


def _goes_with(case: Case, late: Finding, candidate: Candidate) -> bool:
    """A fault that was always there does not explain a rank that has only now become late."""
    if not late.onset_seen:
        return True
    return candidate.onset_seen and abs(late.since - candidate.since) <= case.within.creeping


def _could_be_chance(candidate: Candidate, blocked: Sequence[Finding]) -> bool:
    """Among thousands of healthy ports, a few always wait much more than the rest."""
    ends = {end for cable in candidate.cables for end in (cable.end, cable.far)}
    parts = {finding.part for finding in blocked}
    faulty = shows_its_fault(candidate)
    is_new_harm = candidate.onset_seen and any(f.facts.could_cost for f in candidate.findings)
    if all(map(is_brief, blocked)) and not is_new_harm:
        return True
    clear = any(f.onset_seen and (faulty or severity(f) >= _CLEAR_PRESSURE) for f in blocked)
    return not (clear or (faulty and parts & ends) or len(parts - ends) > 2)
