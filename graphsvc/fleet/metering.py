"""Sums the window's power samples by job, rack and building."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from graphsvc.graph.database import Row
from graphsvc.model import names
from graphsvc.model.memo import remembered
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.stats.shifts import Floats

_MOST_LIMITS = 8


def measure_power(seen: Observations, hosts: Sequence[Row]) -> Row:
    draws = [*_of_places(seen, hosts), *_of_jobs(seen)]
    limits = seen.series("power_limit")
    watts = _newest(limits.values).round() if limits else np.empty(0)
    return {
        "at": seen.now,
        "step": seen.step,
        "draws": [draw for draw in draws if draw],
        "limits": Counter(watts[np.isfinite(watts)].tolist()).most_common(_MOST_LIMITS),
    }


def _of_places(seen: Observations, hosts: Sequence[Row]) -> Iterator[Row | None]:
    """A host's own meter includes its GPUs, which are summed only where it has none."""
    of_gpus, of_hosts = seen.series("power"), seen.series("host_power")
    blocks = [series.values for series in (of_hosts, of_gpus) if series]
    if not blocks:
        return
    values = np.ascontiguousarray(np.concatenate(blocks))  # it is read by rows
    metered = len(of_hosts.parts) if of_hosts else 0
    reports = np.ravel(np.isfinite(values).any(axis=1)).tolist()
    meters: dict[str, list[int]] = defaultdict(list)
    for row, owner in enumerate(_hosts_of(of_gpus.parts if of_gpus else []), metered):
        if reports[row]:
            meters[owner].append(row)
    meters |= {h: [row] for row, h in enumerate(of_hosts.parts if of_hosts else ()) if reports[row]}
    places = defaultdict(list)
    for host in hosts:
        for place in ("cluster", *host["places"]):
            places[place].append(meters.get(host["host"], []))
    for place, members in places.items():
        rows = [row for own in members for row in own]
        basis = "hosts" if all(row < metered for row in rows) else "GPUs"
        yield _draw(place, values[rows], basis, sum(map(bool, members)) / len(members))


@remembered()
def _hosts_of(gpus: list[str]) -> list[str]:
    return [names.host(names.owner_of(gpu)) for gpu in gpus]


def _of_jobs(seen: Observations) -> Iterator[Row | None]:
    for job in seen.jobs:
        values = seen.matrix("power", list(dict.fromkeys(gpu for gpu in job.gpus if gpu)))
        if values is not None and job.end is None:
            values = values[:, seen.times >= (job.start or 0)]
            values = values[np.isfinite(values).any(axis=1)]
            yield _draw(names.job(job.id), values, "GPUs", len(values) / job.gpu_count)


def _draw(part: str, values: Floats, basis: str, coverage: float) -> Row | None:
    """A missed sample stands at its meter's mean, so that a failed scrape is no swing."""
    known = np.isfinite(values)
    slots = 2 * known.sum(axis=0) > len(values)
    if not slots.any():
        return None
    filled = values
    if not known.all():
        means = np.where(known, values, 0).sum(axis=1) / known.sum(axis=1)
        filled = np.where(known, values, means[:, None])[:, slots]
    total, spread = filled.sum(axis=0) / 1000, filled.std(axis=1).sum() / 1000
    newest = _newest(values)
    return {
        "part": part,
        "kw": float(np.nansum(newest)) / 1000 if np.isfinite(newest).any() else None,
        "mean_kw": float(total.mean()),
        "peak_kw": float(total.max()),
        "swing_kw": float(np.ptp(total)),
        "ramp_kw": float(np.abs(np.diff(total)).max(initial=0)),
        "synchrony": min(1.0, float(total.std() / spread)) if spread > 1e-6 else None,
        "basis": basis,
        "coverage": coverage * float(np.isfinite(newest).mean()),
    }


def _newest(values: Floats) -> Floats:
    """Each row's last fresh sample, or NaN."""
    tail = values[:, : -FRESH_SLOTS - 1 : -1]
    return np.asarray(tail[np.arange(len(tail)), np.isfinite(tail).argmax(axis=1)], np.float64)
