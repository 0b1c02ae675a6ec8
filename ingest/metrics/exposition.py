"""Prometheus' text format: a scrape, a federated scrape, or several scrapes in one file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphsvc.ingest import limits
from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.catalogue import Catalogue, Heads, Layout
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.samples import to_matrix
from graphsvc.ingest.metrics.scan import Floats, Offsets
from graphsvc.ingest.metrics.sources import TEXT_FORMAT
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.timestamps import from_epochs
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_PAIR = r'\s*[a-zA-Z_][a-zA-Z0-9_]*\s*=\s*"(?:[^"\\]|\\.)*"\s*'
_LABEL_SET = rf"(?:\{{(?:{_PAIR},)*(?:{_PAIR}|\s*)\}})?"
_HEAD = re.compile(rf"\s*{_NAME}(?:\s*(?=\{{))?{_LABEL_SET}".encode())
_TIME = r"[0-9]+(?:\.[0-9]*)?(?:[eE]\+?[0-9]+)?"
_TAIL = rf"^\s*(?P<value>{scan.NUMBER})(?:\s+(?P<time>{_TIME}))?\s*(?:#.*)?$"
_LABEL = re.compile(r'(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r'\\([\\"n])')


class _Lines(NamedTuple):
    """Lines that may be samples. The head, up to `splits`, is the name and the labels."""

    numbers: Offsets
    starts: Offsets
    splits: Offsets
    ends: Offsets

    def only(self, chosen: NDArray[np.bool_]) -> "_Lines":
        return self if chosen.all() else _Lines(*(column[chosen] for column in self))


class TextParser:
    """Keep one for each source: it remembers the series that it has seen."""

    def __init__(self, extra: Sequence[Metric] = ()) -> None:
        self._catalogue = Catalogue(extra)

    def parse(self, data: bytes, origin: Origin) -> Parsed:
        everything = _find_lines(data)
        good, values, times = _read_tails(data, everything)
        lines = everything.only(good)
        layout = self._catalogue.layout(
            scan.digest(data, lines.starts, lines.splits),
            origin,
            lambda: self._build(data, lines, origin),
        )
        if layout.malformed is not None:
            good[np.flatnonzero(good)[layout.malformed]] = False
        problems = _problems(data, everything.only(~good), origin.file)
        if problems and not good.any():
            raise InputError(problems[0].cause, origin.file, problems[0].line)
        axis, matrix = _matrix(layout, values[good], None if times is None else times[good])
        parsed = layout.parsed(TEXT_FORMAT, axis, matrix, origin.file)
        parsed.counts["samples"] = int(good.sum())
        parsed.records.problems += problems
        return parsed

    def _build(self, data: bytes, lines: _Lines, origin: Origin) -> Layout:
        braces = np.append(scan.find(data, b"{")[0], len(data))
        name_ends = np.minimum(braces[np.searchsorted(braces, lines.starts)], lines.splits)
        names, name_of = scan.distinct(scan.cut(data, lines.starts, name_ends))
        sets, set_of = scan.distinct(scan.cut(data, name_ends, lines.splits))
        valid = scan.matches(names, rf"\s*{_NAME}\s*")[name_of]
        valid &= scan.matches(sets, _LABEL_SET)[set_of]
        name_of, set_of = name_of[valid], set_of[valid]
        codes, series_of = scan.distinct(scan.to_arrow(name_of.astype(np.int64) << 32 | set_of))
        if repeats := len(codes) < len(series_of):
            name_of, set_of = (
                each.astype(np.int32) for each in divmod(scan.to_numpy(codes, np.int64), 1 << 32)
            )
        decoded = [name.decode("latin-1").strip() or "?" for name in names.to_pylist()]
        layout = self._catalogue.build(Heads(decoded, name_of, sets, set_of, read_labels), origin)
        layout.malformed = None if valid.all() else np.flatnonzero(~valid)
        layout.series_of = series_of.astype(np.intp) if repeats else None
        return layout


def read_labels(raw: bytes) -> dict[str, str]:
    """The labels in a well-formed `{...}`."""
    text = raw.decode(errors="replace")
    if "\\" in text:
        return {name: _ESCAPE.sub(_unescaped, value) for name, value in _LABEL.findall(text)}
    pieces = text.split('"')
    return {
        name.strip("{,= \t"): value for name, value in zip(pieces[::2], pieces[1::2], strict=False)
    }


def _unescaped(found: re.Match[str]) -> str:
    return "\n" if found[1] == "n" else found[1]


def _find_lines(data: bytes) -> _Lines:
    ends, braces = scan.find(data, b"\n", b"}")
    if data[-1:] not in (b"", b"\n"):
        ends = np.append(ends, len(data))
    starts = np.append(0, ends + 1)[:-1]
    leads = np.frombuffer(data, np.uint8)[starts]
    up_to = np.searchsorted(braces, ends)
    splits = np.append(0, braces + 1)[up_to]
    wanted = (leads != ord("#")) & (leads != ord("\n"))
    # Nearly every line has one closing brace; the rest are looked at one by one.
    odd = np.flatnonzero(wanted & ((np.diff(up_to, prepend=0) != 1) | (leads <= ord(" "))))
    for index, start, end in zip(odd, starts[odd].tolist(), ends[odd].tolist(), strict=True):
        head = _HEAD.match(data, start, end)
        splits[index] = head.end() if head else end
        wanted[index] = bool(head) or data[start:end].strip()[:1] not in (b"", b"#")
    return _Lines(np.arange(1, len(ends) + 1), starts, splits, ends).only(wanted)


def _read_tails(data: bytes, lines: _Lines) -> tuple[NDArray[np.bool_], Floats, Floats | None]:
    """Which lines end in a number; their values; and their times, if any line has one."""
    if (lines.splits < lines.ends).all():
        spaced = np.frombuffer(data, np.uint8)[lines.splits] == ord(" ")
        values = scan.floats(scan.cut(data, lines.splits + spaced, lines.ends))
        if values is not None:
            return np.ones(len(values), bool), values, None
    found = pc.extract_regex(scan.cut(data, lines.splits, lines.ends), _TAIL)
    good = scan.flags(found.is_valid())
    values, times = (_numbers(found.field(name), good) for name in ("value", "time"))
    seconds = from_epochs(times)
    return good, values, None if np.isnan(seconds).all() else seconds


def _numbers(texts: pa.Array, good: NDArray[np.bool_]) -> Floats:
    given = np.flatnonzero(good & (scan.to_numpy(pc.binary_length(texts), np.int64) > 0))
    numbers = np.full(len(texts), np.nan)
    numbers[given] = scan.floats(scan.take(texts, given))
    return numbers


def _matrix(layout: Layout, values: Floats, times: Floats | None) -> tuple[Floats, Floats]:
    count = layout.series
    rows = np.arange(count) if layout.series_of is None else layout.series_of
    if times is not None and not np.isnan(times).all():
        return to_matrix(count, rows, np.nan_to_num(times, nan=np.nanmax(times)), values)
    newest = np.empty((count, 1))
    newest[rows, 0] = values
    return np.array([np.nan]), newest


def _problems(data: bytes, bad: _Lines, file: str) -> list[Problem]:
    problems = [
        Problem(file, f"not a Prometheus sample: {_excerpt(data, start, end)!r}", int(number))
        for number, start, _, end in zip(
            *(each[: limits.MAX_PROBLEMS] for each in bad), strict=True
        )
    ]
    if more := len(bad.numbers) - len(problems):
        problems[-1] = Problem(file, f"{more + 1} more lines are not Prometheus samples")
    return problems


def _excerpt(data: bytes, start: int, end: int) -> str:
    return data[start : min(end, start + 60)].decode(errors="replace").strip()
