"""Exact intervals and tests for counts of failures."""

from collections.abc import Sequence

import numpy as np
from scipy import special

SIGNIFICANCE = 0.05
_TAIL = SIGNIFICANCE / 2


def poisson_interval(count: int) -> tuple[float, float]:
    """Garwood's 95% interval for the mean behind an observed count."""
    low = special.gammaincinv(count, _TAIL) if count else 0.0
    return float(low), float(special.gammaincinv(count + 1, 1 - _TAIL))


def excess_p_value(count: int, total: int, share: float) -> float:
    """The chance that a group with this share of the exposure has so many of all failures."""
    return float(special.bdtrc(count - 1, total, share)) if count else 1.0


def ratio_interval(count: int, total: int, share: float) -> tuple[float, float | None]:
    """The exact 95% interval of a group's rate over the rest's. None is no upper bound."""
    odds, rest = share / (1 - share), total - count
    low = float(special.betaincinv(count, rest + 1, _TAIL)) if count else 0.0
    if not rest:
        return low / (1 - low) / odds, None
    high = float(special.betaincinv(count + 1, rest, 1 - _TAIL))
    return low / (1 - low) / odds, high / (1 - high) / odds


def holm(p_values: Sequence[float], tests: int = 0) -> list[float]:
    """Corrects for making many comparisons. `tests` also counts those that are not listed."""
    order = np.argsort(p_values)
    remaining = max(tests, len(order)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * remaining)
    return [min(1.0, float(each)) for each in adjusted]
