"""`sacct -P`, with any columns and delimiter. No quote hides a delimiter."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from graphsvc.ingest.jobs.slurm import SlurmJob, parsed_jobs
from graphsvc.ingest.jobs.values import as_int
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_HEADER = re.compile(r"[A-Za-z]+([^\w ]{1,4}|\t)[A-Za-z]+(?:\1[A-Za-z]+)*\1?")
_ID = re.compile(r"([0-9]+)(?:(_[0-9]+)|_\[.*\]|\+([0-9]{1,6}))?(\..+)?")
_FREE_TEXT = ("SubmitLine", "Comment", "Constraints", "JobName")
_FACTS = {
    "title": "JobName",
    "user": "User",
    "partition": "Partition",
    "account": "Account",
    "failed_node": "FailedNode",
    "log": "StdOut",
    "folder": "WorkDir",
}
_COLUMNS = {
    name.lower(): name
    for name in (
        *("JobID", "JobIDRaw", "State", "Start", "End", "NodeList", "AllocTRES", "Restarts"),
        *_FREE_TEXT,
        *_FACTS.values(),
    )
}
_YEAR_2000 = 946_684_800  # a spreadsheet's count of days would pass for a time in 1970


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


def _header(document: Document) -> _Header | None:
    lines = enumerate(document.head.split("\n", 10)[:10], 1)
    header = next(filter(None, (_as_header(line, number) for number, line in lines)), None)
    # Step records may have a JobID column too.
    return None if header and "step" in map(str.lower, header.columns) else header


def _as_header(line: str, number: int) -> _Header | None:
    bare = line.replace('"', "").replace(" ", "")
    if "jobid" not in bare.lower() or not (found := _HEADER.fullmatch(bare)):
        return None
    columns = [_COLUMNS.get(name.lower(), name) for name in bare.split(found[1])]
    return _Header(number, found[1], columns) if {"JobID", "JobIDRaw"} & set(columns) else None


def _parse(document: Document) -> Parsed:
    origin, header = document.origin, _header(document)
    if header is None or not {"State", "NodeList"} <= set(header.columns):
        raise InputError(
            "sacct needs --format=JobID,JobIDRaw,State,Start,End,NodeList", origin.file
        )
    problems: list[Problem] = []
    jobs: list[SlurmJob] = []
    steps: dict[str, SlurmJob] = {}
    rows = 0
    for line, row in _rows(document, header, problems):
        rows += 1
        if not (found := _ID.fullmatch(row.get("JobID") or row.get("JobIDRaw", ""))):
            problems.append(Problem(origin.file, "the row has no job id", line))
        elif 0 < (parse_time(row.get("Start", ""), origin) or 0) < _YEAR_2000:
            problems.append(Problem(origin.file, "Start is not a date; format it as one", line))
        elif found[4]:
            job = _job(row, found, line, origin)
            steps.setdefault(job.id, job)
        else:
            jobs.append(_job(row, found, line, origin))
    if "Restarts" not in header.columns:
        _count_requeues(jobs)
    # A step stands in for a job whose own row was filtered out.
    listed = {job.id for job in jobs}
    jobs += [step for job, step in steps.items() if job not in listed]
    parsed = parsed_jobs("slurm-sacct-parsable", jobs, origin.file, problems)
    parsed.counts["records"] = rows
    return parsed


def _rows(
    document: Document, header: _Header, problems: list[Problem]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Free text may hold newlines and the delimiter, so rows are told by their width."""
    cells: list[str] = []
    start = 0
    for number, line in islice(enumerate(document.lines(), 1), header.line, None):
        if following := _as_header(line, number):  # outputs that were joined with `cat`
            header = following
        width, delimiter = len(header.columns), header.delimiter
        more = line.split(delimiter)
        if cells and len(more) < width and not following:
            cells += more[1:]
        else:
            if len(cells) > 1:
                problems.append(Problem(document.origin.file, "the row is cut short", start))
            cells, start = more if len(more) > 1 and not following else [], number
        if (surplus := len(cells) - width) < 0:
            continue
        free = next(
            (header.columns.index(name) for name in _FREE_TEXT if name in header.columns), None
        )
        if free is not None and delimiter not in ",;":  # those also occur in host lists and TRES
            cells[free : free + surplus + 1] = [delimiter.join(cells[free : free + surplus + 1])]
        if len(cells) == width:
            yield (
                start,
                dict(zip(header.columns, (cell.strip(' "') for cell in cells), strict=True)),
            )
        else:
            cause = f"{len(cells)} cells under {width} columns"
            problems.append(Problem(document.origin.file, cause, start))
        cells = []
    if len(cells) > 1:
        problems.append(Problem(document.origin.file, "the row is cut short", start))


def _job(row: dict[str, str], found: re.Match[str], line: int, origin: Origin) -> SlurmJob:
    base, task, offset, step = found.groups()
    facts = {fact: row.get(column, "") for fact, column in _FACTS.items()}
    facts["array"] = f"{base}{task}" if task else ""
    if step:
        facts["title"] = ""
    spelled = facts["array"] or (f"{base}+{offset}" if int(offset or 0) else base)
    return SlurmJob(
        id=row.get("JobIDRaw", "").partition(".")[0] or spelled,
        state=row.get("State", ""),
        start=parse_time(row.get("Start", ""), origin),
        end=parse_time(row.get("End", ""), origin),
        nodes=row.get("NodeList", ""),
        tres=row.get("AllocTRES", ""),
        restarts=as_int(row.get("Restarts")) or 0,
        het_leader=base if offset else "",
        het_offset=int(offset or 0),
        facts=facts,
        line=line,
    )


def _count_requeues(jobs: list[SlurmJob]) -> None:
    """`sacct --duplicates` prints one row for each attempt."""
    attempts: Counter[str] = Counter()
    starts: set[tuple[str, float | None]] = set()
    for job in sorted(jobs, key=lambda each: each.start or float("inf")):
        attempts[job.id] += (job.id, job.start) not in starts
        starts.add((job.id, job.start))
        job.restarts = attempts[job.id] - 1


SOURCE = Source("slurm-sacct-parsable", lambda document: _header(document) is not None, _parse)
