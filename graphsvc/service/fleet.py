"""Goodput, reliability, spares and power: what every surface shows of the fleet."""

from collections.abc import Sequence

from graphsvc.fleet.faults import save_faults
from graphsvc.fleet.goodput import Goodput, goodput, ledger_rows
from graphsvc.fleet.power import Power, power
from graphsvc.fleet.reliability import Reliability, reliability
from graphsvc.fleet.settings import FleetSettings
from graphsvc.fleet.spares import Spares, spares
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.past_faults import PastFault
from graphsvc.model.errors import InputError
from graphsvc.service.views import Views

__all__ = ["TIME_FIELDS", "Fleet", "FleetSettings", "Goodput", "Power", "Reliability", "Spares"]

# The fields of the reports that hold a time.
TIME_FIELDS = ("since", "until", "at", "last")


class Fleet:
    """One cluster, live or snapshot. All of it is read from the graph; times are epoch seconds."""

    def __init__(self, views: Views, settings: FleetSettings | None = None) -> None:
        self._views, self._database, self._cluster = views, views.database, views.cluster
        self._settings = settings or (views.live.config.fleet if views.live else FleetSettings())

    def goodput(
        self,
        job: str | None = None,
        since: float | None = None,
        until: float | None = None,
        period: str = "day",
    ) -> Goodput:
        """The times widen to whole hours. `period` is hour, day or week, in UTC."""
        self._check_cluster()
        rows = ledger_rows(self._database, self._cluster, since, until, period)
        if job is not None and all(row["job"] != job for row in rows):
            self._views.job(job)  # raises, if there is no such job
        return goodput(self._cluster, rows, job, self._settings)

    def reliability(self, since: float | None = None, until: float | None = None) -> Reliability:
        self._check_cluster()
        target = self._settings.target_gpu_hours
        return reliability(self._database, self._cluster, since, until, target)

    def spares(self) -> Spares:
        self._check_cluster()
        return spares(self._database, self._cluster, self._settings.slice_gpus)

    def power(self) -> Power:
        self._check_cluster()
        return power(self._database, self._cluster, self._settings)

    def import_faults(
        self,
        faults: Sequence[PastFault],
        hosts: int | None = None,
        gpus_per_host: int | None = None,
    ) -> int:
        """Returns how many were new. A cluster that does not exist is made, as a snapshot."""
        named = len({fault.host for fault in faults})
        if not self._cluster.strip():
            raise InputError("a cluster needs a name")
        if not all(1 <= size <= MAX_HOSTS for size in (hosts, gpus_per_host) if size is not None):
            raise InputError(f"hosts and GPUs per host must each be 1 to {MAX_HOSTS:,}")
        if hosts is not None and hosts < named:
            raise InputError(f"the faults name {named:,} hosts, more than the {hosts:,} given")
        return save_faults(self._database, self._cluster, faults, hosts, gpus_per_host)

    def _check_cluster(self) -> None:
        self._views.now()
