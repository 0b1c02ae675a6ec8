"""Works out what each series of a response means, and remembers it for the next response.

A response nearly always lists the same series as an earlier one. Its `Layout` is then found by
one hash of all its names and labels, and only the values are read. Otherwise each distinct set of
labels is parsed once, and remembered by its hash.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.devices import Device, device_of, records_of
from graphsvc.ingest.metrics.labels import Labels, first, part_of_kind
from graphsvc.ingest.metrics.samples import in_signal_units
from graphsvc.ingest.metrics.table import Metric, Table
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model.records import Problem, Records, SeriesBatch, SeriesKey

T = TypeVar("T")

MAX_LABEL_SETS = 1_500_000
MAX_LAYOUT_SERIES = 6_000_000
_LAYOUT_OVERHEAD = 200  # a layout of no series costs about as much as so many series
_LUSTRE_TARGET = re.compile(r"-(?:MDT|OST)[0-9a-f]{4}$")


class Heads(NamedTuple):
    """The series of a response: for each, a place in `names` and a place in `label_sets`."""

    names: list[str]
    name_of: NDArray[np.int32]
    label_sets: pa.Array
    label_set_of: NDArray[np.int32]
    read_labels: Callable[[bytes], Labels]


class _Naming(NamedTuple):
    """All that decides what labels mean. Most metrics of one exporter share it."""

    part: str
    owner: tuple[str, ...]
    local: tuple[str, ...]
    lane: tuple[str, ...]
    total_over: tuple[str, ...]
    where: tuple[tuple[str, str], ...]
    is_netdev: bool
    default_owner: str


class _Meaning(NamedTuple):
    key: SeriesKey | None
    device: Device | None = None
    addend: int = 0  # tells apart the series that `total_over` adds up


_FILTERED, _NAMELESS = _Meaning(None), _Meaning(None)


class _Block(NamedTuple):
    metric: Metric
    keys: list[SeriesKey]
    rows: NDArray[np.int32] | slice
    totals_from: NDArray[np.intp] | None  # with `total_over`, where each key's rows begin


@dataclass(slots=True)
class Layout:
    blocks: list[_Block] = field(default_factory=list)
    records: Records = field(default_factory=Records)
    counts: dict[str, int] = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)
    # Of a text scrape: the lines with malformed labels, and each other line's series.
    malformed: NDArray[np.intp] | None = None
    series_of: NDArray[np.intp] | None = None

    def parsed(self, format: str, times: scan.Floats, matrix: scan.Floats, file: str) -> Parsed:
        series = [_batch(block, times, matrix) for block in self.blocks] if len(times) else []
        problems = [Problem(file, cause) for cause in self.causes]
        return Parsed(
            format,
            replace(_own_lists(self.records), series=series, problems=problems),
            dict(self.counts),
        )


def _own_lists(shared: Records) -> Records:
    return Records(hosts=shared.hosts, gpus=shared.gpus, nics=shared.nics, cables=shared.cables)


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
        self._meanings: dict[_Naming, dict[int, _Meaning]] = {}
        self._lists: WeakValueDictionary[Hashable, _SharedList] = WeakValueDictionary()

    def layout(self, digest: int, origin: Origin, build: Callable[[], Layout]) -> Layout:
        key = (digest, origin.host, origin.switch)
        layout = self._layouts.pop(key, None)
        if layout is None:
            layout = build()
            self._layout_series += _weight(layout)
            while self._layouts and self._layout_series > MAX_LAYOUT_SERIES:
                self._layout_series -= _weight(self._layouts.pop(next(iter(self._layouts))))
        self._layouts[key] = layout
        return layout

    def build(self, heads: Heads, origin: Origin) -> Layout:
        if sum(map(len, self._meanings.values())) > MAX_LABEL_SETS:
            self._meanings.clear()
        layout = Layout()
        groups: dict[tuple[_Naming, bytes], _Group] = {}
        order = np.argsort(heads.name_of, kind="stable").astype(np.int32)
        bounds = np.searchsorted(heads.name_of[order], np.arange(len(heads.names) + 1))
        for name, start, end in zip(heads.names, bounds[:-1], bounds[1:], strict=True):
            rows = order[start:end]
            if not name and len(rows):
                layout.causes.append(f"{len(rows)} series have no __name__; query bare metrics")
            for metric, term in self._table.rows_for(name) if name and len(rows) else ():
                naming, sets = _naming(metric, name, origin), heads.label_set_of[rows]
                if (group := groups.get((naming, sets.tobytes()))) is None:
                    group = _Group(self._meanings_of(naming, heads, sets), bool(naming.total_over))
                    groups[naming, sets.tobytes()] = group
                if group.nameless:
                    layout.causes.append(_nameless(group.nameless, name, metric.part))
                if metric.signal and group.keys:
                    keys = self._shared(group.keys_with(term))
                    chosen = _as_slice(rows[group.places])
                    layout.blocks.append(_Block(metric, keys, chosen, group.totals_from))
        self._describe(layout, list(groups.values()))
        layout.counts = {"series": len(heads.name_of), **layout.counts}
        layout.causes[:] = _summarised(layout.causes)
        return layout

    def _meanings_of(
        self, naming: _Naming, heads: Heads, sets: NDArray[np.int32]
    ) -> list[_Meaning]:
        known = self._meanings.setdefault(naming, {})
        meanings = []
        for text in heads.label_sets.take(sets).to_pylist():
            if (meaning := known.get(hash(text))) is None:
                meaning = known[hash(text)] = _meaning(naming, heads.read_labels(text))
            meanings.append(meaning)
        return meanings

    def _describe(self, layout: Layout, groups: list["_Group"]) -> None:
        found = records_of(dict.fromkeys(each for group in groups for each in group.devices))
        for name in ("hosts", "gpus", "nics", "cables"):
            setattr(layout.records, name, self._shared(getattr(found, name), name))
        parts = {key.part for group in groups for key in group.keys}
        hosts = {part.owner for part in parts if part.kind != "port"}
        hosts |= {each.host for each in found.nics}
        switches = {part.uid or part.owner for part in parts if part.kind == "port"}
        counts = {
            "hosts": len(hosts - {""}),
            "gpus": len(found.gpus),
            "nics": len(found.nics),
            "switches": len(switches),
            "links": len(found.cables),
        }
        layout.counts = {name: count for name, count in counts.items() if count}

    def _shared(self, items: list[T], kind: str = "keys") -> list[T]:
        """The list that was handed out before, if it is equal to this one."""
        mark = (kind, len(items), hash(repr(items[:: len(items) // 4 + 1])))
        known = self._lists.get(mark)
        if known != items:
            known = self._lists[mark] = _SharedList(items)
        return known


class _Group:
    """The series of one metric. Another metric with the same labels uses the same group."""

    def __init__(self, meanings: list[_Meaning], adds_up: bool) -> None:
        self.nameless = sum(each is _NAMELESS for each in meanings)
        self.devices = [each.device for each in meanings if each.device]
        self.keys = [each.key for each in meanings if each.key]
        self.places = np.flatnonzero([each.key is not None for each in meanings])
        self.totals_from: NDArray[np.intp] | None = None
        self._with_term = {"": self.keys}
        if adds_up and self.keys:
            self._add_up(meanings)

    def _add_up(self, meanings: list[_Meaning]) -> None:
        addends: dict[SeriesKey, dict[int, int]] = {}
        for place, each in enumerate(meanings):
            if each.key:
                addends.setdefault(each.key, {})[each.addend] = place
        self.keys[:] = addends
        self.places = np.array([place for each in addends.values() for place in each.values()])
        self.totals_from = np.cumsum([0, *map(len, addends.values())])[:-1]

    def keys_with(self, term: str) -> list[SeriesKey]:
        if term not in self._with_term:
            self._with_term[term] = [
                SeriesKey(part, f"{term}/{lane}" if lane else term) for part, lane in self.keys
            ]
        return self._with_term[term]


def _naming(metric: Metric, name: str, origin: Origin) -> _Naming:
    return _Naming(
        metric.part,
        metric.owner,
        metric.local,
        metric.lane,
        metric.total_over,
        tuple(metric.where.items()),
        name.startswith(("node_ethtool_", "node_network_")),
        origin.switch if metric.part == "port" else origin.host,
    )


def _meaning(naming: _Naming, labels: Labels) -> _Meaning:
    for label, pattern in naming.where:
        if not re.fullmatch(pattern, labels.get(label, "")):
            return _FILTERED
    part = part_of_kind(naming.part, labels, naming.owner, naming.local, naming.default_owner)
    if part is None:
        return _NAMELESS
    lane = [_LUSTRE_TARGET.sub("", labels[label]) for label in naming.lane if labels.get(label)]
    # Port 1 is left out, so that the lane is the same in sources that name no port.
    if part.kind == "nic" and (port := first(labels, ("port", "local_port"))) not in ("", "1"):
        lane.append(port)
    addend = hash(tuple(map(labels.get, naming.total_over))) if naming.total_over else 0
    device = device_of(part, labels, naming.is_netdev)
    return _Meaning(SeriesKey(part, "/".join(lane)), device, addend)


def _nameless(count: int, name: str, part: str) -> str:
    folder = "switches" if part == "port" else "hosts"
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
    return layout.counts["series"] + _LAYOUT_OVERHEAD
