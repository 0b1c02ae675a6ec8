"""Ranks whose network set-up is slower than that of their peers."""

from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.observations import Observations


def score_transport(seen: Observations, job: PlacedJob) -> list[Finding]:
    if len(set(job.hosts)) < 2:
        return []
    # Some fabrics have no GPUDirect or RDMA at all. It is a fault only where others do have it.
    available = any(other.gpudirect_ranks for other in seen.jobs)
    ranks, text = job.tcp_ranks, "NCCL fell back to TCP sockets"
    if not ranks:
        ranks, text = job.no_gpudirect_ranks, "GPUDirect is off: traffic goes through host memory"
    parts = [names.rank(job.id, rank) for rank in ranks]
    if not job.gpudirect_ranks and parts:
        parts = [names.job(job.id)]
    since = job.start or float(seen.times[0] if len(seen.times) else 0.0)
    return [
        Finding(
            part,
            "transport",
            "cause" if available else "trend",
            since,
            text,
            0.9 if available else 0.4,
            kind="config",
            onset_seen=False,
            facts=FindingFacts(testified=True),
        )
        for part in parts
    ]
