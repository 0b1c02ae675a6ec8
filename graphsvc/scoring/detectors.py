"""Every detector. A new one is one line here, and then runs on shards too."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import get_args

from graphsvc.model.findings import Finding
from graphsvc.model.kinds import JobState
from graphsvc.scoring import counters, gauges
from graphsvc.scoring.fabric import cable_ends
from graphsvc.scoring.gpu import throttling
from graphsvc.scoring.gpu.activity import score_gpus, score_second_tenants
from graphsvc.scoring.host import storage
from graphsvc.scoring.host.bandwidth_tests import score_bandwidth_tests
from graphsvc.scoring.host.gpu_tests import score_gpu_tests
from graphsvc.scoring.host.kernel_events import score_events
from graphsvc.scoring.host.silent_gpus import score_silent_gpus
from graphsvc.scoring.host.snapshots import score_snapshots
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import JobGpus
from graphsvc.scoring.job.ranks import score_ranks
from graphsvc.scoring.job.stop_causes import score_stop
from graphsvc.scoring.job.transport import score_transport
from graphsvc.scoring.numerics.corruption import score_job_numbers
from graphsvc.scoring.observations import Observations

STOPPED = ("hung", "failed")
NOT_STOPPED = tuple(state for state in get_args(JobState) if state not in STOPPED)


@dataclass(frozen=True, slots=True)
class JobDetector:
    """Looks at one job. A shard gives it the job's records, its GPUs' series and all events."""

    detect: Callable[[JobGpus, JobStanding], list[Finding]]
    states: Container[str] = get_args(JobState)
    # For a large job it runs on this signal's shard, and so must read no steps or events.
    beside: str = ""


@dataclass(frozen=True, slots=True)
class PartDetector:
    """Looks at one signal of every part, for each that it `reads`. A shard gives it no jobs."""

    detect: Callable[[Observations, str], list[Finding]]
    reads: Sequence[str] | Callable[[str], bool]

    def signals(self, seen: Observations) -> Sequence[str]:
        reads, present = self.reads, seen.window.signal_names()
        if callable(reads):
            return list(filter(reads, present))
        return [signal for signal in dict.fromkeys(reads) if signal in present]


def _stop(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    return score_stop(gpus.seen, standing)


def _ranks(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    return score_ranks(gpus.seen, standing)


def _transport(gpus: JobGpus, _: JobStanding) -> list[Finding]:
    return score_transport(gpus)


def _numbers(gpus: JobGpus, _: JobStanding) -> list[Finding]:
    return score_job_numbers(gpus.seen, gpus.job)


JOB_DETECTORS = (
    JobDetector(score_gpus, beside="clock"),
    JobDetector(score_second_tenants, NOT_STOPPED, beside="memory_used"),
    JobDetector(_stop, STOPPED),
    JobDetector(_ranks, NOT_STOPPED),
    JobDetector(_transport, NOT_STOPPED),
    JobDetector(_numbers),
)
PART_DETECTORS = (
    PartDetector(counters.score_errors, counters.READS),
    PartDetector(cable_ends.score_fabric, cable_ends.READS),
    PartDetector(storage.score_storage, storage.READS),
    PartDetector(throttling.score_throttling, throttling.READS),
    PartDetector(gauges.score_drift, gauges.reads),
)
# These see every job and event. What scans a whole signal, they run `beside` it.
CLUSTER_DETECTORS: tuple[Callable[[Observations, Sequence[JobStanding]], list[Finding]], ...] = (
    score_events,
    score_silent_gpus,
    score_snapshots,
    score_bandwidth_tests,
    score_gpu_tests,
)
