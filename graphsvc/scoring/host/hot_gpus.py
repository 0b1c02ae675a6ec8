"""GPUs that one reading shows to be throttled. With a history, `gpu/clocks.py` judges them."""

from collections.abc import Iterator

import numpy as np

from graphsvc.faults.gpu import GPU_CLOCK, GPU_THERMAL
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase, clauses
from graphsvc.model.signals import HARDWARE_SLOWDOWN, POWER_BRAKE, THERMAL
from graphsvc.scoring.gpu.clocks import COMPUTING
from graphsvc.scoring.host.witnesses import Witnesses, data_start
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import PERSISTENCE, Floats, quantile

_PAST_LIMIT_C = 5.0  # the limit warns, and throttling begins about this far above it
_HOTTER_C = 15.0
_SLOWER = 0.85  # of its peers' clock; healthy GPUs stay above this from moment to moment
_FAR_SLOWER = 0.6

_HEAT = Phrase(
    "hot_in_snapshot",
    "one reading shows {heat:.0f} °C, against {usual:.0f} °C on its peers",
    "单次读数为 {heat:.0f} °C，而同类 GPU 为 {usual:.0f} °C",
)
_CLOCK = Phrase(
    "slow_in_snapshot",
    "its clock is {clock:.0f} MHz, against {usual:.0f} MHz",
    "其频率为 {clock:.0f} MHz，而同类为 {usual:.0f} MHz",
)
_SAYS_HEAT = Phrase("says_thermal", "it reports thermal throttling", "它报告了过热降频")
_SAYS_BRAKE = Phrase("says_slowdown", "it reports a hardware slowdown", "它报告了硬件降频")


def hot_gpus(witnesses: Witnesses) -> Iterator[Finding]:
    seen = witnesses.seen
    if GPU_THERMAL.name not in seen.catalogue:
        return
    parts = beside(seen, ("temperature", "clock_events"), _with_few_samples)
    heat, clock, reasons = (
        _reading(seen, s, parts) for s in ("temperature", "clock", "clock_events")
    )
    masks = np.nan_to_num(reasons).astype(np.int64)
    usual_heat, usual_clock = quantile(heat), quantile(clock, 0.7)
    limit = seen.catalogue[GPU_THERMAL.name].limit_of("temperature") or np.inf
    is_hot = (heat >= limit + _PAST_LIMIT_C) & (heat >= usual_heat + _HOTTER_C) | (
        masks & THERMAL > 0
    )
    is_braked = masks & (HARDWARE_SLOWDOWN | POWER_BRAKE) > 0
    for row in np.flatnonzero(is_hot | is_braked).tolist():
        share = float(clock[row] / usual_clock) if usual_clock else np.nan
        says = _SAYS_HEAT() if masks[row] & THERMAL else _SAYS_BRAKE() if is_braked[row] else ""
        signs = (
            _HEAT(heat=heat[row], usual=usual_heat) if np.isfinite(heat[row]) else "",
            _CLOCK(clock=clock[row], usual=usual_clock) if share < _SLOWER else "",
            says,
        )
        loss = round(1 - share, 4) if share < _SLOWER else None
        # One reading may have caught a moment, so it takes a slow job or a deep fall to cost time.
        is_slow = any(each.health.state == "slow" for each in witnesses.on_host_of(parts[row]))
        costs = COMPUTING * loss if loss and (is_slow or (says and share < _FAR_SLOWER)) else None
        finding = Finding(
            parts[row],
            "throttled",
            "trend" if share >= _SLOWER else "cause",
            data_start(seen),
            clauses(signs),
            0.9 if says else 0.75,
            kind=(GPU_THERMAL if is_hot[row] else GPU_CLOCK).name,
            onset_seen=False,
            facts=FindingFacts(
                untimed=True,
                reported=True,
                costs=costs,
                could_cost=loss,
                temperature=float(heat[row]) if is_hot[row] and np.isfinite(heat[row]) else None,
            ),
        )
        yield witnesses.with_job(finding)


def _with_few_samples(seen: Observations) -> list[str]:
    series = seen.series("temperature") or seen.series("clock_events")
    if series is None:
        return []
    samples = np.isfinite(series.values).sum(axis=1)
    return [series.parts[row] for row in np.flatnonzero((samples > 0) & (samples < PERSISTENCE))]


def _reading(seen: Observations, signal: str, parts: list[str]) -> Floats:
    values = seen.matrix(signal, parts)
    return np.full(len(parts), np.nan) if values is None else np.fmax.reduce(values, axis=1)
