"""One number for each rank of a job, compact enough for 32,768 of them."""

from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
import pandas as pd

from graphsvc.model import names
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.scoring.observations import FRESH_SLOTS
from graphsvc.scoring.stats.shifts import Floats, median, quantile
from graphsvc.series.window import Window
from graphsvc.service.views.scope import Scope
from graphsvc.service.views.signals import listed, step_title, unit_of

SCORE = "anomaly_score"
# In order of preference: the first of each shows a straggler best.
_STEP_MEASURES = ("compute_time_s", "data_time_s", "comm_time_s", "grad_norm")
_GPU_MEASURES = ("tensor_activity", "clock", "temperature", "power", "utilization")
_RECENT_STEPS = 10


@dataclass(frozen=True, slots=True)
class RankMap:
    """`ranks`, `host_indexes`, `values` and `ratios` are parallel, in the order of the ranks."""

    job: str
    measure: str
    title: str
    unit: str
    measures: list[str]  # all that this job has data for
    hosts: list[str]  # each once, such as "host/n012"
    ranks: list[int]
    host_indexes: list[int]  # into `hosts`; -1 where not known
    values: list[float | None]
    ratios: list[float | None] | None  # over the median of its stage; None for the anomaly score


class RankMapViews(Scope):
    def rank_map(self, job_id: str, measure: str | None = None, at: float | None = None) -> RankMap:
        """Each rank's recent level. Without samples, its anomaly score."""
        work = partial(self._rank_map, job_id, measure, at)
        return self._until_next_diagnosis(("rank map", job_id, measure, at), work)

    def _rank_map(self, job_id: str, measure: str | None, at: float | None) -> RankMap:
        rows = self._read("rank_map", job=job_id, at=at)
        if not rows:
            raise NotFoundError(f"there is no job {job_id!r} in {self.cluster}")
        (placed,) = rows
        until = min((t for t in (at, placed["end"]) if t is not None), default=np.inf)
        levels, titles = self._levels(job_id, placed["ranks"], placed["places"], until)
        levels[SCORE] = np.array(placed["scores"], np.float64)
        levels[SCORE][levels[SCORE] < 0] = np.nan
        measure = measure or next(iter(levels))
        if measure not in levels:
            raise InputError(f"job {job_id} has no {measure!r}; it has {', '.join(levels)}")
        owners = [names.owner_of(place) for place in placed["places"]]
        hosts = {host: index for index, host in enumerate(filter(None, dict.fromkeys(owners)))}
        return RankMap(
            job_id,
            measure,
            *(titles.get(measure) or step_title(measure)),
            list(levels),
            [names.host(host) for host in hosts],
            placed["ranks"],
            [hosts.get(host, -1) for host in owners],
            listed(levels[measure]),
            None if measure == SCORE else listed(_over_peers(levels[measure], placed["stages"])),
        )

    def _levels(
        self, job_id: str, ranks: list[int], gpus: list[str], until: float
    ) -> tuple[dict[str, Floats], dict[str, tuple[str, str]]]:
        with self._window() as window:
            if window is None:
                return {}, {}
            tails = {name: _tail(window, name, gpus, until) for name in _GPU_MEASURES}
        titles = {n: (window.signals[n].title, unit_of(window.signals[n])) for n in _GPU_MEASURES}
        steps = self._steps(job_id)
        levels = {} if steps is None else _of_steps(steps, ranks, until)
        levels |= {name: median(tail, 1) for name, tail in tails.items()}
        return {name: each for name, each in levels.items() if np.isfinite(each).any()}, titles


def _tail(window: Window, signal: str, gpus: list[str], until: float) -> Floats:
    series = window.get(signal)
    if series is None:
        return np.empty((len(gpus), 0))
    rows = np.fromiter(map(series.row_of.get, gpus, repeat(-1)), np.intp, len(gpus))
    end = int(np.searchsorted(series.times, until, side="right"))
    tail = series.values[rows, max(0, end - FRESH_SLOTS) : end]
    tail[rows < 0] = np.nan
    return tail


def _of_steps(rows: pd.DataFrame, ranks: list[int], until: float) -> dict[str, Floats]:
    rows = rows[~(rows["time"] > until)] if np.isfinite(until) else rows
    recent = rows[rows["step"].isin(np.sort(rows["step"].unique())[-_RECENT_STEPS:])]
    measures = [each for each in _STEP_MEASURES if each in recent]
    levels = recent.groupby("rank")[measures].median().reindex(ranks)
    return {each: levels[each].to_numpy(np.float64) for each in measures}


def _over_peers(values: Floats, stages: list[int]) -> Floats:
    stage_of, ratios = np.array(stages), np.full(len(values), np.nan)
    for stage in set(stages):
        peers = stage_of == stage
        ratios[peers] = values[peers] / (quantile(values[peers]) or np.nan)
    return ratios
