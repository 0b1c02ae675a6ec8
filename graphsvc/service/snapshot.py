"""Runs the flow once, over files."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path

from filelock import FileLock

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.graph.clusters import begin_snapshot
from graphsvc.graph.connection import writable_home
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.files import Progress, Snapshot, read_paths
from graphsvc.ingest.collect.settings import LokiSource
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import signals_with
from graphsvc.model.errors import NotFoundError
from graphsvc.model.report import Report
from graphsvc.model.tasks import Spread
from graphsvc.service.first_look import first_finding
from graphsvc.service.flow import Flow, Tick
from graphsvc.service.log_snapshot import complete_with_logs

_NAMED_FILES = 5


@dataclass
class Diagnosed:
    report: Report
    flow: Flow
    tick: Tick


def diagnose_paths(
    paths: Sequence[str | Path],
    database: Database | Callable[[], Database],
    *,
    cluster: str | None = None,
    job: str | None = None,
    timezone: tzinfo = UTC,
    extra_metrics: Sequence[Metric] = (),
    progress: Progress | None = None,
    spread: Spread | None = None,
    catalogue: Catalogue = CATALOGUE,
    job_labels: tuple[str, ...] = (),
    logs: Sequence[LokiSource] = (),
    at: float | None = None,
    show_first: Callable[[str], None] | None = None,
) -> Diagnosed:
    """Replaces the snapshot cluster of that name, but only once the files have proved usable.

    `database` may be a function, so that a server can start while the files are read.
    `logs` are fetched too, up to the moment `at`. `show_first` is given what the logs say by
    themselves, before the database is asked for.
    """
    snapshot = (
        Snapshot(logs[0].name)
        if logs and not paths
        else read_paths(
            paths,
            timezone=timezone,
            extra_metrics=extra_metrics,
            progress=progress,
            spread=spread,
            catalogue=catalogue,
            job=job,
            job_labels=job_labels,
        )
    )
    if logs:
        complete_with_logs(snapshot, logs, job, at, Site(timezone=timezone, catalogue=catalogue))
    if show_first and (
        found := first_finding(snapshot.records, _moment(snapshot, job), job, catalogue)
    ):
        show_first(found)
    return diagnose_snapshot(
        snapshot,
        database,
        cluster=cluster,
        job=job,
        extra_metrics=extra_metrics,
        catalogue=catalogue,
    )


def diagnose_snapshot(
    snapshot: Snapshot,
    database: Database | Callable[[], Database],
    *,
    cluster: str | None,
    job: str | None,
    extra_metrics: Sequence[Metric],
    catalogue: Catalogue,
    now: float | None = None,
) -> Diagnosed:
    now = now or _moment(snapshot, job)
    database = database if isinstance(database, Database) else database()
    name = cluster or snapshot.name
    flow = Flow(database, name, signals=signals_with(extra_metrics), catalogue=catalogue)
    flow.feed("files", snapshot.records)
    with _turn_at(name):
        begin_snapshot(database, name)
        tick = flow.tick(now)
    report = only_job(tick.report, job) if job else tick.report
    report.corrections = [*snapshot.corrections, *report.corrections]
    report.problems = [str(problem) for problem in snapshot.records.problems]
    why = snapshot.why_unrecognised
    if unread := [
        f"{file} ({why[file]})" if file in why else file for file in snapshot.unrecognised
    ]:
        more = f" and {len(unread) - _NAMED_FILES} more" if len(unread) > _NAMED_FILES else ""
        report.problems.append(f"not recognised: {', '.join(unread[:_NAMED_FILES])}{more}")
    return Diagnosed(report, flow, tick)


def only_job(report: Report, job: str) -> Report:
    """The other jobs have served as evidence."""
    return replace(
        report,
        jobs=[each for each in report.jobs if each.id == job],
        incidents=[each for each in report.incidents if job in each.jobs],
    )


def _turn_at(cluster: str) -> FileLock:
    """Two commands that replace the same snapshot take turns."""
    return FileLock(writable_home("locks") / hashlib.sha256(cluster.encode()).hexdigest()[:16])


def _moment(snapshot: Snapshot, job: str | None) -> float:
    """Where the data end or, if the job that is asked about has ended, its end."""
    records, now = snapshot.records, snapshot.now or 0.0
    if job is None:
        return now
    known = records.job_ids
    if job not in known:
        listed = ", ".join(sorted(known)[:10]) or "none"
        raise NotFoundError(f"job {job} is not in {snapshot.name}; its jobs are: {listed}")
    ends = [each.end for each in records.jobs if each.job == job]
    return min(now, max(end or now for end in ends)) if ends else now
