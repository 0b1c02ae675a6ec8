"""A job's logged numbers as arrays: one row a step, one column a rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.stats.shifts import Floats, median

Ints: TypeAlias = NDArray[np.integer[Any]]

MEASURES = ("loss", "val_loss", "grad_norm", "activation_max", "activation_mean", "loss_scale")
MAX_CELLS = 1 << 26  # beyond this, the oldest steps are left out


def logarithm(values: Floats) -> Floats:
    """The log of each magnitude; NaN for zero and infinity, which have no ratio to anything."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(np.abs(values))
    logs[np.isinf(logs)] = np.nan
    return logs


@dataclass
class Grid:
    steps: Ints  # in the order that they ran, so a number repeats after a restart
    attempts: Ints
    times: Floats
    ranks: Ints
    stages: Ints
    by_rank: dict[str, Floats]
    by_job: dict[str, Floats]  # the job's own line where it has one, else the median rank

    @cached_property
    def peer_groups(self) -> list[Ints]:
        return [np.flatnonzero(self.stages == stage) for stage in np.unique(self.stages)]

    @cached_property
    def scaled(self) -> NDArray[np.bool_]:
        """The steps that ran under loss scaling, where a gradient overflows now and then."""
        scale = pd.Series(self.by_job.get("loss_scale", np.ones(len(self.steps))))
        return (scale.ffill().bfill() > 1).to_numpy()

    def time_of(self, row: int) -> float | None:
        return float(self.times[row]) if np.isfinite(self.times[row]) else None


def make_grid(table: pd.DataFrame, stages: Mapping[int, int]) -> Grid:
    given = {name: table[name].to_numpy(float) for name in MEASURES if name in table}
    logged = {name: ~np.isnan(values) for name, values in given.items()}
    measures = [name for name, known in logged.items() if known.any()]
    used = np.logical_or.reduce(list(logged.values())) if measures else slice(None)
    ended = table["time"].to_numpy(float) if "time" in table else np.full(len(table), np.nan)
    columns, ranks = pd.factorize(table["rank"].to_numpy(np.int64)[used], sort=True)
    rows, attempts, steps = _rows(table["step"].to_numpy(np.int64)[used], ended[used], columns)
    times = np.full(len(steps), np.nan)
    np.fmax.at(times, rows, ended[used])

    first = max(0, len(steps) - MAX_CELLS // max(len(ranks), 1))
    own = ranks != WHOLE_JOB
    by_rank, by_job = {}, {}
    for name in measures:
        values = given[name][used]
        kept = ~np.isnan(values) & (rows >= first)
        cells = np.full((len(steps) - first, len(ranks)), np.nan, np.float32)
        with np.errstate(over="ignore"):
            cells[rows[kept] - first, columns[kept]] = values[kept]
        if not own.all() and not np.isnan(cells[:, ~own]).all():
            by_job[name] = cells[:, ~own][:, 0].astype(float)
        cells = cells if own.all() else cells[:, own]
        if not np.isnan(cells).all():
            by_rank[name] = cells
            # Pipeline stages that have no loss often log a zero.
            by_job.setdefault(name, median(np.where(cells == 0, np.nan, cells), 1).astype(float))
    stage_of = np.array([stages.get(rank, -1) for rank in ranks[own].tolist()], np.int64)
    return Grid(
        steps[first:], attempts[first:], times[first:], ranks[own], stage_of, by_rank, by_job
    )


def _rows(numbers: Ints, times: Floats, columns: Ints) -> tuple[Ints, Ints, Ints]:
    """The grid row of each record; then the attempt and the step of each grid row."""
    rows, steps = pd.factorize(numbers, sort=True)
    cells = rows * (columns.max(initial=0) + 1) + columns
    if (cells[1:] > cells[:-1]).all() or len(pd.unique(cells)) == len(cells):
        return rows, np.zeros(len(steps), np.int64), steps
    timed = not np.isnan(times).any()
    order = np.lexsort((rows, times, columns)) if timed else np.argsort(columns, kind="stable")
    went_back = pd.Series(np.diff(rows[order], prepend=0) < 0)
    went_back &= np.diff(columns[order], prepend=-1) == 0
    attempts = np.empty(len(rows), np.int64)
    attempts[order] = went_back.groupby(columns[order]).cumsum()
    rows, keys = pd.factorize(attempts * len(steps) + rows, sort=True)
    return rows, keys // len(steps), steps[keys % len(steps)]
