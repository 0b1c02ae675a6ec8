"""The newest diagnosis at /metrics, with dcgm-exporter's labels so that the two can be joined."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from graphsvc.fitness.store import FitnessStore
from graphsvc.graph.database import Database
from graphsvc.model import names
from graphsvc.model.errors import DatabaseError
from graphsvc.model.report import Report
from graphsvc.service.notify.cases import Case, read_cases

LONGEST_VALUE = 200  # characters of a label


@dataclass(frozen=True, slots=True)
class _Family:
    name: str
    meaning: str
    labels: tuple[str, ...]
    most: int  # series


_INCIDENTS = _Family(
    "graphsvc_incident_info",
    "An open incident",
    ("incident", "root", "kind", "blame", "Hostname", "gpu", "UUID", "hpc_job", "owner", "muted"),
    500,
)
_JOBS = _Family(
    "graphsvc_job_slowdown", "A running job's step time over that expected", ("hpc_job",), 5000
)
_HOSTS = _Family("graphsvc_host_fitness", "A host's fitness", ("Hostname", "fitness"), 20_000)

_Series = tuple[Sequence[str], float]


class VerdictMetrics(Collector):
    """`current` gives no report while diagnoses have stopped, since an old one would mislead."""

    def __init__(self, database: Database, current: Callable[[], Report | None]) -> None:
        self._database, self._current = database, current
        self._made: tuple[Report | None, list[GaugeMetricFamily]] = None, []
        self._lock = threading.Lock()

    def collect(self) -> Iterable[GaugeMetricFamily]:
        if (report := self._current()) is None:
            return []
        with self._lock:
            if self._made[0] is not report:
                try:
                    self._made = report, self._families(report)
                except DatabaseError:  # the next diagnosis reports that
                    return []
            return self._made[1]

    def _families(self, report: Report) -> list[GaugeMetricFamily]:
        """Each lists its worst first, and those are the ones that are kept."""
        cluster = report.cluster
        cases = {c.incident.id: c for c in read_cases(self._database, cluster, report.at or 0, ())}
        standing = (cases[each.id] for each in report.incidents if each.id in cases)
        hosts = sorted(FitnessStore(self._database, cluster).hosts(), key=lambda host: host.order)
        jobs = [((job.id,), job.slowdown) for job in report.jobs if job.running and job.slowdown]
        found: dict[_Family, Sequence[_Series]] = {
            _INCIDENTS: [(_labels_of(case), 1) for case in standing if not case.rejected],
            _JOBS: sorted(jobs, key=lambda series: -series[1]),
            _HOSTS: [((names.id_of(host.name), host.fitness), 1) for host in hosts],
        }
        omitted = GaugeMetricFamily(
            "graphsvc_omitted_series", "Series past a metric's limit", labels=("cluster", "metric")
        )
        for family, series in found.items():
            omitted.add_metric((cluster, family.name), max(len(series) - family.most, 0))
        return [*(_gauge(family, cluster, series) for family, series in found.items()), omitted]


def _gauge(family: _Family, cluster: str, series: Sequence[_Series]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(family.name, family.meaning, labels=("cluster", *family.labels))
    # Two names may differ only past the limit, and Prometheus takes no series twice.
    kept = {
        tuple(label[:LONGEST_VALUE] for label in labels): value
        for labels, value in reversed(series[: family.most])
    }
    for labels, value in reversed(kept.items()):
        gauge.add_metric((cluster, *labels), value)
    return gauge


def _labels_of(case: Case) -> list[str]:
    incident, hosts = case.incident, case.labels["host"]
    is_gpu, job = names.kind_of(incident.root) == "gpu", next(iter(incident.jobs), "")
    return [
        incident.id,
        incident.root,
        incident.kind,
        incident.blame,
        hosts[0] if len(hosts) == 1 else "",
        names.local_of(incident.root) if is_gpu else "",
        case.device if is_gpu else "",
        job,
        case.owners.get(job, ""),
        "true" if case.silenced or case.is_users_crash else "false",
    ]
