"""What each incident costs, and whether restarting would cost less."""

from collections import Counter
from collections.abc import Mapping, Sequence

from graphsvc.model import names
from graphsvc.model.report import Incident, Recovery
from graphsvc.model.times import duration
from graphsvc.scoring.job.health import JobStanding

# Start-up, and the work redone since the last checkpoint.
RESTART_COST_S = 900.0
# A restart elsewhere is worth it if it pays for itself within this time.
PAYBACK_S = 4 * 3600.0
_LEFT_BEHIND_BY_MOVING = ("gpu", "rank", "host", "nic", "disk")


def charge_losses(
    incidents: Sequence[Incident], standings: Mapping[str, JobStanding], now: float
) -> None:
    """A job's loss is shared equally among its causes, so that the parts add up."""
    causes = Counter(job for incident in incidents for job in incident.jobs)
    for incident in incidents:
        for job in incident.jobs:
            standing = standings[job]
            rate = standing.health.gpus * _wasted_share(standing) / causes[job]
            since = standing.health.since or incident.since
            until = standing.placed.end or now
            incident.gpu_hours_lost += rate * max(0.0, until - since) / 3600 if since else 0.0
            incident.gpu_hours_lost_per_hour += rate if standing.placed.end is None else 0.0
        incident.gpu_hours_lost = round(incident.gpu_hours_lost, 2)
        incident.gpu_hours_lost_per_hour = round(incident.gpu_hours_lost_per_hour, 2)


def advise_recovery(incident: Incident, faulty: set[str], standing: JobStanding) -> Recovery:
    health, placed = standing.health, standing.placed
    hosts = {
        names.owner_of(part)
        for part in faulty
        if names.kind_of(part) in _LEFT_BEHIND_BY_MOVING and not part.startswith("rank/")
    }
    if names.kind_of(incident.root) in ("gpu", "rank"):
        at_fault = set(incident.ranks)
        places = zip(placed.ranks, placed.hosts, strict=True)
        hosts = {host for rank, host in places if rank in at_fault and host}
    if incident.blame == "workload" or incident.kind in ("switch", "unexplained"):
        hosts = set()
    exclude = sorted(hosts)
    if health.state != "slow":
        rollback = "from before the first bad step" if health.state == "corrupt" else ""
        return Recovery("restart", f"resume from a checkpoint {rollback}".strip(), exclude)
    if incident.kind == "config":
        return Recovery("restart", "NCCL chooses its transport only at start-up")
    if not exclude:
        return Recovery("wait", "a restart would not leave the cause behind")
    wasted = _wasted_share(standing)
    if not wasted:
        return Recovery("wait", "the slowdown could not be measured", exclude)
    payback = RESTART_COST_S / wasted
    reason = f"a restart of {duration(RESTART_COST_S)} pays for itself in {duration(payback)}"
    return Recovery("restart" if payback <= PAYBACK_S else "wait", reason, exclude)


def _wasted_share(standing: JobStanding) -> float:
    if standing.health.state != "slow":
        return 1.0
    return max(0.0, 1 - 1 / (standing.health.slowdown or 1.0))
