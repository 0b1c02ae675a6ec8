"""Lays the levels out by kind of part, a row for each reading, and rolls them up."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.model.readings import MEMBERS, READINGS, Combination, RollUp, Sampled
from graphsvc.readings.levels import Cells, Level

Columns: TypeAlias = NDArray[np.intp]
_Places: TypeAlias = dict[str, tuple[Columns, Columns]]  # by kind: rows of a level, their columns

_OWNERS = {"gpu": "host", "nic": "host", "port": "switch"}
_NOWHERE = -1


class Table:
    """A part keeps its column for good, so that a cycle's work is on arrays and not on names."""

    def __init__(self) -> None:
        self.names: dict[str, list[str]] = {kind: [] for kind in READINGS}
        self._column_of: dict[str, int] = {}
        self._owners = {kind: np.empty(0, np.intp) for kind in _OWNERS}
        self._racks = np.empty(0, np.intp)  # of each host
        self._placed: Mapping[str, str] = {}
        self._places: dict[Sampled, tuple[list[str], _Places]] = {}

    def columns(self, kind: str, parts: Iterable[str]) -> Columns:
        known, listed = self._column_of, self.names[kind]
        parts = list(parts)
        new = [part for part in dict.fromkeys(parts) if part not in known]
        known.update(zip(new, range(len(listed), len(listed) + len(new)), strict=True))
        listed += new
        if new and (owner := _OWNERS.get(kind)):
            owners = self.columns(owner, (f"{owner}/{names.owner_of(part)}" for part in new))
            self._owners[kind] = np.concatenate((self._owners[kind], owners))
        return np.fromiter(map(known.__getitem__, parts), np.intp, len(parts))

    def place_hosts(self, racks: Mapping[str, str]) -> None:
        if racks is self._placed or racks == self._placed:
            return
        self._placed, hosts = racks, self.columns("host", racks)
        self._racks = np.full(len(self.names["host"]), _NOWHERE)
        self._racks[hosts] = self.columns("rack", racks.values())

    def fill(self, levels: Mapping[Sampled, Level], unknown_gpus: list[str]) -> dict[str, Cells]:
        """By kind, rounded as they are stored."""
        places = {source: self._place(source, level.parts) for source, level in levels.items()}
        left_out = self.columns("gpu", unknown_gpus)
        rows: dict[str, dict[str, Cells]] = {}
        for kind, readings in READINGS.items():
            rows[kind] = {}
            for reading in readings.values():
                source, row = reading.source, np.full(len(self.names[kind]), np.nan, np.float32)
                if isinstance(source, RollUp):
                    member = next(each for each in MEMBERS[kind] if source.of in rows[each])
                    values = rows[member][source.of]
                    if source.by == "count":
                        values = reduce(np.fmax, rows[member].values())
                    _roll_up(values, self._within(member, kind), source.by, row)
                elif source in places and kind in places[source]:
                    chosen, columns = places[source][kind]
                    row[columns] = levels[source].values[chosen]
                    if kind == "gpu":
                        row[left_out] = np.nan
                rows[kind][reading.name] = row.round(reading.digits)
        return {kind: np.stack(list(each.values())) for kind, each in rows.items()}

    def _within(self, member: str, kind: str) -> Columns:
        if kind != "rack":
            return self._owners[member]
        unplaced = np.full(len(self.names["host"]) - len(self._racks), _NOWHERE)
        return np.concatenate((self._racks, unplaced))[self._owners[member]]

    def _place(self, source: Sampled, parts: list[str]) -> _Places:
        # Its own last list comes first. A device's other signals mostly list the same parts.
        for known, places in filter(None, (self._places.get(source), *self._places.values())):
            if known is parts or known == parts:
                self._places[source] = parts, places
                return places
        rows: dict[str, list[int]] = {}
        for row, part in enumerate(parts):
            rows.setdefault(names.kind_of(part), []).append(row)
        places = {
            kind: (np.array(chosen), self.columns(kind, map(parts.__getitem__, chosen)))
            for kind, chosen in rows.items()
            if kind in READINGS
        }
        self._places[source] = parts, places
        return places


def _roll_up(values: Cells, owners: Columns, by: Combination, into: Cells) -> None:
    """An owner none of whose members is known stays unknown."""
    known = ~np.isnan(values) & (owners != _NOWHERE)
    if not known.all():
        values, owners = values[known], owners[known]
    counts = np.bincount(owners, minlength=len(into))
    if by == "max":
        into[:] = -np.inf
        np.maximum.at(into, owners, values)
    elif by == "count":
        into[:] = counts
    else:
        sums = np.bincount(owners, values == 0 if by == "zeros" else values, len(into))
        into[:] = sums / np.maximum(counts, 1) if by == "mean" else sums
    into[counts == 0] = np.nan
