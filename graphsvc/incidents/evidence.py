"""The series that an incident keeps as its evidence, so that it outlives the window."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.model.report import Evidence, Incident
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import Floats, quantiles, sample

_MOST_SERIES = 3
_MOST_POINTS = 240
_COLUMNS = ("times", "values", "low", "high")

Chart: TypeAlias = dict[str, Any]


def evidence_series(
    incident: Incident, standing: JobStanding | None, seen: Observations
) -> list[Chart]:
    """The job's pace, then the culprit's signals, each with the band of 10% to 90% of its peers."""
    found: list[Chart] = []
    if standing is None:
        return found
    for evidence in incident.evidence:
        part, signal = evidence.part, evidence.signal
        chart = beside(seen, [signal], _from_window, part, signal, standing.placed.gpus)
        chart = chart or _from_steps(part, signal, standing, seen)
        if chart and len(found) < _MOST_SERIES:
            found.append(chart)
    pace, health = standing.pace, standing.health
    if pace is None:
        return found
    timed = health.expected_step_time_s is not None
    title, unit = ("step time", "s") if timed else ("time a step, from GPU activity", "×")
    values = pace.costs if timed else pace.costs / pace.expected
    axis = "time" if abs(pace.times[-1] - seen.now) < 1e7 and seen.now else "elapsed"
    return [_chart(names.job(health.id), "pace", title, unit, axis, pace.times, values), *found]


def cited_by(charts: list[Chart]) -> list[Evidence]:
    return [Evidence(each["part"], "", each["signal"]) for each in charts]


def extended(charts: list[Chart], fresh: list[Chart]) -> list[Chart]:
    """Each chart, with the newer points of its like among `fresh`."""
    like = ("part", "signal", "unit", "axis")
    newer = {tuple(each[name] for name in like): each for each in fresh}
    return [_joined(each, newer.get(tuple(each[name] for name in like))) for each in charts]


def _joined(chart: Chart, fresh: Chart | None) -> Chart:
    if fresh is None or chart["axis"] == "elapsed" or not (chart["times"] and fresh["times"]):
        return chart
    # The newest slot of a window may have been filled since it was drawn.
    drawn = zip(chart["times"], chart["values"], strict=True)
    last = max((time for time, value in drawn if value is not None), default=-np.inf)
    old, new = bisect_right(chart["times"], last), bisect_right(fresh["times"], last)
    gaps = [None] * len(fresh["times"])
    points = {
        name: chart[name][:old] + fresh.get(name, gaps)[new:] for name in _COLUMNS if name in chart
    }
    kept = _thinned(np.array(points["times"]), np.array(points["values"], dtype=np.float64))
    return chart | {name: [column[at] for at in kept] for name, column in points.items()}


def _thinned(times: Floats, values: Floats) -> list[int]:
    """The onset and the end keep their detail. Between them, each stretch keeps its largest."""
    if len(times) <= _MOST_POINTS:
        return list(range(len(times)))
    third = _MOST_POINTS // 3
    middle = np.arange(third, len(times) - third)
    edges = np.linspace(times[middle[0]], times[middle[-1]], third + 1)[1:-1]
    stretches = np.split(middle, np.searchsorted(times[middle], edges))
    peaks = _peaks([each for each in stretches if len(each)], values)
    return [*range(third), *peaks, *range(len(times) - third, len(times))]


def _peaks(stretches: Sequence[NDArray[np.intp]], values: Floats) -> list[int]:
    """Thinning keeps the largest value of each stretch, or it would hide the spikes."""
    known = np.nan_to_num(values, nan=-np.inf)
    return [each[known[each].argmax()] for each in stretches]


def _from_window(seen: Observations, part: str, signal: str, gpus: list[str]) -> Chart | None:
    series = seen.series(signal) if signal in seen.signals else None
    if series is None or part not in series.row_of:
        return None
    own_job = seen.matrix(signal, gpus) if part.startswith("gpu/") else None
    about = seen.signals[signal]
    unit = f"{about.unit}/s" if about.counter else about.unit
    values = series.values[series.row_of[part]]
    peers = series.values if own_job is None else own_job
    return _chart(part, signal, about.title, unit, "time", series.times, values, peers)


def _from_steps(part: str, signal: str, standing: JobStanding, seen: Observations) -> Chart | None:
    rows = seen.job_steps(standing.placed)
    if rows is None or signal not in rows or not names.job_of(part):
        return None
    table = rows.drop_duplicates(["step", "rank"], keep="last").pivot(
        index="rank", columns="step", values=signal
    )
    everyone = table.to_numpy(dtype=np.float64)
    values = quantiles(everyone, 0.5, axis=0)
    if part.startswith("rank/") and int(names.local_of(part)) in table.index:
        values = everyone[table.index.get_loc(int(names.local_of(part)))]
    times = rows.groupby("step")["time"].max().to_numpy(dtype=np.float64)
    timed = bool(np.isfinite(times).all())
    title = signal.removesuffix("_s").replace("_", " ")
    unit = "s" if signal.endswith("_s") else ""
    xs = times if timed else table.columns.to_numpy(dtype=np.float64)
    return _chart(part, signal, title, unit, "time" if timed else "step", xs, values, everyone)


def _chart(
    part: str,
    signal: str,
    title: str,
    unit: str,
    axis: str,
    times: Floats,
    values: Floats,
    peers: Floats | None = None,
) -> Chart:
    kept = _peaks(np.array_split(np.arange(len(times)), min(len(times), _MOST_POINTS)), values)
    chart: Chart = {"part": part, "signal": signal, "title": title, "unit": unit}
    chart |= {"axis": axis, "times": [round(float(time), 3) for time in times[kept]]}
    chart["values"] = _listed(values[kept])
    if peers is not None and len(peers) > 1:
        band = sample(peers)[:, kept]
        chart |= {"low": _listed(quantiles(band, 0.1, 0)), "high": _listed(quantiles(band, 0.9, 0))}
    return chart


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in values]
