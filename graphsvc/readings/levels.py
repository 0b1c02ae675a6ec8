"""Sums up each part's samples in one number a reading. NaN is unknown."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.model.readings import COUNTED_S, READINGS, Sampled
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.partitioning import Task, run

Cells: TypeAlias = NDArray[np.float32]


class Level(NamedTuple):
    parts: list[str]
    values: Cells


_SAMPLED = dict.fromkeys(
    reading.source
    for readings in READINGS.values()
    for reading in readings.values()
    if isinstance(reading.source, Sampled)
)


def levels_of(seen: Observations) -> dict[Sampled, Level]:
    """A part with no fresh sample has no level, whatever it said before."""
    tasks = [Task(_summed_up, (source,), source.signal) for source in _SAMPLED]
    return {
        source: Level(series.parts, values)
        for source, values in zip(_SAMPLED, run(seen, tasks), strict=True)
        if values is not None and (series := seen.series(source.signal))
    }


def _summed_up(seen: Observations, source: Sampled) -> Cells | None:
    if (series := seen.series(source.signal)) is None:
        return None
    slots = series.values.T  # the window's memory runs along the parts
    if source.summary == "increase":
        values = _increase(slots, seen.step)
    else:
        values = (_mean if source.summary == "mean" else _newest)(slots[-FRESH_SLOTS:])
    return values * np.float32(source.scale)


def _newest(slots: Cells) -> Cells:
    values: Cells = slots[-1].copy()
    for earlier in slots[-2::-1]:
        np.copyto(values, earlier, where=np.isnan(values))
    return values


def _mean(slots: Cells) -> Cells:
    known = ~np.isnan(slots)
    with np.errstate(invalid="ignore"):
        mean: Cells = np.where(known, slots, 0).sum(axis=0) / known.sum(axis=0, dtype=np.float32)
    return mean


def _increase(rates: Cells, step: float) -> Cells:
    rates = rates[-max(1, round(COUNTED_S / step)) :]
    increase: Cells = np.fmax.reduce(rates, axis=0)
    rising = np.flatnonzero(increase > 0)  # so few that only they are added up
    increase[rising] = np.nansum(rates[:, rising], axis=0) * step
    increase[np.isnan(rates[-FRESH_SLOTS:]).all(axis=0)] = np.nan
    return increase
