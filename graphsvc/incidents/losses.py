"""What each incident costs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphsvc.model.report import Incident
from graphsvc.scoring.job.health import JobStanding


def with_losses(
    incidents: Sequence[Incident], standings: Mapping[str, JobStanding], now: float
) -> list[Incident]:
    """A job's loss is shared equally among its causes, so that the parts add up."""
    causes = Counter(job for incident in incidents for job in incident.jobs)

    def charged(incident: Incident) -> Incident:
        lost = per_hour = 0.0
        for job in incident.jobs:
            standing = standings[job]
            rate = standing.health.gpus * wasted_share(standing) / causes[job]
            since = standing.health.since or incident.since
            until = standing.placed.end or now
            lost += rate * max(0.0, until - since) / 3600 if since else 0.0
            per_hour += rate if standing.placed.end is None else 0.0
        return replace(
            incident, gpu_hours_lost=round(lost, 2), gpu_hours_lost_per_hour=round(per_hour, 2)
        )

    return [charged(incident) for incident in incidents]


def wasted_share(standing: JobStanding) -> float:
    if standing.health.state != "slow":
        return 1.0
    return max(0.0, 1 - 1 / (standing.health.slowdown or 1.0))
