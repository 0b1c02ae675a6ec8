"""Keeps the readings in the graph close to the samples, at a bounded cost."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphsvc.graph.database import Database
from graphsvc.graph.joined import Joined
from graphsvc.model.findings import Finding
from graphsvc.model.readings import READINGS, Reading
from graphsvc.readings.choosing import MOST_MOVES, Drift, share_out
from graphsvc.readings.levels import Cells, levels_of
from graphsvc.readings.table import Columns, Table
from graphsvc.scoring.observations import Observations

_BATCH = 10_000
_LARGEST = 2.0**62  # a broken exporter's number must still fit the graph's integers


class ReadingRecorder:
    """It learns what the graph holds at first, and again after a failure."""

    def __init__(self, database: Database, cluster: str, most_moves: int = MOST_MOVES) -> None:
        self._database, self._cluster, self._most_moves = database, cluster, most_moves
        self._state: tuple[Table, dict[str, Drift]] | None = None

    def record(
        self, seen: Observations, joined: Joined | None, findings: Iterable[Finding] = ()
    ) -> None:
        # Late metrics describe the time at which they end.
        at = min([seen.now, *seen.times[-1:].tolist()])
        state, self._state = self._state, None
        table, drifts = state or self._recall()
        table.place_hosts(joined.hosts.racks if joined else {})
        # An exporter that repeats itself says nothing of the present.
        frozen = [finding.part for finding in findings if finding.signal == "frozen"]
        values = table.fill(levels_of(seen), frozen)
        changed = {kind: drifts[kind].compare(values[kind]) for kind in READINGS}
        moved = {kind: len(drift.moved) for kind, drift in drifts.items()}
        turns = share_out(moved, self._most_moves)
        groups: list[dict[str, Any]] = []
        for kind, drift in drifts.items():
            columns = np.concatenate((changed[kind], drift.most_urgent(turns[kind])))
            for start in range(0, len(columns), _BATCH):
                if sum(len(group["names"]) for group in groups) >= _BATCH:
                    self._write(groups, at, None)
                    groups = []
                batch = np.sort(columns[start : start + _BATCH])
                groups.append(_group(kind, table.names[kind], values[kind], drift.stored, batch))
            drift.wrote(columns, values[kind])
        self._write(groups, at, sum(moved.values()) - sum(turns.values()))
        self._state = table, drifts

    def _write(self, groups: list[dict[str, Any]], at: float, waiting: int | None) -> None:
        self._database.write(
            "write/save_readings", cluster=self._cluster, groups=groups, at=at, waiting=waiting
        )

    def _recall(self) -> tuple[Table, dict[str, Drift]]:
        table, drifts = Table(), {kind: Drift(kind) for kind in READINGS}
        for kind, drift in drifts.items():
            (stored,) = self._database.read(
                "read/stored_readings",
                cluster=self._cluster,
                prefix=f"{kind}/",
                keys=list(READINGS[kind]),
            )
            columns = table.columns(kind, stored["names"])
            drift.widen(len(table.names[kind]))
            drift.stored[:, columns] = np.array(stored["values"], np.float32)
        return table, drifts


def _group(
    kind: str, parts: list[str], values: Cells, stored: Cells, columns: Columns
) -> dict[str, Any]:
    """Leaves out a reading that none of these parts has to change."""
    new, old = values[:, columns], stored[:, columns]
    differing = [
        (reading, row)
        for reading, row, before in zip(READINGS[kind].values(), new, old, strict=True)
        if not np.array_equal(row, before, equal_nan=True)
    ]
    return {
        "names": [parts[column] for column in columns.tolist()],
        "known": (~np.isnan(new).all(axis=0)).tolist(),
        "readings": [[reading.name, _listed(reading, row)] for reading, row in differing],
    }


def _listed(reading: Reading, row: Cells) -> list[float | None]:
    exact = np.nan_to_num(row.astype(np.float64)).clip(-_LARGEST, _LARGEST)
    numbers = exact.round(reading.digits) if reading.digits else exact.astype(np.int64)
    boxed = numbers.astype(object)
    boxed[np.isnan(row)] = None
    listed: list[float | None] = boxed.tolist()
    return listed
