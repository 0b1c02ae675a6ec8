"""Puts the errors and exits of all of a job's files in one order, each with its rank and host."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from graphsvc.faults.catalogue import Catalogue
from graphsvc.faults.echoes import (
    ECHOES,
    ENDINGS,
    NO_ANSWER,
    PEER_GONE,
    RELAYED,
    TIMED_OUT,
    TOLD_TO_STOP,
)
from graphsvc.faults.program import EXCEPTION
from graphsvc.faults.spec import Fault
from graphsvc.model import names
from graphsvc.model.findings import Event
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import Facts
from graphsvc.scoring.observations import Observations

_KINDS = (
    "rank_error",
    "out_of_memory",
    "watchdog_timeout",
    "rank_exit",
    "job_warning",
    "job_progress",
    "job_ended",
)
ENDING_NAMES = {ending.name: ending for ending in ENDINGS}
_ECHO_OF_SIGNAL = {signal: echo.name for echo in ECHOES for signal in echo.signals}
_BY_SIGNAL, _BY_TRACEBACK, _BY_ONE_LINE = 0.65, 0.8, 0.6
_COLLECTIVES_OF_START_UP, _LONGEST_START_UP_S = 20, 2400.0


@dataclass(frozen=True, slots=True)
class Entry:
    event: Event
    moment: float  # its time, or the latest that it can have been; -inf if nothing says
    rank: int | None
    host: str
    fault: Fault | None = None
    certainty: float = 0.0
    echo: str = ""  # the name of an echo or of an ending
    outlived: bool = False

    @property
    def facts(self) -> Facts:
        return self.event.facts

    @property
    def is_exit(self) -> bool:
        return self.event.kind == "rank_exit"

    @property
    def is_warning(self) -> bool:
        return self.event.kind == "job_warning"

    @property
    def is_raised(self) -> bool:
        return "raised" in self.facts

    @property
    def gives_up(self) -> bool:
        """From here on, the job is being torn down."""
        return self.echo in (TIMED_OUT.name, TOLD_TO_STOP.name, *ENDING_NAMES)

    @property
    def complains(self) -> bool:
        return self.echo not in ("", RELAYED.name)

    @property
    def waited(self) -> bool:
        """The rank that the others wait for may also warn of lost peers, and be told to stop."""
        is_lost = self.echo == PEER_GONE.name and self.is_raised
        return is_lost or self.echo in (TIMED_OUT.name, NO_ANSWER.name)

    @property
    def writer(self) -> Hashable:
        if self.rank is not None:
            return self.rank
        return self.host, *(self.facts.get(key) for key in ("file", "label", "local", "pid"))


@dataclass(frozen=True, slots=True)
class Log:
    entries: list[Entry]  # in order, with those that the job outlived
    has_started: bool  # it made progress before the errors that stand
    shows_steps: bool = False  # and that is seen, not inferred from its age


def read_log(seen: Observations, job: PlacedJob) -> Log:
    events = seen.job_events(job, _KINDS)
    if not events:
        return Log([], has_started=True)
    worked_until = _worked_until(seen, job)
    has_started = worked_until is not None or any(
        event.facts.get("started") or int(event.facts.get("sequence", 0)) > _COLLECTIVES_OF_START_UP
        for event in events
    )
    shows_steps, has_started = has_started, has_started or _ran_long(events, job)
    by_file: dict[object, list[Event]] = defaultdict(list)
    for event in events:
        by_file[event.facts.get("file")].append(event)
    entries = [
        _meaning(entry, seen.catalogue, has_started=has_started)
        for of_file in by_file.values()
        for entry in _in_order(of_file, worked_until or -inf)
    ]
    entries.sort(key=lambda each: (each.moment, str(each.facts.get("file")), each.event.line))
    return Log(_placed(entries, job), has_started, shows_steps)


def _ran_long(events: Sequence[Event], job: PlacedJob) -> bool:
    """Its steps may be in a form that is not read, or in a file that was not given."""
    errors = (each for each in events if each.time and each.kind != "job_warning")
    stops = ((each.time or 0) - float(each.facts.get("waited_s", 0)) for each in errors)
    return job.start is not None and min(stops, default=0) > job.start + _LONGEST_START_UP_S


def _worked_until(seen: Observations, job: PlacedJob) -> float | None:
    """When its last step but one ended, since the last may end after a rank has died."""
    steps = seen.job_steps(job)
    if steps is None:
        return None
    before_last = steps["time"][steps["step"] != steps["step"].iloc[-1]].max()
    return float(np.nan_to_num(before_last, nan=-inf, neginf=-inf))


def _in_order(events: list[Event], worked_until: float) -> Iterator[Entry]:
    events.sort(key=lambda event: event.line)
    resumed = _resumed_at(events)
    following, upper = inf, []
    for event in reversed(events):
        upper.append(following := min(following, event.time or inf))
    previous = -inf
    for event, latest in zip(events, reversed(upper), strict=True):
        previous = event.time or max(previous, float(event.facts.get("after", -inf)))
        moment = event.time or (previous if latest == inf else max(previous, latest))
        if event.kind != "job_progress":
            is_rank = names.kind_of(event.part) == "rank"
            yield Entry(
                event,
                # A summary gives whole seconds, and follows the lines of the rank that it names.
                moment + (event.kind == "rank_exit"),
                int(names.local_of(event.part)) if is_rank else None,
                str(event.facts.get("host", "")),
                outlived=event.line < resumed or (event.time or latest) < worked_until - 1,
            )


def _resumed_at(events: list[Event]) -> int:
    """The line from which errors stand. A dying rank flushes old steps after its traceback."""
    marks = [event for event in events if event.kind == "job_progress"]
    if not marks:
        return 0
    last, before = marks[-1], marks[-2].line if marks[1:] else 0
    cleared = [event for event in events if before < event.line < last.line]
    after = next((event for event in events if event.line > last.line), None)
    was_flushed = (
        after is not None
        and after.kind == "rank_exit"
        and after.facts.get("code") == 1
        and not any(event.kind == "rank_exit" for event in cleared)
        and any("raised" in event.facts for event in cleared)
    )
    return before if was_flushed and "timed" not in last.facts else last.line


def _meaning(entry: Entry, catalogue: Catalogue, *, has_started: bool) -> Entry:
    event, facts = entry.event, entry.facts
    if entry.is_exit:
        signal = str(facts.get("signal", ""))
        fault = next((each for each in catalogue.values() if signal in each.signals), None)
        return replace(
            entry, fault=fault, certainty=_BY_SIGNAL, echo=_ECHO_OF_SIGNAL.get(signal, "")
        )
    echo = str(facts.get("echo", PEER_GONE.name if facts.get("secondary") else ""))
    echo = TIMED_OUT.name if event.kind == "watchdog_timeout" else echo
    fault = catalogue.get(str(facts.get("fault", event.kind)))
    if fault and not (has_started and facts.get("at_start_up")):
        return replace(entry, fault=fault, certainty=float(facts.get("certainty", 0.9)), echo=echo)
    if fault and "started" not in facts and "waits" in facts:
        return replace(entry, outlived=True)  # another file shows that the job got past it
    if echo or entry.is_warning or (facts.get("fault") and not entry.is_raised):
        return replace(entry, echo=echo)
    is_sure = "frame" in facts or entry.rank is not None
    certainty = _BY_TRACEBACK if is_sure else _BY_ONE_LINE
    return replace(entry, fault=catalogue.get(EXCEPTION.name), certainty=certainty)


def _placed(entries: Sequence[Entry], job: PlacedJob) -> list[Entry]:
    """Launchers say last where a process ran, and each of them in its own terms."""
    exits = [each for each in entries if each.is_exit and not each.outlived]
    host_of: dict[int | None, str] = dict(zip(job.ranks, job.hosts, strict=True))
    of_label = {e.facts["label"]: e.host for e in exits if "label" in e.facts and e.host}
    of_seat = {
        (each.host, key, each.facts[key]): each.rank
        for each in exits
        for key in ("pid", "local")
        if each.rank is not None and key in each.facts
    }
    summarised = {each.facts.get("pid") for each in exits if each.rank is not None} - {None}
    with_ranks = {each.host for each in exits if each.rank is not None} - {""}
    placed = []
    for entry in entries:
        facts = entry.facts
        host = entry.host or of_label.get(facts.get("label", ""), "")
        is_repeat = entry.rank is None and (facts.get("pid") in summarised or host in with_ranks)
        # torchrun lists the ranks that it stopped itself, and before the one that made it do so.
        if entry.is_exit and (is_repeat or (entry.echo and "among_others" in facts)):
            continue
        seats = (of_seat.get((host, key, facts.get(key, ""))) for key in ("pid", "local"))
        rank = next((each for each in (entry.rank, *seats) if each is not None), None)
        placed.append(replace(entry, rank=rank, host=host_of.get(rank) or host))
    return placed
