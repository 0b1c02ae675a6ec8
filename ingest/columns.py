"""The typed columns of a CSV table. Importing this imports NumPy and Arrow."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from graphsvc.ingest import timestamps
from graphsvc.ingest.limits import MAX_PROBLEMS
from graphsvc.ingest.source import Document, Origin
from graphsvc.ingest.tables import Header, body_of, read_rows
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_BLANKS = ("", "-", "N/A", "n/a", "NA", "#N/A", "null", "NULL", "None", "[N/A]", "[Not Supported]")
_FLOAT = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 each have two readings
_SPELLED = {  # by decimal mark
    ".": r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][+-]?\d+)?$",
}
_SAMPLE_ROWS = 2000


class Table:
    """A cell that cannot be read becomes NaN and a problem; an ambiguous column is an error."""

    def __init__(
        self,
        cells: dict[str, pa.Array],
        lines: NDArray[np.int64],
        origin: Origin,
        problems: list[Problem],
    ) -> None:
        self._cells, self._origin = cells, origin
        self._plain: dict[str, NDArray[np.float64] | None] = {}
        self.columns = tuple(cells)
        self.lines = lines  # of each row, in the file
        self.problems = problems

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: str) -> NDArray[np.object_]:
        codes, values = self.categories(column)
        return np.array(values, dtype=object)[codes]

    def categories(self, column: str) -> tuple[NDArray[np.int32], list[str]]:
        """The distinct texts, and each row's index into them."""
        encoded = self._cells[column].dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def blank(self, column: str) -> NDArray[np.bool_]:
        """Tells an empty cell from one that says NaN."""
        return _flags(pc.is_in(self._cells[column], pa.array(_BLANKS)))

    def is_plain(self, column: str) -> bool:
        """Whether every cell is a number as a program writes it, with no blank among them."""
        if column not in self._plain:
            try:
                self._plain[column] = _floats(self._cells[column])
            except pa.ArrowInvalid:
                self._plain[column] = None
        return self._plain[column] is not None

    def numbers(self, column: str, *, whole: bool = False, unit: str = "") -> NDArray[np.float64]:
        """`whole` says that 1,000 is a thousand. `unit` is a pattern that may end each cell."""
        if self.is_plain(column) and not self._has_decimal_commas:
            return np.array(self._plain[column])
        cells = self._cells[column]
        if unit:
            cells = pc.replace_substring_regex(cells, rf"\s*({unit})$", "")
        cells = pc.if_else(pc.is_in(cells, pa.array(_BLANKS)), None, cells)
        if not self._has_decimal_commas:
            try:
                return _floats(cells)
            except pa.ArrowInvalid:
                pass
        cells = pc.replace_substring_regex(cells, "[ '’\u202f]", "")
        cells = pc.replace_substring(cells, "−", "-")
        mark = _decimal_mark(cells) or self._file_mark
        if not mark:
            mark = "."
            unclear = _matches(cells, _EITHER) & _matches(cells, ",")
            if unclear.any() and not whole:
                raise self._ambiguous(column, unclear, "its comma may mark decimals or thousands")
        plain = pc.replace_substring(cells, "," if mark == "." else ".", "")
        plain = pc.replace_substring(plain, ",", ".")
        spelled = _matches(cells, _SPELLED[mark]) | ~_matches(cells, "[.,]")
        good = spelled & _matches(plain, _FLOAT)
        self._report(column, ~good & _flags(cells.is_valid()), "a number")
        return _floats(pc.if_else(pa.array(good), plain, None))

    def times(self, column: str) -> NDArray[np.float64]:
        cells = self._cells[column]
        if not re.search(rb"[^\d.]", cells.buffers()[2] or b"") and self.is_plain(column):
            return timestamps.from_numbers(self.numbers(column), self._origin)
        if not _matches(cells[:_SAMPLE_ROWS], r":|\d[-/]\w|^\d\d?\.\d\d?\.\d\d").any():
            rounded = _matches(cells[:_SAMPLE_ROWS], r"^\d[.,]\d{1,6}E\+\d+$")
            if rounded.any():
                raise self._ambiguous(column, rounded, "a spreadsheet has rounded the time away")
            return timestamps.from_numbers(self.numbers(column), self._origin)
        try:
            return _floats(cells.cast(pa.timestamp("us", "UTC")).cast(pa.int64()), 1e-6)
        except pa.ArrowInvalid:
            pass
        codes, texts = self.categories(column)
        day_first = timestamps.is_day_first(texts, self._origin)
        seconds = [timestamps.parse_time(text, self._origin, day_first) for text in texts]
        times = np.array(seconds, dtype=np.float64)[codes]
        for code, text in enumerate(texts):
            if seconds[code] is None and timestamps.could_be_two_dates(text, self._origin):
                cause = "the day or the month may come first; write dates as 2026-03-04"
                raise self._ambiguous(column, codes == code, cause)
        self._report(column, np.isnan(times) & ~self.blank(column), "a time")
        return times

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Most files have no comma inside any cell, which takes no pattern to see."""
        texts = (cells.buffers()[2] or b"" for cells in self._cells.values())
        return any(b"," in bytes(text) for text in texts) and self._file_mark == ","

    @cached_property
    def _file_mark(self) -> str:
        marks = {_decimal_mark(cells[:_SAMPLE_ROWS]) for cells in self._cells.values()} - {""}
        return marks.pop() if len(marks) == 1 else ""

    def _cell(self, column: str, row: int) -> str:
        return f"{column} {self._cells[column][row].as_py()[:40]!r}"

    def _ambiguous(self, column: str, rows: NDArray[np.bool_], cause: str) -> InputError:
        row = int(rows.argmax())
        cause = f"{self._cell(column, row)} is ambiguous: {cause}"
        return InputError(cause, self._origin.file, int(self.lines[row]))

    def _report(self, column: str, rows: NDArray[np.bool_], expected: str) -> None:
        for row in np.flatnonzero(rows)[: MAX_PROBLEMS + 1].tolist():
            cause = f"{self._cell(column, row)} is not {expected}"
            self.problems.append(Problem(self._origin.file, cause, int(self.lines[row])))


def read_table(document: Document, header: Header) -> Table:
    problems: list[Problem] = []
    if columns := _regular_columns(body_of(document, header), header):
        lines = np.arange(len(columns[0]), dtype=np.int64) + header.line + 1
        named = {name: cells for name, cells in zip(header.columns, columns, strict=True) if name}
    else:
        rows = list(read_rows(document, header, problems))
        lines = np.array([line for line, _ in rows], dtype=np.int64)
        names = dict.fromkeys(chain(filter(None, header.columns), *(row for _, row in rows)))
        named = {
            name: pa.array([row.get(name, "") for _, row in rows], pa.string()) for name in names
        }
    return Table(named, lines, document.origin, problems)


def _regular_columns(body: memoryview, header: Header) -> list[pa.Array]:
    """The columns, if each line is one full row; otherwise nothing."""
    names = [str(index) for index in range(len(header.columns))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return []
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    newlines = np.count_nonzero(np.frombuffer(body, np.uint8)[:-1] == ord("\n"))
    is_regular = len(table) == newlines + 1 and not _has_odd_row(columns)
    has_spaced_quotes = b' "' in (head := bytes(body[: 1 << 16])) and re.search(
        rb'[,;\t|] +"', head
    )
    return columns if is_regular and not has_spaced_quotes else []


def _has_odd_row(columns: list[pa.Array]) -> bool:
    """A comment, an empty row, or a row without a number, which may be another header."""
    with suppress(pa.ArrowInvalid):
        if np.isfinite(_floats(columns[0])).all():
            return False
    rows = np.flatnonzero(_matches(columns[0], r"^(\D|$)"))
    if _matches(columns[0].take(rows), "^(#|$)").any():
        return True
    for column in columns[1:]:
        rows = rows[_matches(column.take(rows), r"^(\D|$)")]
    return bool(len(rows))


def _decimal_mark(cells: pa.Array) -> str:
    """The mark that most of the cells with only one reading use, or ""."""
    if not (marked := _matches(cells, "[.,]")).any():
        return ""
    telling = marked & ~_matches(cells, _EITHER)
    dots, commas = (int((telling & _matches(cells, _SPELLED[mark])).sum()) for mark in ".,")
    return "" if dots == commas else "." if dots > commas else ","


def _matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return _flags(pc.match_substring_regex(cells, pattern))


def _flags(flags: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=np.bool_)


def _floats(cells: pa.Array, scale: float = 1.0) -> NDArray[np.float64]:
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.asarray(values * scale, dtype=np.float64)
