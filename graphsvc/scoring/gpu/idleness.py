"""GPUs that fall idle. Waiting for peers looks busy, whereas waiting for input does not."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.gauges import PRESSED
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import WAITING, JobGpus
from graphsvc.scoring.stats.shifts import (
    PERSISTENCE,
    Floats,
    Shift,
    departures,
    latest,
    mean,
    quantile,
    rises,
    sample,
)

STARVED = 0.035
_SAME_WORK = 0.25
# A checkpoint idles the GPUs in fewer of the samples than this.
_OFTEN = 0.4
_MOSTLY = 0.7

_UNDERUSED = Phrase(
    "utilization_low",
    "utilisation is {now:.0%}, against {expected:.0%} expected",
    "利用率为 {now:.0%}，预期为 {expected:.0%}",
)
_IDLE = Phrase(
    "idle_among_waiting",
    "its GPU, {gpu}, is idle while the others spin in a collective",
    "它的 GPU（{gpu}）空闲，而其他 GPU 都在集合通信中空转",
)


def starved(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    pressed = _pressed_hosts(gpus) if standing.by_activity else set()
    is_slow = standing.health.state == "slow"
    utilization = gpus.values("utilization") if is_slow or pressed else None
    if utilization is None:
        return []
    busiest = gpus.peers(utilization, 0.9)
    some = _below_peers(gpus, busiest - utilization)
    shared = _fall_of_all(gpus, busiest[0]) if is_slow else None
    if not some and not shared:
        some = _idle_by_turns(gpus, standing, utilization)
        if len(some) > 0.9 * np.isfinite(utilization).any(axis=1).sum():
            usual = quantile(utilization[some[0].row, : some[0].slot])
            some, shared = [], replace(some[0], before=-usual, after=some[0].size - usual)
    findings = []
    for shift in some:
        is_pressed = names.owner_of(gpus.names[shift.row]) in pressed
        if standing.by_activity and not (
            _holds_up_peers(gpus, shift) and (is_pressed or _slowed(gpus, standing, shift))
        ):
            continue
        own = np.where(gpus.interludes, np.nan, utilization[shift.row])
        since = own[shift.slot :] if shift.slot else own[~gpus.interludes][-PERSISTENCE:]
        finding = _underused(gpus, shift, float(mean(since, axis=0)))
        findings.append(finding.knowing(costs=round(shift.size, 4)) if is_pressed else finding)
    if shared:
        finding = _underused(gpus, shared, -shared.after).knowing(by_activity=standing.by_activity)
        part = _owner_of_all_seen(gpus, utilization) or names.job(gpus.job.id)
        findings.append(replace(finding, part=part))
    return findings


def _underused(gpus: JobGpus, shift: Shift, now: float) -> Finding:
    text = _UNDERUSED(now=now, expected=min(now + shift.size, 1))
    return gpus.finding(shift, "utilization", "cause", "input_stall", text, STARVED)


def _below_peers(gpus: JobGpus, deficit: Floats) -> list[Shift]:
    shifts = gpus.over_turns(partial(departures, effect=STARVED), deficit)
    return [s for s in shifts if _lasts(s, np.where(gpus.interludes, np.nan, deficit[s.row]))]


def _fall_of_all(gpus: JobGpus, busiest: Floats) -> Shift | None:
    """Its levels are negated, as those of a rise."""
    held = gpus.seen.held("utilization", {names.job(gpus.job.id): 0})
    falls = gpus.over_turns(partial(rises, effect=STARVED, held=held), -busiest[None])
    # Checkpoints idle the GPUs too, but they end.
    lately = quantile(busiest[~gpus.interludes][-2 * PERSISTENCE :], 0.8)
    return next((fall for fall in falls if not lately > -fall.before - STARVED), None)


def _pressed_hosts(gpus: JobGpus) -> set[str]:
    """Those that are short of CPUs, which tells a starved GPU from one with less to do."""
    hosts = sorted(set(gpus.job.hosts))
    pressure = gpus.seen.matrix("cpu_pressure", list(map(names.host, hosts)))
    return set() if pressure is None else set(compress(hosts, latest(pressure) > PRESSED))


def _lasts(shift: Shift, deficit: Floats) -> bool:
    """Hosts are scraped at different moments, so one may catch checkpoints that its peers miss."""
    since = deficit[shift.slot :]
    low = since[np.isfinite(since)] > shift.size / 3
    return bool(low.sum() >= max(PERSISTENCE, _MOSTLY * len(low)))


def _holds_up_peers(gpus: JobGpus, shift: Shift) -> bool:
    """A starved GPU does the same work as its peers, which wait. One with less to do does less."""
    utilization, activity = gpus.values("utilization"), gpus.values(gpus.activity_signal or "power")
    if utilization is None or activity is None:
        return True
    since = (np.arange(len(gpus.interludes)) >= shift.slot) & ~gpus.interludes
    own, peers = quantile(activity[shift.row, since]), quantile(sample(activity)[:, since], 0.7)
    waiting = quantile(sample(utilization)[:, since], 0.7) >= WAITING
    return waiting and own >= peers * (1 - _SAME_WORK)


def _slowed(gpus: JobGpus, standing: JobStanding, shift: Shift) -> bool:
    """Whether the job slowed down as the GPU fell idle."""
    gaps = standing.gaps_from(gpus.seen.onset_time(shift.slot))
    began_with_it = any(abs(gap) <= 2 * PERSISTENCE * gpus.seen.step for gap in gaps)
    is_open = (gpus.names[shift.row], "utilization") in gpus.seen.open_findings
    return began_with_it or is_open


def _idle_by_turns(gpus: JobGpus, standing: JobStanding, utilization: Floats) -> list[Shift]:
    """A sample is shorter than a step, so a starved GPU may read anything from 0 to 100%.

    Its mean still falls by about the share of the time that the job has lost.
    """
    health = standing.health
    if not (standing.onset_seen and health.since and health.slowdown):
        return []
    slot = int(np.searchsorted(gpus.seen.times, health.since)) + 1
    later = np.arange(utilization.shape[1]) >= slot
    before, after = (utilization[:, side & ~gpus.interludes] for side in (~later, later))
    if min(before.shape[1], after.shape[1]) < 2 * PERSISTENCE:
        return []
    usual = mean(before, axis=1)
    fall = usual - mean(after, axis=1)
    low_before, low_after = (
        (each < usual[:, None] - STARVED).mean(axis=1) for each in (before, after)
    )
    often = low_after >= np.maximum(_OFTEN, 2 * low_before)
    enough = fall >= max(STARVED, (1 - 1 / health.slowdown) / 2)
    return [Shift(int(row), slot, 0.0, float(fall[row])) for row in np.flatnonzero(often & enough)]


def _owner_of_all_seen(gpus: JobGpus, values: Floats) -> str:
    """The one host that all the job's visible GPUs are in, if there is one."""
    visible = np.flatnonzero(np.isfinite(values).any(axis=1))
    hosts = {names.owner_of(gpus.names[row]) for row in visible}
    return names.host(hosts.pop()) if len(hosts) == 1 else ""


def idle_among_waiting(gpus: JobGpus) -> list[Finding]:
    """In a hang, ranks that wait in a collective spin at 100%. One that never arrived is idle."""
    utilization = gpus.values("utilization")
    typical = gpus.typical("utilization")
    if utilization is None or typical is None:
        return []
    spinning = np.flatnonzero((typical > 0.9) & (gpus.standstill | (gpus.activity_signal is None)))
    if len(spinning) < 2:
        return []
    idle = np.flatnonzero(latest(utilization[:, spinning]) < 0.1)
    rank_of = dict(zip(gpus.job.gpus, gpus.job.ranks, strict=True))
    return [
        Finding(
            names.rank(gpus.job.id, rank_of[gpus.names[row]]),
            "utilization",
            "cause",
            gpus.seen.onset_time(int(spinning[0])),
            _IDLE(gpu=gpus.names[row]),
            0.85,
            kind="absent_rank",
            facts=FindingFacts(testified=True),
        )
        for row in idle
    ]
