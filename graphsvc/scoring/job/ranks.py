"""Who is late, from each rank's own timings.

Step time is the same on every rank and says nothing. A late rank waits least, but so does a rank
that was itself kept waiting in another group, so only a rank's own compute and input time count.
"""

from dataclasses import dataclass

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.job.health import WARM_UP_STEPS, JobStanding
from graphsvc.scoring.job.unevenness import stands_out
from graphsvc.scoring.job.work import batch_at, growth_since
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import (
    Floats,
    Rows,
    Shift,
    by_group,
    departures,
    distinct,
    mean,
    median,
    quantile,
    quantiles,
    rises,
    sample,
    strength,
    surprise,
)

# Lateness is measured as a share of the step.
LATE = 0.03
# Some unevenness is normal, so without an onset it has to cost more before it is the cause.
UNEVEN = 0.052
UNEVEN_BATCHES = 0.08
MOST_STEPS = 240
_FEWEST_STEPS_OF_A_PATTERN = 8

_FROM_STEP = Phrase("from_step", "{what} from step {step}", "{what}，自第 {step} 步起")
_COMPUTES = Phrase(
    "computes_longer",
    "computes for {own:.3g} s a step, against {peers:.3g} s on its peers",
    "每步计算 {own:.3g} 秒，同类 rank 为 {peers:.3g} 秒",
)
_WAITS = Phrase(
    "waits_for_input",
    "waits for input for {own:.3g} s a step, against {peers:.3g} s on its peers",
    "每步等待输入 {own:.3g} 秒，同类 rank 为 {peers:.3g} 秒",
)
_ALL_WAIT = Phrase(
    "all_wait_for_input",
    "every rank waits {now:.3g} s a step for input, up from {before:.3g} s",
    "所有 rank 每步都等待输入 {now:.3g} 秒，此前为 {before:.3g} 秒",
)
_HEAVY_STAGE = Phrase(
    "heavy_stage",
    "all ranks of the stage that holds rank {rank} compute for {own:.3g} s a step, against "
    "{lightest:.3g} s in the lightest",
    "rank {rank} 所在阶段的所有 rank 每步计算 {own:.3g} 秒，最轻的阶段为 {lightest:.3g} 秒",
)
_MOVING = Phrase(
    "moving_straggler",
    "the slowest rank changes from step to step ({ranks} different ones in {steps} steps), "
    "{others}, and each step waits {lost:.3g} s for it",
    "最慢的 rank 每步都不同（{steps} 步中有 {ranks} 个），{others}，每步要等它 {lost:.3g} 秒",
)
_IN_STEP = Phrase("others_in_step", "the other ranks stay in step", "其他 rank 保持同步")
_ALL_VARY = Phrase("all_ranks_vary", "all ranks vary widely", "所有 rank 的耗时波动都很大")


@dataclass
class _Timings:
    job: str
    ranks: Rows
    stages: list[Rows]
    steps: Rows
    times: Floats
    step_s: float
    compute: Floats | None  # one row a rank, one column a step
    data: Floats | None
    data_start: float

    def finding(
        self, part: str, signal: str, kind: str, slot: int, lost_s: float, text: str
    ) -> Finding:
        timed = bool(np.isfinite(self.times[slot]))
        share = min(lost_s / self.step_s, 0.95)
        if slot:
            text = _FROM_STEP(what=text, step=int(self.steps[slot]))
        return Finding(
            part,
            signal,
            "cause",
            float(self.times[slot]) if timed else self.data_start,
            text,
            strength(share, LATE),
            kind=kind,
            onset_seen=bool(slot) and timed,
            facts=FindingFacts(costs=round(share, 4)),
        )

    def less_peers(self, values: Floats) -> Floats:
        """Seconds over the quicker ranks of the same stage, of which half may be late."""
        return values - by_group(
            values, self.stages, lambda peers: quantiles(peers, 0.3 * (len(peers) > 2), axis=0)
        )


def score_ranks(seen: Observations, standing: JobStanding) -> list[Finding]:
    timings = _timings(seen, standing)
    if timings is None:
        return []
    findings: list[Finding] = []
    for values, signal, kind, phrase in (
        (timings.compute, "compute_time_s", "slow_rank", _COMPUTES),
        (timings.data, "data_time_s", "input_stall", _WAITS),
    ):
        if values is None:
            continue
        late = _late_ranks(timings, values)
        for shift in late:
            own = quantile(values[shift.row, shift.slot :])
            text = phrase(own=own, peers=own - shift.size)
            part = names.rank(timings.job, int(timings.ranks[shift.row]))
            findings.append(timings.finding(part, signal, kind, shift.slot, shift.size, text))
        if kind == "input_stall":
            findings += _everyone_starved(seen, timings, values)
        else:
            standing.sees_stragglers |= len(timings.ranks) > 1
            values[[shift.row for shift in late]] = np.nan  # the punctual ones are left
            imbalance = _stage_imbalance(timings, values) + _moving_straggler(timings, values)
            findings = _not_hidden_by(imbalance, findings) + imbalance
    return _main_reason_only(findings)


def _cost(finding: Finding) -> float:
    return finding.facts.costs or 0.0


def _not_hidden_by(imbalance: list[Finding], late: list[Finding]) -> list[Finding]:
    """A rank holds nobody up if, in most steps, a longer batch elsewhere ends after its own."""
    uneven = [_cost(f) for f in imbalance if f.kind == "sequence_imbalance"]
    return [finding for finding in late if _cost(finding) >= max(uneven, default=0)]


def _main_reason_only(findings: list[Finding]) -> list[Finding]:
    """A rank that is starved computes a little slower too, having gone cold."""
    worst: dict[str, float] = {}
    for finding in findings:
        worst[finding.part] = max(worst.get(finding.part, 0.0), _cost(finding))
    return [
        finding
        for finding in findings
        if finding.part.startswith("job/") or _cost(finding) > worst[finding.part] / 3
    ]


def _timings(seen: Observations, standing: JobStanding) -> _Timings | None:
    rows = seen.job_steps(standing.placed)
    if rows is None:
        return None
    # Arrays, since filtering a frame copies all its columns and is slow even for a small job.
    rank_of, step_of = rows["rank"].to_numpy(), rows["step"].to_numpy()
    used = (rank_of != WHOLE_JOB) & (step_of > WARM_UP_STEPS)
    steps, column = distinct(step_of[used])
    if len(steps) < 3:
        return None
    if len(steps) > MOST_STEPS:
        used &= np.isin(step_of, steps[:: -(len(steps) // MOST_STEPS + 1)])
        steps, column = distinct(step_of[used])
    ranks, row = distinct(rank_of[used])
    cells, chosen = row * len(steps) + column, np.flatnonzero(used)
    # Of what is the same on every rank, only the rows that `sample` takes are filled.
    sampled = np.flatnonzero(np.isin(row, sample(np.arange(len(ranks))), kind="table"))
    del row, column  # a large job has millions

    def table(name: str, some: Rows | slice = slice(None)) -> Floats | None:
        if name not in rows:
            return None
        given = rows[name].to_numpy(np.float64)[chosen[some]]
        return _table(given, cells[some], (len(ranks), len(steps)))

    compute, data = table("compute_time_s"), table("data_time_s")
    step = table("step_time_s", slice(None) if compute is None else sampled)
    waits = table("comm_time_s") if compute is None or step is None else None
    if compute is None and waits is not None:
        whole = quantiles(waits, 1.0, axis=0) if step is None else step
        compute = whole - waits - (0 if data is None else np.nan_to_num(data))
    if step is None:
        parts = [part for part in (compute, data, waits) if part is not None]
        step = np.nansum(parts, axis=0) if parts else None
    growth = growth_since(batch_at(rows, steps))
    for each in (step, compute, data) if (growth != 1).any() else ():
        if each is not None:
            each *= growth
    step_s = np.nan if step is None else quantile(sample(step)[:, -max(3, len(steps) // 8) :])
    if not step_s > 0:
        return None
    stage_of = np.array([standing.placed.stages.get(rank, 0) for rank in ranks.tolist()])
    clocks = table("time", sampled)
    times = np.full(len(steps), np.nan) if clocks is None else median(sample(clocks), axis=0)
    stages = [np.flatnonzero(stage_of == stage) for stage in np.unique(stage_of)]
    start = float(times[0]) if np.isfinite(times[0]) else 0.0
    return _Timings(standing.placed.id, ranks, stages, steps, times, step_s, compute, data, start)


def _table(given: Floats, cells: Rows, shape: tuple[int, int]) -> Floats | None:
    known = np.isfinite(given)
    if not known.all():
        given, cells = given[known], cells[known]
    values = np.full(shape, np.nan)
    values.ravel()[cells] = given
    return values if len(given) else None


def _late_ranks(timings: _Timings, values: Floats) -> list[Shift]:
    if len(timings.ranks) < 2:
        return []
    lateness = timings.less_peers(values)
    shifts = departures(lateness, LATE * timings.step_s)
    others = lateness[sample(np.delete(np.arange(len(lateness)), [each.row for each in shifts]))]
    late = []
    for shift in shifts:
        # With uneven batches, some rank is late several times in a row by chance.
        since = lateness[:, shift.slot :]
        jitter = quantile(np.abs(np.diff(sample(since), axis=1)), 0.8) / (1.28 * np.sqrt(2))
        typical = quantile(since[shift.row])
        beyond_chance = typical * np.sqrt(since.shape[1]) > (surprise(len(since)) + 3) * jitter
        steady = quantile(since[shift.row], 0.2) > typical / 5
        # Rare pauses leave the jitter small, and they too can hit one rank several times running.
        hits = int((since[shift.row] > typical / 2).sum())
        odds = (
            float(np.mean(others[:, max(0, shift.slot - 10) :] > typical / 2)) if others.size else 0
        )
        no_streak = len(since) * odds**hits < 1e-4
        matters = typical >= LATE * timings.step_s and stands_out(lateness, shift)
        if beyond_chance and no_streak and steady and matters:
            late.append(shift)
    return late


def _everyone_starved(seen: Observations, timings: _Timings, data: Floats) -> list[Finding]:
    part = names.job(timings.job)
    quickest = quantiles(sample(data), 0.1, axis=0)[None, :]
    findings = []
    for shift in rises(quickest, LATE * timings.step_s, seen.held("data_time_s", {part: 0})):
        text = _ALL_WAIT(now=shift.after, before=shift.before)
        finding = timings.finding(part, "data_time_s", "input_stall", shift.slot, shift.size, text)
        findings.append(finding.knowing(reference=shift.before))
    return findings


def _stage_imbalance(timings: _Timings, compute: Floats) -> list[Finding]:
    if len(timings.stages) < 2:
        return []
    by_stage = np.array([median(compute[sample(rows)], axis=0) for rows in timings.stages])
    recent = median(by_stage[:, -max(3, by_stage.shape[1] // 4) :], axis=1)
    if np.isfinite(recent).sum() < 2:
        return []
    heaviest = int(np.nanargmax(recent))
    slot, lost = _cost_of((by_stage[heaviest] - mean(by_stage, axis=0)), timings.step_s)
    if not lost:
        # A change within the data is telling even if it is slight.
        slot, lost = _cost_of(by_stage[heaviest] - by_stage[np.nanargmin(recent)], timings.step_s)
        lost = lost / 2 if slot else 0.0
    if not lost:
        return []
    member = timings.ranks[timings.stages[heaviest][0]]
    text = _HEAVY_STAGE(rank=int(member), own=recent[heaviest], lightest=float(np.nanmin(recent)))
    part = names.job(timings.job)
    finding = timings.finding(part, "stage_compute", "stage_imbalance", slot, lost, text)
    return [finding.knowing(rank=int(member))]


def _moving_straggler(timings: _Timings, compute: Floats) -> list[Finding]:
    """Some rank is late in each step, but seldom the same one."""
    offsets = compute - by_group(compute, timings.stages, lambda peers: median(peers, axis=0))
    waited = quantiles(offsets, 1.0, axis=0)
    offsets -= median(offsets, axis=1)[:, None]
    # When late ranks mend, the others fall behind their own usual place, and yet nobody waits.
    worst = np.minimum(quantiles(offsets, 1.0, axis=0), waited)
    slot, lost = _cost_of(worst, timings.step_s)
    if not lost or len(timings.ranks) < 3:
        return []
    since = np.nan_to_num(offsets[:, slot:])
    lateness = since.max(axis=0)
    paused = lateness >= lateness.mean() / 2
    culprits = len(np.unique(since.argmax(axis=0)[paused]))
    if culprits < 3 or len(lateness) < _FEWEST_STEPS_OF_A_PATTERN:
        return []
    # Uneven batches spread all the ranks out. A pause hits a few and leaves the rest in step.
    spread = quantile(np.abs(sample(offsets[:, slot:])), 0.7)
    few = quantile(lateness[paused]) > 6.5 * spread
    if slot:
        # An earlier phase may have had far shorter steps.
        before = offsets[:, :slot][:, -2 * _FEWEST_STEPS_OF_A_PATTERN :]
        is_as_even = _jitter(offsets[:, slot:]) < 2 * _jitter(before)
        few = is_as_even or (few and len(since) < 8)
    kind = "gc_pause" if few else "sequence_imbalance"
    if not slot and not few and lost < UNEVEN_BATCHES * timings.step_s:
        return []
    others = _IN_STEP() if few else _ALL_VARY()
    text = _MOVING(ranks=culprits, steps=int(paused.sum()), others=others, lost=lost)
    return [timings.finding(names.job(timings.job), "slowest_rank", kind, slot, lost, text)]


def _jitter(offsets: Floats) -> float:
    """From step to step, which leaves out the slow drift of a mixture of experts."""
    return quantile(np.abs(np.diff(sample(offsets), axis=1)))


def _cost_of(waits: Floats, step_s: float) -> tuple[int, float]:
    """When a wait that recurs in many steps began, and the seconds a step that it costs, or 0."""
    waits = np.nan_to_num(waits)
    width = min(5, max(1, len(waits) // 8))
    smooth = np.convolve(waits, np.ones(width) / width, mode="valid")
    for shift in rises(smooth[None, :], LATE * step_s):
        slot = min(shift.slot + width // 2, len(waits) - 1)
        return slot, float(waits[slot:].mean() - waits[:slot].mean())
    # A mean would let one freak step decide.
    lost = float(np.minimum(waits, quantile(waits, 0.9)).mean())
    return 0, lost if lost >= UNEVEN * step_s else 0.0
