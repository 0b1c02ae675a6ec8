"""Ranks whose network set-up is slower than that of their peers."""

import numpy as np

from graphsvc.faults.setup import CONFIG
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.job_gpus import WAITING, JobGpus
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted
from graphsvc.scoring.stats.shifts import PEER_SAMPLE, PERSISTENCE, quantile

_SURE = 0.7
_RDMA_DEVICES = ("mlx", "ib", "rdma", "roce", "efa", "bnxt_re", "ionic")

_BY_TCP = Phrase("by_tcp", "NCCL fell back to TCP sockets", "NCCL 退回到了 TCP 套接字")
_NO_GPUDIRECT = Phrase(
    "no_gpudirect",
    "GPUDirect is off: traffic goes through host memory",
    "GPUDirect 未启用：流量经由主机内存",
)


def score_transport(gpus: JobGpus) -> list[Finding]:
    seen, job = gpus.seen, gpus.job
    if len(set(job.hosts)) < 2:
        return []
    # Some fabrics have no GPUDirect or RDMA at all. It is a fault only where others do have it,
    # where its hosts have the adapters, or where the job's log says that it tried.
    least = 0.0 if job.tcp_ranks and _has_adapters(seen, job) else _SURE
    reasons = [
        quoted(each)
        for each in seen.job_events(job, ("job_warning",))
        if each.facts.get("fault") == CONFIG.name and float(each.facts["certainty"]) > least
    ][:1]
    available = bool(reasons) or any(other.gpudirect_ranks for other in seen.jobs)
    ranks, text = job.tcp_ranks, _BY_TCP()
    if not ranks:
        ranks, text = job.no_gpudirect_ranks, _NO_GPUDIRECT()
    parts = [names.rank(job.id, rank) for rank in ranks]
    if not job.gpudirect_ranks and parts:
        parts = [names.job(job.id)]
    harms = available and bool(parts) and _may_wait_for_the_network(gpus)
    since = job.start or float(seen.times[0] if len(seen.times) else 0.0)
    return [
        Finding(
            part,
            "transport",
            "cause" if harms else "trend",
            since,
            text,
            0.9 if harms else 0.4,
            kind=CONFIG.name,
            onset_seen=False,
            facts=FindingFacts(testified=True, remarks=tuple(reasons)),
        )
        for part in parts
    ]


def _may_wait_for_the_network(gpus: JobGpus) -> bool:
    """GPUs that wait in collectives look busy. A server's follow its demand, and lose nothing."""
    history = gpus.seen.matrix("utilization", gpus.names[:PEER_SAMPLE])
    is_watched = history is not None and np.isfinite(history).any(axis=0).sum() >= PERSISTENCE
    if not is_watched or gpus.seen.job_steps(gpus.job) is not None:
        return True
    utilization = gpus.typical("utilization")
    return utilization is not None and quantile(utilization) >= WAITING


def _has_adapters(seen: Observations, job: PlacedJob) -> bool:
    hosts = set(job.hosts)
    return any(
        names.owner_of(part) in hosts and names.local_of(part).startswith(_RDMA_DEVICES)
        for signal in ("link_up", "sent_bytes")
        if (series := seen.series(signal))
        for part in series.parts
    )
