"""Error counters, which should not count at all."""

import numpy as np

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.spec import ErrorCounter
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import Floats, best_splits, mean, strength

READS = tuple(rule.signal for fault in CATALOGUE.values() for rule in fault.counters)

_FEW_SAMPLES = 8

_COUNTED = Phrase("errors_counted", "{title}: {count}", "{title}：{count}")
_RUN_AT = Phrase(
    "errors_run_at", "{title} run at {now:rounded}/s", "{title}持续为每秒 {now:rounded} 次"
)
_ROSE = Phrase(
    "errors_rose",
    "{title} rose from {before:rounded} to {now:rounded}/s",
    "{title}从每秒 {before:rounded} 次升至 {now:rounded} 次",
)


def score_errors(seen: Observations, signal: str) -> list[Finding]:
    series = seen.series(signal)
    if series is None or len(seen.times) < 2:
        return []
    findings = []
    for fault, rule in ((f.name, rule) for f in seen.catalogue.values() for rule in f.counters):
        if rule.signal != signal:
            continue
        recent = seen.times >= seen.times[-1] - max(rule.quiet_s, 3 * seen.step)
        rows = np.flatnonzero((series.values[:, np.argmax(recent) :] > 0).any(axis=1))
        rates = series.values[rows]
        enough = np.nansum(rates, axis=1) * seen.step >= rule.least - 0.5
        for row, row_rates in zip(rows[enough], rates[enough], strict=True):
            make = _from_rare_events if rule.limit == 0 else _from_rate
            if finding := make(seen, series.parts[row], fault, rule, row_rates):
                findings.append(finding)
    return findings


def _from_rare_events(
    seen: Observations, part: str, fault: str, rule: ErrorCounter, rates: Floats
) -> Finding | None:
    slots = np.flatnonzero(rates > 0)
    count = round(float(np.nansum(rates)) * seen.step)
    # What keeps happening from the first minutes of the data probably began before it.
    gap = float(np.diff(slots).mean()) if len(slots) > 2 else 0.0
    return Finding(
        part,
        rule.signal,
        rule.role,
        seen.onset_time(int(slots[0])),
        _COUNTED(title=seen.signals[rule.signal].title, count=count),
        strength(count, 1),
        kind=fault,
        value=count,
        onset_seen=slots[0] > 1 + 2 * gap,
        facts=FindingFacts(
            stops=rule.stops,
            last=seen.onset_time(int(slots[-1])),
            count=count,
            could_cost=None if rule.slows_from is None else float(count > 1),
        ),
    )


def _from_rate(
    seen: Observations, part: str, fault: str, rule: ErrorCounter, rates: Floats
) -> Finding | None:
    tolerable = rule.limit / 3600
    slot = _onset(rates, tolerable)
    since = rates[slot:]
    after = float(mean(since, axis=0))
    if after < tolerable or (since > 0).sum() < 2:
        return None
    before = float(mean(rates[:slot], axis=0)) if slot else None
    now = float(mean(since[-max(3, len(since) // 3) :], axis=0))
    title = seen.signals[rule.signal].title
    text = _RUN_AT(title=title, now=after)
    if before is not None:
        text = _ROSE(title=title, before=before if before >= tolerable else 0, now=after)
    return Finding(
        part,
        rule.signal,
        rule.role,
        seen.onset_time(slot),
        text,
        strength(after, tolerable * 3),
        kind=fault,
        value=after,
        baseline=before,
        onset_seen=slot > 0,
        facts=FindingFacts(
            stops=rule.stops,
            last=seen.onset_time(int(np.flatnonzero(rates > 0)[-1])) if rule.stops else None,
            growth=round(now / after, 2),
            could_cost=None if rule.slows_from is None else float(after >= rule.slows_from),
        ),
    )


def _onset(rates: Floats, tolerable: float) -> int:
    """The slot where the errors began or multiplied; 0 if they were always so."""
    counting = np.flatnonzero(rates > 0)
    # Of a few slow scrapes, even one without errors shows that they began later.
    if len(rates) <= _FEW_SAMPLES and (rates[: counting[0]] == 0).any():
        return int(counting[0])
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
