"""The service's side of the shards: a window that holds no sample itself."""

import hashlib
import logging
import socket
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.metrics.table import signals_with
from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey
from graphsvc.scoring.observations import FRESH_SLOTS
from graphsvc.series.split import Layout, ShardLostError, SplitWindow
from graphsvc.series.track import Resolve
from graphsvc.service.shards.dealing import Cluster, Deal, Shards
from graphsvc.service.shards.shard import Delivery, Names, Shard
from graphsvc.service.stores.archive import Archive

log = logging.getLogger(__name__)

T = TypeVar("T")

_USUAL_BYTES = 200  # of a series in an answer of Prometheus, by which signals are weighed


@dataclass(slots=True)
class FetchedBatch(SeriesBatch):
    """With a ticket, its samples are on a shard, and `keys` says only which parts they are of."""

    source: str
    epoch: int  # of the deal by which it was fetched
    ticket: int | None = None
    unnamed: list[SeriesKey] | None = None  # its keys as the shard listed them, if it lacks names


@dataclass(slots=True)
class SourceState:
    """What the window needs to know of a source that the shards fetch."""

    epoch: int | None = None  # of its newest batch that was taken in
    heard: float = 0.0
    is_failing: bool = False
    parts: Callable[[], list[list[SeriesKey]]] = list  # those of its last answers


class ShardedWindow(SplitWindow):
    """`add` notes a batch, and `settle` has every shard take in its own."""

    def __init__(self, shards: Shards, site: Site, archive: Archive) -> None:
        super().__init__(site.step_s, site.window_s, signals_with(site.metrics))
        self.shards, self.sources = shards, dict[str, SourceState]()
        self._archive, self._restored_at = archive, 0
        self._added: list[SeriesBatch] = []
        self._now = 0.0
        self._resolve: Resolve | None = None
        self._told: Names = {}
        self._told_after_trim = 0

    def add(self, batch: SeriesBatch, resolve: Resolve, now: float) -> None:
        self.advance(now)
        self._resolve = resolve
        if batch.signal in self.signals:
            self._added.append(batch)

    def advance(self, now: float) -> None:
        self._now = now
        super().advance(now)

    def settle(self) -> None:
        added, self._added = self._added, []
        weights = {batch.signal: len(batch.keys) * _USUAL_BYTES for batch in added}
        # A source looks for new workers just before it fetches, so that nothing is missed.
        deal = self.shards.deal(weights, look=not self.sources)
        deliveries = self._deliveries(deal, [*self._restored(deal), *added])
        taken = self.shards.call_each(
            {holder: partial(Shard.take, delivery=each) for holder, each in deliveries.items()}
        )
        layouts = [each for each in taken.values() if isinstance(each, Layout)]
        layout = Layout(
            {signal: its for each in layouts for signal, its in each.holdings.items()},
            {source: lag for each in layouts for source, lag in each.lags.items()},
        )
        shown = self.shards.call_each(dict.fromkeys(taken, partial(Shard.show, layout=layout)))
        self.show(layout)
        for holder, result in (*taken.items(), *shown.items()):
            if isinstance(result, Exception):
                if not isinstance(result, ShardLostError):
                    log.error("a shard could not take in its samples", exc_info=result)
                self.shards.lose(holder)
                self.lost = holder
        if not set(deal.holders.values()) <= taken.keys() or self._awaits_history(deal):
            self.lost = self.lost or "being rebuilt"

    def _awaits_history(self, deal: Deal) -> bool:
        """A source that is down is not waited for once its other samples are stale too."""
        stale = self._now - FRESH_SLOTS * self.step
        return any(
            each.epoch is not None
            and each.epoch < deal.epoch
            and not (each.is_failing and each.heard < stale)
            for each in self.sources.values()
        )

    def _restored(self, deal: Deal) -> list[SeriesBatch]:
        """Of the signals that have moved, the samples that no Prometheus keeps."""
        since = self._restored_at
        if since == deal.epoch:
            return []
        stored = self._archive.read(float(self.times[0]) - self.step, self._now).series
        self._restored_at = deal.epoch
        return [batch for batch in stored if deal.has_moved(batch.signal, since)]

    def _deliveries(self, deal: Deal, batches: list[SeriesBatch]) -> dict[str, Delivery]:
        renamed = self._renamed()
        deliveries = {
            holder: Delivery(self._now, deal.signals_of(holder), [], {}, {}, renamed)
            for holder in self.shards.holders()
        }
        lists: dict[str, set[int]] = defaultdict(set)
        for batch in batches:
            fetched = batch if isinstance(batch, FetchedBatch) else None
            if fetched:
                source = self.sources[fetched.source]
                source.epoch, source.heard = fetched.epoch, self._now
            delivery = deliveries.get(holder := deal.holders[batch.signal])
            if not delivery or (fetched and deal.has_moved(batch.signal, fetched.epoch)):
                continue
            if fetched is None or fetched.ticket is None:
                delivery.batches.append(
                    SeriesBatch(batch.signal, batch.keys, batch.times, batch.values)
                )
                if id(batch.keys) not in lists[holder]:
                    delivery.names.update((part, self._name(part)) for part, _ in batch.keys)
                    lists[holder].add(id(batch.keys))
                continue
            delivery.batches.append(fetched.ticket)
            if fetched.unnamed and id(fetched.unnamed) not in lists[holder]:
                delivery.listed[fetched.ticket] = [self._name(part) for part, _ in fetched.unnamed]
                lists[holder].add(id(fetched.unnamed))
        self._trim_names(batches)
        return deliveries

    def _name(self, part: PartRef) -> str | None:
        if part not in self._told:
            self._told[part] = self._resolve(part) if self._resolve else None
        return self._told[part]

    def _renamed(self) -> Names:
        if not (self._names_are_stale and (resolve := self._resolve)):
            return {}
        renamed = {part: new for part, old in self._told.items() if (new := resolve(part)) != old}
        self._told |= renamed
        self._names_are_stale = False
        return renamed

    def _trim_names(self, batches: list[SeriesBatch]) -> None:
        if self._told_after_trim and len(self._told) > 2 * self._told_after_trim:
            lists = [batch.keys for batch in batches]
            lists += [keys for source in self.sources.values() for keys in source.parts()]
            spoken = {
                key.part for keys in {id(each): each for each in lists}.values() for key in keys
            }
            self._told = {part: name for part, name in self._told.items() if part in spoken}
            self._told_after_trim = 0
        self._told_after_trim = self._told_after_trim or len(self._told)

    def _call(self, holder: str, work: Callable[[Any], T]) -> T:
        return self.shards.call(holder, work)


def sharded_window(cluster: Cluster, site: Site, folder: Path, archive: Archive) -> ShardedWindow:
    """Only one service at a time has a folder, so the folder tells its shards from others."""
    service = hashlib.sha256(f"{socket.gethostname()} {folder.resolve()!r}".encode()).hexdigest()
    return ShardedWindow(Shards(cluster, service, site), site, archive)
