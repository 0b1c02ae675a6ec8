"""A shard's side of a Prometheus source. It keeps the samples, and tells what they are about."""

import hashlib
import io
import pickle
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import STANDING
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.model.records import JobRecord, PartRef, Problem, Records, SeriesBatch, SeriesKey
from graphsvc.series.slots import Floats

# The graph learns a host's mounts from the lanes of this signal. Of the others it needs the parts.
_WITH_LANES = "storage_wait"


class Order(NamedTuple):
    source: PrometheusSource
    firsts: Mapping[str, int]  # each metric, and the first slot that is wanted of it
    last: int
    roll_calls: Sequence[str]
    signals: Container[str]  # those of the shard
    afresh: bool  # it has just been given the roll calls, and must forget any from before
    known: Container[bytes]  # the lists that the service has


class Stub(NamedTuple):
    """A batch that stays on the shard."""

    signal: str
    parts: bytes  # the digest of a list
    times: Floats
    ticket: int
    is_named: bool


class Outline(NamedTuple):
    """One answer of Prometheus."""

    standing: dict[str, bytes]
    stubs: list[Stub]
    problems: list[Problem]


class Fetched(NamedTuple):
    outlines: dict[str, list[Outline]]  # by metric
    lists: dict[bytes, list[Any]]  # nearly always none: an answer lists what the last one did
    gap: str


class _Listed(NamedTuple):
    original: list[Any]  # held, so that no other list can take its id
    sent: list[Any]
    digest: bytes


_Lists = dict[tuple[int, str], _Listed]


class Fetching:
    """Each source may be fetched by a thread of its own, while another claims the batches."""

    def __init__(self, site: Site) -> None:
        self._scheduled: list[JobRecord] = []
        self._site = replace(site, scheduled=self._scheduled.copy)
        self._collectors: dict[str, PrometheusCollector] = {}
        self._lists: dict[str, _Lists] = {}  # of each source's last answers
        self._waiting: dict[int, tuple[SeriesBatch, _Listed]] = {}
        self._named: set[bytes] = set()
        self._tickets = count()

    def sizes(self, source: PrometheusSource, names: Sequence[str], slot: int) -> dict[str, int]:
        return {name: self._collector(source).size_of(name, slot) for name in names}

    def fetch(self, order: Order) -> Fetched:
        if order.afresh and order.source.name in self._collectors:
            self._collectors.pop(order.source.name).close()
        answers, gap = self._collector(order.source).fetch(
            order.firsts, order.last, order.roll_calls
        )
        before, lists = self._lists.get(order.source.name, {}), _Lists()

        def listed(items: list[Any], kind: str) -> _Listed:
            key = id(items), kind
            if key not in lists:
                lists[key] = before.get(key) or _listed(items, kind)
            return lists[key]

        def outline(records: Records) -> Outline:
            standing = {
                name: listed(items, name).digest
                for name in STANDING
                if (items := getattr(records, name))
            }
            stubs = [
                self._keep(batch, listed(batch.keys, "keys" if lanes else "parts"))
                for batch in records.series
                for lanes in [batch.signal == _WITH_LANES]
                if batch.signal in order.signals
            ]
            return Outline(standing, stubs, records.problems)

        outlines = {name: list(map(outline, answer)) for name, answer in answers.items()}
        self._lists[order.source.name] = lists
        news = {each.digest: each.sent for each in lists.values() if each.digest not in order.known}
        return Fetched(outlines, news, gap)

    def hosts_and_jobs(
        self,
        source: PrometheusSource,
        stored: Container[str],
        slots: tuple[int, int],
        scheduled: list[JobRecord],
    ) -> tuple[Records, str]:
        self._scheduled += [] if self._scheduled else scheduled
        collector = self._collector(source)
        return collector.hosts_and_jobs(stored, *slots), collector.gap

    def parts_to_name(self, ticket: int) -> list[PartRef]:
        """In the order of the list that was sent. From here on they count as named."""
        if (
            ticket not in self._waiting
            or (listed := self._waiting[ticket][1]).digest in self._named
        ):
            return []
        self._named.add(listed.digest)
        return [key.part for key in listed.sent]

    def parts_in_use(self) -> set[PartRef]:
        """The lists of all other parts count as unnamed again."""
        lists = [each for _, each in list(self._waiting.values())]
        for of_source in list(self._lists.values()):
            lists += [each for (_, kind), each in of_source.items() if kind in ("keys", "parts")]
        in_use = {each.digest: each.sent for each in lists}
        self._named &= in_use.keys()
        return {key.part for keys in in_use.values() for key in keys}

    def claim(self, ticket: int) -> SeriesBatch | None:
        return self._waiting.pop(ticket, (None,))[0]

    def forget(self, before: float) -> None:
        """Batches that were never claimed, as when another shard's fetch failed."""
        for ticket, (batch, _) in list(self._waiting.items()):
            if not batch.times[-1] >= before:
                self._waiting.pop(ticket, None)

    def drop(self, tickets: Sequence[int]) -> None:
        for ticket in tickets:
            self.claim(ticket)

    def close(self) -> None:
        for collector in list(self._collectors.values()):
            collector.close()
        self._collectors, self._lists, self._waiting = {}, {}, {}

    def _collector(self, source: PrometheusSource) -> PrometheusCollector:
        if source.name not in self._collectors:
            self._collectors[source.name] = PrometheusCollector(source, self._site)
        return self._collectors[source.name]

    def _keep(self, batch: SeriesBatch, parts: _Listed) -> Stub:
        ticket = next(self._tickets)
        self._waiting[ticket] = batch, parts
        return Stub(batch.signal, parts.digest, batch.times, ticket, parts.digest in self._named)


def _listed(items: list[Any], kind: str) -> _Listed:
    sent = list(items)
    if kind == "parts":
        sent = list(map(SeriesKey, dict.fromkeys(key.part for key in items)))
    pickler = pickle.Pickler(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # equal lists then give equal bytes, on every shard
    pickler.dump(sent)
    return _Listed(items, sent, hashlib.sha256(pickled.getbuffer()).digest())
