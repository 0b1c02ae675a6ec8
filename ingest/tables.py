"""CSV as programs write it and as spreadsheets save it.

`find_header` recognises a table. `read_rows` suits small ones and imports nothing heavy;
`graphsvc.ingest.columns.read_table` gives typed columns, fast.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from graphsvc.ingest.source import Document
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_MAX_HEADER_LENGTH = 20_000


@dataclass(frozen=True, slots=True)
class Header:
    columns: tuple[str, ...]  # as `column_name` spells them; "" for a blank one
    delimiter: str
    line: int


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    """`Step Time (s)` is `step_time_s`."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def find_header(head: str, is_wanted: Callable[[tuple[str, ...]], bool]) -> Header | None:
    """The first row, below any title, whose column names are wanted."""
    return next((header for header in _candidates(head) if is_wanted(header.columns)), None)


@lru_cache(maxsize=2)  # each CSV source asks of the same head
def _candidates(head: str) -> list[Header]:
    headers: list[Header] = []
    delimiters = _DELIMITERS
    for number, line in enumerate(head.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES], 1):
        if stated := re.fullmatch(r'"?sep=([,;\t|:])"?[,;\t ]*', line, re.I):
            delimiters = stated[1]
        elif line.lstrip().startswith(("{", "<")):
            break
        elif len(line) < _MAX_HEADER_LENGTH:
            present = [each for each in delimiters if each in line] or [delimiters[0]]
            for delimiter in sorted(present, key=line.count, reverse=True):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                headers.append(Header(tuple(map(column_name, cells)), delimiter, number))
    return headers


def body_of(document: Document, header: Header) -> memoryview:
    """The bytes below the header."""
    named = [column for column in header.columns if column]
    if len(set(named)) < len(named):
        twice = next(column for column in named if named.count(column) > 1)
        raise InputError(f"two columns are called {twice!r}", document.origin.file, header.line)
    data, start = document.utf8(), 0
    for _ in range(header.line):
        start = data.find(b"\n", start) + 1 or len(data)
    return memoryview(data)[start:]


def read_rows(
    document: Document, header: Header, problems: list[Problem]
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and stripped cells, one a column. Bad rows are added to `problems`."""
    text = str(body_of(document, header), "utf-8")
    reader = csv.reader(io.StringIO(text), delimiter=header.delimiter, skipinitialspace=True)
    file, width = document.origin.file, len(header.columns)
    unended_line = 0 if text.endswith("\n") else header.line + text.count("\n") + 1
    line = header.line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            last_line = header.line + reader.line_num
            if not any(cells) or cells[0].startswith(("#", "```")) or _is_header(cells, header):
                pass
            elif any(cells[width:]):
                problems.append(Problem(file, f"{len(cells)} cells under {width} columns", line))
            elif last_line > line and (len(cells) < width or row[-1].endswith("\n")):
                problems.append(Problem(file, f"a quote is left open until line {last_line}", line))
            elif len(cells) < width and line == unended_line:
                problems.append(Problem(file, "the last row is cut short", line))
            else:
                yield line, cells[:width] + [""] * (width - len(cells))
            line = last_line + 1
    except csv.Error as error:
        problems.append(Problem(file, f"not CSV from here on: {error}", line))


def _is_header(cells: list[str], header: Header) -> bool:
    """Files that were joined with `cat` repeat it."""
    return not cells[0][:1].isdigit() and all(
        column_name(cell) == column for cell, column in zip(cells, header.columns, strict=False)
    )
