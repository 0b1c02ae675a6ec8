"""Combines the columns of a matrix in groups. NaN is ignored, unless the whole group is NaN."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.model.signals import Signal

Combine: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]


class Folding:
    """`groups` gives each column's group; every number from 0 to the largest must occur."""

    def __init__(self, groups: NDArray[np.intp]) -> None:
        order = np.argsort(groups, kind="stable")
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        self.firsts = order[starts]
        self.is_identity = np.array_equal(groups, np.arange(len(groups)))
        # Round n brings in the nth column of every group that has so many.
        self._rounds: list[tuple[NDArray[np.intp] | slice, NDArray[np.intp]]] = []
        sizes = np.diff(starts, append=len(groups))
        larger = np.flatnonzero(sizes > 1)
        while len(larger):
            nth = len(self._rounds) + 1
            targets = slice(None) if len(larger) == len(starts) else larger
            self._rounds.append((targets, order[starts[larger] + nth]))
            larger = larger[sizes[larger] > nth + 1]

    def apply(self, matrix: NDArray[Any], combine: Combine) -> NDArray[Any]:
        if self.is_identity:
            return matrix
        folded = matrix.take(self.firsts, axis=1)
        for targets, columns in self._rounds:
            folded[:, targets] = combine(folded[:, targets], matrix.take(columns, axis=1))
        return folded


def across_lanes(signal: Signal) -> Combine:
    if signal.counter:
        return _sum
    return across_repeats(signal) if signal.bad != "low" else np.fmin


def across_repeats(signal: Signal) -> Combine:
    """For the same series from two sources, or once for each MIG instance or job."""
    return _either if signal.unit == "mask" else np.fmax


def _sum(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    total: NDArray[Any] = one + other
    np.fmax(one, other, out=total, where=np.isnan(total))
    return total


def _either(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    larger: NDArray[Any] = np.fmax(one, other)
    with np.errstate(invalid="ignore"):
        bits = larger.astype(np.int64) | np.fmin(one, other).astype(np.int64)
    np.copyto(larger, bits, where=~np.isnan(larger))
    return larger
