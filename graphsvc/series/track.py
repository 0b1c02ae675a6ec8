"""One signal's share of the window: a column for each series, and their sum or worst by part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from graphsvc.model.records import PartRef, SeriesKey
from graphsvc.model.signals import Signal
from graphsvc.series import slots
from graphsvc.series.folding import Folding, across_lanes, across_repeats
from graphsvc.series.rolling import Rolling
from graphsvc.series.slots import Columns, Floats, Run, Slots

Resolve: TypeAlias = Callable[[PartRef], str | None]

LONGEST_HOLD_S = 300.0  # as in Prometheus, an older sample says nothing about the present
_PLACEMENT_LIFE = 10  # slots for which an unused list of keys is remembered
_GROWTH = 1.125


@dataclass(slots=True)
class _Placement:
    """Where the rows of one list of keys go."""

    keys: list[SeriesKey]  # held, so that no other list can take its id
    rows: Columns | slice  # those whose part is known
    repeats: Folding | None
    columns: Run
    used: int


@dataclass(slots=True)
class _Grouping:
    parts: list[str]
    row_of: dict[str, int]
    repeats: Folding
    lanes: Folding
    rolling: Rolling | None  # None where each part has one series


class Track:
    def __init__(self, signal: Signal, step: float, length: int, last: int) -> None:
        self.signal = signal
        self._blank = slots.NEW_COUNTER if signal.counter else slots.NEW_GAUGE
        self._slots = Slots(Rolling(length, 0), self._blank[:, :0], last - length + 1, step)
        self._keys: list[SeriesKey] = []
        self._names: list[str] = []
        # Keys are found by their sorted hashes: a dict would take as much as a third of the cells.
        self._hashes, self._hash_columns = np.empty(0, np.int64), np.empty(0, np.int32)
        self._placements: dict[int, _Placement] = {}
        self._grouping: _Grouping | None = None
        self._changed_from = 0  # the first row of cells that the grouping has yet to take in

    def __len__(self) -> int:
        return len(self._keys)

    def __getstate__(self) -> dict[str, Any]:
        """Hashes and ids mean nothing to another process."""
        return vars(self) | {"_hashes": None, "_hash_columns": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        hashes = _hashes_of(self._keys)
        order = np.argsort(hashes).astype(np.int32)
        self._hashes, self._hash_columns = _shared(hashes[order]), _shared(order)
        self._placements = {id(each.keys): each for each in self._placements.values()}

    @property
    def keys(self) -> list[SeriesKey]:
        return self._keys

    @property
    def _last(self) -> int:
        return self._slots.first + len(self._slots.cells) - 1

    def add(
        self, keys: list[SeriesKey], times: Floats, values: NDArray[Any], resolve: Resolve
    ) -> None:
        """`times` are in steps, and `values` has one row a key."""
        placement = self._placements.get(id(keys))
        if placement is None:
            placement = self._placements[id(keys)] = self._place(keys, resolve)
        placement.used = self._last
        columns = placement.columns
        if not (isinstance(columns, slice) or len(columns)):
            return
        samples = np.ascontiguousarray(values[placement.rows].T, np.float64)
        samples = np.where(np.abs(samples) < 1e30, samples, np.nan)
        if placement.repeats:
            samples = placement.repeats.apply(samples, across_repeats(self.signal))
        previous = self._slots.state[slots.LAST_TIME][columns]
        resumed = np.isfinite(previous) & ~np.isnan(samples).all(axis=0)
        earliest = previous.min(initial=times[0], where=resumed)
        first_row = max(0, int(earliest) - self._slots.first)
        self._changed_from = min(self._changed_from, first_row)
        if self.signal.counter:
            self._slots.add_counters(columns, times, samples)
        else:
            self._slots.add_gauges(columns, times, samples, LONGEST_HOLD_S / self._slots.step)
        self._slots.rolling.thin(first_row, max(first_row, int(times[-1]) + 1 - self._slots.first))

    def advance(self, by: int) -> None:
        self._slots.rolling.advance(by)
        if self._grouping and self._grouping.rolling:
            self._grouping.rolling.advance(by)
        self._slots.first += by
        self._changed_from = max(0, self._changed_from - by)
        oldest = self._last - _PLACEMENT_LIFE
        self._placements = {at: each for at, each in self._placements.items() if each.used > oldest}
        alive = self._slots.state[slots.LAST_TIME, : len(self)] >= self._slots.first
        # A series that is still listed, though it never has a value, would only come back.
        for placement in self._placements.values() if not alive.all() else ():
            alive[placement.columns] |= placement.used >= self._slots.first
        self._keep(alive)

    def rename(self, resolve: Resolve) -> None:
        names = [resolve(key.part) or "" for key in self._keys]
        if names != self._names:
            self._names, self._grouping = names, None
            self._keep(np.array([bool(name) for name in names]))
        self._placements = {
            at: each for at, each in self._placements.items() if isinstance(each.rows, slice)
        }

    def by_part(self) -> tuple[list[str], dict[str, int], NDArray[np.float32], Floats | None]:
        """The parts, their rows, their values with one row a slot, and their counters' totals."""
        if self._grouping is None:
            self._grouping, self._changed_from = self._group(), 0
        grouping = self._grouping
        cells = self._slots.cells[:, : len(self)]
        if folded := grouping.rolling:
            for row in range(self._changed_from, len(cells)):
                folded.cells[row] = self._fold(grouping, cells[row])
                folded.thin(row, row + 1)
            cells, self._changed_from = folded.cells, len(cells)
        totals = None
        if self.signal.counter:
            totals = self._fold(grouping, self._slots.state[slots.LAST_VALUE, : len(self)])
        return grouping.parts, grouping.row_of, cells, totals

    def first_samples(self) -> tuple[list[str], Floats, Floats]:
        """For each series of a counter: its part, and the slot and the total that it began with."""
        times, totals = self._slots.state[slots.FIRST_TIME :, : len(self)]
        return self._names, np.where(np.isinf(times), np.nan, times - self._slots.first), totals

    def _fold(self, grouping: _Grouping, row: NDArray[Any]) -> NDArray[Any]:
        lanes = grouping.repeats.apply(row[None], across_repeats(self.signal))
        folded: NDArray[Any] = grouping.lanes.apply(lanes, across_lanes(self.signal))[0]
        return folded

    def _group(self) -> _Grouping:
        row_of = _rows_of(list(dict.fromkeys(self._names)))
        parts = row_of.parts
        if len(parts) == len(self):
            self._names, same = parts, Folding(np.empty(0, np.intp))
            return _Grouping(parts, row_of, same, same, None)
        rows = np.fromiter(map(row_of.__getitem__, self._names), np.intp, len(self))
        lane_of: dict[str, int] = {}
        lanes = np.array([lane_of.setdefault(key.lane, len(lane_of)) for key in self._keys])
        pairs, pair_of = np.unique(rows * len(lane_of) + lanes, return_inverse=True)
        if len(pairs) == len(self):
            pair_of = np.arange(len(self))
        repeats = Folding(pair_of)
        folded = Rolling(len(self._slots.cells), len(parts))
        return _Grouping(parts, row_of, repeats, Folding(rows[repeats.firsts]), folded)

    def _place(self, keys: list[SeriesKey], resolve: Resolve) -> _Placement:
        hashes = _hashes_of(keys)
        columns = self._find(hashes)
        if len(missing := np.flatnonzero(columns < 0)):
            firsts = np.sort(missing[np.unique(hashes[missing], return_index=True)[1]])
            named = [(row, name) for row in firsts.tolist() if (name := resolve(keys[row].part))]
            rows = [row for row, _ in named]
            self._append([keys[row] for row in rows], [name for _, name in named], hashes[rows])
            columns[missing] = self._find(hashes[missing])
        known = np.flatnonzero(columns >= 0)
        different, groups = np.unique(columns[known], return_inverse=True)
        repeats = Folding(groups) if len(different) < len(known) else None
        chosen = slice(None) if len(known) == len(keys) else known
        run = slots.as_run(different if repeats else columns[known])
        return _Placement(keys, chosen, repeats, run, 0)

    def _find(self, hashes: NDArray[np.int64]) -> Columns:
        if not len(self):
            return np.full(len(hashes), -1)
        places = np.minimum(np.searchsorted(self._hashes, hashes), len(self) - 1)
        return np.where(self._hashes[places] == hashes, self._hash_columns[places], np.intp(-1))

    def _append(self, keys: list[SeriesKey], names: list[str], hashes: NDArray[np.int64]) -> None:
        if not keys:
            return
        count, held = len(self), self._slots
        needed = count + len(keys)
        if needed > held.cells.shape[1]:
            capacity = max(needed, int(count * _GROWTH))
            state = np.repeat(self._blank, capacity, axis=1)
            state[:, :count] = held.state[:, :count]
            held.rolling, held.state = Rolling.of(len(held.cells), capacity, held.cells), state
        order = np.argsort(hashes)
        places = np.searchsorted(self._hashes, hashes[order])
        self._hashes = _shared(np.insert(self._hashes, places, hashes[order]))
        self._hash_columns = _shared(np.insert(self._hash_columns, places, order + count))
        self._keys += keys
        self._names = self._names + names  # the list may be shared
        self._grouping = None

    def _keep(self, alive: NDArray[np.bool_]) -> None:
        if alive.all():
            return
        kept, moved_to = np.flatnonzero(alive), np.cumsum(alive) - 1
        cells = self._slots.cells
        self._slots.rolling = Rolling.of(len(cells), len(kept), (row[kept] for row in cells))
        self._slots.state = self._slots.state.take(kept, axis=1)
        self._keys = [self._keys[column] for column in kept.tolist()]
        self._names = [self._names[column] for column in kept.tolist()]
        hashed = alive[self._hash_columns]
        self._hashes = self._hashes[hashed]
        self._hash_columns = moved_to[self._hash_columns[hashed]].astype(np.int32)
        self._placements = {
            at: each for at, each in self._placements.items() if alive[each.columns].all()
        }
        for placement in self._placements.values():
            placement.columns = slots.as_run(moved_to[placement.columns])
        self._grouping = None


class _RowOf(dict[str, int]):
    parts: list[str]


_ROWS: WeakValueDictionary[int, _RowOf] = WeakValueDictionary()
_INDEXES: WeakValueDictionary[bytes, NDArray[Any]] = WeakValueDictionary()


def _rows_of(parts: list[str]) -> _RowOf:
    """The signals of one exporter list the same parts, and so share what finds their rows."""
    known = _ROWS.get(mark := hash(tuple(parts)))
    if known is None or known.parts != parts:
        known = _ROWS[mark] = _RowOf(zip(parts, range(len(parts)), strict=True))
        known.parts = parts
    return known


def _shared(index: NDArray[Any]) -> NDArray[Any]:
    """They list the same keys too."""
    return _INDEXES.setdefault(xxh3_128_digest(index.data), index)


def _hashes_of(keys: list[SeriesKey]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, keys), np.int64, len(keys))
