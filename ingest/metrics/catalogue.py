"""Works out what each series of a response means, and remembers it for the next response.

A response nearly always lists the same series as an earlier one. Its `Layout` is then found by
one hash of all its names and labels, and only the values are read. Otherwise each distinct set of
labels is parsed once, and remembered by its hash.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest as _digest  # the same in every process, as `hash` is not

from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.ingest.metrics.devices import records_of
from graphsvc.ingest.metrics.labels import Labels
from graphsvc.ingest.metrics.meaning import (
    Group,
    Meaning,
    Naming,
    is_relayed,
    meaning_of,
    naming_of,
)
from graphsvc.ingest.metrics.samples import in_signal_units
from graphsvc.ingest.metrics.table import Metric, Table
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model.records import Problem, Records, SeriesBatch, SeriesKey

T = TypeVar("T")
_Kept = Meaning | SeriesKey  # most labels mean only a key, which then takes less memory alone

MAX_LABEL_SETS = 2_500_000
MAX_MEANINGS = 1_000_000
MAX_LAYOUT_SERIES = 6_000_000
_LAYOUT_OVERHEAD = 200  # a layout of no series costs about as much as so many series


class Heads(NamedTuple):
    """The series of a response: for each, a place in `names` and a place in `label_sets`."""

    names: list[str]
    name_of: NDArray[np.int32]
    label_sets: pa.Array
    label_set_of: NDArray[np.int32]
    read_labels: Callable[[bytes], Labels]


class _Block(NamedTuple):
    metric: Metric
    keys: list[SeriesKey]
    rows: NDArray[np.int32] | slice
    totals_from: NDArray[np.intp] | None  # with `total_over`, where each key's rows begin


@dataclass
class _Devices:
    """What the labels of some groups describe."""

    groups: list[Group]  # held, so that the catalogue goes on finding them
    records: Records
    counts: dict[str, int]


@dataclass(slots=True)
class Layout:
    series: int
    blocks: list[_Block]
    devices: _Devices
    causes: list[str]
    # Of a text scrape: the lines with malformed labels, and each other line's series.
    malformed: NDArray[np.intp] | None = None
    series_of: NDArray[np.intp] | None = None

    def parsed(self, format: str, times: scan.Floats, matrix: scan.Floats, file: str) -> Parsed:
        known = self.devices.records
        records = Records(hosts=known.hosts, gpus=known.gpus, nics=known.nics, cables=known.cables)
        records.series = [_batch(block, times, matrix) for block in self.blocks]
        records.problems = [Problem(file, cause) for cause in self.causes]
        return Parsed(format, records, {"series": self.series, **self.devices.counts})


def _batch(block: _Block, times: scan.Floats, matrix: scan.Floats) -> SeriesBatch:
    values = in_signal_units(matrix[block.rows], block.metric)
    if block.totals_from is not None:
        known = np.logical_or.reduceat(~np.isnan(values), block.totals_from)
        values = np.where(known, np.add.reduceat(np.nan_to_num(values), block.totals_from), np.nan)
    return SeriesBatch(block.metric.signal, block.keys, times, values)


class _SharedList(list[Any]):
    """Unlike a plain list, it can be held weakly."""


class Catalogue:
    def __init__(self, extra: Sequence[Metric]) -> None:
        self._table = Table(extra)
        self._layouts: dict[Hashable, Layout] = {}  # the least recently used first
        self._layout_series = 0
        self._meanings: dict[Naming, dict[int, _Kept]] = {}  # by the hash of the labels
        self._interned: dict[_Kept, _Kept] = {}
        # These last as long as a layout, or a caller, uses them.
        self._groups: WeakValueDictionary[Hashable, Group] = WeakValueDictionary()
        self._devices: WeakValueDictionary[Hashable, _Devices] = WeakValueDictionary()
        self._lists: WeakValueDictionary[Hashable, _SharedList] = WeakValueDictionary()

    def layout(self, digest: int, origin: Origin, build: Callable[[], Layout]) -> Layout:
        key = (digest, origin.host, origin.switch)
        layout = self._layouts.pop(key, None)
        if layout is None:
            with collector_paused():
                layout = build()
            self._layout_series += _weight(layout)
            while self._layouts and self._layout_series > MAX_LAYOUT_SERIES:
                self._layout_series -= _weight(self._layouts.pop(next(iter(self._layouts))))
        self._layouts[key] = layout
        return layout

    def build(self, heads: Heads, origin: Origin) -> Layout:
        label_sets = sum(map(len, self._meanings.values()))
        if label_sets > MAX_LABEL_SETS or len(self._interned) > MAX_MEANINGS:
            self._meanings, self._interned = {}, {}
        blocks, causes, groups = [], [], dict[Group, None]()
        for name, rows in _by_name(heads):
            if not name:
                causes.append(f"{len(rows)} series have no __name__; query bare metrics")
            for metric, term in self._table.rows_for(name) if name else ():
                group = self._group(naming_of(metric, name, origin), heads, rows)
                groups[group] = None
                if group.nameless:
                    causes.append(_nameless(group.nameless, name, metric.part))
                if metric.signal and group.keys:
                    if term not in group.lists:
                        group.lists[term] = self._shared(group.keys_with(term))
                    chosen = _as_slice(rows[group.places])
                    blocks.append(_Block(metric, group.lists[term], chosen, group.totals_from))
        devices = self._devices.get(tuple(groups)) or self._describe(list(groups))
        self._devices[tuple(groups)] = devices
        return Layout(len(heads.name_of), blocks, devices, _summarised(causes))

    def _group(self, naming: Naming, heads: Heads, rows: NDArray[np.int32]) -> Group:
        texts = scan.take(heads.label_sets, heads.label_set_of[rows])
        mark = (naming, len(rows), _digest(scan.packed(texts)[0]))
        if group := self._groups.get(mark):
            return group
        known = self._meanings.setdefault(naming, {})
        meanings = []
        for text in texts.to_pylist():
            if (kept := known.get(digest := _digest(text))) is None:
                meaning = meaning_of(naming, heads.read_labels(text))
                kept = meaning if meaning.device or meaning.addend else meaning.key or meaning
                kept = known[digest] = self._interned.setdefault(kept, kept)
            meanings.append(kept if isinstance(kept, Meaning) else Meaning(kept))
        group = self._groups[mark] = Group(meanings, bool(naming.total_over))
        return group

    def _describe(self, groups: list[Group]) -> _Devices:
        found = records_of(each for group in groups for each in group.devices)
        for name in ("hosts", "gpus", "nics", "cables"):
            setattr(found, name, self._shared(getattr(found, name), name))
        parts = [key.part for group in groups for key in group.keys]
        counts = {
            "hosts": len({part.owner for part in parts if part.kind != "port"} - {""}),
            "gpus": len(found.gpus),
            "nics": len(found.nics),
            "switches": len({part.uid or part.owner for part in parts if part.kind == "port"}),
            "links": len(found.cables),
        }
        return _Devices(groups, found, {name: count for name, count in counts.items() if count})

    def _shared(self, items: list[T], kind: str = "keys") -> list[T]:
        """The list that was handed out before, if it is equal to this one."""
        mark = (kind, len(items), repr(items[:: len(items) // 4 + 1]))
        known = self._lists.get(mark)
        if known != items:
            known = self._lists[mark] = _SharedList(items)
        return known


def _by_name(heads: Heads) -> Iterator[tuple[str, NDArray[np.int32]]]:
    order = np.argsort(heads.name_of, kind="stable").astype(np.int32)
    bounds = np.searchsorted(heads.name_of[order], np.arange(len(heads.names) + 1)).tolist()
    for name, start, end in zip(heads.names, bounds, bounds[1:], strict=False):
        if start < end:
            yield name, order[start:end]


def _nameless(count: int, name: str, part: str) -> str:
    folder = "switches" if part == "port" else "hosts"
    if is_relayed(name):
        return (
            f"the labels of {count} series of {name} name no switch; have the OpenTelemetry "
            "collector make a label of the resource attribute net.host.name"
        )
    return (
        f"the labels of {count} series of {name} name no {part}; "
        f"add an instance label, or put the file in {folder}/<name>/"
    )


def _summarised(causes: list[str]) -> list[str]:
    if len(causes) < 2:
        return causes
    return [f"{causes[0]} (and likewise {len(causes) - 1} more metrics)"]


def _as_slice(rows: NDArray[np.int32]) -> NDArray[np.int32] | slice:
    return slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows


def _weight(layout: Layout) -> int:
    return layout.series + _LAYOUT_OVERHEAD
