"""Pages through Loki's `query_range`."""

import re
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.settings import LokiSource
from graphsvc.ingest.jobs.values import as_list, dig
from graphsvc.ingest.limits import MAX_TIMEOUTS
from graphsvc.model.errors import SourceError

_NOT_LOKI = "does not answer with Loki's log lines; check the url and the query"
_LIMIT = re.compile(r"max entries limit.*> (\d+)\)")


class Entry(NamedTuple):
    nanoseconds: int
    labels: tuple[tuple[str, str], ...]
    line: str


class LokiApi:
    def __init__(self, settings: LokiSource) -> None:
        self._settings, self._limit = settings, settings.page_size
        self._url = f"{settings.url.rstrip('/')}/loki/api/v1/query_range"
        self._http = Http(settings, settings.timeout_s)

    def close(self) -> None:
        self._http.close()

    def pages(self, start: int, end: int, gaps: list[str]) -> Iterator[list[Entry]]:
        """Oldest first. A page begins at the last one's end, so it repeats that moment's lines."""
        began, most_s = time.monotonic(), MAX_TIMEOUTS * self._settings.timeout_s
        while start < end:
            if time.monotonic() - began > most_s:
                raise SourceError(f"did not give all its pages within {most_s:g} s")
            page = self._page(start, end, gaps)
            yield page
            if len(page) < self._limit:
                return
            if page[-1].nanoseconds <= start:
                gaps.append(f"{self._limit} lines or more have one time, and any others are lost")
            start = max(page[-1].nanoseconds, start + 1)

    def _page(self, start: int, end: int, gaps: list[str]) -> list[Entry]:
        asked = {"query": self._settings.query, "start": start, "end": end, "direction": "forward"}
        try:
            answer = self._http.get_json(self._url, asked | {"limit": self._limit})
        except StatusError as error:
            allowed = _LIMIT.search(str(error))
            if allowed and 0 < int(allowed[1]) < self._limit:
                self._limit = int(allowed[1])
                return self._page(start, end, gaps)
            if error.status == HTTPStatus.NOT_FOUND:
                raise SourceError(_NOT_LOKI) from None
            raise
        gaps += (
            f"answered only in part: {str(each)[:200]}" for each in as_list(answer.get("warnings"))
        )
        return sorted(_entries(answer), key=lambda entry: entry.nanoseconds)


def _entries(answer: dict[str, Any]) -> list[Entry]:
    if dig(answer, "data", "resultType") != "streams":
        raise SourceError(_NOT_LOKI)
    try:
        return [
            Entry(int(moment), labels, str(line))
            for stream in answer["data"]["result"] or ()
            for labels in [tuple(sorted((k, str(text)) for k, text in stream["stream"].items()))]
            for moment, line, *_ in stream["values"]
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise SourceError(_NOT_LOKI) from None
