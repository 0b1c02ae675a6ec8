"""What the graph keeps of how a job ran, once its samples are gone."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from graphsvc.graph.database import Database, Row
from graphsvc.model import names
from graphsvc.model.errors import NotFoundError
from graphsvc.scoring.job.health import JobStanding


@dataclass(frozen=True, slots=True)
class JobRun:
    id: str
    cluster: str
    facts: Row
    gpus: int | None
    step_time_s: float | None
    checkpoint_s: float | None
    hosts: list[Row]
    ranks: list[Row]  # each distinct way in which its ranks were set up
    incidents: list[Row]
    findings: list[Row]  # about its hosts, while it ran


def save_paces(database: Database, cluster: str, standings: Iterable[JobStanding]) -> None:
    paces = [
        {
            "name": names.job(each.health.id),
            "running": each.health.running,
            "step_time_s": each.health.step_time_s,
            "batch": each.batch if each.batch != 1 else None,  # 1 stands in where no log gives it
        }
        for each in standings
        if each.health.step_time_s
    ]
    if paces:
        database.write("fleet/save_paces", cluster=cluster, paces=paces)


def read_run(database: Database, cluster: str, job: str) -> JobRun:
    job = job.removeprefix("job/")
    rows = database.read("fleet/job_run", cluster=cluster, job=names.job(job))
    if not rows:
        raise NotFoundError(f"cluster {cluster!r} keeps no run of job {job!r}")
    (row,) = rows
    facts, account = row.pop("job"), json.loads(row.pop("account") or "{}")
    pace = facts["mean_step_time_s"] or facts["step_time_s"] or account.get("pace_s")
    return JobRun(
        job, cluster, facts, step_time_s=pace, checkpoint_s=account.get("checkpoint_s"), **row
    )
