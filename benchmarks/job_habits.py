"""Gives the harmed job of an incident's folder a habit that changes it by design.

In a healthy case it is the largest job. Error counters, switches and alerts stay as they were.
"""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from site_flaws import Case, Series

Factor = Callable[[np.ndarray], np.ndarray]  # of each moment

_STEP = re.compile(r" \[(.{19})\] iteration +(\d+)/(.*\(ms\): )([\d.]+)(.*size: +)(\d+)(.*)")
_VALIDATION_S, _VALIDATES_EVERY_S = 230, 1150


def _job(case: Case) -> str:
    jobs, faults = case.jobs(), case.answer["faults"]
    return str(faults[0]["jobs"][0]) if faults else max(jobs, key=lambda job: len(jobs[job]))


def _scale_metrics(case: Case, work: Factor, traffic: Factor) -> None:
    hosts = case.jobs()[_job(case)]

    def scale(factor: Factor, series: Series) -> Iterable[Series]:
        if series["metric"]["instance"].partition(":")[0] in hosts:
            times, values = np.array(series["values"], dtype=float).T
            if series["metric"]["__name__"].endswith("_total"):
                values = values[0] + np.cumsum(np.diff(values, prepend=values[0]) * factor(times))
            else:
                values = values * factor(times)
            series["values"] = [[at, f"{v:.16g}"] for at, v in zip(times, values, strict=True)]
        yield series

    case.change_series(lambda s: scale(work, s), "DCGM_FI_PROF_PIPE_TENSOR")
    case.change_series(lambda s: scale(lambda at: work(at) ** 0.6, s), "DCGM_FI_DEV_POWER")
    case.change_series(lambda s: scale(traffic, s), "node_infiniband_port_data_transmitted")


def _pace_steps(case: Case, longer: Factor, batch: Factor = np.ones_like) -> None:
    """Each step takes `longer` times as long; infinitely so while the job does other work.

    A new step copies the old one of its moment, so that a fault keeps its onset.
    """
    job = _job(case)
    log, records = case.folder / f"slurm-{job}.out", case.folder / "jobs" / job / "steps.csv"
    if not log.exists():
        return
    lines = log.read_text().splitlines()
    steps = [(place, found) for place, line in enumerate(lines) if (found := _STEP.match(line))]
    times = np.array([datetime.fromisoformat(f"{s[1]}Z").timestamp() for _, s in steps])
    numbers = np.array([int(step[2]) for _, step in steps])
    seconds = np.arange(times[0], times[-1])
    done = np.cumsum(
        np.diff(np.interp(seconds, times, numbers), prepend=numbers[0]) / longer(seconds)
    )
    stride = int(np.diff(numbers).min())
    counts = np.arange(stride, done[-1], stride)
    ends = seconds[np.searchsorted(done, counts)]
    olds = np.searchsorted(times, ends).clip(max=len(times) - 1)
    written, copies = [], []
    old_records = pd.read_csv(records) if records.exists() else None
    for count, end, old, factor, size in zip(
        counts, ends, olds, longer(ends), batch(ends), strict=True
    ):
        step, number = steps[old][1], numbers[0] + int(count)
        stamp = datetime.fromtimestamp(end, UTC).strftime("%Y-%m-%d %H:%M:%S")
        written.append(
            f" [{stamp}] iteration {number:8}/{step[3]}{float(step[4]) * factor:.1f}"
            f"{step[5]}{round(int(step[6]) * size)}{step[7]}"
        )
        if old_records is not None:
            rows = old_records[old_records["step"] == numbers[old]].assign(step=number, time=end)
            # A larger batch takes longer to compute. Anything else is spent waiting for others.
            rows["comm_time_s"] += rows["step_time_s"] * (factor - 1) - rows["compute_time_s"] * (
                size - 1
            )
            rows["compute_time_s"] *= size
            rows["step_time_s"] *= factor
            copies.append(rows)
    log.write_text("\n".join([*lines[: steps[0][0]], *written, *lines[steps[-1][0] + 1 :], ""]))
    if copies:
        pd.concat(copies).to_csv(records, index=False)


def validating(case: Case) -> None:
    """Forward passes alone, with little traffic and no steps."""
    phase = case.random.uniform(0, _VALIDATES_EVERY_S)

    def then(value: float) -> Factor:
        return lambda at: np.where((at - phase) % _VALIDATES_EVERY_S < _VALIDATION_S, value, 1.0)

    _scale_metrics(case, then(0.68), then(0.08))
    _pace_steps(case, then(np.inf))


def experts(case: Case) -> None:
    """The load of the busiest expert wanders by 6% over minutes, and the steps follow it."""
    times, level, levels = case.times(), 0.0, []
    for _ in times:
        levels.append(level := 0.75 * level + case.random.gauss(0, 0.04))

    def longer(at: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(at, times, levels))

    _scale_metrics(case, lambda at: 1 / longer(at), lambda at: 1 / longer(at))
    _pace_steps(case, longer)


def batch_ramp(case: Case) -> None:
    """The batch grows by half at some moment, and the log says so."""
    when = case.random.choice(case.times()[10:-10])

    def batch(at: np.ndarray) -> np.ndarray:
        return np.where(at > when, 1.5, 1.0)

    _scale_metrics(case, np.ones_like, lambda at: 1 / batch(at))
    _pace_steps(case, batch, batch)


HABITS: dict[str, Callable[[Case], None]] = {
    "validating": validating,
    "experts": experts,
    "batch_ramp": batch_ramp,
}
