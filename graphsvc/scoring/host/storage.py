"""Disks and shared storage that take too long over each request."""

import numpy as np

from graphsvc.model import names
from graphsvc.model.figures import rounded
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.memo import remembered
from graphsvc.model.messages import Phrase
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import Floats, Rows, quantile, quantiles, sample, strength

_PAIRS = {
    "disk_write_time": ("disk_writes", "disk"),
    "disk_read_time": ("disk_reads", "disk"),
    "storage_wait": ("storage_requests", "input_stall"),
}
READS = tuple(_PAIRS)
SLOWER = 3.0
# Seconds of waiting a second. Less than this cannot hold a job up.
NOTICEABLE = 0.1

_SLOW = Phrase(
    "requests_slow",
    "{requests} take {took} ms, against a usual {usual} ms",
    "{requests}耗时 {took} 毫秒，通常为 {usual} 毫秒",
)


def score_storage(seen: Observations, signal: str) -> list[Finding]:
    count_signal, kind = _PAIRS[signal]
    series = seen.series(signal)
    requests = seen.matrix(count_signal, series.parts) if series else None
    if series is None or requests is None:
        return []
    if not (series.values > NOTICEABLE).any():
        return []
    # Latency counts under load: a checkpoint is a burst between long idle spells.
    loaded = (requests > 0) & (requests >= np.fmax.reduce(requests, axis=1)[:, None] / 20)
    latency = np.where(loaded, series.values / np.where(loaded, requests, 1), np.nan)
    usual = np.fmin(quantiles(latency, 0.1, axis=1) * 1.3, _peers(series.parts, latency))
    for row, reference in seen.held(signal, series.row_of).items():
        usual[row] = min(usual[row], reference)
    slow = (latency > SLOWER * usual[:, None]) & (series.values > NOTICEABLE)
    newest = latency.shape[1] - 1 - np.argmax(loaded[:, ::-1], axis=1)
    findings = []
    for row in np.flatnonzero(slow[np.arange(len(slow)), newest]).tolist():
        normal = np.flatnonzero(loaded[row] & (latency[row] <= SLOWER * usual[row] / 1.5))
        first = int(np.argmax(slow[row] & (np.arange(slow.shape[1]) > normal.max(initial=-1))))
        now = quantile(latency[row, first:])
        took, used_to = rounded(now * 1e3, 3), rounded(usual[row] * 1e3)
        findings.append(
            Finding(
                series.parts[row],
                signal,
                "cause",
                seen.onset_time(first),
                _SLOW(requests=seen.signals[count_signal].title, took=took, usual=used_to),
                strength(now / usual[row], SLOWER),
                kind=kind,
                value=now,
                baseline=float(usual[row]),
                onset_seen=bool(normal.size),
                facts=FindingFacts(reference=float(usual[row])),
            )
        )
    return findings


def _peers(parts: list[str], latency: Floats) -> Floats:
    """The latency of the device of the same name in other hosts; a boot disk is no NVMe's peer."""
    result = np.full(len(parts), np.nan)
    for rows in _families(parts):
        result[rows] = quantile(quantiles(latency[sample(rows)], 0.5, axis=1))
    return result


@remembered(len(READS))
def _families(parts: list[str]) -> list[Rows]:
    families = np.unique([names.local_of(part) for part in parts], return_inverse=True)[1]
    return [np.flatnonzero(families == family) for family in np.unique(families)]
