"""Every format that is read. The first source that recognises a file has it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphsvc.ingest import saved
from graphsvc.ingest.fabric import sources as fabric
from graphsvc.ingest.hosts import agent_report
from graphsvc.ingest.hosts import sources as hosts
from graphsvc.ingest.jobs import sources as jobs
from graphsvc.ingest.metrics import sources as metrics
from graphsvc.ingest.source import LogSource, Source

if TYPE_CHECKING:
    from graphsvc.ingest.metrics.metric import Metric

LOG_SOURCES: tuple[LogSource, ...] = (*jobs.LOG_SOURCES, *hosts.LOG_SOURCES)
EMBEDDED_SOURCES = hosts.EMBEDDED_SOURCES
QUIET_SOURCES = hosts.QUIET_SOURCES


def sources(extra_metrics: Sequence["Metric"] = ()) -> tuple[Source, ...]:
    of_metrics = metrics.metric_sources(extra_metrics) if extra_metrics else metrics.SOURCES
    # Hosts come last, since any table with a host column passes for an inventory.
    return (
        saved.SOURCE,
        agent_report.source(extra_metrics),
        *of_metrics,
        *jobs.SOURCES,
        *fabric.SOURCES,
        *hosts.SOURCES,
    )
