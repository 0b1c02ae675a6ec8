"""Step records as CSV, and the rules that they share with JSON Lines."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from graphsvc.ingest.hostlist import hosts_in
from graphsvc.ingest.jobs.step_names import LABELS, MEASURES, SPELLINGS, remarks_on
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.ingest.jobs.values import MAX_RANK, as_rank
from graphsvc.ingest.limits import MAX_PROBLEMS
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.tables import Header, find_header
from graphsvc.ingest.text import decode
from graphsvc.ingest.timestamps import from_numbers
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import WHOLE_JOB, Problem, RankRecord, Records

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

T = TypeVar("T")

_NUMBERS = dict.fromkeys(("step", "rank", "time", *MEASURES))
_MAX_STEP = 2**53
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_SPREADSHEET_DAYS = (40_000, 60_000)  # the years 2009 to 2064


@dataclass(slots=True)
class StepColumns:
    lines: NDArray[np.int64]
    numbers: dict[str, NDArray[np.float64]]  # step, rank, time and the measures
    labels: dict[str, tuple[NDArray[np.int32], list[str]]] = field(default_factory=dict)
    written: tuple[str, ...] = ()  # every column of the file, understood or not


def parsed_steps(
    format_name: str, columns: StepColumns, records: Records, origin: Origin
) -> Parsed:
    import numpy as np

    usable = _usable_rows(columns, records.problems, origin)
    _into_measures(columns.numbers)
    _expand_hosts(columns, origin.file, records.problems)
    for job, rows in _rows_by_job(columns, usable, origin.job).items():
        is_all = len(rows) == len(columns.lines)
        numbers = {name: each if is_all else each[rows] for name, each in columns.numbers.items()}
        records.steps.append(step_table(job, numbers))
        records.ranks += _ranks(job, rows, columns)
    if records.problems and not (records.steps or records.events or records.communicators):
        raise InputError(records.problems[0].cause, origin.file, records.problems[0].line)
    records.problems += remarks_on(columns.written, origin.file)
    counts = {
        "jobs": len(records.steps),
        "steps": len(np.unique(columns.numbers["step"][usable])),
        "processes": len(records.ranks),
        "hosts": len({rank.host for rank in records.ranks} - {""}),
        "events": len(records.events),
    }
    return Parsed(format_name, records, {name: n for name, n in counts.items() if n})


def _into_measures(numbers: dict[str, NDArray[np.float64]]) -> None:
    """Milliseconds become seconds. The parts of a joined file may each have their own unit."""
    import numpy as np

    for column, (measure, scale) in MEASURES.items():
        if column != measure and column in numbers:
            values = numbers.pop(column) * scale
            known = numbers.get(measure, values)
            numbers[measure] = np.where(np.isnan(known), values, known)


def _expand_hosts(columns: StepColumns, file: str, problems: list[Problem]) -> None:
    """A rank runs on one host, so a list of several places none."""
    codes, texts = columns.labels.get("host", (None, []))
    if not re.search(r"[\[,]", "".join(texts)):
        return
    for code, text in enumerate(texts):
        if codes is not None and re.search(r"\w\[|,", text):
            hosts = hosts_in(text, file, None, problems)
            texts[code] = hosts[0] if len(hosts) == 1 else ""
            if len(hosts) > 1 and (columns.numbers["rank"][codes == code] != WHOLE_JOB).any():
                problems.append(Problem(file, f"a rank has one host, and not {text[:40]!r}"))


def _usable_rows(columns: StepColumns, problems: list[Problem], origin: Origin) -> NDArray[np.intp]:
    import numpy as np

    step, rank = columns.numbers["step"], columns.numbers["rank"]
    good = (step >= 0) & (step < _MAX_STEP) & (rank >= WHOLE_JOB) & (rank < MAX_RANK)
    good &= (step == np.floor(step)) & (rank == np.floor(rank))
    reported = {problem.line for problem in problems}
    problems += [
        Problem(origin.file, "the row lacks a whole step or rank", line)
        for line in columns.lines[~good][: MAX_PROBLEMS + 1].tolist()
        if line not in reported
    ]
    return np.flatnonzero(good)


def _rows_by_job(
    columns: StepColumns, rows: NDArray[np.intp], default: str
) -> dict[str, NDArray[np.intp]]:
    import numpy as np

    codes, texts = columns.labels.get("job", (None, [""]))
    jobs = {job: at for at, job in enumerate(dict.fromkeys(text or default for text in texts))}
    if codes is None or len(jobs) == 1:
        return dict.fromkeys(jobs, rows) if len(rows) else {}
    job_of = np.array([jobs[text or default] for text in texts], np.intp)[codes[rows]]
    ends = np.bincount(job_of, minlength=len(jobs)).cumsum()
    groups = np.split(rows[np.argsort(job_of, kind="stable")], ends[:-1])
    return {job: own for job, own in zip(jobs, groups, strict=False) if len(own)}


def _ranks(job: str, rows: NDArray[np.intp], columns: StepColumns) -> list[RankRecord]:
    """Each rank where it was last seen, since a restart may move it."""
    import numpy as np

    ranks, rank_of = _distinct(columns.numbers["rank"][rows].astype(np.int64))

    def last_said(name: str, read: Callable[[str], T]) -> list[T]:
        if name not in columns.labels:
            return [read("")] * len(ranks)
        codes, texts = columns.labels[name]
        used, code_of = _distinct(codes[rows])
        said = [texts[code] for code in used.tolist()]
        given = np.flatnonzero(np.array([bool(text) for text in said])[code_of])
        last = np.full(len(ranks), -1)
        np.maximum.at(last, rank_of[given], given)
        values = [*map(read, said), read("")]
        return [values[at] for at in np.append(code_of, -1)[last].tolist()]

    hosts, gpus = last_said("host", names.short_host), last_said("gpu", _whole)
    uuids, stages = last_said("gpu_uuid", str), last_said("stage", _whole)
    return [
        RankRecord(job, rank, host, gpu, "", uuid, stage)
        for rank, host, gpu, uuid, stage in zip(
            ranks.tolist(), hosts, gpus, uuids, stages, strict=True
        )
        if rank != WHOLE_JOB
    ]


def _distinct(numbers: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The different numbers in order, and each one's place among them. Dense ones need no sort."""
    import numpy as np

    least = int(numbers.min())
    if numbers.max() - least > len(numbers):
        return np.unique(numbers.astype(np.intp), return_inverse=True)
    occurs = np.bincount(numbers - least) > 0
    return occurs.nonzero()[0] + least, (occurs.cumsum() - 1)[numbers - least]


def _whole(text: str) -> int | None:
    """A spreadsheet may write 3 as 3.0 or 3,00."""
    whole, _, fraction = text.replace(",", ".").partition(".")
    return None if fraction.strip("0") else as_rank(whole)


def _is_header(columns: tuple[str, ...]) -> bool:
    return "step" in columns and not {"rank", *MEASURES}.isdisjoint(columns)


def _header(document: Document) -> Header | None:
    return find_header(document.head, _is_header, SPELLINGS)


def last_header(block: bytes) -> bytes:
    """The header that holds at the end of these lines, if a restarted job has written one."""
    lines = re.findall(rb"(?m)^[^0-9\n]+\n", block)
    found = (line for line in lines[::-1] if find_header(decode(line), _is_header, SPELLINGS))
    return next(found, b"")


def _checked_times(times: NDArray[np.float64], origin: Origin) -> NDArray[np.float64]:
    given = times[times >= 0]
    if len(given) and _SPREADSHEET_DAYS[0] < given.min() and given.max() < _SPREADSHEET_DAYS[1]:
        cause = f"time {given[0]} looks like a spreadsheet's count of days; format it as a date"
        raise InputError(cause, origin.file)
    return times


def _parse(document: Document) -> Parsed:
    origin, header = document.origin, _header(document)
    if header is None or "rank" not in header.columns:
        cause = "step records need the columns step and rank; rank -1 stands for the whole job"
        raise InputError(cause, origin.file)
    records = Records()
    columns = _plain_columns(document, header) or _columns(document, header, records.problems)
    return parsed_steps("step-records", columns, records, origin)


def _plain_columns(document: Document, header: Header) -> StepColumns | None:
    import numpy as np

    from graphsvc.ingest.plain_table import categories, plain_rows

    origin, written = document.origin, header.columns
    if (rows := plain_rows(document, header, _NUMBERS)) is None:
        return None
    numbers = {name: rows[name].copy() for name in _NUMBERS if name in written}
    if "time" in numbers:
        numbers["time"] = _checked_times(from_numbers(numbers["time"], origin), origin)
    labels = {name: categories(rows[name]) for name in LABELS if name in written}
    return StepColumns(np.arange(len(rows)) + header.line + 1, numbers, labels, written)


def _columns(document: Document, header: Header, problems: list[Problem]) -> StepColumns:
    import numpy as np

    from graphsvc.ingest.columns import read_table

    origin, table = document.origin, read_table(document, header)
    if not len(table):
        raise InputError(table.problems[0].cause if table.problems else "has no rows", origin.file)
    numbers = {name: table.numbers(name, whole=True) for name in ("step", "rank")}
    if "time" in table.columns:
        numbers["time"] = _checked_times(table.times("time"), origin)
    if not table.is_plain(table.columns[0]):
        codes, texts = table.categories(table.columns[0])
        is_summary = np.array([text.lower().rstrip(":") in _SUMMARIES for text in texts])
        numbers["step"] = np.where(is_summary[codes], np.nan, numbers["step"])
    for name in (each for each in MEASURES if each in table.columns):
        numbers[name] = values = table.numbers(name)
        if (gaps := np.isnan(values)).any() and (gaps & ~table.blank(name)).any():
            codes, texts = table.categories(name)
            says_nan = np.array([text.lower().lstrip("+-") == "nan" for text in texts])
            numbers[name] = np.where(says_nan[codes], np.inf, values)
    labels = {name: table.categories(name) for name in LABELS if name in table.columns}
    problems += table.problems
    return StepColumns(table.lines, numbers, labels, table.columns)


SOURCE = Source("step-records", lambda document: _header(document) is not None, _parse)
