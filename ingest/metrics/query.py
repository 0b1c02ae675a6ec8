"""The JSON with which Prometheus answers a range query or an instant query.

Servers spell every series alike, so the bytes are cut up in place. A response that is spelled in
any other way is decoded as JSON, and written out again in the usual way.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from graphsvc.ingest import limits
from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.catalogue import Catalogue, Heads, Layout
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.points import Points, read_points
from graphsvc.ingest.metrics.repeats import Shape
from graphsvc.ingest.metrics.scan import Offsets
from graphsvc.ingest.metrics.sources import QUERY_FORMAT
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.timestamps import LATEST
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_OPENING = re.compile(rb'\{\s*"metric"\s*:\s*\{')
_MIDDLE = re.compile(rb'\}\s*,\s*"values?"')
_CLOSING = re.compile(rb'"\s*\]\s*(?:\]\s*)?\}')
_COMMA = re.compile(rb"\s*,\s*")
_NAME = re.compile(rb'"__name__"\s*:\s*"')
_NUMBER = re.compile(scan.NUMBER)


class _Spans(NamedTuple):
    """For each series, its `{labels}`, and its points from the quote that ends `"values"`."""

    label_starts: Offsets
    label_ends: Offsets
    point_starts: Offsets
    point_ends: Offsets
    envelope: bytes  # the response without its series
    start: int  # of the first series
    closing: bytes  # from the quote after a series' last value to its end


class _IrregularError(Exception):
    """The response must be decoded as JSON to be understood."""


class RangeParser:
    """Keep one for each source: it remembers the series that it has seen."""

    def __init__(self, extra: Sequence[Metric] = ()) -> None:
        self._catalogue = Catalogue(extra)
        self._last: dict[tuple[str, str, str], tuple[Shape, Layout]] = {}  # by origin

    def parse(self, data: bytes, origin: Origin) -> Parsed:
        try:
            return self._parse_regular(data, origin)
        except _IrregularError:
            regular, problems = _rewritten(data, origin.file)
        parsed = self._parse_regular(regular, origin) if regular else _nothing()
        parsed.records.problems += problems
        return parsed

    def _parse_regular(self, data: bytes, origin: Origin) -> Parsed:
        last = self._last.get((origin.file, origin.host, origin.switch))
        if last and (repeated := last[0].read(data)):
            points, envelope = repeated
            with suppress(_IrregularError):  # there are more series than before
                return _parsed(last[1], points, _warnings_of(envelope, origin.file), origin.file)
        return self._parse_afresh(data, origin)

    def _parse_afresh(self, data: bytes, origin: Origin) -> Parsed:
        spans = _find_spans(data)
        problems = _warnings_of(spans.envelope, origin.file)
        points = read_points(data, spans.point_starts, spans.point_ends)
        if points is None:
            raise _IrregularError
        layout = self._catalogue.layout(
            scan.digest(data, spans.label_starts, spans.label_ends),
            origin,
            lambda: self._build(data, spans, origin),
        )
        shape = Shape(data, spans.start, spans.point_starts, spans.point_ends, spans.closing)
        self._last[origin.file, origin.host, origin.switch] = shape, layout
        return _parsed(layout, points, problems, origin.file)

    def _build(self, data: bytes, spans: _Spans, origin: Origin) -> Layout:
        names, rest = _split_names(scan.cut(data, spans.label_starts, spans.label_ends))
        (names, name_of), (sets, set_of) = scan.distinct(names), scan.distinct(rest)
        decoded = [name.decode(errors="replace") for name in names.to_pylist()]
        return self._catalogue.build(Heads(decoded, name_of, sets, set_of, _read_labels), origin)


def _parsed(layout: Layout, points: Points, problems: list[Problem], file: str) -> Parsed:
    parsed = layout.parsed(QUERY_FORMAT, points.times, points.matrix, file)
    parsed.counts["samples"] = points.samples
    parsed.records.problems += problems
    return parsed


def _warnings_of(envelope: bytes, file: str) -> list[Problem]:
    try:
        others, problems = _unwrapped(orjson.loads(envelope), file)
    except orjson.JSONDecodeError:
        raise _IrregularError from None
    if others:
        raise _IrregularError
    return problems


def _nothing() -> Parsed:
    return Parsed(QUERY_FORMAT, counts={"series": 0, "samples": 0})


def _find_spans(data: bytes) -> _Spans:
    opening = _OPENING.search(data)
    middle = opening and _MIDDLE.search(data, opening.end())
    closing = middle and _CLOSING.search(data, middle.end())
    if not (opening and middle and closing):
        raise _IrregularError
    # Neither literal can occur inside a string, where its quotes would be escaped.
    starts, middles = scan.find(data, opening[0], middle[0])
    if len(starts) != len(middles):
        raise _IrregularError
    comma = _COMMA.match(data, closing.end())
    separator = closing[0] + (comma[0] if comma and len(starts) > 1 else b"")
    ends = np.append(starts[1:] - len(separator), data.find(closing[0], middles[-1]))
    point_starts = middles + len(middle[0]) - 1
    separated = scan.followed_by(data, ends[:-1], separator)
    if len(separated) != len(starts) - 1 or not ((starts < middles) & (point_starts < ends)).all():
        raise _IrregularError
    envelope = data[: starts[0]] + data[ends[-1] + len(closing[0]) :]
    label_starts = starts + len(opening[0]) - 1
    return _Spans(label_starts, middles + 1, point_starts, ends, envelope, starts[0], closing[0])


def _split_names(labels: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each series' name, and its labels with the name blanked, which many metrics then share."""
    buffer, bounds = scan.packed(labels)
    starts, ends = bounds[:-1], bounds[1:]
    found = scan.place_of(labels, '"__name__"')
    named = found >= 0
    key = _NAME.match(labels[int(named.argmax())].as_py(), int(found[named.argmax()]))
    name_starts = np.where(
        named, np.minimum(starts + found + len(key[0] if key else b""), ends), ends
    )
    after = scan.cut(buffer, name_starts, ends)
    lengths = np.maximum(scan.place_of(after, '"'), 0)
    around = scan.cut(
        buffer,
        np.column_stack((starts, name_starts + lengths)).ravel(),
        np.column_stack((name_starts, ends)).ravel(),
    )
    joined, halves = scan.packed(around)
    return scan.cut(buffer, name_starts, name_starts + lengths), scan.between(
        joined, halves[::2].copy()
    )


def _read_labels(text: bytes) -> dict[str, str]:
    try:
        labels: dict[str, str] = orjson.loads(text)
        "".join(labels.values())  # the quickest check that every value is text
    except (orjson.JSONDecodeError, TypeError):
        raise _IrregularError from None
    return labels


def _unwrapped(response: Any, file: str) -> tuple[list[Any], list[Problem]]:
    """The series of a decoded response, and its warnings."""
    if not isinstance(response, dict):
        raise InputError("not an answer of the Prometheus query API", file)
    if response.get("status") == "error":
        kind, error = response.get("errorType", "error"), response.get("error", "no reason given")
        raise InputError(" ".join(f"Prometheus refused the query ({kind}): {error}".split()), file)
    body = response.get("data", response)
    if not isinstance(body, dict) or not isinstance(body.get("result"), list):
        raise InputError("not an answer of the Prometheus query API: data.result is missing", file)
    if body.get("resultType") in ("scalar", "string"):
        raise InputError(f"the query gave a {body['resultType']}, which is about no part", file)
    warnings = response.get("warnings")
    causes = warnings[: limits.MAX_PROBLEMS] if isinstance(warnings, list) else []
    return body["result"], [Problem(file, f"Prometheus warns: {cause}") for cause in causes]


def _rewritten(data: bytes, file: str) -> tuple[bytes, list[Problem]]:
    """The usable series in the usual spelling, or b"" if there are none."""
    responses, problems = _decoded(data, file)
    usable = []
    for response in responses:
        found, warnings = _unwrapped(response, file)
        problems += warnings
        for number, series in enumerate(found, 1):
            try:
                usable.append(_regular_series(series))
            except (AttributeError, KeyError, TypeError, ValueError):
                problems.append(Problem(file, f"series {number} is not labels with [time, value]s"))
    result = [series for series in usable if series["values"]]
    return orjson.dumps({"result": result}) if result else b"", problems[: limits.MAX_PROBLEMS]


def _regular_series(series: Any) -> dict[str, Any]:
    labels = {name: str(value) for name, value in series["metric"].items() if value is not None}
    name = labels.pop("__name__", "")
    points = [
        (float(time), "NaN" if value is None else str(value))
        for time, value in (series["values"] if "values" in series else [series["value"]])
    ]
    if not all(0 <= time < LATEST * 1e3 and _NUMBER.fullmatch(value) for time, value in points):
        raise ValueError
    return {"metric": {"__name__": name, **labels}, "values": points}


def _decoded(data: bytes, file: str) -> tuple[list[Any], list[Problem]]:
    """One response, a list of them, one on each line, or the whole series of a torn one."""
    try:
        whole = orjson.loads(data)
        return (whole if isinstance(whole, list) else [whole]), []
    except orjson.JSONDecodeError as error:
        cause, line = f"not valid JSON at column {error.colno}: {error.msg}", error.lineno
    series = []
    starts = [found.start() for found in _OPENING.finditer(data)]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        middle = _MIDDLE.search(data, start, end)
        if closing := middle and _CLOSING.search(data, middle.end(), end):
            series += _json_or_nothing(data[start : closing.end()])
    if not series:
        raise InputError(cause, file, line)
    lines = [_json_or_nothing(each) for each in data.split(b"\n") if each.strip()]
    if all(lines):
        return [each for (each,) in lines], []
    return [{"result": series}], [Problem(file, f"{cause}; used {len(series)} whole series", line)]


def _json_or_nothing(data: bytes) -> list[Any]:
    try:
        return [orjson.loads(data)]
    except orjson.JSONDecodeError:
        return []
