"""When a job that has slowed or stopped may only be doing what it was written to do.

Such a job's standing gets a `doubt`. The diagnosis then calls it harmed only for a physical cause.
"""

import numpy as np

from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.hangs import waits_in_collectives
from graphsvc.scoring.job.health import LONGEST_CHECKPOINT_S, WAITING_POWER_W, Doubt, JobStanding
from graphsvc.scoring.job.job_gpus import START_UP_S, WAITING, JobGpus
from graphsvc.scoring.job.pace import Pace
from graphsvc.scoring.job.phases import NEW_PHASE_MEMORY
from graphsvc.scoring.job.traffic import send_nothing
from graphsvc.scoring.stats.shifts import PERSISTENCE, Floats, latest, quantile, quantiles, sample

# PyTorch gives its ranks this long to find each other.
LONGEST_START_UP_S = 1800.0
_STARTED_AFTER_S = 120.0  # of work on most of its GPUs at once
_COMPUTING = 0.05  # tensor or core activity
_RECENT_SLOTS = 10
COMPLAINTS = (
    "watchdog_timeout",
    "out_of_memory",
    "rank_error",
    "rank_exit",
    "rank_unresponsive",
    "rdma_error",
    "job_ended",
)

_STARTING = Phrase("basis_starting", "it is still starting up", "它仍在启动")


def allow_for_design(gpus: JobGpus, standing: JobStanding) -> None:
    health, pace = standing.health, standing.pace
    if health.state == "failed" or (health.state == "hung" and _says_it_stopped(gpus)):
        return
    standing.sends_nothing = standing.by_activity and send_nothing(gpus.seen, set(gpus.job.hosts))
    if health.running and _is_starting(gpus):
        health.state, health.basis = "unknown", _STARTING()
        health.slowdown = health.since = standing.pace = standing.stopped = None
        standing.onset_seen = False
    elif health.state == "hung":
        if _may_validate_unseen(gpus, standing):
            standing.doubt = "unseen"
        elif _may_have_paused(gpus, standing):
            standing.doubt = "idle" if _idles_with_its_memory(gpus, standing) else "paused"
    elif pace is not None and pace.slow and _does_other_work(gpus, standing, pace):
        standing.doubt = "new_phase"
    elif standing.by_activity:
        standing.doubt = "no_steps"
    else:
        standing.doubt = doubt_of_a_slowdown(standing)


def doubt_of_a_slowdown(standing: JobStanding) -> Doubt | None:
    """What is left to doubt of a job whose very steps have been measured."""
    if not (standing.pace and standing.pace.slow):
        return None
    if standing.phase_ended:
        return "phase_ended"
    return "wander" if standing.pace.may_be_wander else None


def _says_it_stopped(gpus: JobGpus) -> bool:
    complains = bool(gpus.seen.job_events(gpus.job, COMPLAINTS))
    return complains or waits_in_collectives(gpus.seen, gpus.job.id)


def _is_starting(gpus: JobGpus) -> bool:
    """Loading and compiling can take many minutes, in which GPUs idle, spin or work a little."""
    seen, job = gpus.seen, gpus.job
    if not job.start or seen.now - job.start > LONGEST_START_UP_S:
        return False
    if gpus.work is None or seen.job_steps(job) is not None:
        return False
    for signal, least in (
        ("tensor_activity", _COMPUTING),
        ("core_activity", _COMPUTING),
        ("power", WAITING_POWER_W),
    ):
        if (values := gpus.values(signal)) is not None:
            most_work = quantiles(sample(values), 0.25, axis=0) > least
            return bool(most_work.sum() * seen.step < _STARTED_AFTER_S)
    return False


def _may_validate_unseen(gpus: JobGpus, standing: JobStanding) -> bool:
    """Its hosts' exporters are away. Where there are none at all, silence is the only alarm."""
    seen = gpus.seen
    is_brief = seen.now - (standing.stopped or 0.0) < LONGEST_CHECKPOINT_S
    return is_brief and gpus.work is None and "power" in seen.window.signal_names()


def _may_have_paused(gpus: JobGpus, standing: JobStanding) -> bool:
    """A job with no steps may idle as it likes. Any job may wait a while for one GPU at work."""
    seen, utilization = gpus.seen, gpus.typical("utilization")
    spins = utilization is not None and quantile(utilization[-2 * PERSISTENCE :]) > WAITING
    if not spins and seen.job_steps(gpus.job) is None:
        return True
    activity = gpus.values(gpus.activity_signal) if gpus.activity_signal else None
    if activity is None or seen.now - (standing.stopped or 0.0) > LONGEST_START_UP_S:
        return False
    return bool((latest(activity) > quantile(sample(activity), 0.9) / 3).any())


def _idles_with_its_memory(gpus: JobGpus, standing: JobStanding) -> bool:
    """As between two cells of a notebook. Ranks that lose their network spin, or else exit."""
    utilization, memory = gpus.typical("utilization"), gpus.typical("memory_used")
    if utilization is None or memory is None:
        return False
    since = utilization[gpus.seen.times > (standing.stopped or np.inf)]
    kept = quantile(memory[-PERSISTENCE:]) > quantile(memory, 0.9) / 2
    return kept and quantile(since, 0.9) < WAITING


def _does_other_work(gpus: JobGpus, standing: JobStanding, pace: Pace) -> bool:
    """A fault makes GPUs wait, and leaves their memory alone. A new phase does neither."""
    utilization = gpus.values("utilization")
    # On one GPU, a second tenant looks the same.
    if pace.by_stalls or not pace.onsets or utilization is None or len(utilization) < 2:
        return False

    if pace.onsets[-1] < (gpus.job.start or -np.inf) + START_UP_S:
        return True  # its first steps are no yardstick, and its GPUs were not yet judged

    def change(values: Floats | None) -> float:
        if values is None:
            return np.nan
        times, step = gpus.seen.times, gpus.seen.step
        judged = (times > pace.times[0] - step) & (times < pace.times[-1] + step / 2)
        judged &= ~gpus.interludes
        # A log may reach further back than the metrics.
        first = next((at for at in pace.onsets if at > times[0]), pace.onsets[0])
        before = values[judged & (times < first)]
        after = values[judged & (times > pace.onsets[-1])][-_RECENT_SLOTS:]
        # The upper part, since checkpoints and validation are less active.
        levels = np.maximum([quantile(after, 0.7), quantile(before, 0.7)], 1e-9)
        return float(np.log(levels[0] / levels[1]))

    if abs(change(gpus.typical("memory_used"))) > NEW_PHASE_MEMORY:
        return True
    # Power stays at its cap through a slight slowdown, so only activity can tell.
    measured = gpus.activity_signal is not None and not standing.by_activity
    return measured and bool(-change(gpus.work) < np.log(pace.slowdown) / 4)
