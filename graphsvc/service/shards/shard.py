"""One shard, on its worker: the window of the signals that it holds."""

import hashlib
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple, TypeVar

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.ingest.metrics.table import signals_with
from graphsvc.model.records import PartRef, SeriesBatch
from graphsvc.series.split import Holding, Layout, ShardLostError, SplitWindow
from graphsvc.series.window import Window
from graphsvc.service.runtime.dask_calls import Resident, WorkerLostError
from graphsvc.service.runtime.gc_tuning import GcTuning
from graphsvc.service.shards.fetching import Fetching

T = TypeVar("T")
Names = dict[PartRef, str | None]


class Delivery(NamedTuple):
    """What one cycle adds to a shard's window."""

    now: float
    signals: Collection[str]  # all that it is to hold
    # In the order of one process: samples, or the tickets of those that the shard has fetched.
    batches: list[SeriesBatch | int]
    names: Names  # of the parts in those samples
    listed: dict[int, list[str | None]]  # by ticket, the names of parts that are new to the shard
    renamed: Names


class Shard(SplitWindow):
    def __init__(self, holder: str, site: Site, resident: Resident) -> None:
        super().__init__(site.step_s, site.window_s, signals_with(site.metrics))
        self.address, self.fetching = holder, Fetching(site)
        self._resident, self._gc_tuning = resident, GcTuning()
        self.kept["catalogue"] = site.catalogue
        self._known: Names = {}
        self._known_after_trim = 0
        self._digests: dict[str, tuple[list[str], bytes]] = {}

    @collector_paused()
    def take(self, delivery: Delivery) -> Layout:
        """Returns its own part of the layout."""
        self.memo = {}
        self.keep_only(delivery.signals)
        self._learn(delivery)
        self.advance(delivery.now)
        for each in delivery.batches:
            if batch := self.fetching.claim(each) if isinstance(each, int) else each:
                self.add(batch, self._known.get, delivery.now)
        self.fetching.forget(delivery.now - 2 * self.step * self._length)
        self._trim_names()
        self._gc_tuning.fit(Window.series_count(self))
        holdings = {signal: self._holding(signal) for signal in Window.signal_names(self)}
        return Layout(holdings, self.lags)

    def close(self) -> None:
        self.fetching.close()
        self.keep_only(())
        self.show(Layout())
        self.kept, self._known, self._digests = {}, {}, {}

    def _learn(self, delivery: Delivery) -> None:
        known = self._known
        if renamed := {part: name for part, name in delivery.renamed.items() if part in known}:
            known |= renamed
            self.forget_names()
        known |= delivery.names
        for ticket, names in delivery.listed.items():
            known.update(zip(self.fetching.parts_to_name(ticket), names, strict=False))

    def _trim_names(self) -> None:
        """Pods come and go, so those no longer spoken of are dropped once they have piled up."""
        if self._known_after_trim and len(self._known) > 2 * self._known_after_trim:
            spoken = {key.part for track in self._tracks.values() for key in track.keys}
            spoken |= self.fetching.parts_in_use()
            self._known = {part: name for part, name in self._known.items() if part in spoken}
            self._known_after_trim = 0
        self._known_after_trim = self._known_after_trim or len(self._known)

    def _holding(self, signal: str) -> Holding:
        assert self.address
        parts = self._tracks[signal].by_part()[0]
        if signal not in self._digests or self._digests[signal][0] is not parts:
            self._digests[signal] = parts, hashlib.sha256("\n".join(parts).encode()).digest()
        return Holding(self.address, len(self._tracks[signal]), self._digests[signal][1])

    def _call(self, holder: str, work: Callable[[Any], T]) -> T:
        return call_shard(self._resident.call, holder, work)


def holder_name(service: str, number: int, address: str) -> str:
    """A shard that is opened again on the same worker has a new number, and so a new name."""
    return f"{service} {number} {address}"


def address_of(holder: str) -> str:
    return holder.split(" ")[-1]


def call_shard(call: Callable[..., Any], holder: str, work: Callable[[Shard], T]) -> T:
    try:
        result: T = call(address_of(holder), partial(_on_shard, holder, work))
    except WorkerLostError:
        raise ShardLostError(holder) from None
    return result


def open_shard(holder: str, site: Site, resident: Resident) -> None:
    """It replaces whatever the same service left on this worker, as by a crash."""
    close_shard(holder, resident)
    resident.kept[_service_of(holder)] = Shard(holder, site, resident)


def close_shard(holder: str, resident: Resident) -> None:
    if shard := resident.kept.pop(_service_of(holder), None):
        shard.close()


def _on_shard(holder: str, work: Callable[[Shard], T], resident: Resident) -> T:
    shard = resident.kept.get(_service_of(holder))
    if shard is None or shard.address != holder:
        raise ShardLostError(holder)
    return work(shard)


def _service_of(holder: str) -> str:
    return holder.split(" ")[0]
