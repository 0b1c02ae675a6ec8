"""Signals that drift the wrong way: the early signs of a failing part, and users' own metrics."""

import numpy as np

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.faults.spec import Gauge
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.signals import SIGNALS as BUILT_IN
from graphsvc.model.signals import Signal
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import departures, latest, quantile, sample, strength

PRESSED = 0.2  # the share of the time in which some task waits for a CPU, or for a disk
# They explain a starved rank, and are no fault by themselves.
_SYMPTOMS = (Gauge("cpu_pressure", PRESSED, "symptom"), Gauge("io_pressure", PRESSED, "symptom"))
_BUSY = 0.5
_SMALLEST_RATIO = 1e-15

_MOVED = Phrase(
    "gauge_moved",
    "{title} is {now:.3g}{unit}, was {usual:.3g}{unit}",
    "{title}为 {now:.3g}{unit}，此前为 {usual:.3g}{unit}",
)
_UNUSUAL = Phrase(
    "gauge_unusual",
    "{title} is {now:.3g}{unit}, usually {usual:.3g}{unit}",
    "{title}为 {now:.3g}{unit}，通常为 {usual:.3g}{unit}",
)


def reads(signal: str) -> bool:
    return signal in _rules(CATALOGUE) or signal not in BUILT_IN


def _rules(catalogue: Catalogue) -> dict[str, tuple[str, Gauge]]:
    """By signal, the name of the fault that it shows, and how it is judged."""
    declared = ((fault.name, rule) for fault in catalogue.values() for rule in fault.gauges)
    rules = (*declared, *(("", rule) for rule in _SYMPTOMS))
    return {rule.signal: (fault, rule) for fault, rule in rules if rule.effect}


def score_drift(seen: Observations, name: str) -> list[Finding]:
    signal = seen.signals[name]
    rule = _rules(seen.catalogue).get(name) or _rule_for_users_signal(seen, signal)
    return [] if rule is None else _score(seen, signal, *rule)


def _rule_for_users_signal(seen: Observations, signal: Signal) -> tuple[str, Gauge] | None:
    series = seen.series(signal.name)
    if signal.name in BUILT_IN or signal.bad == "none" or series is None:
        return None
    return signal.name, Gauge(signal.name, max(abs(quantile(sample(series.values))) / 4, 1e-9))


def _score(seen: Observations, signal: Signal, fault: str, rule: Gauge) -> list[Finding]:
    series = seen.series(signal.name)
    if series is None or rule.effect is None:
        return []
    sign = 1 if signal.bad == "high" else -1
    values = series.values
    if rule.under_load:
        busy = seen.matrix("utilization", series.parts)
        values = np.where(False if busy is None else busy > _BUSY, values, np.nan)
    badness = sign * (np.log10(np.maximum(values, _SMALLEST_RATIO)) if rule.decades else values)
    shifts = departures(badness, rule.effect, seen.held(signal.name, series.row_of))
    found = {
        shift.row: (shift.slot, shift.before, shift.size)
        for shift in shifts
        if shift.slot or not rule.only_changes
    }
    now = latest(values)
    if rule.limit is not None and rule.near_limit:
        near = sign * (now - rule.limit) > -rule.effect / 2
        found = {row: shift for row, shift in found.items() if near[row]}
    if rule.limit is not None:
        # A transceiver with no cable in it reads as no light at all.
        for row in np.flatnonzero((sign * (now - rule.limit) > 0) & (now > -35)).tolist():
            found.setdefault(row, (0, quantile(sample(badness)), rule.effect))
    unit = f" {signal.unit}" if signal.unit not in ("", "ratio", "flag") else ""
    findings = []
    for row, (slot, reference, size) in found.items():
        usual = 10 ** (sign * reference) if rule.decades else sign * reference
        phrase = _MOVED if slot else _UNUSUAL
        findings.append(
            Finding(
                series.parts[row],
                signal.name,
                rule.role,
                seen.onset_time(slot),
                phrase(title=signal.title, now=float(now[row]), usual=usual, unit=unit),
                strength(size, rule.effect),
                kind=fault,
                value=float(now[row]),
                baseline=usual,
                onset_seen=slot > 0,
                facts=FindingFacts(
                    reference=reference,
                    # A gauge is a cause only where it measures capacity that is lost.
                    could_cost=1.0 if rule.role == "cause" else None,
                    growth=round((quantile(badness[row, -3:]) - reference) / size, 2),
                ),
            )
        )
    return findings
