"""The hosts and jobs that only the labels of saved metrics tell of, as in a Prometheus export."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from graphsvc.ingest.collect.clocks.spans import metrics_span
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.store.api import Row, rows_of
from graphsvc.ingest.collect.store.directory import NAMING, Directory, Period
from graphsvc.ingest.collect.store.survey import ROLL_CALLS, roll_calls
from graphsvc.ingest.collect.store.tenancy import HAS_TENANT, Tenancy
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records

File = TypeVar("File")

_NAMES_HOSTS = re.compile("|".join(f'"{name}"' for name in NAMING).encode())


def told_by_labels(
    exports: Mapping[File, Records], read: Callable[[File], bytes], metrics: Sequence[Metric]
) -> Records:
    """`exports` are answers to range queries. Those with such labels are read again."""
    naming = _rows(filter(_NAMES_HOSTS.search, map(read, exports)))
    directory = Directory(None, saved=[row.labels for row in naming])
    for signal in ROLL_CALLS:
        files = [f for f, said in exports.items() if any(b.signal == signal for b in said.series)]
        if span := metrics_span(together(exports[file] for file in files).series):
            rows = _rows(body for body in map(read, files) if naming or HAS_TENANT.search(body))
            names = roll_calls({row.labels.get("__name__", "") for row in rows}, Table(metrics))
            rows = [row for row in rows if row.labels.get("__name__") in names]
            directory.learn((row.labels for row in rows), NAMING, Period(span.start, span.end))
            tenancy = Tenancy(directory, span.step, 0.0)
            with suppress(TypeError, ValueError):
                tenancy.add(rows)
            return Records(hosts=directory.hosts(), jobs=tenancy.jobs(span.start, span.end))
    directory.learn((), NAMING, Period(0, 0))
    return Records(hosts=directory.hosts())


def _rows(bodies: Iterable[bytes]) -> list[Row]:
    rows: list[Row] = []
    for body in bodies:
        # An export that was torn or edited still gives its samples, but no names.
        with suppress(SourceError, AttributeError):
            rows += [r for r in rows_of(body) if all(isinstance(v, str) for v in r.labels.values())]
    return rows
