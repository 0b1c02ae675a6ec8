"""Diagnoses a past moment on the placement and cabling of that moment. It writes nothing."""

from collections.abc import Iterable
from contextlib import closing

from graphsvc.graph.placed_jobs import placed_jobs
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.ingest.collect.settings import SourceSettings
from graphsvc.model.errors import GraphsvcError, NotFoundError
from graphsvc.model.records import Records
from graphsvc.model.report import Report
from graphsvc.model.times import iso
from graphsvc.scoring.observations import Observations
from graphsvc.series.window import Window
from graphsvc.service.assess import assess
from graphsvc.service.flow import Flow
from graphsvc.service.journal import Journal
from graphsvc.service.snapshot import only_job


def fetch_once(
    sources: Iterable[SourceSettings], site: Site, at: float, failures: list[str]
) -> dict[str, Records]:
    """By collectors of its own, which leave those of the running service where they are."""
    answers = {}
    for source in sources:
        try:
            with closing(collector_for(source, site)) as collector:
                answers[source.name] = collector.collect(at)
        except (GraphsvcError, OSError) as error:
            failures.append(f"source {source.name} failed: {error}")
    return answers


def until(records: Records, at: float) -> Records:
    """Leaves out the steps and events that came later."""
    for table in records.steps:
        table.rows = table.rows[~(table.rows["time"] > at)]
    records.steps = [table for table in records.steps if len(table.rows)]
    records.events = [event for event in records.events if (event.time or at) <= at]
    return records


def observe_past(
    flow: Flow, records: Records, site: Site, at: float
) -> tuple[Observations, Journal]:
    """The flow lends its names, and must not change meanwhile."""
    window, journal = Window(site.step_s, site.window_s, flow.signals), Journal()
    window.advance(at)
    if flow.joined:
        for batch in records.series:
            window.add(batch, flow.joined.resolve, at)
        journal.add(until(records, at), flow.joined, at)
    start = float(window.times[0])
    journal.forget(start, start)
    seen = Observations(
        at,
        window,
        placed_jobs(flow.database, flow.cluster, start, at),
        journal.steps,
        journal.events,
        journal.collectives,
        {(each.job, each.id): each.ranks for each in records.communicators},
        signals=flow.signals,
        catalogue=flow.catalogue,
    )
    return seen, journal


def diagnose_past(flow: Flow, seen: Observations, journal: Journal, job_id: str) -> Report:
    if all(job.id != job_id for job in seen.jobs):
        raise NotFoundError(f"job {job_id} was not running at {iso(seen.now)}")
    alerts = list(journal.alerts.values())
    return only_job(assess(flow.database, flow.cluster, seen, alerts).report, job_id)
