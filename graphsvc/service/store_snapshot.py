"""Runs the flow once, over a period of a Prometheus and any files beside it."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.files import Progress, Snapshot, read_paths
from graphsvc.ingest.collect.owners import name_jobs, unname_job
from graphsvc.ingest.collect.post_mortem import Fetched, fetch
from graphsvc.ingest.collect.settings import LokiSource, PrometheusSource
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.storable import storable
from graphsvc.model.messages import Phrase
from graphsvc.model.records import JobRecord, Records
from graphsvc.model.report import Report
from graphsvc.model.tasks import Spread
from graphsvc.model.times import iso
from graphsvc.service.log_snapshot import add_logs
from graphsvc.service.snapshot import Diagnosed, diagnose_snapshot

# A log that has fallen silent may be a job that hangs, which the series that follow would show.
_AFTER_THE_FILES_S = 600.0
_STALE_S = 600.0

_PARTIAL = Phrase("store.partial", "the store {gap}", "存储的应答不完整（{gap}）")
_STALE = Phrase(
    "store.stale",
    "the store has no GPU sample after {newest}, so this says nothing of the {gap:duration} since",
    "存储中没有 {newest} 之后的 GPU 样本，因此无法说明此后 {gap:duration}的情况",
)
_CUT = Phrase(
    "store.cut",
    "the job began before {start}, where reading began; --at reads an earlier period",
    "作业在读取起点 {start} 之前就已开始；可用 --at 读取更早的时段",
)
_HOW_IT_ENDED = Phrase(
    "store.how_it_ended",
    "no fault shows while job {job} ran, but nothing says how it ended; add its log, or `sacct`",
    "作业 {job} 运行期间没有显示故障，但无从得知它如何结束；请补充其日志或 `sacct` 的输出",
)
_NO_LABELS = Phrase(
    "store.no_job_labels",
    "no GPU metric has an hpc_job or a pod label; `graphsvc doctor --prometheus` says what to add",
    "GPU 指标都没有 hpc_job 或 pod 标签；`graphsvc doctor --prometheus` 会说明需要补充什么",
)


def diagnose_store(
    source: PrometheusSource,
    paths: Sequence[str | Path],
    database: Database | Callable[[], Database],
    *,
    cluster: str | None = None,
    job: str | None = None,
    at: float | None = None,
    timezone: tzinfo = UTC,
    extra_metrics: Sequence[Metric] = (),
    progress: Progress | None = None,
    spread: Spread | None = None,
    catalogue: Catalogue = CATALOGUE,
    job_labels: tuple[str, ...] = (),
    logs: Sequence[LokiSource] = (),
) -> tuple[Diagnosed, Fetched]:
    """Without a job, it reads the whole cluster's last hour."""
    snapshot = Snapshot(re.sub(r"[^\w.-]", "-", urlsplit(source.url).hostname or ""))
    if paths:
        snapshot = read_paths(
            paths,
            timezone=timezone,
            extra_metrics=extra_metrics,
            spread=spread,
            catalogue=catalogue,
            job_labels=job_labels,
        )
    until = at or (None if job else _end_of_files(snapshot))
    known = snapshot.records
    fetched = fetch(
        source, extra_metrics, job, until, known, progress or (lambda *_: None), job_labels
    )
    if paths and all(each.job != snapshot.name for each in (*known.jobs, *fetched.records.jobs)):
        unname_job(known, snapshot.name)
        jobs = [each for each in fetched.records.jobs if fetched.job in (None, each.job)]
        name_jobs([known, Records(jobs=jobs)], fetched.job or snapshot.name)
    known.jobs = _in_sight(known, fetched)
    known.extend(storable(fetched.records, source.name))
    add_logs(known, logs, fetched.period, Site(timezone=timezone, catalogue=catalogue))
    # A job may have started since the last scrape.
    starts = (each.start or 0 for each in known.jobs if each.job == fetched.job)
    now = max([fetched.period.end, *(start for start in starts if start <= (at or time.time()))])
    diagnose = partial(
        diagnose_snapshot,
        replace(snapshot, now=now),
        database,
        cluster=cluster,
        job=fetched.job,
        extra_metrics=extra_metrics,
        catalogue=catalogue,
    )
    # That a GPU was lost shows only after its job has ended, and that it was slow only before.
    diagnosed = diagnose(now=now)
    report = diagnosed.report
    is_explained = any(incident.blame != "unknown" for incident in report.incidents)
    if _is_over(report, fetched) and not (is_explained and report.jobs[0].state == "failed"):
        diagnosed = diagnose()
    _add_doubts(diagnosed.report, fetched, min(until or time.time(), time.time()))
    return diagnosed, fetched


def _in_sight(known: Records, fetched: Fetched) -> list[JobRecord]:
    """Other jobs are evidence only on the hosts that were fetched, or through their own logs."""
    whole = replace(known, jobs=[]).job_ids | {fetched.job}
    jobs = []
    for job in known.jobs:
        seen = tuple(each for each in job.allocations if fetched.scope.has_host(each.host))
        if job.job in whole or seen == job.allocations:
            jobs.append(job)
        elif seen:
            jobs.append(replace(job, allocations=seen))
    return jobs


def _end_of_files(snapshot: Snapshot) -> float | None:
    """Files that tell of a job's life say which period is meant. An inventory does not."""
    records = snapshot.records
    if not snapshot.now or any(job.status == "running" for job in records.jobs):
        return None
    is_dated = (
        records.jobs or records.steps or any(e.part.kind in ("job", "rank") for e in records.events)
    )
    return snapshot.now + _AFTER_THE_FILES_S if is_dated else None


def _is_over(report: Report, fetched: Fetched) -> bool:
    return fetched.job is not None and not any(job.running for job in report.jobs)


def _add_doubts(report: Report, fetched: Fetched, asked_for: float) -> None:
    doubts: list[str] = [_PARTIAL(gap=fetched.gap)] if fetched.gap else []
    statuses = [each.status for each in fetched.records.jobs if each.job == fetched.job]
    if statuses[-1:] == ["ended"] and not report.incidents:
        doubts.append(_HOW_IT_ENDED(job=fetched.job or ""))
    if doubts:
        unknown = partial(replace, state="unknown", slowdown=None, basis=doubts[0])
        report.jobs = [unknown(job) if job.state == "healthy" else job for job in report.jobs]
    if (gap := asked_for - fetched.period.end) > _STALE_S and not _is_over(report, fetched):
        doubts.append(_STALE(newest=iso(fetched.period.end), gap=gap))
    if not report.jobs:
        doubts.append(_NO_LABELS())
    if fetched.is_cut:
        report.blind_spots.append(_CUT(start=iso(fetched.period.start)))
    report.blind_spots[:0] = doubts
