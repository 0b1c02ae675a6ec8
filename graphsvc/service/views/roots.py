"""Incidents, added up by the part that each was blamed on."""

from dataclasses import dataclass

from graphsvc.faults.catalogue import BLAME
from graphsvc.model.errors import InputError
from graphsvc.service.paging import PAGE, checked_size
from graphsvc.service.views.scope import Scope

ROOT_ORDERS = ("gpu_hours_lost", "count")


@dataclass(frozen=True, slots=True)
class RootRecord:
    cluster: str
    root: str
    count: int
    open: int
    kinds: list[str]  # the newest first
    gpu_hours_lost: float
    last_seen: float


class RootViews(Scope):
    def incidents_by_root(
        self,
        *,
        kind: str | None = None,
        blame: str | None = None,
        since: float | None = None,
        until: float | None = None,
        order_by: str = "gpu_hours_lost",
        first: int = PAGE,
    ) -> list[RootRecord]:
        """An incident that was open at any time in the period counts whole."""
        if kind is not None and kind not in BLAME:
            raise InputError(f"{kind!r} is no kind of incident; they are {', '.join(BLAME)}")
        if order_by not in ROOT_ORDERS:
            raise InputError(f"roots are ordered by {' or '.join(ROOT_ORDERS)}, not {order_by!r}")
        filters = {"kind": kind, "blame": blame, "since": since, "until": until}
        rows = self._read("incident_roots", **filters, order=order_by, limit=checked_size(first))
        return [RootRecord(self.cluster, **row) for row in rows]
