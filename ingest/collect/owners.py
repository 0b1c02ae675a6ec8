"""Gives a job or a host to the records of files that named none."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from graphsvc.ingest.hosts.host_names import PROMPT, host_in_path
from graphsvc.ingest.source import Origin
from graphsvc.model import names
from graphsvc.model.records import (
    ChannelRecord,
    CollectiveRecord,
    CommunicatorRecord,
    PartRef,
    ProcessRecord,
    RankRecord,
    Records,
    StepTable,
)

_OfJob = (
    RankRecord | StepTable | ChannelRecord | CommunicatorRecord | CollectiveRecord | ProcessRecord
)
_PID = re.compile(r"(?:pid=|Killed process |\w\[)(\d{3,8})\b")
_OWNED_KINDS = ("gpu", "nic", "nvswitch", "port", "host")


def name_jobs(files: list[Records], fallback: str) -> None:
    """Unnamed records go to the only known job whose hosts fit theirs, else to `fallback`."""
    known = _hosts_by_job(files)

    def only_fit(hosts: set[str]) -> str:
        fits = [job for job, held in known.items() if not held or hosts <= held]
        return fits[0] if len(fits) == 1 else ""

    of_alias = {alias: each.host for one in files for each in one.hosts for alias in each.aliases}
    hosts = [{of_alias.get(each, each) for each in _unnamed_hosts(records)} for records in files]
    of_all = only_fit(set().union(*hosts))
    for records, own_hosts in zip(files, hosts, strict=True):
        job = of_all or (own_hosts and only_fit(own_hosts)) or fallback
        for record in _of_jobs(records):
            record.job = record.job or job
        for event in records.events:
            if event.part.kind in ("job", "rank") and not event.part.owner:
                event.part = event.part._replace(owner=job)


def unname_job(records: Records, job: str) -> None:
    """Takes back a fallback, once more jobs are known."""
    for record in _of_jobs(records):
        if record.job == job:
            record.job = ""
    for event in records.events:
        if event.part.kind in ("job", "rank") and event.part.owner == job:
            event.part = event.part._replace(owner="")


def has_unnamed(records: Records) -> bool:
    parts = (event.part for event in records.events)
    return not all(each.job for each in _of_jobs(records)) or any(
        part.kind in ("job", "rank") and not part.owner for part in parts
    )


def _unnamed_hosts(records: Records) -> set[str]:
    placed: list[RankRecord | ProcessRecord] = [*records.ranks, *records.processes]
    return {each.host for each in placed if each.host and not each.job}


def ownerless_parts(records: Records) -> list[PartRef]:
    """What a file describes without saying on which host or switch it is."""
    parts = [
        *(PartRef("gpu", gpu.host, uid=gpu.uuid) for gpu in records.gpus),
        *(PartRef("nic", nic.host) for nic in records.nics),
        *(
            PartRef("port" if cable.a.kind == "switch" else "nic", cable.a.owner)
            for cable in records.cables
            if cable.fabric == "ethernet"
        ),
        *(event.part for event in records.events),
        *(key.part for batch in records.series for key in batch.keys[:1]),
    ]
    return [part for part in parts if not part.owner and part.kind in _OWNED_KINDS]


class Owners:
    """The hosts and switches that the files name, for those that name none."""

    def __init__(self, records: Records) -> None:
        parts = [key.part for batch in records.series for key in batch.keys]
        ends = [end for cable in records.cables for end in (cable.a, cable.b)]
        self._hosts = {
            *(each.host for each in records.hosts),
            *(each.host for each in records.gpus),
            *(each.host for each in records.ranks),
            *(each.host for each in records.processes),
            *(each.host for job in records.jobs for each in job.allocations),
            *(host for switch in records.tree for host in switch.hosts),
            *(end.owner for end in ends if end.kind == "nic"),
            *(part.owner for part in parts if part.kind in ("gpu", "host")),
        } - {""}
        of_errors = ((each.facts.get("pid"), each.facts.get("host")) for each in records.events)
        self._hosts_by_pid: dict[str, set[str]] = defaultdict(set)
        for pid, host in (*((each.pid, each.host) for each in records.processes), *of_errors):
            if pid and host:
                self._hosts_by_pid[str(pid)].add(str(host))
        self._switches = {switch.name.lower() for switch in records.switches}

    def place(self, origin: Origin, head: str, said: Records, is_only_of_its_kind: bool) -> Origin:
        """Takes a name in the path (`dmesg-n012.txt`) or in a prompt, or the only one."""
        words = re.split(r"([-_./ ])", origin.file.lower())
        spans = {
            "".join(words[start:end])
            for start in range(0, len(words), 2)
            for end in range(start + 1, len(words) + 1, 2)
        }
        if any(part.kind == "port" for part in ownerless_parts(said)):
            return replace(origin, switch=_longest(spans & self._switches))
        host = _longest(spans & self._hosts) or self._new_name(origin.file, head)
        host = host or self._host_of_processes(said)
        if not host and len(self._hosts) <= 1 and is_only_of_its_kind:
            host = next(iter(self._hosts), "localhost")
        return replace(origin, host=host)

    def _host_of_processes(self, said: Records) -> str:
        """The kernel names the process that it killed or that an Xid hit, and so do launchers."""
        pids = {pid for event in said.events for pid in _PID.findall(event.text)}
        hosts = {host for pid in pids for host in self._hosts_by_pid.get(pid, ())}
        return hosts.pop() if len(hosts) == 1 else ""

    def _new_name(self, file: str, head: str) -> str:
        """A host that no other file names, if it is spelled like those that they do."""
        prompts = {names.short_host(name) for name in PROMPT.findall(head)}
        guesses = [*(prompts if len(prompts) == 1 else ()), *filter(None, [host_in_path(file)])]
        shapes = {_shape(host) for host in self._hosts}
        return next((each for each in guesses if not shapes or _shape(each) in shapes), "")


def _shape(host: str) -> str:
    return re.sub(r"\d+", "0", host)


def _longest(found: set[str]) -> str:
    """The name that holds all the others, as `dgx-1-2` does `dgx-1`; "" if there is none."""
    return next((name for name in found if all(other in name for other in found)), "")


def _hosts_by_job(files: list[Records]) -> dict[str, set[str]]:
    """The scheduler's jobs that hold GPUs; without a scheduler, those that files name."""
    known: dict[str, set[str]] = defaultdict(set)
    for records in files:
        for job in records.jobs:
            if job.status != "pending" and any(each.gpu_count != 0 for each in job.allocations):
                known[job.job].update(each.host for each in job.allocations)
    if not known:
        # A log may cover only some of its job's hosts, so these fit any.
        named = [each.job for records in files for each in _of_jobs(records)]
        parts = (event.part for records in files for event in records.events)
        named += [part.owner for part in parts if part.kind in ("job", "rank")]
        return {job: set() for job in named if job}
    return known


def _of_jobs(records: Records) -> Iterator[_OfJob]:
    yield from records.ranks
    yield from records.processes
    yield from records.steps
    yield from records.channels
    yield from records.communicators
    yield from records.collectives
