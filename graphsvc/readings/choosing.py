"""Chooses the parts whose readings a cycle writes, since the graph cannot take them all."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from graphsvc.model.readings import READINGS
from graphsvc.readings.levels import Cells
from graphsvc.readings.table import Columns

MOST_MOVES = 2000  # parts a cycle
_WORST = 20  # for each reading that can be bad, so many of the worst parts never wait
# How the kinds share a cycle. What one does not need goes to the others.
_SHARES = {"gpu": 6, "host": 2, "rack": 1, "switch": 1, "nic": 1, "port": 1}


class Drift:
    """What the graph holds for the parts of one kind, and how far that is from the truth."""

    def __init__(self, kind: str) -> None:
        self._readings = list(READINGS[kind].values())
        # A little less, so that a move of exactly one band counts despite rounding.
        self._bands = np.array([[0.999 * each.band] for each in self._readings], np.float32)
        self._shares = np.array([[each.band_share] for each in self._readings], np.float32)
        self.stored: Cells = np.empty((len(self._readings), 0), np.float32)
        self._urgency: Cells = np.empty(0, np.float32)
        self.moved: Columns = np.empty(0, np.intp)

    def widen(self, parts: int) -> None:
        if more := parts - self.stored.shape[1]:
            self.stored = np.pad(self.stored, ((0, 0), (0, more)), constant_values=np.nan)
            self._urgency = np.pad(self._urgency, (0, more))

    def compare(self, values: Cells) -> Columns:
        """Returns the parts that gained or lost a reading. Those never wait."""
        self.widen(values.shape[1])
        stored = self.stored
        changed = (np.isnan(values) != np.isnan(stored)).any(axis=0)
        moves = np.abs(values - stored) / np.maximum(self._bands, self._shares * np.abs(stored))
        # Zero is worth telling from a little: the GPU is idle, or the errors have stopped.
        moves[(values == 0) & (stored > 0)] += 1
        largest = np.fmax.reduce(moves, axis=0)
        waits = (largest >= 1) & ~changed
        # A move counts again in each cycle that it waits, so that a small one gets its turn.
        self._urgency = np.where(waits, self._urgency + largest, np.float32(0))
        self.moved = np.flatnonzero(waits)
        self._favour_the_worst(values, moves >= 1)
        return np.flatnonzero(changed)

    def most_urgent(self, count: int) -> Columns:
        return self.moved[_largest(self._urgency[self.moved], count)]

    def wrote(self, columns: Columns, values: Cells) -> None:
        self.stored[:, columns], self._urgency[columns] = values[:, columns], 0

    def _favour_the_worst(self, values: Cells, beyond: NDArray[np.bool_]) -> None:
        """When a large job starts every GPU warms, and the hottest must not queue behind them."""
        for reading, row, has_moved in zip(self._readings, values, beyond, strict=True):
            if reading.bad != "none":
                moved = self.moved[has_moved[self.moved]]
                badness = row[moved] if reading.bad == "high" else -row[moved]
                self._urgency[moved[_largest(badness, _WORST)]] = np.inf


def share_out(wanted: Mapping[str, int], most: int) -> dict[str, int]:
    """How many parts of each kind are written."""
    given, shares = {}, sum(_SHARES[kind] for kind in wanted)
    for kind in sorted(wanted, key=lambda kind: wanted[kind] / _SHARES[kind]):
        given[kind] = min(wanted[kind], most * _SHARES[kind] // shares)
        most, shares = most - given[kind], shares - _SHARES[kind]
    return given


def _largest(values: Cells, count: int) -> Columns:
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]
