"""Adds one period of Loki's logs to what files and series have said."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, tzinfo
from pathlib import Path
from urllib.parse import urlsplit

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.files import Progress, Snapshot, read_paths
from graphsvc.ingest.collect.loki import LokiCollector
from graphsvc.ingest.collect.newest import newest_time
from graphsvc.ingest.collect.post_mortem import LONGEST_S, RECENT_S
from graphsvc.ingest.collect.settings import LokiSource
from graphsvc.ingest.collect.store.directory import Period
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records
from graphsvc.model.tasks import Spread
from graphsvc.service.snapshot import Diagnosed, diagnose_snapshot

_MARGIN_S = 300.0  # a job's last words may be shipped after its end


def add_logs(known: Records, sources: Sequence[LokiSource], period: Period, site: Site) -> Records:
    """Gives back what was added."""
    site = replace(site, window_s=period.end - period.start, scheduled=lambda: known.jobs)
    added = Records()
    for source in sources:
        with closing(LokiCollector(source, site)) as collector:
            try:
                added.extend(collector.collect(period.end))
            except SourceError as error:
                raise SourceError(f"{source.url} {error}") from None
    known.extend(added)
    return added


def diagnose_logs(
    sources: Sequence[LokiSource],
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
) -> Diagnosed:
    """It reads the job's period if a scheduler's listing gives that, or else the last hour."""
    snapshot = Snapshot(re.sub(r"[^\w.-]", "-", urlsplit(sources[0].url).hostname or ""))
    if paths:
        snapshot = read_paths(
            paths,
            timezone=timezone,
            extra_metrics=extra_metrics,
            progress=progress,
            spread=spread,
            catalogue=catalogue,
            job=job,
            job_labels=job_labels,
        )
    site = Site(timezone=timezone, catalogue=catalogue)
    added = add_logs(snapshot.records, sources, _period(snapshot, job, at), site)
    if not (paths or added.events or added.job_ids):
        cause = added.problems[0].cause if added.problems else "has no line that graphsvc reads"
        raise SourceError(f"{sources[0].url} {cause}")
    snapshot.now = max(snapshot.now or 0, newest_time(added) or 0)
    return diagnose_snapshot(
        snapshot,
        database,
        cluster=cluster,
        job=job,
        extra_metrics=extra_metrics,
        spread=spread,
        catalogue=catalogue,
    )


def _period(snapshot: Snapshot, job: str | None, at: float | None) -> Period:
    jobs = [each for each in snapshot.records.jobs if each.start and job in (None, each.job)]
    end = at or time.time()
    if jobs and all(each.end for each in jobs):
        end = min(end, max(each.end or 0 for each in jobs) + _MARGIN_S)
    elif snapshot.now and (snapshot.records.series or snapshot.records.steps):
        end = min(end, snapshot.now)  # later lines would make the files look out of date
    starts = [each.start - _MARGIN_S for each in jobs if job and each.start and each.start < end]
    return Period(max(min(starts, default=end - RECENT_S), end - LONGEST_S), end)
