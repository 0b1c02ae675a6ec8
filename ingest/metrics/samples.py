"""From loose samples to a matrix, and from an exporter's values to a signal's."""

import numpy as np
from numpy.typing import NDArray

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.scan import Floats
from graphsvc.model.signals import SIGNALS

LOOKBACK_S = 300.0  # as in Prometheus: an older sample no longer speaks for the present
_CELLS_A_SAMPLE, _FREE_CELLS = 8, 1 << 22

# DCGM's "blank", "not found", "not supported" and "no permission", as int32 and as double.
_BLANKS = (2147483632, 140737488355328)
_HUGE = 9.2e18  # from here up: DCGM's 64-bit blanks, and -1 printed without its sign
_FULL_COUNTER = 2.0**32 - 1  # a counter that merely passes this value loses one sample
_DARK_DBM = -40.0
# By unit. A sensor that is not fitted reads 0, and a failed read is often all ones.
_PLAUSIBLE = {
    "MHz": (1, 20_000),
    "°C": (0.5, 150),
    "W": (0.5, 60_000),
    "share": (0, 1.001),
    "MiB": (0, 1e7),
    "mask": (0, 0xFFFFFF),
    "code": (0, 9999),
    "flag": (0, 1),
    "lanes": (1, 32),
    "Gb/s": (1e-3, 1e5),
    "dBm": (_DARK_DBM, 30),
    "ratio": (0, 1),
    "rpm": (0, 60_000),
}


def in_signal_units(raw: Floats, metric: Metric) -> Floats:
    """A new array in which blanks, saturated counters and impossible values are NaN."""
    signal = SIGNALS.get(metric.signal)
    low, high = _PLAUSIBLE.get(signal.unit, (0, np.inf)) if signal else (-np.inf, np.inf)
    if low == _DARK_DBM:
        raw = np.maximum(raw, _DARK_DBM / metric.scale)
    known = np.abs(raw) < _HUGE
    if metric.part == "gpu" and np.fmax.reduce(raw, None, initial=0) >= _BLANKS[0]:
        for blank in _BLANKS:
            known &= (raw < blank) | (raw > blank + 3)
    if metric.saturates is not None:
        known &= raw != metric.saturates
    if signal and signal.counter:
        known &= raw != _FULL_COUNTER
    with np.errstate(over="ignore"):
        values = raw * metric.scale if metric.equals is None else (raw == metric.equals) * 1.0
    if metric.above is not None:
        values = (raw > metric.above) * float(metric.scale)
    known &= (values >= low) & (values <= high)
    values[~known] = np.nan
    return values


def to_matrix(
    count: int, rows: NDArray[np.integer], times: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """Times, and one row of values for each of `count` series. Of two samples the later stays."""
    axis, columns = np.unique(times, return_inverse=True)
    if len(axis) > 1:
        order = np.lexsort((times, rows))
        rows, times, values, columns = rows[order], times[order], values[order], columns[order]
        intervals = np.diff(times)[np.diff(rows) == 0]
        intervals = intervals[intervals > 0]
        if not len(intervals):
            return _one_moment(count, rows, times, values)
        interval = float(np.median(intervals))
        most = max(2, max(_CELLS_A_SAMPLE * len(times), _FREE_CELLS) // count)
        if np.median(np.diff(axis)) < 0.75 * interval or len(axis) > most:
            axis, columns = _on_grid(times, interval, most)
    matrix = np.full((count, len(axis)), np.nan)
    matrix[rows, columns] = values
    return axis, matrix


def _one_moment(
    count: int, rows: NDArray[np.integer], times: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """A federated scrape, in which each series has one sample with a time of its own."""
    moment = np.sort(times)[len(times) // 2]
    recent = times >= moment - LOOKBACK_S
    matrix = np.full((count, 1), np.nan)
    matrix[rows[recent], 0] = values[recent]
    return np.array([moment]), matrix


def _on_grid(times: Floats, step: float, most: int) -> tuple[Floats, NDArray[np.intp]]:
    """Targets are scraped at different phases; move each sample to the nearest common time."""
    newest = times.max()
    while True:
        slots, columns = np.unique(np.rint((times - newest) / step), return_inverse=True)
        if len(slots) <= most:
            return newest + slots * step, columns
        step *= 2
