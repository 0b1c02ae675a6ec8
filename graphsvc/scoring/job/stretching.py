"""Tells a job without steps that has slowed from one that does something else.

A fault stretches the same steps: the GPUs stay busy waiting, and the traffic falls just as their
work does. A new phase, a rollout or a quieter server changes those proportions.
"""

from enum import Enum, auto
from itertools import starmap

import numpy as np

from graphsvc.model import names
from graphsvc.scoring.job.by_design import doubt_of_a_slowdown
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.interludes import BETWEEN_STEPS
from graphsvc.scoring.job.job_gpus import WAITING
from graphsvc.scoring.job.traffic import CHATTER, sent_by
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import PERSISTENCE, quantile, sample

_ALIKE = np.log(1.15)
_RECENT_SLOTS, _NEAR = 12, 5


class _Steps(Enum):
    STRETCHED = auto()
    ONCE_STRETCHED = auto()  # at an onset, but its work has changed besides
    OTHER_WORK = auto()
    UNMEASURED = auto()  # its GPUs wait, but its traffic is not measured or stays within a host


def settle_by_traffic(seen: Observations, standing: JobStanding) -> None:
    """It reads the NICs, and so runs where their traffic is held."""
    pace = standing.pace
    if standing.doubt == "no_steps" and pace and pace.slow:
        steps = beside(seen, ["sent_bytes"], _judge_steps, standing)
        standing.waits_unmeasured = steps is _Steps.UNMEASURED
        standing.phase_ended |= steps is _Steps.ONCE_STRETCHED
        if steps in (_Steps.STRETCHED, _Steps.ONCE_STRETCHED):
            standing.doubt = doubt_of_a_slowdown(standing)


def _judge_steps(seen: Observations, standing: JobStanding) -> _Steps:
    job, since, pace = standing.placed, standing.health.since, standing.pace
    utilization = seen.matrix("utilization", job.gpus)
    if utilization is None or not since or not pace:
        return _Steps.OTHER_WORK
    later, slots = pace.times > since, np.searchsorted(seen.times, pace.times)
    if not quantile(sample(utilization)[:, slots[later][-_RECENT_SLOTS:]]) >= WAITING:
        return _Steps.OTHER_WORK
    if (sent := sent_by(seen, set(job.hosts))) is None:
        return _Steps.UNMEASURED
    sent = sent[slots]
    if not quantile(sent[later], 0.7) > CHATTER:
        return _Steps.OTHER_WORK if quantile(sent[~later]) > CHATTER else _Steps.UNMEASURED
    if (~later).sum() < 4 * PERSISTENCE and (names.job(job.id), "pace") in seen.open_findings:
        return _Steps.STRETCHED  # it was settled while its onset was still in sight
    # A validation may be as active as a slowed step, but it sends no gradients.
    usual = np.where(later, quantile(sent[later], 0.7), quantile(sent[~later], 0.7))
    stepping = sent > BETWEEN_STEPS * usual
    if not stepping[-1] and stepping[later].sum() < 2 * PERSISTENCE:
        return _Steps.OTHER_WORK  # a checkpoint ended its steps
    times, costs, sent = pace.times[stepping], pace.costs[stepping], sent[stepping]

    def fell_alike(before: slice, after: slice) -> bool:
        fall = np.log(max(quantile(sent[before]), CHATTER) / quantile(sent[after]))
        slowed = np.log(quantile(costs[after]) / quantile(costs[before]))
        return bool(abs(fall - slowed) < min(_ALIKE, fall, slowed / 2))

    first, *others = np.searchsorted(times, [since, *pace.onsets], "right").tolist()
    if fell_alike(slice(first), slice(max(first, len(times) - _RECENT_SLOTS), None)):
        return _Steps.STRETCHED
    around = [(slice(max(0, at - _NEAR), at), slice(at, at + _NEAR)) for at in others]
    return _Steps.ONCE_STRETCHED if any(starmap(fell_alike, around)) else _Steps.OTHER_WORK
