"""Tells a job without steps that has slowed from one that does something else.

A fault stretches the same steps: the GPUs stay busy waiting, and the traffic falls just as their
work does. A new phase, a rollout or a quieter server changes those proportions.
"""

import numpy as np

from graphsvc.model import names
from graphsvc.scoring.job.by_design import doubt_of_a_slowdown
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import WAITING
from graphsvc.scoring.job.traffic import CHATTER, sent_by
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.scoring.stats.shifts import PERSISTENCE, quantile, sample

_ALIKE = np.log(1.15)
_BETWEEN_STEPS = 0.25  # of a job's usual traffic
_RECENT_SLOTS = 12


def settle_by_traffic(seen: Observations, standing: JobStanding) -> None:
    """It reads the NICs, and so runs where their traffic is held."""
    pace = standing.pace
    if standing.doubt == "no_steps" and pace and pace.slow:
        is_stretched = beside(seen, ["sent_bytes"], _is_stretched, standing)
        standing.waits_unmeasured = is_stretched is None
        if is_stretched:
            standing.doubt = doubt_of_a_slowdown(standing)


def _is_stretched(seen: Observations, standing: JobStanding) -> bool | None:
    """None if its GPUs wait, but its traffic is not measured or stays within a host."""
    job, since, pace = standing.placed, standing.health.since, standing.pace
    utilization = seen.matrix("utilization", job.gpus)
    if utilization is None or not since or not pace:
        return False
    later, slots = pace.times > since, np.searchsorted(seen.times, pace.times)
    if not quantile(sample(utilization)[:, slots[later][-_RECENT_SLOTS:]]) >= WAITING:
        return False
    if (sent := sent_by(seen, set(job.hosts))) is None:
        return None
    sent = sent[slots]
    if not quantile(sent[later], 0.7) > CHATTER:
        return False if quantile(sent[~later]) > CHATTER else None
    if (~later).sum() < 4 * PERSISTENCE and (names.job(job.id), "pace") in seen.open_findings:
        return True  # it was settled while its onset was still in sight
    # A validation may be as active as a slowed step, but it sends no gradients.
    steps = sent > _BETWEEN_STEPS * np.where(
        later, *(quantile(sent[s], 0.7) for s in (later, ~later))
    )
    before, after = np.flatnonzero(steps & ~later), np.flatnonzero(steps & later)[-_RECENT_SLOTS:]
    fall = np.log(max(quantile(sent[before]), CHATTER) / quantile(sent[after]))
    slowed = np.log(quantile(pace.costs[after]) / pace.expected)
    return bool(abs(fall - slowed) < min(_ALIKE, fall, slowed))
