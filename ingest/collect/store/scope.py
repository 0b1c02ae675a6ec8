"""The parts that one job depends on, with their peers, and the matchers that fetch only those."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from graphsvc.ingest.collect.store.api import QueryApi, Row, any_of, newest, rows_of
from graphsvc.ingest.collect.store.directory import Directory, Period
from graphsvc.ingest.metrics.labels import FABRIC_LABELS, HOST_LABELS, Labels, part_of_kind
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.model.records import CableRecord, HostRecord, PartRef

# A small job's hosts are too few to tell what is usual.
FEWEST_HOSTS = 8
_PROBES = 6


def with_peers(own: set[str], others: Iterable[str], inventory: Sequence[HostRecord]) -> set[str]:
    """Those that share a rack or an NVLink domain with it, then the nearest by name."""
    places = [
        (host.host, place)
        for host in inventory
        for place in (("rack", host.building, host.rack), ("nvlink", host.nvlink_domain))
        if place[-1]
    ]
    shared = {place for host, place in places if host in own}
    chosen = own | {host for host, place in places if place in shared}
    ordered = sorted({*others, *own})
    seats = [seat for seat, host in enumerate(ordered) if host in own]
    if len(chosen) < FEWEST_HOSTS:
        spare = [seat for seat, host in enumerate(ordered) if host not in chosen]
        spare.sort(key=lambda seat: min(abs(seat - each) for each in seats))
        chosen |= {ordered[seat] for seat in spare[: FEWEST_HOSTS - len(chosen)]}
    return chosen


def census(api: QueryApi, name: str, metric: Metric, period: Period) -> list[Row]:
    """How many series each host or switch has, at a few moments. The store reads few samples."""
    by = ",".join(dict.fromkeys(_naming_labels(metric)))
    query = f"count by ({by}) ({newest(api.selector(name), api.settings.stale_after_s)})"
    step = max(1, (period.end - period.start) // _PROBES)
    return rows_of(api.range(query, period.end - _PROBES * step, period.end, step))


class Scope:
    """Without `hosts`, it is everything."""

    def __init__(self, directory: Directory, hosts: set[str] | None) -> None:
        self._directory, self._hosts = directory, hosts
        self._leaves: set[str] = set()
        self._own_leaves: set[str] = set()

    def add_cables(self, cables: Iterable[CableRecord]) -> None:
        """A leaf switch with none of the hosts on it is left out. Any other may be on a route."""
        for cable in cables:
            for near, far in ((cable.a, cable.b), (cable.b, cable.a)):
                if near.kind == "switch" and far.kind == "nic":
                    self._leaves |= {near.owner, near.guid} - {""}
                    if not far.owner or self.has_host(far.owner):
                        self._own_leaves |= {near.owner, near.guid}

    def has_host(self, name: str) -> bool:
        return self._hosts is None or self._directory.host(name) in self._hosts

    def matchers(self, metric: Metric, rows: list[Row]) -> tuple[list[str] | None, int]:
        return matchers_for(metric, rows, self._has)

    def _has(self, part: PartRef) -> bool:
        if part.kind != "port":
            return not part.owner or self.has_host(part.owner)
        known_as = {part.owner, part.uid} - {""}
        return known_as.isdisjoint(self._leaves) or not known_as.isdisjoint(self._own_leaves)


def matchers_for(
    metric: Metric, rows: list[Row], is_wanted: Callable[[PartRef], bool]
) -> tuple[list[str] | None, int]:
    """From a census. None fetches the whole metric. With them, how many series they match."""

    def has(labels: Labels) -> bool:
        # The census leaves out which GPU or port it is, and any will do to learn its owner.
        anywhere = {"gpu": "0", "device": "any", "port": "1", **labels}
        part = part_of_kind(metric.part, anywhere, metric.owner)
        return part is None or is_wanted(part)

    wanted = [row for row in rows if has(row.labels)]
    count = series_in(wanted)
    if len(wanted) == len(rows):
        return None, count
    unwanted = {pair for row in rows if not has(row.labels) for pair in row.labels.items()}
    texts = defaultdict(set)
    for row in wanted:
        pairs = ((label, row.labels.get(label, "")) for label in _naming_labels(metric))
        telling = next((pair for pair in pairs if pair[1] and pair not in unwanted), None)
        if telling is None:
            return None, series_in(rows)
        texts[telling[0]].add(telling[1])
    return [each for label, own in texts.items() for each in any_of(label, own)], count


def series_in(rows: Iterable[Row]) -> int:
    return sum(max(int(float(count)) for _, count in row.points) for row in rows)


def _naming_labels(metric: Metric) -> tuple[str, ...]:
    fabric = FABRIC_LABELS if metric.part in ("port", "nic") else ()
    return (*filter(str.isidentifier, metric.owner), *fabric, *HOST_LABELS)
