"""GPUs whose clock is low, and whether heat is the reason."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from graphsvc.faults.gpu import GPU_THERMAL
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase, clauses
from graphsvc.model.signals import HARDWARE_SLOWDOWN, POWER_BRAKE, THERMAL
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import MORE_LOAD, JobGpus, doubt
from graphsvc.scoring.job.pace import SLOW_WANDER
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import (
    PERSISTENCE,
    Floats,
    Rows,
    Shift,
    departures,
    latest,
    log,
    mean,
    median,
    quantile,
    rises,
    sample,
)

SLOWER = 0.055  # log of the peers' clock over its own
_CLOCK_NOISE, _FAR_SLOWER = 0.025, 0.15
_LASTING = 10  # samples
IDLE = 0.05  # the utilisation under which a GPU may lower its clock to save power
HELD_DOWN = THERMAL | HARDWARE_SLOWDOWN | POWER_BRAKE
HEATED_C = 15.0
COMPUTING = 0.7  # the usual share of a step that a lower clock stretches
# Past this size, what all of a job's GPUs share is one finding about the job.
MOST_SHARED = 256

_FELL = Phrase(
    "clock_fell",
    "clock fell from {usual:.0f} to {now:.0f} MHz",
    "核心频率从 {usual:.0f} 降至 {now:.0f} MHz",
)
_LOW = Phrase(
    "clock_low",
    "clock is {now:.0f} MHz, against {usual:.0f} MHz expected",
    "核心频率为 {now:.0f} MHz，预期为 {usual:.0f} MHz",
)
_AT_HEAT = Phrase("clock_at_heat", "{clock} at {heat:.0f} °C", "{clock}，温度 {heat:.0f} °C")
THROTTLING = Phrase("reports_throttling", "it reports thermal throttling", "它报告了过热降频")
BRAKE = Phrase("reports_power_brake", "it reports a power brake", "它报告了功率制动")
_HOT = Phrase(
    "hotter_than_peers",
    "runs at {now:.0f} °C, against {peers:.0f} °C on its peers",
    "温度为 {now:.0f} °C，同类 GPU 为 {peers:.0f} °C",
)


def slow_clocks(gpus: JobGpus, standing: JobStanding, stragglers: list[Shift]) -> list[Finding]:
    clock, utilization = gpus.working("clock"), gpus.values("utilization")
    if clock is None:
        return []
    if utilization is not None:
        clock = np.where(utilization < IDLE, np.nan, clock)
    peers = gpus.peers(clock, 0.7)
    deficit = log(peers / np.maximum(clock, 1))
    held = gpus.seen.held("clock", gpus.row_of)
    held = {row: level for row, level in held.items() if not _is_shared_level(level)}
    falls = departures(deficit, SLOWER, held, SLOWER * doubt(deficit))
    slow = {shift.row: _from_its_start(deficit, shift) for shift in falls}
    usual = quantile(mean(deficit, axis=1))
    # A healthy clock wanders by 4%. Less is needed of a GPU that is known to be late or throttled.
    throttled = _throttled(gpus)
    dated = _at_the_onset(gpus, standing, slow.values())
    for hint in (*stragglers, *throttled, *dated, *_with_their_hosts(gpus, deficit, slow)):
        level = quantile(deficit[hint.row, hint.slot :])
        before = quantile(deficit[hint.row, : hint.slot]) if hint.slot else usual
        undated = hint.row not in slow or (hint.slot and not slow[hint.row].slot)
        if undated and level - before >= max(0.025, min(hint.size, 0.1) / 2):
            slow[hint.row] = Shift(hint.row, hint.slot, before, level)
    for late in stragglers:
        if late.row in slow and not _slow_by_its_clock(gpus, late, slow[late.row]):
            del slow[late.row]
    slow = {
        row: each for row, each in slow.items() if not _is_normal(gpus, each, clock, slow, standing)
    }
    drops = _shared_clock_drops(gpus, standing, peers)
    now = latest(clock) if drops else np.zeros(0)
    known = np.isfinite(now)
    shared = {
        row: replace(drop, row=row)
        for group, drop in drops.items()
        for row in gpus.groups[group][known[gpus.groups[group]]].tolist()
        if not _is_spared(float(now[row]), drop)
    }
    if len(shared) > max(MOST_SHARED, 0.7 * known.sum()):
        finding = _clock_finding(gpus, next(iter(shared.values())), clock, peers)
        return [replace(finding, part=names.job(gpus.job.id))]
    findings = [
        _clock_finding(gpus, shift, clock, peers).knowing(whole_job=row in shared)
        for row, shift in (shared | slow).items()
    ]
    if standing.by_activity:
        late_gpus = {gpus.names[late.row] for late in stragglers}
        findings = [each if each.part in late_gpus else _on_its_own(each) for each in findings]
    held_down = {shift.row for shift in throttled} | _at_thermal_limit(gpus)
    for group, rows in enumerate(gpus.groups if held_down else ()):
        alike = held_down.intersection(rows.tolist())
        if len(alike) > len(rows) / 2 and group not in drops:
            findings += _throttled_from_the_start(gpus, sorted(alike - slow.keys()))
    return findings + _hot_but_fast(gpus, {gpus.row_of[finding.part] for finding in findings})


def _at_the_onset(gpus: JobGpus, standing: JobStanding, slow: Iterable[Shift]) -> list[Shift]:
    """A few samples are too noisy to date a fall alone, but can show one at the job's onset."""
    slots = np.searchsorted(gpus.seen.times, standing.onsets[:1]).tolist()
    undated = [each for each in slow if not each.slot]
    return [replace(each, slot=slot) for each in undated for slot in slots if slot >= PERSISTENCE]


def _with_their_hosts(gpus: JobGpus, deficit: Floats, slow: Mapping[int, Shift]) -> list[Shift]:
    """Noise may hide all but the deepest falls of a host's GPUs. Together they still show."""
    falls = {names.owner_of(gpus.names[row]): each for row, each in slow.items() if each.slot}
    others: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(gpus.names if falls else ()):
        if row not in slow and (host := names.owner_of(name)) in falls:
            others[host].append(row)
    hints = []
    for host, rows in others.items():
        fall, own = falls[host], deficit[rows]
        size = quantile(own[:, fall.slot :]) - quantile(own[:, : fall.slot])
        if len(rows) > 1 and size >= max(SLOWER, fall.size / 3):
            hints += [replace(fall, row=row) for row in rows]
    return hints


def _is_normal(
    gpus: JobGpus, shift: Shift, clock: Floats, suspects: Iterable[int], standing: JobStanding
) -> bool:
    """A clock that is below its peers' has not fallen if theirs rose, or if its load did."""
    row, recent = shift.row, slice(max(shift.slot, clock.shape[1] - 8), None)
    # Of a few noisy samples, the median alone may be low by chance.
    now = max(quantile(clock[row, recent]), float(mean(clock[row, recent], axis=0)))
    heat = gpus.seen.recent("temperature", gpus.names[row])
    if _last_reasons(gpus, row) & HELD_DOWN or _too_hot(gpus, shift, heat):
        return False
    power, others = gpus.working("power"), sample(np.delete(np.arange(len(clock)), list(suspects)))
    drawn = np.nan if power is None else quantile(power[row, recent])
    # A GPU that is held down draws less than its peers. One that has more to do does not.
    draws_more = power is not None and drawn > quantile(power[others, recent])
    if standing.by_activity and draws_more:
        return True
    is_doubtful = draws_more or not _fits_the_pace(standing, shift)
    if is_doubtful and shift.size < _FAR_SLOWER and not _stays_low(clock, shift):
        return True
    since = max(now, float(mean(clock[row, shift.slot :], axis=0)))
    if since > quantile(clock[row, : shift.slot]) * (1 - _CLOCK_NOISE):
        return True
    if power is None or not np.isfinite(drawn):
        return False
    # At its power limit a GPU clocks down, so it is compared with those that drew as much.
    clocks, powers = (np.append(each[others], each[row, : shift.slot]) for each in (clock, power))
    alike = clocks[powers * MORE_LOAD >= drawn]
    if len(alike) < PERSISTENCE:
        return drawn > MORE_LOAD * quantile(powers)
    return now > quantile(alike) * (1 - _CLOCK_NOISE)


def _fits_the_pace(standing: JobStanding, shift: Shift) -> bool:
    """Whether the job has slowed, or else is steady and may have been held back all along."""
    if standing.by_activity:
        return False
    if not (pace := standing.pace) or pace.slow:
        return True
    return not (shift.slot or SLOW_WANDER * pace.wander > COMPUTING * shift.size)


def _stays_low(clock: Floats, shift: Shift) -> bool:
    """With nothing to bear it out, a slight fall must be steady. A busy replica often dips."""
    since = clock[:, shift.slot :]
    deficit = log(median(sample(since), axis=0) / np.maximum(since[shift.row], 1))
    return bool(np.isfinite(deficit).sum() >= _LASTING and quantile(deficit, 0.2) >= _CLOCK_NOISE)


def _on_its_own(finding: Finding) -> Finding:
    """Where no peer waits for a GPU, a clock that is plainly held down still costs it time."""
    facts = finding.facts
    lost = facts.could_cost or 0.0
    plain = facts.reported or facts.temperature is not None or lost >= _FAR_SLOWER
    return finding.knowing(costs=round(COMPUTING * lost, 4)) if plain else finding


def _from_its_start(deficit: Floats, shift: Shift) -> Shift:
    """A fall that creeps in is best split in its middle, but began where it left the old level."""
    slot, own = shift.slot, deficit[shift.row]
    left = quantile(own[: slot // 2]) + max(SLOWER * 0.7, shift.size / 6)
    while slot > 2 * PERSISTENCE and quantile(own[slot - PERSISTENCE + 1 : slot + 1]) > left:
        slot -= 1
    return replace(shift, slot=slot) if slot < shift.slot - 1 else shift


def _slow_by_its_clock(gpus: JobGpus, late: Shift, slow: Shift) -> bool:
    """Any straggler's clock is below that of its victims. A slowed one also draws less power."""
    power = gpus.working("power")
    if power is None or slow.size >= 0.9 * late.size:
        return slow.size >= 0.55 * late.size
    since = power[:, late.slot :]
    return quantile(since[late.row]) < quantile(sample(since)) * (1 + 0.15 * late.size)


def _hot_from(gpus: JobGpus) -> float:
    """In °C. Heat still tells a hot GPU from a capped one where the fault is switched off."""
    fault = gpus.seen.catalogue.get(GPU_THERMAL.name, GPU_THERMAL)
    return fault.limit_of("temperature") or np.inf


def _at_thermal_limit(gpus: JobGpus) -> set[int]:
    temperatures = gpus.values("temperature")
    if temperatures is None:
        return set()
    return set(np.flatnonzero(latest(temperatures) >= _hot_from(gpus) + 2).tolist())


def _throttled_from_the_start(gpus: JobGpus, rows: list[int]) -> list[Finding]:
    """With neither healthy peers nor a healthy past, the other jobs' GPUs are the yardstick."""
    own = gpus.working("clock")
    if own is None:
        return []
    usual = beside(gpus.seen, ["clock"], _clock_of_others, gpus.names)
    findings = []
    for row in rows:
        deficit = float(np.log(usual / max(quantile(own[row, -8:]), 1)))
        if deficit >= SLOWER:
            finding = _clock_finding(gpus, Shift(row, 0, 0.0, deficit), own, own)
            costs = round(-COMPUTING * np.expm1(-deficit), 4)
            findings.append(finding.knowing(whole_job=True, costs=costs))
    return findings


def _clock_of_others(seen: Observations, gpus: list[str]) -> float:
    if (clocks := seen.series("clock")) is None:
        return np.nan
    others = np.ones(len(clocks.parts), dtype=np.bool_)
    others[[clocks.row_of[name] for name in gpus if name in clocks.row_of]] = False
    return quantile(latest(sample(clocks.values[others])), 0.7)


def _shared_clock_drops(gpus: JobGpus, standing: JobStanding, peers: Floats) -> dict[int, Shift]:
    """Peers cannot show a fault that they all share; their own past can. By group of peers."""
    if standing.health.state != "slow":
        return {}
    drops = {}
    for group, rows in enumerate(gpus.groups):
        held = [
            reference
            for part in (names.job(gpus.job.id), *(gpus.names[row] for row in rows[:MOST_SHARED]))
            if (finding := gpus.seen.open_findings.get((part, "clock")))
            and _is_shared_level(reference := finding.facts.reference or 0.0)
        ]
        for shift in rises(-log(peers[rows[:1]]), 0.04, {0: held[0]} if held else None):
            if not _draws_more(gpus, rows, shift.slot):
                drops[group] = shift
    return drops


def _is_shared_level(reference: float) -> bool:
    """A shared drop's reference is minus the log of a clock. A lone GPU's is a deficit near 0."""
    return reference < -1


def _is_spared(clock: float, drop: Shift) -> bool:
    """A rack may hold only most of a stage. A slight drop is lost in one GPU's noise."""
    return drop.size > 2 * SLOWER and -np.log(max(clock, 1)) < drop.before + drop.size / 4


def _draws_more(gpus: JobGpus, rows: Rows, slot: int) -> bool:
    power = gpus.working("power")
    if power is None:
        return False
    own = power[sample(rows)]
    return quantile(own[:, slot:][:, -PERSISTENCE:]) > MORE_LOAD * quantile(own[:, :slot])


def _bits(masks: Floats) -> np.typing.NDArray[np.int64]:
    return np.nan_to_num(masks).astype(np.int64)


def _last_reasons(gpus: JobGpus, row: int) -> int:
    masks = gpus.values("clock_events")
    return 0 if masks is None else int(np.bitwise_or.reduce(_bits(masks[row, -PERSISTENCE:])))


def _throttled(gpus: JobGpus) -> list[Shift]:
    """GPUs that say that something other than the usual power cap holds their clock down."""
    masks = gpus.values("clock_events")
    if masks is None:
        return []
    rows = np.flatnonzero(np.count_nonzero(_bits(masks[:, -PERSISTENCE:]) & HELD_DOWN, axis=1) >= 2)
    first_seen = int(np.argmax(gpus.running))
    slots = ((_bits(masks[rows]) & HELD_DOWN) > 0).argmax(axis=1)
    return [
        Shift(int(row), int(slot) if slot > first_seen else 0, 0.0, 0.0)
        for row, slot in zip(rows, slots, strict=True)
    ]


def _clock_finding(gpus: JobGpus, shift: Shift, clock: Floats, peers: Floats) -> Finding:
    row, part = shift.row, gpus.names[shift.row]
    now = quantile(clock[row, max(shift.slot, clock.shape[1] - 8) :])
    usual = quantile(clock[row, : shift.slot])
    if not (fell := usual > now * (1 + _CLOCK_NOISE)):
        usual = max(quantile(peers[row, -8:]), now * float(np.exp(shift.size)))
    text: str = (_FELL if fell else _LOW)(usual=usual, now=now)
    reasons = _last_reasons(gpus, row)
    heat = gpus.seen.recent("temperature", part)
    throttling = (gpus.seen.recent("thermal_throttling", part) or 0) > 0.05
    hot = bool(reasons & THERMAL) or throttling or _too_hot(gpus, shift, heat)
    if heat is not None:
        text = _AT_HEAT(clock=text, heat=heat)
    if reasons & (THERMAL | POWER_BRAKE):
        text = clauses([text, THROTTLING() if reasons & THERMAL else BRAKE()])
    kind = "gpu_thermal" if hot else "gpu_clock"
    finding = gpus.finding(shift, "clock", "cause", kind, text, SLOWER)
    reported = bool(reasons & HELD_DOWN)
    could_cost = float(-np.expm1(-shift.size))
    return replace(finding, value=now, baseline=usual).knowing(
        reported=reported, temperature=heat if hot else None, could_cost=round(could_cost, 4)
    )


def _too_hot(gpus: JobGpus, shift: Shift, heat: float | None) -> bool:
    """A GPU that is slowed for any other reason cools down, so heat that came with it tells."""
    temperatures = gpus.values("temperature")
    if heat is None or temperatures is None:
        return False
    earlier = quantile(temperatures[shift.row, : shift.slot], 0.2)
    limit = _hot_from(gpus)
    return heat >= limit + 2 or (heat >= limit - 5 and heat - earlier >= HEATED_C)


def _hot_but_fast(gpus: JobGpus, slow: set[int]) -> list[Finding]:
    temperatures = gpus.values("temperature")
    if temperatures is None:
        return []
    now, limit = latest(temperatures), _hot_from(gpus)
    excess = temperatures - gpus.peers(temperatures, 0.3)
    heating = {shift.row: shift for shift in rises(excess, HEATED_C * 2 / 3)}
    for row in np.flatnonzero(now >= limit):
        heating.setdefault(int(row), Shift(int(row), 0, 0.0, float(now[row]) - limit + HEATED_C))
    findings = []
    for shift in heating.values():
        if shift.row not in slow and now[shift.row] >= limit - 10:
            text = _HOT(now=float(now[shift.row]), peers=quantile(now))
            findings.append(
                gpus.finding(shift, "temperature", "trend", "gpu_thermal", text, HEATED_C)
            )
    return findings
