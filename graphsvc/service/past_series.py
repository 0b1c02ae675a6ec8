"""Reads a few parts' samples of a period that has left the window."""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import pandas as pd

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.post_mortem import naming_the_store
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.collect.store.api import QueryApi
from graphsvc.ingest.collect.store.directory import Period
from graphsvc.ingest.collect.store.scope import census, matchers_for
from graphsvc.ingest.metrics.table import Table
from graphsvc.model import names
from graphsvc.model.records import PartRef, Records
from graphsvc.series.track import Resolve
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.service.journal import Journal
from graphsvc.service.stores.archive import Archive


@dataclass(frozen=True, slots=True)
class Wanted:
    parts: Collection[str]
    signals: Collection[str]
    since: float
    until: float
    job: str = ""  # whose steps to read


def read_past(
    wanted: Wanted,
    flow: Flow,
    resolve: Resolve,
    archive: Archive,
    stores: Iterable[PrometheusSource],
    site: Site,
) -> tuple[Window, pd.DataFrame | None]:
    """The window holds the wanted parts alone. Raises `SourceError` if a store fails."""
    start, end = wanted.since, wanted.until
    window, journal = Window(site.step_s, end - start + site.step_s, flow.signals), Journal()
    window.advance(end)

    def own_name(ref: PartRef) -> str | None:
        return name if (name := resolve(ref)) in wanted.parts else None

    def take(answers: Iterable[Records]) -> None:
        for records in answers:
            journal.add_steps(table for table in records.steps if table.job == wanted.job)
            for batch in records.series:
                if batch.signal in wanted.signals:
                    window.add(batch, own_name, end)

    # Our own store gives every part's samples, so only a window of them is held at a time.
    pieces = range(math.ceil((end - start + site.step_s) / site.window_s))
    starts = [start - site.step_s + piece * site.window_s for piece in pieces]
    take(archive.read(each, min(end, each + site.window_s)) for each in starts)
    for store in stores if wanted.signals else ():
        take(_fetch(wanted, resolve, store, site))
    return window, journal.steps.get(wanted.job)


def _fetch(
    wanted: Wanted, resolve: Resolve, store: PrometheusSource, site: Site
) -> Iterator[Records]:
    owners = set(map(names.owner_of, wanted.parts))

    def may_be_wanted(part: PartRef) -> bool:
        kind = "switch" if part.kind == "port" else "host"
        owner = resolve(PartRef(kind, part.owner, uid=part.uid))
        return owner is None or names.id_of(owner) in owners

    table, period = Table(site.metrics), Period(wanted.since, wanted.until)
    first, last = (math.floor(time / site.step_s) for time in (period.start, period.end))
    with naming_the_store(store), closing(QueryApi(store)) as api:
        reader = PrometheusCollector(store, site, api)
        for name in api.names(period.start, period.end):
            if rows := [row for row, _ in table.rows_for(name) if row.signal in wanted.signals]:
                counted = census(api, name, rows[0], period)
                matchers, size = matchers_for(rows[0], counted, may_be_wanted)
                # A counter's first rate needs the sample before it.
                yield from reader.metric(name, first - 1, last, matchers, size)
