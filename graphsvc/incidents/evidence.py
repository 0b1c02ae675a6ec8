"""The series that an incident keeps as its evidence, so that it outlives the window."""

from typing import Any

import numpy as np

from graphsvc.model import names
from graphsvc.model.report import Incident
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import Floats, quantiles, sample

_MOST_SERIES = 3
_MOST_POINTS = 240


def evidence_series(
    incident: Incident, standing: JobStanding, seen: Observations
) -> list[dict[str, Any]]:
    """The job's pace, then the culprit's signals, each with the band of 10% to 90% of its peers."""
    found: list[dict[str, Any]] = []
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


def _from_window(
    seen: Observations, part: str, signal: str, gpus: list[str]
) -> dict[str, Any] | None:
    series = seen.series(signal) if signal in seen.signals else None
    if series is None or part not in series.row_of:
        return None
    own_job = seen.matrix(signal, gpus) if part.startswith("gpu/") else None
    about = seen.signals[signal]
    unit = f"{about.unit}/s" if about.counter else about.unit
    values = series.values[series.row_of[part]]
    peers = series.values if own_job is None else own_job
    return _chart(part, signal, about.title, unit, "time", series.times, values, peers)


def _from_steps(
    part: str, signal: str, standing: JobStanding, seen: Observations
) -> dict[str, Any] | None:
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
) -> dict[str, Any]:
    # Thinning keeps the largest value of each stretch, or it would hide the spikes.
    stretches = np.array_split(np.arange(len(times)), min(len(times), _MOST_POINTS))
    kept = [each[np.argmax(np.nan_to_num(values[each], nan=-np.inf))] for each in stretches]
    chart: dict[str, Any] = {"part": part, "signal": signal, "title": title, "unit": unit}
    chart |= {"axis": axis, "times": [round(float(time), 3) for time in times[kept]]}
    chart["values"] = _listed(values[kept])
    if peers is not None and len(peers) > 1:
        band = sample(peers)[:, kept]
        chart |= {"low": _listed(quantiles(band, 0.1, 0)), "high": _listed(quantiles(band, 0.9, 0))}
    return chart


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in values]
