"""A Prometheus source whose metrics the shards fetch, each its own."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.prometheus import Answers, PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource, SourceSettings
from graphsvc.ingest.metrics.labels import Labels
from graphsvc.model.errors import GraphsvcError, SourceError
from graphsvc.model.records import Records, SeriesKey
from graphsvc.series.split import ShardLostError
from graphsvc.series.window import Window
from graphsvc.service.shards.dealing import Deal
from graphsvc.service.shards.fetching import Fetched, Fetching, Order, Outline
from graphsvc.service.shards.shard import Shard, address_of
from graphsvc.service.shards.window import FetchedBatch, ShardedWindow, SourceState

T = TypeVar("T")

_ATTEMPTS = 3  # each after a shard was lost
_REST_S = 600.0  # before workers that could not fetch are asked again
_NO_SIGNAL = ""  # stands for the metrics that only describe parts


class ShardedCollector(PrometheusCollector):
    """As in one process, an answer is whole or there is none."""

    def __init__(self, settings: PrometheusSource, site: Site, window: ShardedWindow) -> None:
        super().__init__(settings, site)
        self._shards = window.shards
        self._state = window.sources[settings.name] = SourceState(parts=self._parts)
        self._deal = Deal()
        self._epoch = 0  # of the last answer that was whole
        self._signals: dict[str, list[str]] = {}  # of each metric
        self._lists: dict[bytes, list[Any]] = {}
        self._tickets: dict[str, list[int]] = {}  # of the answer that is being fetched
        self._roll_call: tuple[str, int] | None = None  # its holder, and its first slot
        self._has_been_fetched = False
        self._refusal, self._refused_at = "", 0.0

    def collect(self, now: float) -> Records:
        for _ in range(_ATTEMPTS):
            try:
                records = super().collect(now)
            except ShardLostError:
                self._drop_fetched()
            except Exception:
                self._state.is_failing = True
                self._drop_fetched()
                raise
            else:
                self._epoch, self._state.is_failing, self._tickets = self._deal.epoch, False, {}
                return records
        raise SourceError("cannot be fetched, since shard after shard is lost")

    def fetch(self, firsts: Mapping[str, int], last: int, roll_calls: Sequence[str]) -> Answers:
        self._deal = deal = self._dealt(list(firsts), last)
        oldest = min(last, self._oldest)
        moved = [n for n in firsts if any(deal.has_moved(s, self._epoch) for s in self._signals[n])]
        firsts = {**firsts, **dict.fromkeys(moved, oldest)}
        if not self._refusal or time.monotonic() > self._refused_at + _REST_S:
            wanted = dict.fromkeys(firsts, oldest) if self._refusal else firsts
            try:
                answers = self._from_shards(wanted, last, roll_calls)
            except SourceError as error:
                if self._has_been_fetched:
                    raise
                self._drop_fetched()
                return self._from_here(firsts, last, roll_calls, str(error))
            self._has_been_fetched, self._refusal = True, ""
            return answers
        return self._from_here(firsts, last, roll_calls)

    def hosts_and_jobs(
        self, stored: Container[str], first: int, last: int, others: Iterable[Labels] = ()
    ) -> Records:
        if self._roll_call is None:
            return super().hosts_and_jobs(stored, first, last, others)
        holder, first = self._roll_call
        # All that it asks of the schedulers is whether they list any job.
        listed = [job for job in self._site.scheduled() if job.scheduler][:1]
        work = _fetching(Fetching.hosts_and_jobs, self._settings, stored, (first, last), listed)
        records, gap = self._on_shards({holder: work})[holder]
        self._api.gap = gap or self._api.gap
        return records

    def _dealt(self, names: list[str], slot: int) -> Deal:
        """A signal weighs as much as the answers that hold its newest samples."""
        deal = self._shards.deal({})
        for name in names:
            if name not in self._signals:
                rows = self._table.rows_for(name)
                signals = dict.fromkeys(row.signal for row, _ in rows if row.signal)
                self._signals[name] = list(signals) or [_NO_SIGNAL]
        new = [name for name in names if not deal.holders.keys() >= set(self._signals[name])]
        if not new:
            return deal
        holders, weights = self._shards.holders(), Counter[str]()
        shares = {holder: new[n :: len(holders)] for n, holder in enumerate(holders)}
        measured = self._shards.call_each(
            {h: _fetching(Fetching.sizes, self._settings, each, slot) for h, each in shares.items()}
        )
        for holder, sizes in measured.items():
            for name in shares[holder]:
                size = 1 if isinstance(sizes, Exception) else sizes[name]
                weights.update(dict.fromkeys(self._signals[name], size))
        return self._shards.deal(weights, look=False)

    def _from_shards(
        self, firsts: Mapping[str, int], last: int, roll_calls: Sequence[str]
    ) -> Answers:
        deal = self._deal
        wanted: dict[str, dict[str, int]] = defaultdict(dict)
        for name, first in firsts.items():
            for signal in self._signals[name]:
                wanted[deal.holders[signal]][name] = first
        before, self._roll_call = self._roll_call, None
        for name in [*roll_calls, *firsts][:1]:
            self._roll_call = deal.holders[self._signals[name][0]], firsts[name]
        lead = self._roll_call[0] if self._roll_call else ""
        wanted[lead] |= {name: firsts[name] for name in roll_calls}
        orders = {
            holder: Order(
                self._settings,
                own,
                last,
                roll_calls if holder == lead else (),
                deal.signals_of(holder),
                holder == lead and before is not None and before[0] != lead,
                set(self._lists),
            )
            for holder, own in wanted.items()
            if own
        }
        fetched = self._on_shards({h: _fetching(Fetching.fetch, it) for h, it in orders.items()})
        known, self._lists = self._lists, {}
        for each in fetched.values():
            known = each.lists | known
        answers = {
            name: [
                self._records(outline, known)
                for each in fetched.values()
                for outline in each.outlines.get(name, ())
            ]
            for name in firsts
        }
        return answers, max((each.gap for each in fetched.values()), default="")

    def _from_here(
        self, firsts: Mapping[str, int], last: int, roll_calls: Sequence[str], refusal: str = ""
    ) -> Answers:
        """For workers that have no way to the source, or not its token."""
        self._roll_call = None
        answers, gap = super().fetch(firsts, last, roll_calls)
        if refusal:
            self._refusal, self._refused_at = refusal, time.monotonic()
        for records in (records for answer in answers.values() for records in answer):
            records.series = [
                FetchedBatch(
                    b.signal, b.keys, b.times, b.values, self._settings.name, self._deal.epoch
                )
                for b in records.series
            ]
        return answers, gap or f"{self._refusal}; so the service fetches for its workers"

    def _records(self, outline: Outline, known: Mapping[bytes, list[Any]]) -> Records:
        """The same lists each time, which is how the graph knows that nothing has changed."""
        for digest in (*outline.standing.values(), *(stub.parts for stub in outline.stubs)):
            self._lists[digest] = known[digest]
        records = Records(**{name: known[digest] for name, digest in outline.standing.items()})
        records.problems = outline.problems
        for signal, digest, times, ticket, is_named in outline.stubs:
            keys, said = known[digest], (self._settings.name, self._deal.epoch, ticket)
            unknown = np.broadcast_to(np.nan, (len(keys), len(times)))
            unnamed = None if is_named else keys
            records.series.append(FetchedBatch(signal, keys, times, unknown, *said, unnamed))
        return records

    def _on_shards(self, works: Mapping[str, Callable[[Shard], T]]) -> dict[str, T]:
        results = self._shards.call_each(works)
        for holder, result in results.items():
            if isinstance(result, Fetched):
                outlines = (outline for each in result.outlines.values() for outline in each)
                self._tickets[holder] = [stub.ticket for each in outlines for stub in each.stubs]
        for holder, result in results.items():
            if isinstance(result, GraphsvcError):
                raise SourceError(f"{result} (asked from {address_of(holder)})")
            if isinstance(result, Exception):
                raise result
        return {holder: each for holder, each in results.items() if not isinstance(each, Exception)}

    def _drop_fetched(self) -> None:
        tickets, self._tickets = self._tickets, {}
        self._shards.call_each({h: _fetching(Fetching.drop, its) for h, its in tickets.items()})

    def _parts(self) -> list[list[SeriesKey]]:
        return [each for each in list(self._lists.values()) if isinstance(each[0], SeriesKey)]


def on_shards(source: SourceSettings, site: Site, window: Window) -> ShardedCollector | None:
    """None if the service fetches this source itself."""
    if isinstance(source, PrometheusSource) and isinstance(window, ShardedWindow):
        return ShardedCollector(source, site, window)
    return None


def _fetching(method: Callable[..., T], *arguments: Any) -> Callable[[Shard], T]:
    return partial(_apply, method, arguments)


def _apply(method: Callable[..., T], arguments: tuple[Any, ...], shard: Shard) -> T:
    return method(shard.fetching, *arguments)
