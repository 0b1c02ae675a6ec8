"""Cable ends that are held back, overloaded, slow or down."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from graphsvc.model import names
from graphsvc.model.figures import rounded
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.interludes import LONGEST_INTERLUDE_S
from graphsvc.scoring.job.traffic import CHATTER
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import (
    PERSISTENCE,
    Floats,
    latest,
    median,
    quantile,
    quantiles,
    rises,
    sample,
    strength,
)
from graphsvc.series.window import Series

# The end has data and may not send it. The cause lies further along the data's path.
BLOCKED = ("send_wait", "pauses_received", "paused_time")
# The end tells its peer to wait.
BLOCKING = ("pauses_sent", "pausing_time")
# The end sends again what was lost somewhere on its path.
RESENDING = ("retransmits",)
# A switch port marks packets while its own queue is full. A NIC counts the marks that reach it.
MARKING = ("ecn_marks",)
# The sender slows down because its packets were marked somewhere on their path.
SLOWED = ("slowdown_requests",)
# The end drops packets: its queue is full, or its link is down. Which, the count does not say.
DISCARDING = ("discards",)

# Rates too small to hold anything up, however quiet the other ends are.
_NEGLIGIBLE = {
    "send_wait": 1e4,
    "pauses_received": 5.0,
    "pauses_sent": 5.0,
    "paused_time": 2e-3,
    "pausing_time": 2e-3,
    "retransmits": 0.2,
    # Congestion control marks and slows a little whenever several senders share a port.
    "ecn_marks": 100.0,
    "slowdown_requests": 10.0,
    "discards": 0.2,
}
# Below these an end is held back for under about 1% of the time, which is too little to slow a job.
_BRIEF = {"send_wait": 1e6} | dict.fromkeys(("pauses_received", "pauses_sent"), 30.0)
READS = (*_NEGLIGIBLE, "link_speed", "link_up", "sent_bytes")
GROWTH = 2.0
_RAISED = 3.5  # times the usual
# Healthy ports differ tenfold among themselves, so much more is asked where there is no onset.
OVER_PEERS = 14.0
FULL = 0.8
_IN_USE = 0.25  # of the traffic of a busy end
_IN_EARNEST = 1e9  # bytes a second; however few ends send this much, they are the busy ones

_GREW = Phrase(
    "pressure_grew",
    "{title}: {now}/s, up from {before:rounded}/s",
    "{title}：每秒 {now}，此前为 {before:rounded}",
)
_HIGH = Phrase(
    "pressure_high",
    "{title}: {now}/s, against a usual {before:rounded}/s",
    "{title}：每秒 {now}，通常为 {before:rounded}",
)
_SPEED_FELL = Phrase(
    "speed_fell",
    "speed fell from {best:.0f} to {now:.0f} Gb/s",
    "速率从 {best:.0f} 降至 {now:.0f} Gb/s",
)
_SPEED_LOW = Phrase(
    "speed_low",
    "runs at {now:.0f} Gb/s, against {best:.0f} Gb/s expected",
    "速率为 {now:.0f} Gb/s，预期为 {best:.0f} Gb/s",
)
_DOWN = Phrase("link_is_down", "the link is down", "链路已断开")
_FULL = Phrase(
    "port_full", "sends at {load:.0%} of the link's speed", "发送流量达到链路速率的 {load:.0%}"
)


def sees_pressure(coverage: Collection[str]) -> bool:
    return any(signal in coverage for signal in BLOCKED)


def is_brief(wait: Finding) -> bool:
    """Any job that begins to send more makes its ports wait a little."""
    return wait.facts.could_cost == 0


def score_fabric(seen: Observations, signal: str) -> list[Finding]:
    others = {"link_speed": _lost_speed, "link_up": _down, "sent_bytes": _overloaded}
    return others[signal](seen) if signal in others else _pressure(seen, signal)


def _pressure(seen: Observations, signal: str) -> list[Finding]:
    series = seen.series(signal)
    if series is None or len(seen.times) <= PERSISTENCE:
        return []
    usual, busy = _usual_level(seen, series)
    usual += _NEGLIGIBLE[signal]
    high, reach = _RAISED * usual, max(2 * PERSISTENCE, round(LONGEST_INTERLUDE_S / seen.step))
    rows = np.flatnonzero((series.values[:, -reach:] > high).any(axis=1))
    if (lately := seen.alongside("sent_bytes", series, rows, PERSISTENCE)) is not None:
        # Most ends wait in a burst, such as a checkpoint's, and have since been busy and calm.
        is_busy = lately >= np.maximum(CHATTER, _IN_USE * busy)
        rows = rows[~(is_busy & (series.values[rows, -PERSISTENCE:] <= high)).all(axis=1)]
    sent = seen.alongside("sent_bytes", series, rows)
    values = series.values[rows]
    values = values if sent is None else _while_in_use(values, high, sent, busy)
    is_high = latest(values) > high
    rows, values = rows[is_high], values[is_high]
    sent = None if sent is None else np.where(np.isnan(values), np.nan, sent[is_high])
    levels = np.log(values + usual)
    held = seen.held(signal, {series.parts[row]: i for i, row in enumerate(rows)})
    found = {
        shift.row: (shift.slot, shift.before)
        for shift in rises(levels, float(np.log(GROWTH)), held)
        if sent is None or not _only_sends_more(sent[shift.row], values[shift.row], shift.slot)
    }
    for i in np.flatnonzero(median(values, axis=1) > OVER_PEERS * usual).tolist():
        found.setdefault(i, (0, float(np.log(2 * usual))))
    return [
        _wait_finding(seen, signal, series.parts[rows[i]], values[i], usual, slot, reference)
        for i, (slot, reference) in found.items()
    ]


def _wait_finding(
    seen: Observations,
    signal: str,
    part: str,
    values: Floats,
    usual: float,
    slot: int,
    reference: float,
) -> Finding:
    """`slot` is 0 if the rise is older than the data. `reference` is the level before it."""
    value, before = float(latest(values[None])[0]), max(float(np.exp(reference)) - usual, 0.0)
    title = seen.signals[signal].title
    # It may have been idle as it began to be held back.
    shown = np.isfinite(values[slot:]) if slot else values > _RAISED * usual
    first = slot + int(shown.argmax())
    used = np.flatnonzero(np.isfinite(values[:first]))
    was_idle = used.size and used[-1] < first - 1
    return Finding(
        part,
        signal,
        "symptom",
        seen.onset_time(first),
        (_GREW if slot else _HIGH)(title=title, now=rounded(value, 3), before=before),
        round(strength(value / usual, _RAISED) * 0.7, 2),
        kind="congestion" if signal in MARKING and part.startswith("port/") else "",
        value=value,
        baseline=before,
        onset_seen=slot > 0,
        facts=FindingFacts(
            reference=reference,
            usual=usual,
            idle_from=float(seen.times[used[-1]]) if was_idle else None,
            could_cost=0.0 if value < _BRIEF.get(signal, 0) else None,
        ),
    )


def _only_sends_more(sent: Floats, waits: Floats, slot: int) -> bool:
    """Whether its waits have grown just as its traffic has, as in a job's busier phase."""
    (sent_before, sent_since), (before, since) = (
        (quantile(each[:slot]), quantile(each[slot:])) for each in (sent, waits)
    )
    return sent_since > sent_before and since * sent_before < GROWTH * before * sent_since


def _while_in_use(values: Floats, high: float, sent: Floats, busy: float) -> Floats:
    """An end that carries next to nothing is not thereby healthy: it has nothing to wait for.

    So while its job does other work, such as rollouts, it stays as it last was.
    """
    least = np.fmax(CHATTER, _IN_USE * np.fmin(quantiles(sent, 1.0, axis=1), busy))
    # An end that sends little because it is held back waits as long as ever.
    waits_less = values < np.fmax(high, _IN_USE * quantiles(values, 0.9, axis=1))[:, None]
    idle = (sent < least[:, None]) & waits_less
    values = np.where(idle, np.nan, values)
    for row in np.flatnonzero(idle[:, -PERSISTENCE:].any(axis=1)):
        used = np.flatnonzero(np.isfinite(values[row]))[-PERSISTENCE:]
        if len(used) == PERSISTENCE:
            values[row, used[-1] + 1 :] = quantile(values[row, used])
    return values


def _usual_level(seen: Observations, series: Series) -> tuple[float, float]:
    """What a busy, healthy end counts, and what it sends.

    The count is frozen while any finding about the signal is open.
    """
    rows = sample(np.arange(len(series.parts)))
    values, busy = series.values[rows], np.inf
    # Ends wait as they send. Those of jobs that start up or generate would set too low a mark.
    if (sent := seen.alongside("sent_bytes", series, rows)) is not None:
        peaks = quantiles(sent, 1.0, axis=1)
        busy = np.fmax(quantile(peaks, 0.9), quantile(peaks[peaks > _IN_EARNEST]))
        values = np.where(sent < _IN_USE * busy, np.nan, values)
    levels = quantiles(values, 0.2, axis=1)
    waiting = levels[levels > 0]
    usual = quantile(waiting) if len(waiting) >= max(4, np.isfinite(levels).sum() / 10) else 0.0
    frozen = (f.facts.usual for f in seen.open_findings.values() if f.signal == series.signal)
    return min(usual, float(next(frozen, None) or np.inf)), busy


def _lost_speed(seen: Observations) -> list[Finding]:
    series = seen.series("link_speed")
    if series is None:
        return []
    now = latest(series.values, 2)
    best = np.fmax.reduce(series.values, axis=1)
    for row, reference in seen.held("link_speed", series.row_of).items():
        best[row] = max(best[row], reference)
    if np.fmin.reduce(now) < np.fmax.reduce(now):
        best = np.fmax(best, _siblings_speed(series.parts, now))
    findings = []
    for row in np.flatnonzero((now > 0) & (now < 0.9 * best)).tolist():
        part, speeds = series.parts[row], series.values[row]
        if seen.recent("link_up", part) == 0:
            continue
        fast = np.flatnonzero(speeds >= 0.9 * best[row])
        slot = min(int(fast[-1]) + 1, len(speeds) - 1) if fast.size else 0
        text = (_SPEED_FELL if slot else _SPEED_LOW)(best=float(best[row]), now=float(now[row]))
        findings.append(
            Finding(
                part,
                "link_speed",
                "cause",
                seen.onset_time(slot),
                text,
                0.9 if slot else 0.6,
                kind="link_speed",
                value=float(now[row]),
                baseline=float(best[row]),
                onset_seen=slot > 0,
                facts=FindingFacts(
                    reference=float(best[row]), could_cost=float(1 - now[row] / best[row])
                ),
            )
        )
    return findings


def _siblings_speed(parts: list[str], speeds: Floats) -> Floats:
    """The speed of nearly all of a switch's ports, or of the same NIC in nearly all hosts.

    Mixed speeds are often deliberate, so a speed that many siblings share is no fault.
    """
    families = [
        names.local_of(part) if part.startswith("nic/") else "/" + names.owner_of(part)
        for part in parts
    ]
    table = pd.DataFrame({"family": families, "speed": speeds})
    family = table.groupby("family")["speed"]
    alike = table.groupby(["family", "speed"], dropna=False)["speed"].transform("size")
    rare = (alike <= np.maximum(1, family.transform("size") // 16)) & (family.transform("size") > 3)
    result: Floats = family.transform("median").where(rare).to_numpy()
    return result


def _down(seen: Observations) -> list[Finding]:
    series = seen.series("link_up")
    if series is None:
        return []
    held = seen.held("link_up", series.row_of)
    findings = []
    for row in np.flatnonzero(latest(series.values, 2) == 0):
        up = np.flatnonzero(series.values[row] > 0)
        # A port that was never up is merely unused.
        if up.size or row in held:
            since = seen.onset_time(int(up[-1]) + 1 if up.size else 0)
            findings.append(
                Finding(
                    series.parts[row],
                    "link_up",
                    "cause",
                    since,
                    _DOWN(),
                    0.95,
                    kind="link_flap",
                    onset_seen=bool(up.size),
                    facts=FindingFacts(stops=True, last=since, reference=1.0, could_cost=1.0),
                )
            )
    return findings


def _overloaded(seen: Observations) -> list[Finding]:
    """Switch ports that are full. Such a port holds others back without ever waiting itself."""
    series = seen.series("sent_bytes")
    if series is None or len(seen.times) <= PERSISTENCE:
        return []
    now = latest(series.values)
    busy = now[now > 0]
    rows = np.flatnonzero(now > min(quantile(busy, 0.5) * 1.5, quantile(busy, 0.99)))
    ports = [row for row in rows if series.parts[row].startswith("port/")]
    speeds = seen.matrix("link_speed", [series.parts[row] for row in ports])
    if speeds is None:
        return []
    load = series.values[ports] / (np.maximum(latest(speeds), 1e-9)[:, None] * 1.25e8)
    full = np.flatnonzero(latest(load) >= FULL)
    onsets = {shift.row: shift.slot for shift in rises(load[full], 0.15)}
    return [
        Finding(
            series.parts[ports[row]],
            "sent_bytes",
            "symptom",
            seen.onset_time(onsets.get(i, 0)),
            _FULL(load=quantile(load[row, -PERSISTENCE:])),
            0.6,
            kind="congestion",
            onset_seen=i in onsets,
        )
        for i, row in enumerate(full)
    ]
