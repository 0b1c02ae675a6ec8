"""GPUs that say that they are throttled. That is unwell with no job and no peers."""

import numpy as np

from graphsvc.faults.gpu import GPU_CLOCK, GPU_THERMAL
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.signals import POWER_BRAKE, THERMAL
from graphsvc.scoring.gpu.clocks import BRAKE, THROTTLING
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import PERSISTENCE

READS = ("clock_events",)
_SCORE = 0.8


def score_throttling(seen: Observations, signal: str) -> list[Finding]:
    series = seen.series(signal)
    if series is None:
        return []
    findings = []
    newest = np.nan_to_num(series.values[:, -PERSISTENCE - 1 :]).astype(np.int64)
    for bits, fault, says in ((POWER_BRAKE, GPU_CLOCK, BRAKE), (THERMAL, GPU_THERMAL, THROTTLING)):
        for row in np.flatnonzero((newest & bits > 0).sum(axis=1) >= PERSISTENCE).tolist():
            masks = series.values[row]
            clear = np.isfinite(masks) & (np.nan_to_num(masks).astype(np.int64) & bits == 0)
            slot = int(np.flatnonzero(clear[:-PERSISTENCE]).max(initial=-1)) + 1
            findings.append(
                Finding(
                    series.parts[row],
                    signal,
                    "trend",
                    seen.onset_time(slot),
                    says(),
                    _SCORE,
                    kind=fault.name,
                    onset_seen=slot > 0,
                    facts=FindingFacts(reported=True),
                )
            )
    return findings
