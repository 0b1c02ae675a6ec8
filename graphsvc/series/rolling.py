"""A matrix with one row a slot, which rolls forward without copying, and keeps zeros for nothing.

Most of a cluster's series are error counters, whose rates are nearly all zero. A page of memory
that holds only zeros is given back to the system, and still reads as zeros.
"""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.float32]

_CELL_BYTES = 4
_PAGE = mmap.PAGESIZE // _CELL_BYTES  # cells


class Rolling:
    """`cells` slides through room for twice its rows. Only the pages in use take up memory."""

    def __init__(self, length: int, width: int) -> None:
        """It is all zeros."""
        self._length, self._width, self._start = length, width, 0
        pages = 2 * length * width // _PAGE + 1
        self._memory = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # only Linux has huge pages, and not every one
            self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        self._room = np.frombuffer(self._memory, np.float32)

    @classmethod
    def of(cls, length: int, width: int, rows: Iterable[Cells] = ()) -> "Rolling":
        """What the rows leave out is NaN."""
        rolling, given = cls(length, width), iter(rows)
        for number, row in enumerate(rolling.cells):
            known = next(given, row[:0])
            row[: len(known)], row[len(known) :] = known, np.nan
            rolling.thin(number, number + 1)
        return rolling

    def __reduce__(self) -> tuple[Any, ...]:
        first, cells = self._start, self.cells.ravel()
        runs = (
            (max(0, start - first), max(0, end - first))
            for start, end in self._runs(first, first + len(cells), zero=False)
        )
        return _restored, (self._length, self._width, [(a, cells[a:b]) for a, b in runs])

    @property
    def cells(self) -> Cells:
        end = self._start + self._length * self._width
        return self._room[self._start : end].reshape(self._length, self._width)

    def advance(self, by: int) -> None:
        """The new rows are NaN."""
        start = self._start + by * self._width
        if start > self._length * self._width:
            vars(self).update(vars(Rolling.of(self._length, self._width, self.cells[by:])))
            return
        self._give_back(self._start // _PAGE * _PAGE, start // _PAGE * _PAGE)
        self._start = start
        self.cells[-by:] = np.nan

    def thin(self, first_row: int, end_row: int) -> None:
        """Call it on the rows that have been written to."""
        first, end = (self._start + row * self._width for row in (first_row, end_row))
        for run in self._runs(first, end, zero=True) if end - first >= _PAGE else ():
            self._give_back(*run)

    def _runs(self, first: int, end: int, *, zero: bool) -> Iterator[tuple[int, int]]:
        """Whole pages around those cells, that hold only zeros or else something more."""
        first, end = first // _PAGE * _PAGE, -(-end // _PAGE) * _PAGE
        pages = self._room[first:end].view(np.uint64).reshape(-1, _PAGE // 2)
        is_chosen = (pages.max(axis=1) == 0) == zero
        edges = first + _PAGE * np.flatnonzero(np.diff(is_chosen, prepend=False, append=False))
        return zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)

    def _give_back(self, first: int, end: int) -> None:
        if first < end:
            self._memory.madvise(
                mmap.MADV_DONTNEED, first * _CELL_BYTES, (end - first) * _CELL_BYTES
            )


def _restored(length: int, width: int, runs: list[tuple[int, Cells]]) -> Rolling:
    rolling = Rolling(length, width)
    cells = rolling.cells.ravel()
    for start, run in runs:
        cells[start : start + len(run)] = run
    return rolling
