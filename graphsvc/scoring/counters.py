"""Error counters, which should not count at all."""

from dataclasses import dataclass

import numpy as np

from graphsvc.model.figures import rounded
from graphsvc.model.findings import Finding, Role
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import Floats, best_splits, mean, strength


@dataclass(frozen=True, slots=True)
class _Rule:
    kind: str
    least: int = 6  # fewer than this many are the odd error that every part has
    rate: float = 120 / 3600  # a lower rate than this is tolerable
    quiet_s: float = 150.0  # a part that is quiet for this long has recovered
    role: Role = "cause"
    stops: bool = False  # one is enough to stop a job


_RULES = {
    "link_errors": _Rule("link_errors"),
    "link_downs": _Rule("link_flap", least=1, rate=0, quiet_s=900, stops=True),
    "pcie_replays": _Rule("pcie"),
    "nvlink_errors": _Rule("nvlink"),
    "ecc_corrected": _Rule("gpu_memory", least=30),
    "ecc_uncorrected": _Rule("gpu_memory", least=1, rate=0, quiet_s=np.inf, stops=True),
    "rows_remapped": _Rule("gpu_memory", least=1, rate=0, quiet_s=np.inf, role="trend"),
}
READS = tuple(_RULES)


def score_errors(seen: Observations) -> list[Finding]:
    findings = []
    for signal, rule in _RULES.items():
        series = seen.series(signal)
        if series is None or len(seen.times) < 2:
            continue
        recent = seen.times >= seen.now - max(rule.quiet_s, 3 * seen.step)
        rows = np.flatnonzero((series.values[:, np.argmax(recent) :] > 0).any(axis=1))
        rates = series.values[rows]
        enough = np.nansum(rates, axis=1) * seen.step >= rule.least - 0.5
        for row, row_rates in zip(rows[enough], rates[enough], strict=True):
            make = _from_rare_events if rule.least == 1 else _from_rate
            if finding := make(seen, series.parts[row], signal, rule, row_rates):
                findings.append(finding)
    return findings


def _from_rare_events(
    seen: Observations, part: str, signal: str, rule: _Rule, rates: Floats
) -> Finding | None:
    slots = np.flatnonzero(rates > 0)
    count = round(float(np.nansum(rates)) * seen.step)
    # What keeps happening from the first minutes of the data probably began before it.
    gap = float(np.diff(slots).mean()) if len(slots) > 2 else 0.0
    return Finding(
        part,
        signal,
        rule.role,
        seen.onset_time(int(slots[0])),
        f"{seen.signals[signal].title}: {count}",
        strength(count, 1),
        kind=rule.kind,
        value=count,
        onset_seen=slots[0] > 1 + 2 * gap,
        facts={"stops": rule.stops, "last": seen.onset_time(int(slots[-1])), "count": count},
    )


def _from_rate(
    seen: Observations, part: str, signal: str, rule: _Rule, rates: Floats
) -> Finding | None:
    slot = _onset(rates, rule.rate)
    since = rates[slot:]
    after = float(mean(since, axis=0))
    if after < rule.rate or (since > 0).sum() < 2:
        return None
    before = float(mean(rates[:slot], axis=0)) if slot else None
    now = float(mean(since[-max(3, len(since) // 3) :], axis=0))
    title = seen.signals[signal].title
    text = f"{title} run at {rounded(after)}/s"
    if before is not None:
        earlier = rounded(before if before >= rule.rate else 0)
        text = f"{title} rose from {earlier} to {rounded(after)}/s"
    return Finding(
        part,
        signal,
        rule.role,
        seen.onset_time(slot),
        text,
        strength(after, rule.rate * 3),
        kind=rule.kind,
        value=after,
        baseline=before,
        onset_seen=slot > 0,
        facts={"growth": round(now / after, 2)},
    )


def _onset(rates: Floats, tolerable: float) -> int:
    """The slot where the errors began or multiplied; 0 if they were always so."""
    slots, rise, weight = best_splits(np.log1p(rates / tolerable)[None, :], least_after=2)
    slot = int(slots[0])
    if not (weight[0] > 0 and rise[0] > 0):
        return 0
    before, after = (float(mean(side, axis=0)) for side in (rates[:slot], rates[slot:]))
    if after < 5 * before:
        return 0
    # A fault that creeps in began where its first errors did.
    floor = 4 * float(mean(rates[: max(3, slot // 3)], axis=0)) + tolerable
    while slot > 3 and rates[slot - 1] > floor:
        slot -= 1
    return slot
