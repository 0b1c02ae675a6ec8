"""What a job's own output says of how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite

from graphsvc.faults.echoes import NO_ANSWER, TIMED_OUT, TOLD_TO_STOP
from graphsvc.faults.program import EXCEPTION
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.stop.entries import ENDING_NAMES, Entry, read_log
from graphsvc.scoring.job.stop.first_failure import Failure, first_failure
from graphsvc.scoring.observations import Observations

# A program may handle an error and go on. Its next steps, or its launcher, will soon tell.
_SETTLES_S = 60.0
_SIGNALLED = Phrase("ended.signalled", "it was told to stop, by a signal", "它收到信号而停止")


@dataclass(frozen=True, slots=True)
class Timeline:
    entries: Sequence[Entry]  # those that stand
    outlived: Sequence[Entry]
    has_started: bool
    failure: Failure | None
    ending: str = ""  # in words, if it was ended from outside and nothing had failed
    has_crashed: bool = False
    has_exited: bool = False  # a launcher says so
    ended_by: str = ""  # the name of that ending, if it is known

    @property
    def may_be_handled(self) -> bool:
        """No launcher confirms it, and it is no error that a rank cannot outlive."""
        first = self.failure.witnesses[0] if self.failure else None
        is_known = (
            first and first.fault is not EXCEPTION and (first.rank is not None or first.is_raised)
        )
        return not (self.has_exited or self.is_waiting or is_known)

    @property
    def is_waiting(self) -> bool:
        return any(each.echo == TIMED_OUT.name for each in self.entries)

    @property
    def stopped(self) -> float | None:
        """When it stopped making progress, as well as its lines tell."""
        moments = (
            each.moment - float(each.facts.get("waited_s", 0))
            for each in self.entries
            if not each.is_warning and isfinite(each.moment)
        )
        return min(moments, default=None)


def timeline_of(seen: Observations, job: PlacedJob) -> Timeline:
    log = read_log(seen, job)
    entries = [each for each in log.entries if not each.outlived]
    outlived = [each for each in log.entries if each.outlived]
    said = [each for each in entries if not each.is_warning]
    failure = first_failure(entries)
    before = _before_the_end(said)
    has_exited = any(each.is_exit and not each.echo for each in before)
    went_wrong = has_exited or any(e.echo in (TIMED_OUT.name, NO_ANSWER.name) for e in before)
    ended_by, ending = _ending(said, job)
    if ending and failure and not went_wrong and _may_be_handled(failure):
        failure = None
    if ending and not failure and not went_wrong:
        return Timeline(entries, outlived, log.has_started, None, ending, ended_by=ended_by)
    has_crashed = has_exited or (
        job.status != "completed"
        and not all(seen.now - float(each.facts.get("heard", -inf)) < _SETTLES_S for each in said)
        and not (log.shows_steps and all(map(_is_aside, said)))
        and bool(failure or any(map(_is_deadly, said)))
    )
    return Timeline(entries, outlived, log.has_started, failure, "", has_crashed, has_exited)


def _before_the_end(entries: Sequence[Entry]) -> Sequence[Entry]:
    ends = (TOLD_TO_STOP.name, *ENDING_NAMES)
    told = (at for at, each in enumerate(entries) if each.echo in ends)
    return entries[: next(told, len(entries))]


def _ending(entries: Sequence[Entry], job: PlacedJob) -> tuple[str, str]:
    for name in (*(each.echo for each in entries), job.status):
        if ending := ENDING_NAMES.get(name):
            return name, Phrase(f"ended.{ending.name}", *ending.says)()
    is_told = entries and entries[0].echo == TOLD_TO_STOP.name
    return "", _SIGNALLED() if is_told else ""


def _may_be_handled(failure: Failure) -> bool:
    first = failure.witnesses[0]
    return failure.fault.name == EXCEPTION.name and first.rank is None


def _is_aside(entry: Entry) -> bool:
    """A warning in a file that shows no steps, so that they may well have gone on after it."""
    is_told = not entry.facts.keys().isdisjoint(("raised", "reported", "started"))
    return "file" in entry.facts and not (is_told or entry.waited)


def _is_deadly(entry: Entry) -> bool:
    return entry.echo == NO_ANSWER.name or (entry.is_raised and entry.echo != TIMED_OUT.name)
