"""Signals that drift the wrong way: the early signs of a failing part, and users' own metrics."""

from dataclasses import dataclass

import numpy as np

from graphsvc.model.findings import Finding, Role
from graphsvc.model.signals import SIGNALS as BUILT_IN
from graphsvc.model.signals import Signal
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import departures, latest, quantile, sample, strength


@dataclass(frozen=True, slots=True)
class _Rule:
    kind: str
    effect: float  # in the signal's unit, or in decades where `decades`
    role: Role = "trend"
    decades: bool = False
    limit: float | None = None  # bad whatever its peers do


_RULES = {
    "received_light": _Rule("link_errors", 2.0, limit=-12.0),
    "sent_light": _Rule("link_errors", 2.0),
    "module_temperature": _Rule("link_errors", 12.0, limit=75.0),
    "raw_ber": _Rule("link_errors", 1.0, decades=True, limit=2e-4),
    "effective_ber": _Rule("link_errors", 2.0, "cause", decades=True, limit=1e-10),
    "memory_temperature": _Rule("gpu_thermal", 25.0, limit=95.0),
    "pcie_width": _Rule("pcie", 3.0, "cause"),
    "nvlinks_down": _Rule("nvlink", 0.9, "cause"),
    "remap_failed": _Rule("gpu_memory", 0.9, limit=0.5),
    "power_limit": _Rule("power_cap", 20.0, "symptom"),
    "inlet_temperature": _Rule("cooling", 7.0, limit=40.0),
    "fan_speed": _Rule("cooling", 4000.0),
    "cpu_pressure": _Rule("", 0.2, "symptom"),
    "io_pressure": _Rule("", 0.2, "symptom"),
}
_SMALLEST_RATIO = 1e-15


def reads(signal: str) -> bool:
    return signal in _RULES or signal not in BUILT_IN


def score_drift(seen: Observations) -> list[Finding]:
    findings = []
    for name in seen.window.signal_names():
        signal = seen.signals[name]
        rule = _RULES.get(name) or _rule_for_users_signal(seen, signal)
        if rule is not None:
            findings += _score(seen, signal, rule)
    return findings


def _rule_for_users_signal(seen: Observations, signal: Signal) -> _Rule | None:
    series = seen.series(signal.name)
    if signal.name in BUILT_IN or signal.bad == "none" or series is None:
        return None
    return _Rule(signal.name, max(abs(quantile(sample(series.values))) / 4, 1e-9))


def _score(seen: Observations, signal: Signal, rule: _Rule) -> list[Finding]:
    series = seen.series(signal.name)
    if series is None:
        return []
    sign = 1 if signal.bad == "high" else -1
    values = series.values
    badness = sign * (np.log10(np.maximum(values, _SMALLEST_RATIO)) if rule.decades else values)
    shifts = departures(badness, rule.effect, seen.held(signal.name, series.row_of))
    found = {shift.row: (shift.slot, shift.before, shift.size) for shift in shifts}
    now = latest(values)
    if rule.limit is not None:
        # A transceiver with no cable in it reads as no light at all.
        for row in np.flatnonzero((sign * (now - rule.limit) > 0) & (now > -35)).tolist():
            found.setdefault(row, (0, quantile(sample(badness)), rule.effect))
    unit = f" {signal.unit}" if signal.unit not in ("", "ratio", "flag") else ""
    findings = []
    for row, (slot, reference, size) in found.items():
        usual = 10 ** (sign * reference) if rule.decades else sign * reference
        against = "was" if slot else "usually"
        findings.append(
            Finding(
                series.parts[row],
                signal.name,
                rule.role,
                seen.onset_time(slot),
                f"{signal.title} is {now[row]:.3g}{unit}, {against} {usual:.3g}{unit}",
                strength(size, rule.effect),
                kind=rule.kind,
                value=float(now[row]),
                baseline=usual,
                onset_seen=slot > 0,
                facts={
                    "reference": reference,
                    "growth": round((quantile(badness[row, -3:]) - reference) / size, 2),
                },
            )
        )
    return findings
