"""The features of a candidate for a job that hangs or has failed."""

from collections.abc import Set

from graphsvc.diagnosis.candidates.candidate import SURE, Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.features import (
    LARGE_ENOUGH,
    UNKNOWN,
    Answer,
    Explained,
    Features,
    testimony_of,
)
from graphsvc.diagnosis.features.symptom import is_borne_out, symptom_in_fabric
from graphsvc.faults.spec import ByChance
from graphsvc.model.findings import Finding, FindingKey
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.health import JobStanding

_CANNOT_STOP = Phrase(
    "cannot_stop", "it could slow a job but not stop it", "它只会让作业变慢，不会让它停止"
)
_WOULD_SPIN = Phrase(
    "would_spin",
    "the job's GPUs idle, and would spin if they waited for the network",
    "作业的 GPU 处于空闲；若在等待网络，它们会空转",
)
_UNTIMED = Phrase("untimed", "its log gives no time", "它的日志没有时间")
_BEFORE_THE_JOB = Phrase(
    "before_the_job", "it happened before the job began", "它发生在作业开始之前"
)
_TOO_EARLY = Phrase(
    "before_the_stop",
    "it came {gap:duration} before the job stopped",
    "它比作业停止早 {gap:duration}",
)
_TOO_LATE = Phrase(
    "after_the_stop",
    "it came {gap:duration} after the job stopped",
    "它比作业停止晚 {gap:duration}",
)
_ACCOUNTED_FOR = Phrase(
    "stop_accounted_for",
    "another cause already accounts for the stop",
    "作业的停止已由另一个原因解释",
)
_UNSEEN = Phrase("nothing_of_its_own", "it shows no fault of its own", "它自身没有显示出故障")
_FATAL = 1.5  # the log odds of a driver that calls its own error fatal


def of_stop(
    case: Case,
    candidate: Candidate,
    standing: JobStanding,
    explained: Explained,
    reasons_given: Set[FindingKey],
) -> Features:
    """`reasons_given` are the findings in which the job's own logs say why it stopped."""
    if not candidate.can_stop or _holds_nothing_up(case, candidate, explained):
        return Features(impossible=_CANNOT_STOP())
    if candidate.cables and standing.doubt == "idle":
        return Features(impossible=_WOULD_SPIN())
    if candidate.testified:
        witnesses = [*candidate.findings, *explained.fresh(candidate.symptoms)]
        agreed = len(witnesses) > len(candidate.findings) or bool(candidate.nearby)
        said = testimony_of(witnesses)
        return Features(symptom=Answer(0.3) if agreed else UNKNOWN, testimony=Answer(said))
    timing = _timing(case, candidate, standing)
    here, nearby = explained.fresh(candidate.symptoms), explained.fresh(candidate.nearby)
    if _gives_another_reason(case, candidate, here + nearby):
        return Features(timing=timing, symptom=Answer(-1.0, _ACCOUNTED_FOR()))
    if here or nearby:
        symptom = Answer(0.6 if here else 0.4)
    elif standing.placed.id in explained.onsets or reasons_given:
        symptom = Answer(-1.0, _ACCOUNTED_FOR())
    else:
        symptom = UNKNOWN
    if candidate.tied and not (candidate.fatal and timing.yes):
        is_weak = all(f.facts.untimed and f.score < SURE for f in candidate.findings)
        if is_weak and symptom.yes:  # any old error on a stopped rank's host would look like this
            return Features(symptom=Answer(0.1), testimony=Answer(testimony_of(candidate.findings)))
        # Its timing was weighed against the job's own lines, which are finer than the samples.
        said = testimony_of([*candidate.findings, *here, *nearby])
        return Features(symptom=symptom, testimony=Answer(said))
    said = _FATAL * candidate.fatal
    if timing.no < 1:
        # The job's log then speaks of the same fault, which this candidate places more exactly.
        said = max(said, testimony_of(here + nearby) * (not candidate.inferred))
    return Features(
        timing=timing,
        symptom=symptom,
        size=Answer(LARGE_ENOUGH),
        testimony=Answer(-1.5, _UNSEEN()) if candidate.inferred else Answer(said),
        chance=(ByChance.RARELY if candidate.fatal else ByChance.SOMETIMES).value,
    )


def _gives_another_reason(case: Case, candidate: Candidate, said: list[Finding]) -> bool:
    """An error that may be from any time does not overrule the mistake that the job reports."""
    fitting = (candidate.fault.name, *candidate.fault.surfaces_as)
    return (
        bool(said and candidate.findings)
        and all(finding.facts.untimed for finding in candidate.findings)
        and all(f.kind not in fitting and case.catalogue[f.kind].blame == "workload" for f in said)
    )


def _holds_nothing_up(case: Case, candidate: Candidate, explained: Explained) -> bool:
    """A part of the fabric that never went down can stop a job only by plain back-pressure."""
    if not candidate.cables or any(finding.facts.stops for finding in candidate.findings):
        return False
    return not is_borne_out(candidate) or bool(symptom_in_fabric(case, candidate, explained)[0].no)


def _timing(case: Case, candidate: Candidate, standing: JobStanding) -> Answer:
    stopped, began, lead = standing.stopped, standing.placed.start, case.within.lead
    if all(finding.facts.untimed for finding in candidate.findings):
        return Answer(-0.15, _UNTIMED())
    if began and candidate.last_sign < began:
        return Answer(-2.5, _BEFORE_THE_JOB())
    if stopped is None:
        return Answer(0.15)
    if stopped > candidate.last_sign + lead:
        return Answer(-1.5, _TOO_EARLY(gap=stopped - candidate.last_sign))
    if stopped < candidate.since - 1.5 * case.within.lag - lead / 2:
        return Answer(-1.5, _TOO_LATE(gap=candidate.since - stopped))
    return Answer(1.0)
