"""CSV as programs write it and as spreadsheets save it.

`find_header` recognises a table. `read_rows` suits small ones and imports nothing heavy;
`graphsvc.ingest.columns.read_table` gives typed columns, fast.
"""

import csv
import io
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TypeAlias

from graphsvc.ingest.source import Document
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

Spellings: TypeAlias = Mapping[str, Sequence[str]]  # a column's other names, the best first
IsWanted: TypeAlias = Callable[[tuple[str, ...]], bool]

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_MAX_HEADER_LENGTH = 20_000
_MAX_COLUMNS_NAMED = 12
_STATED_DELIMITER = re.compile(r'"?sep=([,;\t|:])"?[,;\t ]*', re.I)


@dataclass(frozen=True, slots=True)
class Header:
    columns: tuple[str, ...]  # as `column_name` spells them, under our names; "" for a blank one
    delimiter: str
    line: int
    is_wanted: IsWanted
    spellings: Spellings


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    """`Step Time (s)` is `step_time_s`."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def spelled(stems: str, endings: str = "") -> tuple[str, ...]:
    """Each stem alone, and then with each ending: `rack`, `rack_id`, `rack_name`."""
    tails = ("", *(f"_{ending}" for ending in endings.split()))
    return tuple(stem + tail for stem in stems.split() for tail in tails)


def renamed(columns: Sequence[str], spellings: Spellings) -> tuple[str, ...]:
    """Of several columns that could be one of ours, only the best spelled takes its name."""
    found = list(columns)
    joined = {column.replace("_", ""): at for at, column in enumerate(columns)}
    for name, others in spellings.items():
        if name not in found and not (ways := _joined(name, *others)).keys().isdisjoint(joined):
            places = map(joined.get, ways)
            free = (at for at in places if at is not None and found[at] not in spellings)
            if (at := next(free, None)) is not None:
                found[at] = name
    return tuple(found)


@cache
def _joined(*spellings: str) -> dict[str, None]:
    """In order of preference."""
    return dict.fromkeys(each.replace("_", "") for each in spellings)


def find_header(
    head: str, is_wanted: IsWanted, spellings: Spellings | None = None
) -> Header | None:
    """The first row, below any title, whose column names are wanted.

    Pass the same `spellings` each time: what they make of a line is remembered by their identity.
    """
    # It is nearly always the first line, which many files share.
    for text in (head[: head.find("\n") + 1], head):
        for written, delimiter, line in _candidates(text):
            if is_wanted(columns := _renamed(written, _Same(spellings)) if spellings else written):
                return Header(columns, delimiter, line, is_wanted, spellings or {})
    return None


@dataclass(frozen=True, slots=True, eq=False)
class _Same:
    """Spellings, as the key of a cache."""

    spellings: Spellings

    def __hash__(self) -> int:
        return id(self.spellings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.spellings is self.spellings


@lru_cache(maxsize=1024)  # thousands of hosts and jobs write the same lines
def _renamed(columns: tuple[str, ...], same: _Same) -> tuple[str, ...]:
    return renamed(columns, same.spellings)


def not_understood(columns: Iterable[str], known: Container[str], file: str) -> list[Problem]:
    unknown = [repr(name[:40]) for name in dict.fromkeys(columns) if name and name not in known]
    if len(unknown) > _MAX_COLUMNS_NAMED:
        unknown[_MAX_COLUMNS_NAMED:] = [f"{len(unknown) - _MAX_COLUMNS_NAMED} more"]
    cause = f"columns that were not understood are left out: {', '.join(unknown)}"
    return [Problem(file, cause)] if unknown else []


@lru_cache(maxsize=4)  # each CSV source asks of the same head
def _candidates(head: str) -> list[tuple[tuple[str, ...], str, int]]:
    found = []
    delimiters = _DELIMITERS
    for number, line in enumerate(head.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES], 1):
        if stated := _STATED_DELIMITER.fullmatch(line):
            delimiters = stated[1]
        elif line.lstrip().startswith(("{", "<")):
            break
        elif len(line) < _MAX_HEADER_LENGTH:
            present = [each for each in delimiters if each in line] or [delimiters[0]]
            for delimiter in sorted(present, key=line.count, reverse=True):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                found.append((tuple(map(column_name, cells)), delimiter, number))
    return found


def body_of(document: Document, header: Header) -> memoryview:
    """The bytes below the header."""
    _refuse_twins(header, document.origin.file)
    data, start = document.utf8(), 0
    for _ in range(header.line):
        start = data.find(b"\n", start) + 1 or len(data)
    return memoryview(data)[start:]


def read_rows(
    document: Document, header: Header, problems: list[Problem]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and its stripped cells, by column. Bad rows are added to `problems`.

    Files that were joined with `cat` have several headers. Each part is read by its own.
    """
    text, file = str(body_of(document, header), "utf-8"), document.origin.file
    unended_line = 0 if text.endswith("\n") else header.line + text.count("\n") + 1
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    line = header.line + 1
    try:
        while (row := next(reader, None)) is not None:
            cells, width = [cell.strip() for cell in row], len(header.columns)
            last_line = header.line + reader.line_num
            if not any(cells) or cells[0].startswith(("#", "```", "sep=")):
                pass
            elif following := _next_header(cells, header):
                _refuse_twins(header := replace(following, line=last_line), file)
                reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
            elif any(cells[width:]):
                problems.append(Problem(file, f"{len(cells)} cells under {width} columns", line))
            elif last_line > line and (len(cells) < width or row[-1].endswith("\n")):
                problems.append(Problem(file, f"a quote is left open until line {last_line}", line))
            elif len(cells) < width and line == unended_line:
                problems.append(Problem(file, "the last row is cut short", line))
            else:
                padded = zip(header.columns, cells + [""] * width, strict=False)
                yield line, {column: cell for column, cell in padded if column}
            line = last_line + 1
    except csv.Error as error:
        problems.append(Problem(file, f"not CSV from here on: {error}", line))


def _next_header(cells: list[str], header: Header) -> Header | None:
    """One cell that says `node` makes no header: it must share two names with the last one."""
    known = set(header.columns) - {""}
    needed = min(2, len(known))
    if len(cells) == 1:  # its delimiter may be another
        line = cells[0]
    elif any(cell[:1].isdigit() for cell in cells):
        return None
    elif any(cell[-1:].isdigit() for cell in cells) and known.isdisjoint(map(column_name, cells)):
        return None  # most rows end here, which saves time
    else:
        line = header.delimiter.join(map(column_name, cells))
    found = find_header(line, header.is_wanted, header.spellings)
    return found if found and len(known.intersection(found.columns)) >= needed else None


def _refuse_twins(header: Header, file: str) -> None:
    named = [column for column in header.columns if column]
    if len(set(named)) < len(named):
        twice = next(column for column in named if named.count(column) > 1)
        raise InputError(f"two columns are called {twice!r}", file, header.line)
