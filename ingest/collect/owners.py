"""Gives a job or a host to the records of files that named none."""

from collections import defaultdict
from collections.abc import Iterator

from graphsvc.model.records import (
    ChannelRecord,
    CollectiveRecord,
    CommunicatorRecord,
    PartRef,
    RankRecord,
    Records,
    StepTable,
)

_OfJob = RankRecord | StepTable | ChannelRecord | CommunicatorRecord | CollectiveRecord
_ON_A_HOST = ("gpu", "nic", "nvswitch")


def name_jobs(files: list[Records], fallback: str) -> None:
    """Unnamed records go to the only known job whose hosts fit theirs, else to `fallback`."""
    known = _hosts_by_job(files)

    def only_fit(hosts: set[str]) -> str:
        fits = [job for job, held in known.items() if not held or hosts <= held]
        return fits[0] if len(fits) == 1 else ""

    hosts = [{r.host for r in records.ranks if r.host and not r.job} for records in files]
    of_all = only_fit(set().union(*hosts))
    for records, own_hosts in zip(files, hosts, strict=True):
        job = of_all or (own_hosts and only_fit(own_hosts)) or fallback
        for record in _of_jobs(records):
            record.job = record.job or job
        for event in records.events:
            if event.part.kind in ("job", "rank") and not event.part.owner:
                event.part = event.part._replace(owner=job)


def lacks_owner(records: Records) -> bool:
    """Whether a file describes a host or a switch without saying which."""
    return (
        any(not gpu.host for gpu in records.gpus)
        or any(not nic.host for nic in records.nics)
        or any(not cable.a.owner for cable in records.cables if cable.fabric == "ethernet")
        or any(_is_ownerless(event.part) for event in records.events)
        or any(_is_ownerless(key.part) for batch in records.series for key in batch.keys[:1])
    )


def _is_ownerless(part: PartRef) -> bool:
    return part.kind in (*_ON_A_HOST, "port") and not part.owner and not part.uid


def _hosts_by_job(files: list[Records]) -> dict[str, set[str]]:
    """The scheduler's jobs that hold GPUs; without a scheduler, those that files name."""
    known: dict[str, set[str]] = defaultdict(set)
    for records in files:
        for job in records.jobs:
            if job.status != "pending" and any(each.gpu_count != 0 for each in job.allocations):
                known[job.job].update(each.host for each in job.allocations)
    if not known:
        # A log may cover only some of its job's hosts, so these fit any.
        return {each.job: set() for records in files for each in _of_jobs(records) if each.job}
    return known


def _of_jobs(records: Records) -> Iterator[_OfJob]:
    yield from records.ranks
    yield from records.steps
    yield from records.channels
    yield from records.communicators
    yield from records.collectives
