"""What the hosts' own data says of a job's state, where the job's steps leave it open."""

from itertools import compress

import numpy as np

from graphsvc.model import names
from graphsvc.model.kinds import JobState
from graphsvc.model.messages import Phrase
from graphsvc.scoring.gpu.frozen import Frozen, frozen_gpus
from graphsvc.scoring.host.bandwidth_tests import SLOW, compared_runs, slow_parts
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.stats.shifts import Floats, quantile

_BY_FROZEN = Phrase(
    "basis_frozen", "the readings of its GPUs have stopped changing", "其 GPU 的读数已不再变化"
)
_BY_SILENCE = Phrase(
    "basis_silent_gpu",
    "its GPUs stopped working when one of them fell silent",
    "其中一块 GPU 停止上报时，它的各 GPU 都停止了工作",
)
_BY_TESTS = Phrase(
    "basis_bandwidth_tests",
    "{slow} of {runs} runs of nccl-tests are slow",
    "{runs} 次 nccl-tests 中有 {slow} 次偏慢",
)
_BY_POD = Phrase("basis_pod_ended", "one of its pods was ended", "它的一个 Pod 已被终止")


def judge_by_hosts(gpus: JobGpus, standing: JobStanding) -> None:
    seen, health = gpus.seen, standing.health
    frozen = frozen_gpus(seen, gpus.names)
    # A pause that begins as a GPU falls silent is not by design.
    is_stopped = health.state in ("hung", "failed") and not standing.doubt
    lost = frozen or ({} if is_stopped else _silent(gpus))
    if standing.by_activity and not is_stopped and _has_no_witness(gpus, frozen):
        _stop(standing, "unknown", _BY_FROZEN())
    elif (stopped := _lost_a_gpu(gpus, lost)) is not None:
        if health.state != "failed" and standing.placed.end is None:
            _stop(standing, "hung", _BY_FROZEN() if frozen else _BY_SILENCE())
        if health.state in ("hung", "failed"):
            standing.stopped = health.since = min(stopped, standing.stopped or stopped)
            standing.onset_seen, standing.doubt = True, None
    elif health.state not in ("hung", "failed") and seen.job_events(gpus.job, ("pod_failed",)):
        _stop(standing, "failed", _BY_POD())
    elif health.state == "unknown":
        _judge_tests(seen, standing)
    gpus.leave_out({gpu: each.slot + 1 for gpu, each in frozen.items()})


def _stop(standing: JobStanding, state: JobState, basis: str) -> None:
    health = standing.health
    health.state, health.basis, standing.doubt = state, basis, None
    health.slowdown = health.step_time_s = health.since = None


def _has_no_witness(gpus: JobGpus, frozen: dict[str, Frozen]) -> bool:
    """A stuck exporter looks the same, unless an Xid or another of the job's GPUs tells."""
    if not frozen or any(each.reported for each in frozen.values()):
        return False
    return _power_of_others(gpus, frozen) is None


def _power_of_others(gpus: JobGpus, frozen: dict[str, Frozen]) -> Floats | None:
    return gpus.seen.matrix("power", [name for name in gpus.names if name not in frozen])


def _silent(gpus: JobGpus) -> dict[str, Frozen]:
    """Its GPUs that have stopped reporting, although others of their hosts have not."""
    power = gpus.seen.series("power")
    if power is None or gpus.job.end is not None:
        return {}
    known = gpus.seen.rows_of(power, gpus.names)
    fresh = np.asarray(np.isfinite(power.values[known[known >= 0], -FRESH_SLOTS:]).any(axis=1))
    if fresh.all():
        return {}
    rows = {name: power.row_of[name] for name in gpus.names if name in power.row_of}
    heard = {names.owner_of(name) for name in compress(rows, fresh)}
    slots = {
        name: np.flatnonzero(np.isfinite(power.values[rows[name]]) & gpus.running)
        for name in compress(rows, ~fresh)
        if names.owner_of(name) in heard
    }
    return {name: Frozen(int(at[-1]) + 1, reported=False) for name, at in slots.items() if at.size}


def _lost_a_gpu(gpus: JobGpus, frozen: dict[str, Frozen]) -> float | None:
    """A repeated value is no new sample, so it shows no work."""
    seen = gpus.seen
    if not frozen:
        return None
    slot = min(each.slot for each in frozen.values())
    steps = seen.job_steps(gpus.job)
    if steps is not None and steps["time"].max() > seen.times[slot] + seen.step:
        return None
    if seen.onset_time(slot) > (gpus.job.end or np.inf) + seen.step:
        return None
    is_reported = any(each.reported for each in frozen.values())
    if not is_reported and _others_work_on(gpus, frozen, slot):
        return None
    return max(seen.onset_time(slot), gpus.job.start or -np.inf)


def _others_work_on(gpus: JobGpus, frozen: dict[str, Frozen], slot: int) -> bool:
    power = _power_of_others(gpus, frozen)
    if power is None:
        return False
    before = power[:, :slot][:, gpus.running[:slot]]
    return not quantile(power[:, slot + 1 :]) < 0.8 * quantile(before)


def _judge_tests(seen: Observations, standing: JobStanding) -> None:
    if not (runs := compared_runs(seen, standing.placed)):
        return
    health, slow = standing.health, [run.share for run in runs if run.share < SLOW]
    health.basis = _BY_TESTS(slow=len(slow), runs=len(runs))
    # Slow runs that share no host may only cross more switches than the others.
    if slow_parts(runs):
        health.state, health.slowdown = "slow", round(1 / max(float(np.median(slow)), 0.01), 3)
    elif not slow:
        health.state = "healthy"
