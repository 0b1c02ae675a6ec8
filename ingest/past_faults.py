"""A site's past faults: a table of them, or the events of the InfiniteHBD trace."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphsvc.faults.catalogue import BLAME
from graphsvc.ingest.hostlist import HOST_SPELLINGS, hosts_in
from graphsvc.ingest.source import Document, Origin
from graphsvc.ingest.tables import find_header, not_understood, read_rows, spelled
from graphsvc.ingest.timestamps import could_be_two_dates, from_numbers, is_day_first, parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_DAY_S = 86_400.0
_LONGEST_TRACE_DAYS = 36_500
_YEAR_2000 = 946_684_800
# A spreadsheet's count of days, from 2009 to 2064.
_SERIAL_DATE = re.compile(r"[45][0-9]{4}([.,][0-9]+)?")
_STARTS = "start started begin began opened failed created reported from"
_ENDS = "end ended closed repaired resolved fixed finished until to"
_WHEN = "time at on datetime timestamp utc time_utc"
_SPELLINGS = {
    "host": HOST_SPELLINGS,
    "start": (*spelled(_STARTS, _WHEN), "failure_time", "time", "timestamp", "datetime"),
    "end": spelled(_ENDS, _WHEN),
    # A date and its time of day may stand in two columns.
    "start_date": (
        "date",
        *(f"{stem}_date" for stem in _STARTS.split()),
        "failure_date",
        "date_opened",
    ),
    "end_date": (
        *(f"{stem}_date" for stem in _ENDS.split()),
        "repair_date",
        "date_closed",
        "date_resolved",
    ),
    "blame": ("level", "category"),
    "kind": ("class", "component", "cause", "root_cause", "type", "fault_type", "failure_type"),
    "text": ("description", "desc", "summary", "notes", "note", "comment", "comments", "details"),
}
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_NOT_YET = ("", "-", "n/a", "na", "none", "null", "open", "ongoing")


@dataclass(frozen=True, slots=True)
class PastFault:
    host: str
    start: float
    end: float | None
    blame: str  # the site's own word, such as hardware, software or other
    kind: str
    text: str


def parse_past_faults(
    document: Document, day_zero: float = 0.0
) -> tuple[list[PastFault], list[Problem]]:
    """A trace counts days, and `day_zero` says from when."""
    problems: list[Problem] = []
    file = document.origin.file
    if document.head.lstrip().startswith(("[", "{")):
        faults = _from_events(document.json(), day_zero, file, problems)
    else:
        faults = list(_from_table(document, problems))
    if faults:
        return faults, document.remarks() + problems
    if problems:
        raise InputError(f"no fault can be read: {problems[0].cause}", file, problems[0].line)
    raise InputError("it lists no fault", file)


def _fault(host: str, start: float, blame: str, kind: str, text: str) -> PastFault:
    blame = blame.lower().removesuffix(" failure") or BLAME.get(kind, "unknown")
    return PastFault(host.strip(), start, None, blame, kind or "unknown", text)


def _from_events(
    events: Any, day_zero: float, file: str, problems: list[Problem]
) -> list[PastFault]:
    if not isinstance(events, list):
        raise InputError("a fault trace is a list of fault_start and fault_end events", file)
    read: list[tuple[PastFault, bool, int]] = []
    for number, event in enumerate(events, 1):
        try:
            read.append((*_event(event, day_zero), number))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            cause = f"event {number} needs a node_id, an event_time in days and an event_type"
            problems.append(Problem(file, cause))
    faults: list[PastFault] = []
    # A node may have several faults at once, so an end belongs to the start of the same type.
    unended: dict[PastFault, deque[int]] = defaultdict(deque)
    for fault, is_end, number in sorted(read, key=lambda each: (each[0].start, each[1])):
        waiting = unended[replace(fault, start=0.0)]
        if not is_end:
            waiting.append(len(faults))
            faults.append(fault)
        elif waiting:
            position = waiting.popleft()
            faults[position] = replace(faults[position], end=fault.start)
        else:
            problems.append(Problem(file, f"event {number} ends a fault that never started"))
    return [
        replace(fault, host=host)
        for fault in faults
        for host in hosts_in(fault.host, file, None, problems)
    ]


def _event(event: Any, day_zero: float) -> tuple[PastFault, bool]:
    is_end = {"fault_start": False, "fault_end": True}[event["event_type"]]
    days, host, about = float(event["event_time"]), event["node_id"], event.get("fault_type") or {}
    if not (0 <= days < _LONGEST_TRACE_DAYS and host.strip()):
        raise ValueError
    words = (str(about.get(key) or "") for key in ("Level", "Class", "Desc"))
    return _fault(host, day_zero + days * _DAY_S, *words), is_end


def _from_table(document: Document, problems: list[Problem]) -> Iterator[PastFault]:
    origin = document.origin
    header = find_header(document.head, _is_header, _SPELLINGS)
    if header is None:
        raise InputError("a table of faults needs the columns host and start", origin.file)
    rows = list(read_rows(document, header, problems))
    periods = [(_when(row, "start"), _when(row, "end")) for _, row in rows]
    day_first = is_day_first([text for period in periods for text in period], origin)
    for (line, row), period in zip(rows, periods, strict=True):
        try:
            start, end = _period(*period, origin, day_first)
        except ValueError as error:
            problems.append(Problem(origin.file, str(error), line))
            continue
        words = [row.get(name, "") for name in ("blame", "kind", "text")]
        for host in hosts_in(row["host"], origin.file, line, problems):
            yield replace(_fault(host, start, *words), end=end)
    problems += not_understood((name for _, row in rows for name in row), _SPELLINGS, origin.file)


def _is_header(columns: tuple[str, ...]) -> bool:
    return "host" in columns and ("start" in columns or "start_date" in columns)


def _when(row: dict[str, str], edge: str) -> str:
    date, time = row.get(f"{edge}_date", ""), row.get(edge, "")
    return f"{date} {time}" if date and _TIME_OF_DAY.match(time) else time or date


def _period(
    began: str, ended: str, origin: Origin, day_first: bool | None
) -> tuple[float, float | None]:
    start = _time(began, origin, day_first)
    end = None if ended.lower() in _NOT_YET else _time(ended, origin, day_first)
    if end is not None and end < start:
        raise ValueError("the fault ends before it starts")
    return start, end


def _time(text: str, origin: Origin, day_first: bool | None) -> float:
    if _SERIAL_DATE.fullmatch(text):
        return float(from_numbers(np.array([float(text.replace(",", "."))]), origin)[0])
    for spelling in (text, f"{text} 00:00:00"):
        time = parse_time(spelling, origin, day_first)
        if time is not None and time > _YEAR_2000:
            return time
        if could_be_two_dates(spelling, origin):
            raise ValueError(f"{text[:40]!r} could be two dates; write it as YYYY-MM-DD")
    raise ValueError(f"{text[:40]!r} is not a date")
