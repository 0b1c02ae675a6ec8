"""Jobs that only the labels of saved metrics tell of, as in an export from Prometheus."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from graphsvc.ingest.collect.clocks.spans import metrics_span
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.store.api import rows_of
from graphsvc.ingest.collect.store.directory import Directory
from graphsvc.ingest.collect.store.survey import ROLL_CALLS, roll_calls
from graphsvc.ingest.collect.store.tenancy import HAS_TENANT, Tenancy
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.errors import SourceError
from graphsvc.model.records import JobRecord, Records

File = TypeVar("File")


def labelled_jobs(
    exports: Mapping[File, Records], read: Callable[[File], bytes], metrics: Sequence[Metric]
) -> list[JobRecord]:
    """`exports` are answers to range queries. Those with a metric of every GPU are read again."""
    for signal in ROLL_CALLS:
        files = [f for f, said in exports.items() if any(b.signal == signal for b in said.series)]
        if span := metrics_span(together(exports[file] for file in files).series):
            tenancy = Tenancy(Directory(None), span.step, 0.0)
            # An export that was torn or edited still gives its samples, but no jobs.
            with suppress(SourceError, AttributeError, TypeError, ValueError):
                bodies = filter(HAS_TENANT.search, map(read, files))
                rows = [row for body in bodies for row in rows_of(body)]
                names = roll_calls({row.labels.get("__name__", "") for row in rows}, Table(metrics))
                tenancy.add(row for row in rows if row.labels.get("__name__") in names)
            return tenancy.jobs(span.start, span.end)
    return []
