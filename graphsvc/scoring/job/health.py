"""Whether each job is harmed, judged before any part is suspected."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts, JobHealth
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.job.interludes import of_turns
from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.job.pace import SLOW, Pace, measure_pace
from graphsvc.scoring.job.phases import Change, changes_of_batch, changes_of_memory, phases_between
from graphsvc.scoring.job.stop.timeline import timeline_of
from graphsvc.scoring.job.work import batch_at, growth_since, less_validation
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.stats.shifts import Floats, Rows, medians_by, quantile, strength

WARM_UP_STEPS = 2
# A job that ended this recently is still judged, so that its last minutes can be diagnosed.
JUST_ENDED_S = 120.0
SHORTEST_HANG_S = 90.0
# Without a sign that ranks are waiting, a standstill may be a checkpoint for this long.
LONGEST_CHECKPOINT_S = 600.0
WAITING_POWER_W = 250.0

Doubt = Literal["no_steps", "new_phase", "phase_ended", "wander", "paused", "idle", "unseen"]

_NOTHING = Phrase("basis.nothing", "no step times or GPU activity", "没有步耗时，也没有 GPU 活跃度")
_BY_STEPS = Phrase("basis.steps", "step times", "步耗时")
_BY_ACTIVITY = Phrase("basis.activity", "GPU activity", "GPU 活跃度")
_BY_POWER = Phrase("basis.power", "GPU power", "GPU 功耗")
_JUST_STARTED = Phrase("basis.just_started", "it has only just started", "它刚刚启动")
_FAILED = Phrase("basis.failed", "it ended in failure ({status})", "它以失败告终（{status}）")
_CRASHED = Phrase("basis.crashed", "a rank ended with an error", "有 rank 因错误而结束")
_ENDED = Phrase(
    "basis.ended", "it ended at {at:clock} ({status})", "它于 {at:clock} 结束（{status}）"
)
_SUSPENDED = Phrase("basis.suspended", "the scheduler has suspended it", "调度器已将其挂起")
_STILL = Phrase("basis.still", "no progress", "没有进展")
_STILL_FOR = Phrase(
    "basis.still_for", "no progress for {waited:duration}", "已有 {waited:duration}没有进展"
)
_STATES = {
    "slow": Phrase("job_is.slow", "the job is slow: {basis}", "作业变慢：{basis}"),
    "hung": Phrase("job_is.hung", "the job is hung: {basis}", "作业已卡住：{basis}"),
    "failed": Phrase("job_is.failed", "the job has failed: {basis}", "作业已失败：{basis}"),
    "corrupt": Phrase("job_is.corrupt", "the job is corrupt: {basis}", "作业数值出错：{basis}"),
}
_TAKES_LONGER = Phrase(
    "takes_longer",
    "the job takes {times:.2f} times as long as it should ({basis})",
    "作业耗时是应有的 {times:.2f} 倍（{basis}）",
)
_STEP_TIME = Phrase(
    "step_time",
    "step time is {now:.3g} s, against {expected:.3g} s expected",
    "每步耗时 {now:.3g} 秒，预期为 {expected:.3g} 秒",
)


@dataclass
class JobStanding:
    """A job's health, and what the diagnosis needs to test causes against it."""

    placed: PlacedJob
    health: JobHealth
    pace: Pace | None = None
    onset_seen: bool = False
    stopped: float | None = None  # when it last made progress, if it no longer does
    sees_stragglers: bool = False  # would a late rank show in the data?
    current: bool = True  # False once it has ended well
    by_activity: bool = False  # its pace is that of its GPUs, for want of steps
    batch: float | None = None  # the size of its newest batch
    clock: float | None = None  # in MHz, that of its typical GPU now
    # Why its state may be no harm; see `by_design`.
    doubt: Doubt | None = None
    phase_ended: bool = False  # its pace is that of an earlier phase; the present one has no past
    waits_unmeasured: bool = False  # its GPUs do less but stay busy, and no traffic tells why
    sends_nothing: bool = False  # it logs no steps, and its NICs are idle: a server, say
    ended_by: str = ""  # the name of an `Ending`, if nothing had failed before it

    @property
    def onsets(self) -> list[float]:
        first = [self.health.since] if self.onset_seen and self.health.since is not None else []
        later = self.pace.onsets if self.pace and self.health.state == "slow" else []
        return first + [onset for onset in later if not first or onset > first[0]]

    @property
    def works_steadily(self) -> bool:
        if not self.pace or self.health.state not in ("healthy", "slow"):
            return False
        return self.doubt != "no_steps" or not (self.pace.slow or self.pace.wander > SLOW - 1)

    def gaps_from(self, moment: float) -> list[float]:
        """For how long it worked from that moment to each onset."""
        pace = self.pace
        return [pace.at_work(moment, at) if pace else at - moment for at in self.onsets]


def judge_job(seen: Observations, gpus: JobGpus) -> JobStanding:
    job = gpus.job
    health = JobHealth(job.id, "unknown", gpus=job.gpu_count, basis=_NOTHING())
    health.running = job.end is None
    standing = JobStanding(job, health)
    if job.status == "suspended":
        health.basis, standing.current = _SUSPENDED(), False
        return standing
    held = seen.open_findings.get((names.job(job.id), "pace"))
    if held and held.since < (job.start or 0):
        held = None
    logged = _step_times(seen, job)
    stopped = _stop_time(seen, gpus, logged)
    _judge_pace(standing, gpus, logged, held)
    if (clock := gpus.typical("clock")) is not None and np.isfinite(clock[-FRESH_SLOTS:]).any():
        standing.clock = quantile(clock[-FRESH_SLOTS:])

    timeline = timeline_of(seen, job)
    standing.ended_by = "" if job.status == "completed" else timeline.ended_by
    # An error that no launcher confirms did no harm to a job that is seen to be at work.
    works_on = job.start and job.end is None and standing.pace and stopped is None
    has_crashed = timeline.has_crashed and not (works_on and timeline.may_be_handled)

    if has_crashed or job.status == "node_fail" or (job.status == "failed" and not timeline.ending):
        health.state, health.basis = "failed", _FAILED(status=job.status)
        if job.status not in ("failed", "node_fail"):
            health.basis = _CRASHED()
        if timeline.has_exited and job.start is None:  # no scheduler says that it holds its GPUs
            health.running = False
        standing.stopped = stopped or timeline.stopped or job.end or _last_time(logged)
    elif job.end is not None and job.end < seen.now - JUST_ENDED_S:
        standing.current, standing.stopped = job.status == "requeued", stopped or job.end
        if health.state != "healthy" or standing.current:
            health.state, health.slowdown, health.since = "unknown", None, None
        health.basis = _ENDED(at=job.end, status=job.status)
        return standing
    elif timeline.ending and stopped and (timeline.stopped or 0) > stopped + LONGEST_CHECKPOINT_S:
        health.state, standing.stopped = "hung", stopped  # and that is why it was ended
        health.running, health.basis = False, _STILL_FOR(waited=(timeline.stopped or 0) - stopped)
    elif timeline.ending:
        if health.state == "slow" and health.basis != _BY_STEPS():  # its GPUs have been let go
            health.state, health.slowdown, health.since = "unknown", None, None
        health.running, health.basis = False, timeline.ending
    elif (stopped and job.end is None) or timeline.is_waiting or _unresponsive(seen, job, logged):
        health.state, standing.stopped = "hung", stopped or _last_time(logged) or timeline.stopped
        health.basis = _STILL_FOR(waited=seen.now - stopped) if stopped else _STILL()
    elif job.status in ("ended", "requeued"):  # only just, and nothing says how
        standing.stopped = stopped
    if health.state in ("hung", "failed"):
        if held and held.kind in ("hung", "failed"):
            standing.stopped = held.since
        health.slowdown, health.step_time_s, health.since = None, None, standing.stopped
        standing.onset_seen = standing.stopped is not None
    return standing


def harm_finding(standing: JobStanding, data_start: float) -> Finding:
    health, pace = standing.health, standing.pace
    text: str = _STATES[health.state](basis=health.basis)
    if health.state == "slow" and health.slowdown:
        text = _TAKES_LONGER(times=health.slowdown, basis=health.basis)
        if health.step_time_s and health.expected_step_time_s:
            text = _STEP_TIME(now=health.step_time_s, expected=health.expected_step_time_s)
    measured = pace is not None and pace.slow and not pace.by_stalls and health.state == "slow"
    return Finding(
        names.job(health.id),
        "pace",
        "harm",
        data_start if health.since is None else health.since,
        text,
        strength(health.slowdown - 1, 0.05) if health.slowdown else 1.0,
        kind=health.state,
        value=health.slowdown,
        baseline=pace.expected if pace and measured else None,
        onset_seen=standing.onset_seen,
        facts=FindingFacts(basis=health.basis, reference=standing.batch),
    )


@dataclass(frozen=True, slots=True)
class _StepTimes:
    times: Floats
    seconds: Floats
    has_clock: bool
    batch: float
    batch_changes: list[Change]


def _step_times(seen: Observations, job: PlacedJob) -> _StepTimes | None:
    """One time and duration a logged step, from the fuller of the job's log and its records."""
    rows = seen.job_steps(job)
    if rows is None:
        return None
    whole, steps = rows["rank"].to_numpy() == WHOLE_JOB, rows["step"].to_numpy()
    clocks = [rows[name].to_numpy(np.float64) for name in ("time", "step_time_s") if name in rows]
    options = [_per_step(rows, steps[whole], *(each[whole] for each in clocks))]
    if not whole.all():
        numbers, medians = medians_by(steps[~whole], [each[~whole] for each in clocks])
        options.append(_per_step(rows, numbers, *medians))
    usable = [option for option in options if option is not None]
    newest = max((option.times[-1] for option in usable if option.has_clock), default=0.0)
    return max(
        usable,
        key=lambda each: (each.has_clock and each.times[-1] > newest - 120, len(each.times)),
        default=None,
    )


def _per_step(
    rows: pd.DataFrame, steps: Rows, times: Floats, reported: Floats | None = None
) -> _StepTimes | None:
    if not len(steps):
        return None
    advance = np.diff(steps, prepend=steps[0]).astype(np.float64)
    gaps = np.diff(times, prepend=np.nan)
    seconds: Floats = gaps / np.where(advance > 0, advance, np.nan)
    if reported is not None and not np.isnan(reported).all():
        # Frameworks leave checkpoints out of the time that they report, but the clock does not.
        stalled = gaps > 1.2 * reported * advance * max(1, quantile(seconds / reported)) + 2
        seconds = np.where(stalled & (advance > 0), seconds, reported)
    seconds = less_validation(rows, steps, seconds)
    # Step numbers fall back at a restart, and only the newest run counts.
    restarts = np.flatnonzero(advance < 0)
    start = int(restarts[-1]) + 1 if restarts.size else 0
    keep = (np.arange(len(steps)) >= start) & np.isfinite(seconds) & (seconds > 0)
    keep &= steps > WARM_UP_STEPS
    has_clock = bool(np.isfinite(times[keep]).any())
    if has_clock:
        keep &= np.isfinite(times)
    if not keep.any():
        return None
    if not has_clock:
        times = np.cumsum(np.where(keep, seconds * np.maximum(advance, 1), 0))
    batches = batch_at(rows, steps[keep])
    times, seconds = times[keep], seconds[keep] * growth_since(batches)
    return _StepTimes(times, seconds, has_clock, batches[-1], changes_of_batch(times, batches))


def _last_time(logged: _StepTimes | None) -> float | None:
    return float(logged.times[-1]) if logged and logged.has_clock else None


def _log_silence(seen: Observations, logged: _StepTimes | None) -> float:
    """How long the log has been silent, if that is longer than its own rhythm explains."""
    if logged is None or not logged.has_clock or len(logged.times) < 3:
        return 0.0
    gaps = np.diff(logged.times)
    silence = seen.now - float(logged.times[-1])
    overdue = silence > max(SHORTEST_HANG_S, 4 * quantile(gaps), 2 * float(gaps.max()))
    return silence if overdue else 0.0


def _judge_pace(
    standing: JobStanding, gpus: JobGpus, logged: _StepTimes | None, held: Finding | None
) -> None:
    health, pace, basis = standing.health, None, ""

    def frozen(name: str) -> float | None:
        if not (held and held.baseline and held.facts.basis == name):
            return None
        return held.baseline * max(1.0, (standing.batch or 0.0) / (held.facts.reference or np.inf))

    def measure(times: Floats, costs: Floats, changes: list[Change], **how: Any) -> Pace | None:
        """Within the newest phase that shows a slowdown, or else over all of them."""
        for began, ended in phases_between(changes):
            own = (times > began) & (times <= ended)
            expected = frozen(basis) if held and began <= held.since <= ended else None
            pace = measure_pace(times[own], costs[own], frozen=expected, **how | {"young": True})
            if pace and pace.slow:
                standing.phase_ended = ended < np.inf
                return pace
        standing.phase_ended = False
        return measure_pace(times, costs, frozen=frozen(basis), **how)

    changes = changes_of_memory(gpus)
    stale = gpus.job.end is None and gpus.work is not None and _log_silence(gpus.seen, logged)
    if logged is not None:
        basis, standing.batch = _BY_STEPS(), float(logged.batch)
        young = gpus.job.start is not None and gpus.job.end is None
        dated = changes if logged.has_clock else []
        pace = measure(logged.times, logged.seconds, dated, young=young)
        # A larger batch is more efficient, which may make up for a slight slowdown.
        if logged.has_clock and logged.batch_changes and not (pace and pace.slow):
            pace = measure(logged.times, logged.seconds, dated + logged.batch_changes, young=young)
        # A slow job that stops to validate has not recovered.
        if stale and not (pace and pace.slow and stale < LONGEST_CHECKPOINT_S):
            pace, standing.batch = None, None
    fresh = gpus.work is not None and (gpus.job.end or np.isfinite(gpus.work[-FRESH_SLOTS:]).any())
    if pace is None and gpus.work is not None and fresh:
        basis = _BY_ACTIVITY() if gpus.activity_signal else _BY_POWER()
        costs = 1 / np.maximum(gpus.work, 0.05 * quantile(gpus.work, 0.9) + 1e-9)
        patience, standing.by_activity = _patience_without_logs(gpus), True
        pace = measure(
            gpus.seen.times, of_turns(costs, gpus.interludes), changes, patience=patience
        )
    if pace is None:
        if gpus.job.start and not gpus.running[:-FRESH_SLOTS].any() and len(gpus.running):
            health.basis = _JUST_STARTED()
        return
    timed = basis != _BY_STEPS() or bool(logged and logged.has_clock)
    standing.pace = pace
    health.basis, health.slowdown = basis, round(pace.slowdown, 3)
    health.state = "slow" if pace.slow else "healthy"
    if basis == _BY_STEPS():
        health.step_time_s = round(pace.current, 4)
        health.expected_step_time_s = round(pace.expected, 4)
    if pace.slow and held and held.kind == "slow":
        health.since, standing.onset_seen = held.since, held.onset_seen
    elif pace.slow and timed and pace.onsets:
        health.since, standing.onset_seen = pace.onsets[0], True
    if not timed:
        pace.onsets = []


def _patience_without_logs(gpus: JobGpus) -> float:
    """GPUs that fall idle may be writing a checkpoint; GPUs that stay busy are waiting."""
    utilization = gpus.typical("utilization")
    if utilization is None:
        return 75.0
    utilization = utilization[~gpus.interludes]
    return 180.0 if quantile(utilization[-3:]) < quantile(utilization, 0.8) - 0.03 else 75.0


def _stop_time(seen: Observations, gpus: JobGpus, logged: _StepTimes | None) -> float | None:
    """When the job stopped making progress; None if it still does, or if that cannot be told."""
    silence, last_step = _log_silence(seen, logged), _last_time(logged)
    slots = np.flatnonzero(np.isfinite(gpus.work)) if gpus.work is not None else np.array([])
    if not slots.size or (gpus.job.end is None and slots[-1] < len(seen.times) - FRESH_SLOTS):
        return last_step if silence and not _saving(seen, gpus.job) else None
    if last_step is not None and seen.now - last_step < SHORTEST_HANG_S and gpus.job.end is None:
        return None
    utilization, power = gpus.typical("utilization"), gpus.typical("power")
    spinning = utilization is not None and quantile(utilization[slots[-3:]]) > 0.9
    at_work = slots[~gpus.standstill[slots]]
    if spinning and power is not None and quantile(power, 0.95) < WAITING_POWER_W:
        tensor = gpus.typical("tensor_activity")
        if tensor is not None and quantile(tensor, 0.95) < 0.01 and (silence or _held_hang(gpus)):
            return last_step or float(seen.times[slots[0]])
    if not at_work.size or at_work[-1] == slots[-1]:
        return None
    stopped = float(seen.times[at_work[-1]])
    pauses = np.diff(seen.times[at_work])
    needed = max(SHORTEST_HANG_S, 2 * float(pauses.max(initial=0)))
    if not spinning or _saving(seen, gpus.job):
        needed = max(needed, LONGEST_CHECKPOINT_S if not silence else 2 * SHORTEST_HANG_S)
    return stopped if gpus.job.end or seen.times[slots[-1]] - stopped >= needed else None


def _held_hang(gpus: JobGpus) -> bool:
    held = gpus.seen.open_findings.get((names.job(gpus.job.id), "pace"))
    return held is not None and held.kind == "hung"


def _saving(seen: Observations, job: PlacedJob) -> bool:
    events = seen.job_events(job, ("checkpoint_start", "checkpoint_end"))
    last = events[-1] if events else None
    return (
        last is not None
        and last.kind == "checkpoint_start"
        and seen.now - (last.time or seen.now) < LONGEST_CHECKPOINT_S
    )


def _unresponsive(seen: Observations, job: PlacedJob, logged: _StepTimes | None) -> bool:
    """Unless the job has since restarted and made progress."""
    last = _last_time(logged)
    return any(
        event.time is None or last is None or event.time >= last - 1
        for event in seen.job_events(job, ("rank_unresponsive",))
    )
