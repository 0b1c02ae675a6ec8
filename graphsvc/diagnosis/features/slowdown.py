"""The features of a candidate for a job that still makes progress."""

from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.features import UNKNOWN, Answer, Explained, Features, testimony_of
from graphsvc.diagnosis.features.size import measured_cost, size_of
from graphsvc.diagnosis.features.symptom import (
    is_beyond_doubt,
    is_borne_out,
    shows_its_fault,
    symptom_in_fabric,
    symptom_in_ranks,
)
from graphsvc.faults.spec import ByChance, Symptom
from graphsvc.model.messages import Phrase
from graphsvc.scoring.fabric.cable_ends import is_brief
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import MEASURED_SLOW, SLIGHTLY_SLOW, SLOW_WANDER

_STILL_RUNS = Phrase("still_runs", "the job still makes progress", "作业仍在推进")
_NO_STOP_SEEN = Phrase(
    "no_stop_seen", "nothing shows that the job has stopped", "没有迹象表明作业已停止"
)
_NOT_SLOWED = Phrase("not_slowed", "the job is not slowed", "作业并没有变慢")
_SENDS_NOTHING = Phrase(
    "sends_nothing", "the job sends nothing over the network", "该作业没有通过网络发送数据"
)
_BY_DESIGN = Phrase(
    "may_be_by_design",
    "the job may have changed by design, and nothing ties this to the change",
    "作业的变化可能出于设计，没有证据把它与该变化联系起来",
)
_UNDATED = Phrase("undated", "nothing dates the slowdown", "无法确定变慢始于何时")
_PREDATES = Phrase("predates", "it predates the slowdown", "它在变慢之前就已存在")
_ACCOUNTED_FOR = Phrase(
    "slowdown_accounted_for",
    "another cause accounts for that slowdown",
    "这次变慢已由另一个原因解释",
)
_BEGAN_BEFORE = Phrase(
    "began_before", "it began {gap:duration} before the slowdown", "它比变慢早 {gap:duration}出现"
)
_BEGAN_AFTER = Phrase(
    "began_after", "it began {gap:duration} after the slowdown", "它比变慢晚 {gap:duration}出现"
)
_ERRORS_UNSEEN = Phrase("errors_unseen", "its errors cannot be seen", "看不到它的错误计数")
_MEASURED = ("wander", "phase_ended")  # doubts of a slowdown that its very steps show
_ROOM_FOR_ANOTHER = 1.15
_SLIGHT_RISE = 1.035
_FAR_LIGHTER = 0.75
_DATES_AN_ONSET_S = 60.0  # between samples


def of_slowdown(
    case: Case, candidate: Candidate, standing: JobStanding, explained: Explained, shared: Features
) -> Features:
    """`shared` holds the features that are the same for all of the candidate's jobs."""
    if candidate.fatal and _runs_on_without_it(case, candidate, standing):
        return Features(symptom=Answer(1.0))
    if "slows" not in candidate.fault.harms or candidate.fatal:
        is_known = standing.health.state != "unknown"
        return Features(impossible=_STILL_RUNS() if is_known else _NO_STOP_SEEN())
    costs = measured_cost(candidate, standing, explained)
    in_fabric = bool(candidate.cables) or candidate.uncabled
    if in_fabric and standing.sends_nothing:
        return Features(impossible=_SENDS_NOTHING())
    if in_fabric:
        candidate = _without_everyday_waits(case, candidate, standing)
        symptom, pattern = symptom_in_fabric(case, candidate, explained)
    else:
        symptom, pattern = symptom_in_ranks(case, candidate, standing, explained, costs), UNKNOWN
    direct = bool(symptom.yes) or candidate.testified
    is_slow = standing.health.state == "slow"
    if not (is_slow or _would_be_faster(candidate, standing, costs, direct)):
        return Features(impossible=_NOT_SLOWED())
    if standing.doubt and not _proves_harm(case, candidate, standing, direct):
        return Features(impossible=_BY_DESIGN())
    size = size_of(candidate, standing, explained, costs)
    is_common = candidate.fault.by_chance is ByChance.OFTEN
    if in_fabric and is_common and size.yes and symptom == UNKNOWN:
        size = UNKNOWN  # with no counters of waits, harmless cables count as many errors
    features = replace(shared, symptom=symptom, pattern=pattern, size=size, costs=costs)
    if is_slow and standing.onset_seen:
        timing = _timing(case, candidate, standing, explained, features)
    elif is_slow and not direct and standing.placed.id in explained.onsets:
        timing = Answer(-0.45, _ACCOUNTED_FOR())
    elif is_slow and not direct:
        timing = Answer(0.15 if candidate.onset_seen else -0.3, _UNDATED())
    else:
        timing = UNKNOWN
    return replace(features, timing=timing, testimony=_testimony(candidate))


def _without_everyday_waits(case: Case, candidate: Candidate, standing: JobStanding) -> Candidate:
    """Some healthy ports always wait much longer than most, and some cables always count errors."""
    # Only a slowdown that cannot be dated against them could be as old as they are.
    is_dated = standing.onset_seen and case.step <= _DATES_AN_ONSET_S
    if candidate.onset_seen or (standing.health.state == "slow" and not is_dated):
        return candidate
    is_telling = any(each.onset_seen for each in candidate.blocked) or is_beyond_doubt(candidate)
    return candidate if is_telling or not candidate.blocked else replace(candidate, blocked=())


def _runs_on_without_it(case: Case, candidate: Candidate, standing: JobStanding) -> bool:
    """A server outlives one of its GPUs, but is short of it from then on."""
    job = standing.placed
    is_gone = candidate.root in job.gpus and candidate.root not in case.seen_parts
    in_its_run = candidate.onset_seen and candidate.since > (job.start or 0) and job.end is None
    return standing.by_activity and is_gone and in_its_run


def _testimony(candidate: Candidate) -> Answer:
    if candidate.inferred:
        return Answer(-2.0, _ERRORS_UNSEEN())
    if candidate.testified:
        return Answer(testimony_of(candidate.findings))
    return Answer(1.0) if any(each.facts.reported for each in candidate.findings) else UNKNOWN


def _proves_harm(case: Case, candidate: Candidate, standing: JobStanding, direct: bool) -> bool:
    """A job that may have changed by design is harmed only if something physical says so."""
    if candidate.blocked and not _has_long_waits(candidate):
        return False  # a phase that sends more makes its ports wait a little
    if candidate.cables and not is_borne_out(candidate):
        return standing.doubt in _MEASURED
    facts = [each.facts for each in candidate.findings]
    if facts and all(each.by_activity for each in facts):
        return False
    # The slowest rank sets the pace, so a pace that wanders always has a late one.
    if standing.doubt == "wander" and candidate.fault.is_symptom is Symptom.LATE_RANK:
        lateness = max((each.costs or each.leads or 0.0 for each in facts), default=0.0)
        return standing.pace is not None and lateness > SLOW_WANDER * standing.pace.wander
    # With no traffic to compare, enough errors in a GPU of its own must begin with the waiting.
    if standing.waits_unmeasured and candidate.root.startswith("gpu/") and candidate.onset_seen:
        is_timely = any(abs(gap) <= case.within.lag for gap in standing.gaps_from(candidate.since))
        if is_timely and any(each.could_cost for each in facts):
            return True
    # What all of its GPUs have lost leaves no rank late, but it is measured all the same.
    return direct or standing.doubt in _MEASURED or any(each.whole_job for each in facts)


def _has_long_waits(candidate: Candidate) -> bool:
    return not all(map(is_brief, candidate.blocked))


def _would_be_faster(
    candidate: Candidate, standing: JobStanding, costs: float | None, direct: bool
) -> bool:
    """A job that never ran faster is harmed only if it plainly would, without this candidate."""
    measured, pace = standing.health.slowdown or 1.0, standing.pace
    dated = candidate.onset_seen and pace is not None and pace.was_at_work_before(candidate.since)
    if costs is not None:
        # What began within the data must show in the pace, unless it comes in bursts.
        shows = not dated or measured >= 1.025 or candidate.fault.in_bursts
        # Steps that have since become far lighter are no yardstick. The device must say that it is
        # held down, since the victims of a fault that mends also seem to fall behind.
        if pace and any(each.facts.reported for each in candidate.findings):
            shows = shows or pace.change_since(candidate.since) < _FAR_LIGHTER
        # A pace that wanders by more than the cost cannot refute a reason with its symptom.
        # One late rank is no reason, and may be part of that wander.
        if pace and direct and candidate.fault.is_symptom is not Symptom.LATE_RANK:
            shows = shows or SLOW_WANDER * pace.wander > costs
        # The pace of a job without steps may be anything.
        return (shows or standing.by_activity) and 1 / (1 - costs) >= MEASURED_SLOW
    if dated and pace and measured >= SLIGHTLY_SLOW and pace.onsets:
        return direct
    if candidate.onset_seen and pace:
        # Where the job's own changes blur its pace, long waits behind a cable still are time lost.
        is_cleared = dated and pace.has_held_since(candidate.since)
        is_tied = dated and pace.has_risen_at(candidate.since)
        is_tied = is_tied or (shows_its_fault(candidate) and not candidate.fault.normal_if_steady)
        return direct and _has_long_waits(candidate) and is_tied and not is_cleared
    return direct and not (candidate.inferred or candidate.fault.normal_if_steady)


def _timing(
    case: Case, candidate: Candidate, standing: JobStanding, explained: Explained, known: Features
) -> Answer:
    direct = bool(known.symptom.yes) or candidate.testified
    if candidate.findings and all(finding.facts.untimed for finding in candidate.findings):
        return UNKNOWN
    if not candidate.onset_seen:
        if direct and (known.costs or 0) >= 1 - 1 / MEASURED_SLOW:
            return UNKNOWN  # it harms the job all the same
        return Answer(-0.45 if direct else -1.0, _PREDATES())
    within, taken = case.within, explained.onsets.get(standing.placed.id, ())
    coincides = any(abs(candidate.since - other) <= within.lead for other in taken)
    if coincides and not (direct or _could_be_second(standing, explained, known)):
        return Answer(-0.45, _ACCOUNTED_FOR())
    gaps = standing.gaps_from(candidate.since)
    if any(-within.lag <= gap <= within.lead for gap in gaps):
        return Answer(1 - min(map(abs, gaps)) / within.lead / 3)
    if standing.pace and standing.pace.rise_at(candidate.since) >= _SLIGHT_RISE:
        return Answer(0.65)
    doubt = (_BEGAN_BEFORE if gaps[0] > 0 else _BEGAN_AFTER)(gap=gaps[0])
    if any(0 < gap <= within.creeping for gap in gaps) and not taken:
        return Answer(0.35, doubt)
    if not direct:
        return Answer(-0.85, doubt)
    # Back-pressure alone, at another time, is another job's doing.
    return Answer(-1.15, doubt) if candidate.cables and not shows_its_fault(candidate) else UNKNOWN


def _could_be_second(standing: JobStanding, explained: Explained, known: Features) -> bool:
    """Two faults can begin together. Then the first is too small for the whole slowdown."""
    left = (standing.health.slowdown or 1) * (1 - explained.costs.get(standing.placed.id, 1))
    return bool(known.size.yes) and not known.symptom.no and left >= _ROOM_FOR_ANOTHER
