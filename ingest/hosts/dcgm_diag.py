"""`dcgmi diag`, as a table or as JSON, in the layouts of DCGM 2 to 4."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from graphsvc.ingest.hosts.run_times import dated, started
from graphsvc.ingest.hosts.transcript import Line, transcript_source
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import column_name
from graphsvc.model.errors import InputError
from graphsvc.model.records import EventRecord, HostRecord, PartRef, Problem, Records

_HEADING = r"\|\s*Diagnostic\s*\|\s*Result\s*\|"
_ROW = re.compile(r"\s*\|([^|]*)\|(.*)\|$")
_FOOT = re.compile(r"\s*\+-+\+-+\+$")
_STATUS = re.compile(r"(?:GPU ?(\d{1,3}): )?(Pass|Fail|Warn|Skip)(?: - (?:All|GPUs?: ([\d, ]+)))?$")
_DETAIL = re.compile(r"(Warning|Error|Info)(?:: GPU ?(\d{1,3}))?")
_JSON_KEYS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_OTHER_NAMES = {"GPU Memory": "memory", "Page Retirement/Row Remap": "software"}  # before DCGM 4
_CUT_SHORT = "the result of dcgmi diag is cut short, so it clears nothing"


@dataclass
class _Test:
    name: str
    line: Line
    statuses: dict[int | None, str] = field(default_factory=dict)  # by GPU; None is all of them
    details: dict[int | None, str] = field(default_factory=lambda: defaultdict(str))


def _gpus_in(text: str) -> list[int | None]:
    return [int(each) for each in re.findall(r"(?<![\d.])\d{1,3}\b", text)] or [None]


def _events(host: str, tests: list[_Test], gpus: int, time: float | None) -> list[EventRecord]:
    """One for each failure, and one for all that each GPU passed if it failed nothing."""
    events, failing = [], set()
    passed: dict[int | None, set[str]] = defaultdict(set)

    def part(gpu: int | None) -> PartRef:
        return PartRef("host", host) if gpu is None else PartRef("gpu", host, str(gpu))

    for test in tests:
        name = _OTHER_NAMES.get(test.name, column_name(test.name))
        by_gpu = {gpu: status for gpu, status in test.statuses.items() if gpu is not None}
        overall = test.statuses.get(None)
        is_explained = by_gpu and (overall != "Fail" or "Fail" in by_gpu.values())
        for gpu, status in (by_gpu if is_explained else test.statuses).items():
            if status == "Pass":
                passed[gpu].add(name)
            elif status in ("Fail", "Warn"):
                failing.add(gpu)
                detail = test.details.get(gpu) or test.details.get(None, "")
                line = test.line._replace(text=f"{test.name}: {status} {detail}")
                events.append(line.event("diag_failed", part(gpu), test=name, status=status))
    common = passed.pop(None, set())
    for gpu, own in (passed or {None: set()}).items():
        is_clean = not failing or (gpu is not None and failing.isdisjoint({gpu, None}))
        if is_clean and (listed := ",".join(sorted(own | common))):
            line = tests[0].line._replace(text=f"dcgmi diag passed: {listed}")
            events.append(line.event("diag_passed", part(gpu), tests=listed, gpus=gpus))
    return [dated(event, time) for event in events]


def _read_table(rows: list[Line]) -> tuple[list[_Test], int]:
    """Its tests, and on how many GPUs they ran."""
    tests: list[_Test] = []
    label, devices = "", ""
    for line in rows:
        if not (row := _ROW.match(line.text)):
            continue
        name, value = row[1].strip(), row[2].strip()
        label = name or label
        if (detail := _DETAIL.match(label)) and tests and detail[1] != "Info":
            # A long message is cut into rows in mid-word.
            piece = f" {value}" if name else row[2][1:-2]
            tests[-1].details[int(detail[2]) if detail[2] else None] += piece
        if label == "GPU Device IDs Detected":
            devices += value
        elif (status := _STATUS.match(value)) and not (detail and name):
            if name:
                tests.append(_Test(name, line))
            for gpu in _gpus_in(status[1] or status[3] or "") if tests else ():
                tests[-1].statuses[gpu] = status[2]
    return tests, len(re.findall(r"[0-9a-fA-F]{4}", devices))


def _read_tables(host: str, lines: list[Line]) -> Records:
    records, time = Records(), None
    rows: list[Line] = []

    def end(*, is_whole: bool) -> None:
        nonlocal time
        events = _events(host, *_read_table(rows), time)
        records.events += [each for each in events if is_whole or each.kind == "diag_failed"]
        if not is_whole:
            records.problems.append(Problem(rows[0].file, _CUT_SHORT, rows[0].number))
        rows.clear()
        time = None

    for line in lines:
        opens, stamp = re.search(_HEADING, line.text), started(line.text)
        if rows and (opens or stamp):
            end(is_whole=False)
        time = stamp or time
        if opens or rows:
            rows.append(line)
        if rows and _FOOT.match(line.text):
            end(is_whole=True)
    if rows:
        end(is_whole=False)
    return records


def _objects(holder: Any, key: str) -> list[dict[str, Any]]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _json_tests(report: Any, file: str) -> Iterator[_Test]:
    for category in _objects(report, "test_categories"):
        for entry in _objects(category, "tests"):
            test = _Test(str(entry.get("name", "")), Line(file, 1, ""))
            summary = entry.get("test_summary")
            for result in (*_objects(entry, "results"), *filter(None, [summary])):
                if not isinstance(result, dict) or result.get("entity_group", "GPU") != "GPU":
                    continue
                ids = result.get("entity_id", result.get("gpu_id", result.get("gpu_ids", "")))
                said = [
                    str(each.get("warning") or each.get("warnings"))
                    for each in _objects(result, "warnings")
                ] or [str(result.get("warnings") or "")]
                for gpu in _gpus_in(str(ids)):
                    test.statuses[gpu] = str(result.get("status")).capitalize()
                    test.details[gpu] = " ".join(said)
            yield test


def _parse_json(document: Document) -> Parsed:
    file, host = document.origin.file, document.origin.host
    try:
        whole = document.json()
    except InputError as error:
        raise InputError(f"{_CUT_SHORT} ({error.cause})", file, error.line) from None
    runs = _objects(whole, "iterations") or [whole]
    reports = [
        run[key] for run in runs for key in _JSON_KEYS if isinstance(run, dict) and key in run
    ]
    tests = [test for report in reports for test in _json_tests(report, file)]
    errors = [each.get("runtime_error") for each in (*runs, *reports) if isinstance(each, dict)]
    error_text = " ".join(str(next(filter(None, errors), "")).split())[:200]
    if not tests:
        raise InputError(f"dcgmi diag ran no test. {error_text}".strip(), file)
    time = next(filter(None, map(started, document.head.split("\n", 20)[:20])), None)
    gpus = len({gpu for test in tests for gpu in test.statuses} - {None})
    records = Records(events=_events(host, tests, gpus, time))
    said = {status for test in tests for status in test.statuses.values()}
    if odd := sorted(said - {"Pass", "Fail", "Warn", "Skip", "Not run"}):
        error_text = f"a status is {odd[0][:20]!r}"
    if error_text:
        records.events = [each for each in records.events if each.kind == "diag_failed"]
        records.problems.append(Problem(file, f"this result clears nothing: {error_text}"))
    records.hosts = [HostRecord(host)] if host else []
    return Parsed(JSON_SOURCE.format, records, {"gpus": gpus, "events": len(records.events)})


TABLE_SOURCE = transcript_source("dcgmi-diag", _HEADING, _read_tables)
JSON_SOURCE = Source(
    "dcgmi-diag-json",
    lambda document: any(f'"{key}"' in document.head for key in _JSON_KEYS),
    _parse_json,
)
