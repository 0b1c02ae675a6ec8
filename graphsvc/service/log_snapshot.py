"""Adds one period of Loki's logs to what files and series have said."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.files import Snapshot
from graphsvc.ingest.collect.loki import LokiCollector
from graphsvc.ingest.collect.newest import newest_time
from graphsvc.ingest.collect.post_mortem import LONGEST_S, RECENT_S
from graphsvc.ingest.collect.settings import LokiSource
from graphsvc.ingest.collect.store.directory import Period
from graphsvc.ingest.storable import storable
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records

_MARGIN_S = 300.0  # a job's last words may be shipped after its end


def add_logs(known: Records, sources: Sequence[LokiSource], period: Period, site: Site) -> Records:
    """Gives back what was added."""
    site = replace(site, window_s=period.end - period.start, scheduled=lambda: known.jobs)
    added = Records()
    for source in sources:
        with closing(LokiCollector(source, site)) as collector:
            try:
                added.extend(storable(collector.collect(period.end), source.name))
            except SourceError as error:
                raise SourceError(f"{source.url} {error}") from None
    known.extend(added)
    return added


def complete_with_logs(
    snapshot: Snapshot, sources: Sequence[LokiSource], job: str | None, at: float | None, site: Site
) -> None:
    """It reads the job's period if a scheduler's listing gives that, or else the last hour."""
    added = add_logs(snapshot.records, sources, _period(snapshot, job, at), site)
    if not (snapshot.files or added.events or added.job_ids):
        cause = added.problems[0].cause if added.problems else "has no line that graphsvc reads"
        raise SourceError(f"{sources[0].url} {cause}")
    snapshot.now = max(snapshot.now or 0, newest_time(added) or 0)


def _period(snapshot: Snapshot, job: str | None, at: float | None) -> Period:
    jobs = [each for each in snapshot.records.jobs if each.start and job in (None, each.job)]
    end = at or time.time()
    if jobs and all(each.end for each in jobs):
        end = min(end, max(each.end or 0 for each in jobs) + _MARGIN_S)
    elif snapshot.now and (snapshot.records.series or snapshot.records.steps):
        end = min(end, snapshot.now)  # later lines would make the files look out of date
    starts = [each.start - _MARGIN_S for each in jobs if job and each.start and each.start < end]
    return Period(max(min(starts, default=end - RECENT_S), end - LONGEST_S), end)
