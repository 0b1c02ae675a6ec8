"""Fetches one period from a store: a job's, or the whole cluster's last hour."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.collect.store.api import QueryApi, Row, equals, literal, matches
from graphsvc.ingest.collect.store.directory import Directory, Period
from graphsvc.ingest.collect.store.scope import Scope, census, series_in, with_peers
from graphsvc.ingest.collect.store.survey import Survey, last_sightings, sightings, survey
from graphsvc.ingest.metrics import labels
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.errors import NotFoundError, SourceError
from graphsvc.model.records import JobRecord, Records
from graphsvc.model.times import iso

RECENT_S = 3600.0
LONGEST_S = 6 * 3600.0
# A fault may show just before a job starts, and its Xid just after the job ends.
_MARGIN_S = 300.0
_SCRAPES_AFTER = 7  # enough to be sure that a GPU has fallen silent
_MOST_SAMPLES = 60_000_000
_LISTED_JOBS = 10
_WHO = (*labels.HOST_LABELS, *labels.TENANT_LABELS)


@dataclass(frozen=True, slots=True)
class Fetched:
    records: Records
    job: str | None  # its whole id, if a Kubernetes job was asked for without its namespace
    period: Period
    is_cut: bool  # the job began before the period
    scrape_s: float
    metrics: int
    series: int
    stored: int  # of the same metrics in the same period
    hosts_named_by: list[str]
    scope: Scope
    gap: str  # why an answer was not whole, if the source allows that


@contextmanager
def naming_the_store(source: PrometheusSource) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise SourceError(f"{source.url} {error}") from None


def fitted(source: PrometheusSource, scrape_s: float) -> PrometheusSource:
    """A series is dead once it has missed a scrape, unless the site says otherwise."""
    if "stale_after_s" in source.model_fields_set:
        return source
    return source.model_copy(update={"stale_after_s": math.ceil(1.5 * scrape_s)})


def fetch(
    source: PrometheusSource,
    metrics: Sequence[Metric],
    job: str | None,
    at: float | None,
    known: Records,
    progress: Callable[[str, int, int], None],
    job_labels: tuple[str, ...] = (),
) -> Fetched:
    """`known` is what files have said. Their word on a job comes before that of labels."""
    with naming_the_store(source), closing(QueryApi(source)) as api:
        until = min(at or math.inf, time.time())
        found = survey(api, metrics, until)
        search = _Search(api, found, found.newest, job_labels)
        job, hosts, period = search.plan(job, known)
        is_cut = hosts is not None and period.end - period.start > LONGEST_S
        period = Period(max(period.start, period.end - LONGEST_S), period.end)
        api.settings = source = fitted(source, found.scrape_s)

        table = Table(metrics)
        stored = api.names(period.start, period.end)
        rows = {name: each[0][0] for name in stored if (each := table.rows_for(name))}
        counted = {}
        for done, (name, metric) in enumerate(rows.items()):
            progress(f"Counting {name}", done, 4 * len(rows))
            counted[name] = census(api, name, metric, period)
        gpus = [row.labels for name in found.roll_calls for row in counted.get(name, ())]
        if not gpus:
            raise SourceError(f"holds no GPU metric from {iso(period.start)} to {iso(period.end)}")
        directory = Directory(api, job_labels)
        directory.learn(gpus, stored, period)
        if hosts is not None:
            everyone = {directory.host(labels.host_of(each)) for each in gpus}
            hosts = with_peers(set(map(directory.host, hosts)), everyone, known.hosts)
        wanted = Scope(directory, hosts)
        wanted.add_cables(known.cables)

        size = sum(wanted.matchers(rows[name], counted[name])[1] for name in rows)
        samples = size * (period.end - period.start) / found.scrape_s
        step = found.scrape_s * math.ceil(max(1, samples / _MOST_SAMPLES))
        site = Site(step, period.end - period.start, metrics=metrics)
        reader = PrometheusCollector(source, site, api, directory)
        # VictoriaMetrics rounds a query to whole steps, so the slots are at those.
        last = min(math.ceil(period.end / step), math.floor(until / step))
        first = last - math.ceil(site.window_s / step)
        answers, series = [], 0
        # What names the cables goes first, since it tells which switches matter.
        for done, name in enumerate(sorted(rows, key=lambda name: bool(rows[name].signal))):
            progress(f"Fetching {name}", len(rows) + 3 * done, 4 * len(rows))
            matchers, count = wanted.matchers(rows[name], counted[name])
            is_roll_call = name in found.roll_calls
            answers += reader.metric(name, first, last, matchers, count, is_roll_call)
            wanted.add_cables(answers[-1].cables if answers and not rows[name].signal else ())
            series += count
        records = together([*answers, reader.hosts_and_jobs(stored, first, last, gpus)])
    return Fetched(
        replace(records, jobs=_unlisted(records.jobs, known, job)),
        job,
        Period(first * step, last * step),
        is_cut,
        found.scrape_s,
        len(rows),
        series,
        sum(map(series_in, counted.values())),
        sorted(directory.named_by),
        wanted,
        api.gap,
    )


def _unlisted(jobs: list[JobRecord], known: Records, asked_for: str | None) -> list[JobRecord]:
    """A listing of pods may call a job otherwise than we do from the names of its pods."""
    listed = [job for job in known.jobs if job.allocations]
    ids = {job.job for job in listed}
    pods_on = {e.host for job in listed if job.scheduler == "kubernetes" for e in job.allocations}
    return [
        job
        for job in jobs
        if job.job not in ids
        and (job.job == asked_for or pods_on.isdisjoint(each.host for each in job.allocations))
    ]


class _Search:
    def __init__(
        self, api: QueryApi, found: Survey, at: float, job_labels: tuple[str, ...]
    ) -> None:
        self._api, self._found, self._at = api, found, at
        self._directory = Directory(api, job_labels)

    def plan(self, job: str | None, known: Records) -> tuple[str | None, set[str] | None, Period]:
        """The job's whole id, its hosts and its period. Without hosts, all are fetched."""
        recent = Period(self._at - RECENT_S, self._at)
        if job is None:
            return None, None, recent
        listed = [
            each
            for each in known.jobs
            if each.job == job and each.allocations and (each.start or 0) <= self._at
        ]
        if listed:
            newest = max(listed, key=lambda each: each.start or 0)
            hosts = {allocation.host for each in listed for allocation in each.allocations}
            start = min(each.start or recent.start for each in listed)
            return job, hosts, self._around(start, newest.end or self._at)
        if found := self._by_labels(job):
            return found
        if job in known.job_ids:
            return job, None, recent
        raise NotFoundError(self._no_such(job))

    def _by_labels(self, job: str) -> tuple[str, set[str], Period] | None:
        namespace, _, name = job.rpartition("/")
        pods = matches("{}", f"{literal(name)}(-.*)?")
        matchers = [pods.replace("{}", pod, 1) for pod, _ in labels.POD_LABELS]
        matchers += [] if namespace else [equals(label, job) for label in labels.JOB_LABELS]
        selectors = [
            self._api.selector(m, each) for m in self._found.roll_calls for each in matchers
        ]

        def keep(rows: list[Row]) -> list[Row]:
            ids = self._ids(rows)
            return [
                row
                for row, its in zip(rows, ids, strict=True)
                if its == job or (not namespace and its.endswith(f"/{job}"))
            ]

        if not (rows := last_sightings(self._api, selectors, _WHO, self._at, keep=keep)):
            return None
        end = max(row.last for row in rows)
        rows = keep(sightings(self._api, selectors, _WHO, end - LONGEST_S - 300, end, 120)) + rows
        if len(ids := sorted(set(self._ids(rows)))) > 1:
            raise NotFoundError(f"{job} is in several namespaces; choose one of {', '.join(ids)}")
        hosts = {self._directory.host(labels.host_of(row.labels)) for row in rows}
        return ids[0], hosts, self._around(min(row.points[0][0] for row in rows), end)

    def _ids(self, rows: list[Row]) -> list[str]:
        if rows:
            seen = Period(min(row.points[0][0] for row in rows), max(row.last for row in rows))
            # A row's time is the end of a step that may be days long.
            seen = Period(seen.start - max(60, (self._at - seen.start) / 15), seen.end)
            stored = self._api.names(seen.start, seen.end)
            self._directory.learn((row.labels for row in rows), stored, seen)
        return [self._directory.job(row.labels) for row in rows]

    def _around(self, start: float, end: float) -> Period:
        after = max(_MARGIN_S, _SCRAPES_AFTER * self._found.scrape_s)
        return Period(start - _MARGIN_S, min(self._at, end + after))

    def _no_such(self, job: str) -> str:
        selectors = map(self._api.selector, self._found.roll_calls)
        rows = sightings(self._api, selectors, _WHO, self._at - RECENT_S, self._at, 600)
        place = f"job {job} is not in {self._api.settings.url} up to {iso(self._at)}"
        if ids := sorted(set(self._ids(rows)) - {""}):
            return f"{place}; its last hour's jobs are: {', '.join(ids[:_LISTED_JOBS])}"
        return (
            f"{place}: no GPU metric of the last hour has an hpc_job or a pod label; "
            "add the output of `sacct` or `kubectl get pods -o json` as a file"
        )
