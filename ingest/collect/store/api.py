"""The query API of Prometheus, which VictoriaMetrics, Thanos and Mimir also serve."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import orjson

from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.metrics.labels import Labels
from graphsvc.model.errors import SourceError

_LONGEST_MATCHER = 2500  # characters; proxies refuse an address of more than 8 kB
_QUOTED = 200
_DOUBTS = re.compile(rb'"warnings"\s*:\s*\[\s*"|"isPartial"\s*:\s*true')
_SERIES = b'{"metric"'
_NOT_THE_API = "does not answer as the query API of Prometheus does; check the address"
_REFUSED = "refuses the token"
_NEEDS_TOKEN = "needs a token: set PROMETHEUS_TOKEN with --prometheus, or the source's token_file"


class Row(NamedTuple):
    """One series of an answer."""

    labels: Labels
    points: list[tuple[float, str]]

    @property
    def last(self) -> float:
        return self.points[-1][0]


class QueryApi:
    """An answer that lacks something is an error, since what it lacks may be the fault."""

    def __init__(self, settings: PrometheusSource) -> None:
        self.settings = settings
        self.gap = ""  # with `allow_partial`, why an answer was not whole
        self._url = f"{settings.url.rstrip('/')}/api/v1"
        self._http = Http(settings, settings.timeout_s)

    def close(self) -> None:
        self._http.close()

    def selector(self, name: str, *matchers: str) -> str:
        fixed = (equals(*each) for each in {**self.settings.labels, "__name__": name}.items())
        return f"{{{','.join((*fixed, *matchers))}}}"

    def names(self, start: float, end: float) -> list[str]:
        listed = _data(self._get("label/__name__/values", {"start": start, "end": end}))
        if not isinstance(listed, list):
            raise SourceError(_NOT_THE_API)
        return sorted(map(str, listed))

    def at(self, query: str, time: float) -> list[Row]:
        return rows_of(self._get("query", {"query": query, "time": time}))

    def range(self, query: str, start: float, end: float, step: float) -> bytes:
        return self._get("query_range", {"query": query, "start": start, "end": end, "step": step})

    def _get(self, path: str, parameters: Mapping[str, Any]) -> bytes:
        try:
            body = self._http.get(f"{self._url}/{path}", parameters)
        except StatusError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                raise SourceError(f"{_NOT_THE_API} (it {error})") from None
            if error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            sent = "Authorization" in self._http.headers()
            raise SourceError(f"{_REFUSED if sent else _NEEDS_TOKEN} (it {error})") from None
        if not body.lstrip().startswith(b"{"):
            raise SourceError(_NOT_THE_API)
        if gap := _gap_in(body):
            if not self.settings.allow_partial:
                raise SourceError(f"answered only in part: {gap}")
            self.gap = f"answered only in part: {gap}"
        return body


def equals(label: str, text: str) -> str:
    return f"{label}={json.dumps(text, ensure_ascii=False)}"


def matches(label: str, pattern: str) -> str:
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"


def literal(text: str) -> str:
    """Go's regular expressions refuse some of what `re.escape` writes."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def any_of(label: str, texts: Iterable[str]) -> Iterator[str]:
    """Matchers, each short enough for one request, that between them match all the texts."""
    patterns: list[str] = []
    length = 0
    for text in sorted(texts):
        if patterns and length + len(text) > _LONGEST_MATCHER:
            yield matches(label, "|".join(patterns))
            patterns, length = [], 0
        patterns.append(literal(text))
        length += len(patterns[-1]) + 1
    if patterns:
        yield matches(label, "|".join(patterns))


def newest(selector: str, seconds: float) -> str:
    """A bare selector would repeat a dead series' last value for five minutes."""
    return f"last_over_time({selector}[{math.ceil(seconds * 1000)}ms])"


def rows_of(body: bytes) -> list[Row]:
    try:
        return [
            Row(series["metric"], points)
            for series in _data(body)["result"]
            if (points := series["values"] if "values" in series else [series["value"]])
        ]
    except (KeyError, TypeError):
        raise SourceError(_NOT_THE_API) from None


def _data(body: bytes) -> Any:
    try:
        return orjson.loads(body).get("data")
    except orjson.JSONDecodeError:
        raise SourceError(_NOT_THE_API) from None


def _gap_in(body: bytes) -> str:
    """Answers are large, so one is decoded only if what is around its series looks amiss."""
    first, last = body.find(_SERIES), body.rfind(_SERIES)
    ends = body[:first] + body[last:]
    if ends.count(b"{") == ends.count(b"}") and not _DOUBTS.search(ends):
        return ""
    try:
        answer = orjson.loads(body)
    except orjson.JSONDecodeError:
        return "its answer breaks off"
    # Remarks on the query itself say nothing of the data.
    warnings = [each for each in map(str, answer.get("warnings") or ()) if each[:7] != "PromQL "]
    if warnings:
        return " ".join(warnings[0].split())[:_QUOTED]
    return "some of its storage nodes are away" if answer.get("isPartial") else ""
