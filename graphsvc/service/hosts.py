"""Hosts' fitness and maintenance windows, for every surface."""

import time
from collections.abc import Collection
from dataclasses import replace

from graphsvc.fitness.marks import Order
from graphsvc.fitness.store import FitnessStore
from graphsvc.graph.clusters import list_clusters
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.fitness import Fitness, HostFitness
from graphsvc.service.views import Views

_LONGEST_WINDOW_S = 90 * 86_400.0
_MOST_TEXT = 500


class Hosts:
    """What a person orders takes effect at the service's next diagnosis."""

    def __init__(self, views: Views) -> None:
        self._views, self._store = views, FitnessStore(views.database, views.cluster)
        self.now = views.live.clock() if views.live else time.time()
        self.at = views.now()

    def fitness(self, wanted: Collection[Fitness] = ()) -> list[HostFitness]:
        """The worst first."""
        hosts = (host for host in self._store.hosts() if not wanted or host.fitness in wanted)
        return sorted(hosts, key=lambda host: host.order)

    def windows(self) -> list[Order]:
        """Those that have not ended, the earliest first."""
        orders = self._store.orders(self.now)
        return [each for each in orders if each.verb == "maintenance" and each.until > self.now]

    def clear(self, target: str, who: str, *, forgive: bool = False) -> list[Order]:
        order = Order("forgive" if forgive else "clear", "", self.now, self.now, who)
        return self._give([replace(order, part=part) for part in self._parts(target)])

    def start_maintenance(
        self, target: str, who: str, until: float, since: float | None = None, note: str = ""
    ) -> list[Order]:
        since = self.now if since is None else since
        if not max(since, self.now) < until <= since + _LONGEST_WINDOW_S:
            raise InputError("a window must end in the future, and within 90 days after its start")
        if len(note) > _MOST_TEXT:
            raise InputError(f"a note can have {_MOST_TEXT} characters at most")
        order = Order("maintenance", "", since, until, who, note.encode(errors="replace").decode())
        return self._give([replace(order, part=part) for part in self._parts(target)])

    def end_maintenance(self, target: str) -> list[Order]:
        """It also cancels the part's windows that have not begun."""
        parts = self._parts(target)
        ended = [replace(each, until=self.now) for each in self.windows() if each.part in parts]
        if not ended:
            raise NotFoundError(f"{target!r} has no maintenance window")
        return self._give(ended)

    def _parts(self, target: str) -> list[str]:
        """`target` is a part's name or a Slurm host list."""
        parts = [target]
        if "/" not in target:
            parts = [names.host(names.short_host(each)) for each in expand_hostlist(target)]
        known = self._views.parts_named(parts)
        if missing := [part for part in parts or [target] if part not in known]:
            raise NotFoundError(f"there is no part {missing[0]!r} in {self._views.cluster}")
        return parts

    def _give(self, orders: list[Order]) -> list[Order]:
        cluster = self._views.cluster
        stored = (each for each in list_clusters(self._views.database) if each.name == cluster)
        if next(stored).mode != "live":
            raise InputError(f"{cluster} is a snapshot, which is never judged again")
        self._store.save_orders(orders)
        return orders
