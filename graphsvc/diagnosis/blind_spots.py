"""What the diagnosis could not see. Missing data is unknown, never healthy."""

from collections.abc import Collection

from graphsvc.diagnosis.walks import Walks
from graphsvc.model import names
from graphsvc.scoring.fabric.cable_ends import BLOCKED
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import Scores

_NAMED = 5


def blind_spots(scores: Scores, walks: Walks) -> list[str]:
    standings = [standing for standing in scores.standings.values() if standing.current]
    spots = [
        f"job {each.placed.id} cannot be judged: {each.health.basis}"
        for each in standings
        if each.health.state == "unknown"
    ]
    if len(spots) > _NAMED:
        spots[_NAMED:] = [f"{len(spots) - _NAMED} more jobs cannot be judged"]
    if not scores.standings:
        spots.append("no job is known: give the scheduler's job list, a job's log or step records")
    spots += _gpu_gaps(scores, standings)
    if any(len(set(each.placed.hosts)) != 1 or not each.placed.hosts[0] for each in standings):
        spots += _fabric_gaps(scores, walks)
    return spots


def what_to_collect(standing: JobStanding, seen: Observations, scores: Scores) -> str:
    """For a job whose harm is unexplained: the missing data most likely to explain it."""
    steps = seen.steps.get(standing.placed.id)
    wanted = []
    if standing.health.state in ("hung", "failed"):
        wanted.append("flight-recorder dumps or `ncclras` output, and each host's `dmesg -T`")
    elif steps is None or "compute_time_s" not in steps:
        wanted.append("each rank's data, compute and communication time (graphsvc.probe)")
    if "clock" not in scores.coverage:
        wanted.append("dcgm-exporter metrics")
    if not sees_pressure(scores.coverage):
        wanted.append("the switches' and NICs' error, wait and pause counters")
    elif "retransmits" not in scores.coverage and standing.health.state == "slow":
        wanted.append("the NICs' retransmission counters (`packet_seq_err`)")
    wanted.append("what changed at the onset in the job's code, data and settings")
    return f"Collect {'; '.join(wanted)}."


def sees_pressure(coverage: Collection[str]) -> bool:
    return any(signal in coverage for signal in BLOCKED)


def _gpu_gaps(scores: Scores, standings: list[JobStanding]) -> list[str]:
    if not any(scores.coverage.get(signal) for signal in ("clock", "power", "utilization")):
        return ["there is no GPU telemetry, so heat, clocks and PCIe cannot be seen"]
    dark = sorted(
        {
            names.owner_of(gpu)
            for each in standings
            if each.placed.end is None
            for gpu in set(each.placed.gpus) - scores.seen_parts - {""}
        }
    )
    spots = [f"{names.host(host)} has no GPU telemetry" for host in dark[:_NAMED]]
    if len(dark) > _NAMED:
        spots.append(f"{len(dark) - _NAMED} more hosts have no GPU telemetry")
    missing = [
        words
        for signal, words in (("clock_events", "clock reasons"), ("nvlink_errors", "NVLink errors"))
        if not scores.coverage.get(signal)
    ]
    return spots + ([f"the GPU exporter reports no {' or '.join(missing)}"] if missing else [])


def _fabric_gaps(scores: Scores, walks: Walks) -> list[str]:
    spots = [] if walks.has_cabling() else ["the cabling is not known, so no cable can be named"]
    if not scores.coverage.get("link_errors"):
        spots.append("there are no network error counters")
    elif (unseen := scores.coverage.get("sent_bytes", 0) - scores.coverage["link_errors"]) > 0:
        spots.append(f"the error counters of {unseen} cable ends are missing or saturated")
    if not sees_pressure(scores.coverage):
        spots.append("there are no wait or pause counters, so congestion cannot be followed")
    return spots
