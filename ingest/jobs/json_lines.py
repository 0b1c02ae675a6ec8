"""JSON Lines, as programs write them while they may be killed."""

import json
from collections.abc import Iterator
from typing import Any

import orjson

from graphsvc.ingest.limits import MAX_PROBLEMS
from graphsvc.ingest.source import Document
from graphsvc.model.records import Problem


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            value = json.loads(text)  # Python writes NaN and Infinity, which JSON lacks
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def json_rows(document: Document, problems: list[Problem]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(document.lines(), 1):
        if (row := json_object(line)) is not None:
            yield number, row
        elif ("{" in line or "}" in line) and len(problems) <= MAX_PROBLEMS:
            problems.append(Problem(document.origin.file, "the line is torn or not JSON", number))
