"""The collector for each kind of source in the configuration."""

from collections.abc import Callable
from typing import Any

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.commands import CommandCollector
from graphsvc.ingest.collect.exporters import ExportersCollector
from graphsvc.ingest.collect.loki import LokiCollector
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.schedulers import KubernetesCollector, SlurmrestdCollector
from graphsvc.ingest.collect.settings import SourceSettings
from graphsvc.ingest.collect.watching import FilesCollector

SCHEDULERS = ("slurm", "slurmrestd", "kubernetes")

_COLLECTORS: dict[str, Callable[[Any, Site], Collector]] = {
    "prometheus": PrometheusCollector,
    "loki": LokiCollector,
    "exporters": ExportersCollector,
    "slurm": CommandCollector,
    "slurmrestd": SlurmrestdCollector,
    "kubernetes": KubernetesCollector,
    "command": CommandCollector,
    "files": FilesCollector,
}


def collector_for(settings: SourceSettings, site: Site) -> Collector:
    return _COLLECTORS[settings.kind](settings, site)
