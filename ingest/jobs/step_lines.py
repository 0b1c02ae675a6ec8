"""Step records as JSON Lines, with the events and process groups that the probe writes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, get_args

from graphsvc.ingest.jobs.json_lines import json_object, json_rows
from graphsvc.ingest.jobs.step_names import LABELS, MEASURES, SPELLINGS
from graphsvc.ingest.jobs.step_records import StepColumns, parsed_steps
from graphsvc.ingest.jobs.values import as_dict, as_float, as_int, as_list, as_rank, as_text
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.tables import column_name, renamed
from graphsvc.ingest.timestamps import from_epoch, from_epochs, parse_time
from graphsvc.model.records import (
    CommunicatorRecord,
    EventKind,
    EventRecord,
    PartRef,
    Problem,
    Records,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NUMBERS = ("step", "rank", "time", *MEASURES)
_EVENT_FIELDS = ("event", "job", "rank", "step", "time", "text")
# The kinds left out are of tools, and their detectors rely on their parsers' facts.
_KINDS = get_args(EventKind)
_EVENTS = _KINDS[: _KINDS.index("kernel_signature")] + _KINDS[_KINDS.index("checkpoint_start") :]
_BATCH_ROWS = 20_000


@lru_cache(maxsize=256)
def _our_keys(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    ours = renamed([column_name(key) for key in keys], SPELLINGS)
    return None if ours == keys else ours


def _with_our_keys(row: dict[str, Any]) -> dict[str, Any]:
    """An event's other keys are its facts, and stay as they are."""
    if not (ours := _our_keys(tuple(row))):
        return row
    if "event" in row:
        ours = tuple(
            new if new in _EVENT_FIELDS else old for old, new in zip(row, ours, strict=True)
        )
    return dict(zip(ours, row.values(), strict=True))


def _recognise(document: Document) -> bool:
    lines = document.head.split("\n", 20)[:20]
    rows = (
        _with_our_keys(json_object(line) or {}) for line in lines if line.lstrip().startswith("{")
    )
    found = any("rank" in row and row.keys() & {"step", "groups", "event"} for row in rows)
    # The groups of a large job fill the whole head.
    return found or (len(lines) == 1 and lines[0].startswith("{") and '"groups"' in lines[0][:200])


class _Columns:
    """Turns rows into arrays a batch at a time, so that few rows are ever held as objects."""

    def __init__(self, origin: Origin, problems: list[Problem]) -> None:
        self._origin, self._problems = origin, problems
        self._keys: set[str] = set()
        self._lines: list[NDArray[np.int64]] = []
        self._arrays: dict[str, list[NDArray[Any]]] = {name: [] for name in _NUMBERS + LABELS}
        self._codes: dict[str, dict[str, int]] = {name: {"": 0} for name in LABELS}

    def add(self, lines: list[int], rows: list[dict[str, Any]]) -> None:
        import numpy as np

        self._lines.append(np.array(lines, np.int64))
        present = set().union(*rows)
        self._keys |= present
        for name, arrays in self._arrays.items():
            if name not in present:
                arrays.append(np.broadcast_to(0 if name in LABELS else np.nan, len(rows)))
            elif name in LABELS:
                codes = self._codes[name]
                texts = [as_text(row.get(name)) for row in rows]
                arrays.append(np.array([codes.setdefault(text, len(codes)) for text in texts]))
            else:
                arrays.append(self._numbers(name, [row.get(name) for row in rows], lines))

    def whole(self) -> StepColumns:
        import numpy as np

        numbers = {
            name: np.concatenate(self._arrays.pop(name))
            for name in _NUMBERS
            if name in self._keys or name not in MEASURES
        }
        labels = {
            name: (np.concatenate(self._arrays[name]).astype(np.int32), list(codes))
            for name, codes in self._codes.items()
            if len(codes) > 1
        }
        return StepColumns(np.concatenate(self._lines), numbers, labels, tuple(sorted(self._keys)))

    def _numbers(self, name: str, values: list[Any], lines: list[int]) -> NDArray[np.float64]:
        import numpy as np

        kinds = set(map(type, values))
        if kinds == {float} or (kinds == {int} and max(map(abs, values)) < 1 << 63):
            numbers = np.array(values, np.float64)
            numbers[np.isnan(numbers)] = np.inf
            return from_epochs(numbers) if name == "time" else numbers
        if name == "time":
            numbers = np.array([_time(value, self._origin) for value in values], np.float64)
        else:
            numbers = np.array([math.nan if each is None else as_float(each) for each in values])
        self._problems += [
            Problem(self._origin.file, f"{name} cannot be read", lines[row])
            for row in np.flatnonzero(np.isnan(numbers)).tolist()
            if values[row] not in (None, "")
        ][:1]
        return numbers


def _parse(document: Document) -> Parsed:
    origin, records = document.origin, Records()
    columns = _Columns(origin, records.problems)
    lines: list[int] = []
    rows: list[dict[str, Any]] = []
    for number, written in json_rows(document, records.problems):
        row = _with_our_keys(written)
        if "event" in row:
            _add_event(row, number, origin, records)
        elif "groups" in row:
            records.communicators += _groups(row, origin)
        else:
            lines.append(number)
            rows.append(row)
            if len(rows) == _BATCH_ROWS:
                columns.add(lines, rows)
                lines, rows = [], []
    columns.add(lines, rows)
    return parsed_steps("step-records", columns.whole(), records, origin)


def _time(value: object, origin: Origin) -> float | None:
    return parse_time(value, origin) if isinstance(value, str) else from_epoch(as_float(value))


def _add_event(row: dict[str, Any], line: int, origin: Origin, records: Records) -> None:
    if row["event"] not in _EVENTS:
        cause = f"unknown event {as_text(row['event'])[:40]!r}"
        records.problems.append(Problem(origin.file, cause, line))
        return
    job, rank = as_text(row.get("job")) or origin.job, as_rank(row.get("rank"))
    facts = {
        name: value
        for name, value in row.items()
        if name not in _EVENT_FIELDS and isinstance(value, str | int | float)
    }
    records.events.append(
        EventRecord(
            row["event"],
            PartRef("job", job) if rank is None else PartRef("rank", job, str(rank)),
            _time(row.get("time"), origin),
            step=as_int(row.get("step")),
            text=as_text(row.get("text")),
            line=line,
            facts=facts,
        )
    )


def _groups(row: dict[str, Any], origin: Origin) -> list[CommunicatorRecord]:
    job = as_text(row.get("job")) or origin.job
    return [
        CommunicatorRecord(job, name, ranks)
        for name, members in as_dict(row["groups"]).items()
        if (ranks := tuple(rank for rank in map(as_rank, as_list(members)) if rank is not None))
    ]


SOURCE = Source("step-records", _recognise, _parse)
