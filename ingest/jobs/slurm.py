"""What Slurm's four ways of printing a job have in common."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.source import Parsed
from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Allocation, JobRecord, JobStatus, Problem, Records

_STATES: dict[JobStatus, str] = {
    "pending": "PENDING CONFIGURING RESV_DEL_HOLD",
    "running": "RUNNING RESIZING SIGNALING COMPLETING STAGE_OUT",
    "suspended": "SUSPENDED STOPPED",
    "completed": "COMPLETED",
    "failed": "FAILED OUT_OF_MEMORY OUT_OF_ME LAUNCH_FAILED",
    "node_fail": "NODE_FAIL BOOT_FAIL",
    "cancelled": "CANCELLED PREEMPTED REVOKED",
    "timeout": "TIMEOUT DEADLINE",
    "requeued": "REQUEUED REQUEUE_HOLD REQUEUE_FED SPECIAL_EXIT",
}
_STATUS = {state: status for status, states in _STATES.items() for state in states.split()}
_NOTHING = ("", "(null)", "None", "None assigned", "N/A", "Unknown")
_GPU_GRES = re.compile(r"(?:^|,)(?:gres[:/])?gpu\b([^,(]*)(?:\((IDX|CNT):([^)]*)\))?")
_GPU_TRES = re.compile(r"gres/gpu(:[^=,]*)?=([0-9]{1,9})")
_MAX_GPUS_A_HOST = 1024


@dataclass(slots=True)
class SlurmJob:
    """One job as Slurm words it."""

    id: str
    state: str
    start: float | None
    end: float | None
    nodes: str
    gres: list[str] = field(default_factory=list)  # one a node
    tres: str = ""
    restarts: int = 0
    het_leader: str = ""
    het_offset: int = 0
    facts: dict[str, str] = field(default_factory=dict)
    line: int | None = None


def parsed_jobs(
    format_name: str, jobs: Iterable[SlurmJob], file: str, problems: list[Problem]
) -> Parsed:
    attempts: dict[tuple[str, float | None], JobRecord] = {}
    components: list[tuple[SlurmJob, JobRecord]] = []
    for job in jobs:
        try:
            record = _record(job, problems, file)
        except LimitError:
            raise
        except InputError as error:
            problems.append(Problem(file, f"job {job.id}: {error.cause}", job.line))
            continue
        if job.het_leader not in ("", "0", job.id):
            components.append((job, record))
        else:
            attempts[record.job, record.start] = record
    _join_components(components, attempts)
    if problems and not attempts:
        raise InputError(problems[0].cause, file, problems[0].line)
    records = Records(jobs=list(attempts.values()), problems=problems)
    return Parsed(format_name, records, job_counts(records.jobs))


def job_counts(jobs: list[JobRecord]) -> dict[str, int]:
    gpus: dict[str, tuple[int, ...]] = {}
    for job in jobs:
        for host, indexes, _ in job.allocations:
            gpus[host] = tuple({*gpus[host], *(indexes or ())}) if host in gpus else indexes or ()
    return {
        "jobs": len({job.job for job in jobs}),
        "hosts": len(gpus),
        "gpus": sum(map(len, gpus.values())),
    }


def expand_nodes(text: str, file: str) -> list[str]:
    return [] if text in _NOTHING else list(map(names.short_host, expand_hostlist(text, file)))


def _record(job: SlurmJob, problems: list[Problem], file: str) -> JobRecord:
    words = re.findall(r"[A-Z_]+", job.state.upper())
    if "RUNNING" in words:  # its flags say whether its nodes still boot, or it has been stopped
        words = [word for word in words if word in ("CONFIGURING", "STOPPED")] or words
    status = next((_STATUS[word] for word in words if word in _STATUS), None)
    if status is None:
        raise InputError(f"unknown state {job.state[:40]!r}")
    hosts = expand_nodes(job.nodes, file)
    if job.gres and len(job.gres) != len(hosts):
        cause = f"job {job.id} lists GPUs for {len(job.gres)} of {len(hosts)} nodes; none are used"
        problems.append(Problem(file, cause, job.line))
        job.gres = []
    if job.gres:
        read = {text: _gpus(text) for text in set(job.gres)}
        allocations = [Allocation(host, *read[t]) for host, t in zip(hosts, job.gres, strict=True)]
    else:
        count = _gpus_a_host(job.tres, len(hosts))
        allocations = [Allocation(host, None, count) for host in hosts]
    facts = {key: text for key, text in job.facts.items() if text not in _NOTHING}
    if "log" in facts:
        facts["log"] = _log_path(facts, job.id)
    # Until a job starts or ends, Slurm gives the times that it expects.
    start = None if status == "pending" else job.start or None
    end = None if status in ("pending", "running", "suspended") else job.end or None
    return JobRecord(
        job.id, status, start, end, tuple(allocations), "slurm", job.restarts, {**facts}
    )


def _join_components(
    components: list[tuple[SlurmJob, JobRecord]],
    attempts: dict[tuple[str, float | None], JobRecord],
) -> None:
    """The components of a heterogeneous job train together, under their leader's id."""
    by_id = {job: record for (job, _), record in attempts.items()}
    for job, record in sorted(components, key=lambda pair: pair[0].het_offset):
        leader = attempts.get((job.het_leader, record.start)) or by_id.get(job.het_leader)
        if leader is None:
            record.job = job.het_leader
            attempts[record.job, record.start] = by_id[record.job] = record
        elif len(leader.allocations) < MAX_HOSTS:
            leader.allocations += record.allocations


def _gpus(gres: str) -> tuple[tuple[int, ...] | None, int | None]:
    """The indexes and the count in `gpu:h100:2(IDX:0-1),gpu:h200:4(IDX:2-5)`."""
    indexes: set[int] = set()
    count = 0
    for kind, form, detail in _GPU_GRES.findall(gres):
        if form == "IDX" and (ranges := re.findall(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", detail)):
            for first, last in ranges:
                indexes.update(range(int(first), min(int(last or first) + 1, _MAX_GPUS_A_HOST)))
        elif number := re.search(r":([0-9]{1,4})$", f":{detail}" if form == "CNT" else kind):
            count += int(number[1])
    if count:
        return None, count + len(indexes)
    if indexes:
        return tuple(sorted(indexes)), len(indexes)
    return None, None if re.search("shard|mps", gres) else 0


def _gpus_a_host(tres: str, hosts: int) -> int | None:
    """A site that does not account for GPUs shows none here, so none means unknown."""
    counts = {kind: int(count) for kind, count in _GPU_TRES.findall(tres)}
    total = counts.get("") or sum(counts.values())
    return total // hosts if total and hosts and total % hosts == 0 else None


def _log_path(facts: dict[str, str], job_id: str) -> str:
    array, _, task = facts.get("array", "").partition("_")
    known = {"j": job_id, "A": array or job_id, "a": task, "%": "%"}
    known |= {"x": facts.get("title", ""), "u": facts.get("user", "")}
    path = re.sub(
        r"%([0-9]?)([jAaxu%])",
        lambda found: known[found[2]].zfill(int(found[1] or 0)) if known[found[2]] else found[0],
        facts["log"],
    )
    folder = facts.get("folder", "").rstrip("/")
    return f"{folder}/{path}" if folder and not path.startswith("/") else path
