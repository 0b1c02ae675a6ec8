"""`squeue --json`, `scontrol show job --json`, `sacct --json` and slurmrestd, from Slurm 21.08."""

import re
from typing import Any

from graphsvc.ingest.jobs.slurm import SlurmJob, parsed_jobs
from graphsvc.ingest.jobs.values import as_dict, as_dicts, as_int, as_list, as_text, dig
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_NO_VALUE = 0xFFFFFFFE
_JOB_KEYS = re.compile(r'"(?:job_state|accrue_time|allocation_nodes|derived_exit_code)"\s*:')
_NO_JOBS = re.compile(r'"jobs"\s*:\s*\[\s*\]')


def _recognise(document: Document) -> bool:
    head = document.head
    if '"apiVersion"' in head or not re.search(r"^\s*[{\[]\s*[\"{]", head[:2000], re.M):
        return False
    is_empty = _NO_JOBS.search(head) and ('"meta"' in head or len(head) < 40)
    return bool(_JOB_KEYS.search(head) or is_empty)


def _parse(document: Document) -> Parsed:
    file, data = document.origin.file, document.json()
    jobs = as_dicts(data if isinstance(data, list) else as_dict(data).get("jobs", [data]))
    problems = [
        Problem(file, f"Slurm reports: {as_text(each.get('description') or each.get('error'))}")
        for each in as_dicts(dig(data, "errors"))
    ]
    named = [job for job in jobs if _number(job.get("job_id"))]
    if len(named) < len(jobs):
        problems.append(Problem(file, f"{len(jobs) - len(named)} jobs have no job_id"))
    if not jobs and dig(data, "jobs") != [] and not problems:
        raise InputError("holds no list of jobs", file)
    if any("job_state" not in job for job in named) and all("state" in job for job in named):
        return parsed_jobs("slurm-sacct-json", map(_accounted, named), file, problems)
    return parsed_jobs("slurm-jobs-json", map(_queued, named), file, problems)


def _queued(job: dict[str, Any]) -> SlurmJob:
    return SlurmJob(
        id=str(_number(job["job_id"])),
        state=_state(job.get("job_state")),
        start=_time(job.get("start_time")),
        end=_time(job.get("end_time")),
        nodes=as_text(job.get("nodes")),
        gres=[as_text(each) for each in as_list(job.get("gres_detail"))],
        tres=as_text(job.get("tres_alloc_str")),
        restarts=_number(job.get("restart_cnt")) or 0,
        het_leader=as_text(_number(job.get("het_job_id"))),
        het_offset=_number(job.get("het_job_offset")) or 0,
        facts=_facts(job, "user_name", "standard_output", "current_working_directory")
        | _array(job.get("array_job_id"), job.get("array_task_id")),
    )


def _accounted(job: dict[str, Any]) -> SlurmJob:
    tres = [
        f"{as_text(each.get('type'))}/{as_text(each.get('name'))}={_number(each.get('count'))}"
        for each in as_dicts(dig(job, "tres", "allocated"))
    ]
    return SlurmJob(
        id=str(_number(job["job_id"])),
        state=_state(dig(job, "state", "current")),
        start=_time(dig(job, "time", "start")),
        end=_time(dig(job, "time", "end")),
        nodes=as_text(job.get("nodes")),
        tres=",".join(tres),
        restarts=_number(job.get("restart_cnt")) or 0,
        het_leader=as_text(_number(dig(job, "het", "job_id"))),
        het_offset=_number(dig(job, "het", "job_offset")) or 0,
        facts=_facts(job, "user", "stdout", "working_directory")
        | _array(dig(job, "array", "job_id"), dig(job, "array", "task_id")),
    )


def _facts(job: dict[str, Any], user: str, log: str, folder: str) -> dict[str, str]:
    keys = {"title": "name", "user": user, "folder": folder}
    keys["log"] = "stdout_expanded" if job.get("stdout_expanded") else log
    keys |= {key: key for key in ("partition", "account", "failed_node")}
    return {fact: as_text(job.get(key)) for fact, key in keys.items()}


def _array(job: object, task: object) -> dict[str, str]:
    job, task = _number(job), _number(task)
    return {"array": f"{job}_{task}"} if job and task is not None else {}


def _state(value: object) -> str:
    return as_text(value) or " ".join(map(as_text, as_list(value)))


def _number(value: object) -> int | None:
    """Plain before Slurm 23.02, and `{set, infinite, number}` since."""
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    number = as_int(value)
    return None if number in (_NO_VALUE, _NO_VALUE + 1) else number


def _time(value: object) -> float | None:
    return from_epoch(_number(value) or 0) or None


SOURCE = Source("slurm-jobs-json", _recognise, _parse)
