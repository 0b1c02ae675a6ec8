"""Keeps a shard open on each worker, and deals the signals out among them."""

import logging
import secrets
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from graphsvc.ingest.collect.collector import Site
from graphsvc.series.split import ShardLostError
from graphsvc.service.runtime.dask_calls import Resident, WorkerLostError
from graphsvc.service.shards import shard
from graphsvc.service.shards.shard import Shard, address_of

log = logging.getLogger(__name__)

T = TypeVar("T")

HERE = "here"  # the service's own process, which is the only shard while no worker can be used


class Cluster(Protocol):
    def addresses(self) -> list[str]:
        """Of the workers that can be called."""

    def call(self, address: str, work: Callable[[Resident], T]) -> T:
        """Raises `WorkerLostError`."""


@dataclass(frozen=True, slots=True)
class Deal:
    """`epoch` counts the times that signals have moved, each time leaving their samples behind."""

    epoch: int = 0
    holders: Mapping[str, str] = field(default_factory=dict)  # by signal
    moved_at: Mapping[str, int] = field(default_factory=dict)

    def has_moved(self, signal: str, since: int) -> bool:
        return self.moved_at.get(signal, 0) > since

    def signals_of(self, holder: str) -> set[str]:
        return {signal for signal, its in self.holders.items() if its == holder}


class Shards:
    """For any thread. `service` tells this service's shards from others on the same workers."""

    def __init__(self, cluster: Cluster, service: str, site: Site) -> None:
        self._cluster, self._service = cluster, service
        self._site = replace(site, scheduled=list)
        self._here = Resident(self._reach)
        self._lock = threading.RLock()
        self._open: list[str] = []
        self._weights: dict[str, float] = {}
        self._deal = Deal()
        self._is_closed = False

    def holders(self) -> list[str]:
        return list(self._open)

    def deal(self, weights: Mapping[str, float], *, look: bool = True) -> Deal:
        """Finds a holder for each of these signals, and for those whose shard is lost.

        With `look`, it asks which workers there are, and gives a new one its share.
        """
        with self._lock:
            if self._is_closed:
                raise ShardLostError(HERE)
            before = self._deal
            is_short = not self._open or not set(before.holders.values()) <= set(self._open)
            has_grown = (look or is_short) and self._follow_workers()
            self._weights = {signal: max(1, w) for signal, w in weights.items()} | self._weights
            kept = {signal: its for signal, its in before.holders.items() if its in self._open}
            holders = _balanced(self._weights, kept, self._open, has_grown)
            moved = [signal for signal, its in before.holders.items() if holders[signal] != its]
            epoch = before.epoch + bool(moved)
            self._deal = Deal(epoch, holders, {**before.moved_at, **dict.fromkeys(moved, epoch)})
            return self._deal

    def call(self, holder: str, work: Callable[[Shard], T]) -> T:
        try:
            return shard.call_shard(self._reach, holder, work)
        except ShardLostError as error:
            self.lose(error.args[0])
            raise

    def call_each(self, works: Mapping[str, Callable[[Shard], T]]) -> dict[str, T | Exception]:
        """All at once."""
        with ThreadPoolExecutor(max(1, len(works)), "graphsvc-shard") as pool:
            calls = {holder: pool.submit(self.call, holder, work) for holder, work in works.items()}
        return {
            holder: error if isinstance(error := each.exception(), Exception) else each.result()
            for holder, each in calls.items()
        }

    def lose(self, holder: str) -> None:
        with self._lock:
            if holder in self._open:
                log.warning("the shard on %s is lost, and is being rebuilt", address_of(holder))
                self._open.remove(holder)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for holder in self.holders():
                self._close(holder)

    def _follow_workers(self) -> bool:
        """Says whether a shard was opened."""
        addresses, before = self._cluster.addresses(), self.holders()
        for holder in before:
            if address_of(holder) not in (*addresses, HERE):
                self.lose(holder)
        for address in addresses:
            self._open_on(address)
        at_home = [holder for holder in self._open if address_of(holder) == HERE]
        if not self._open:
            self._open_on(HERE)
        elif at_home and len(self._open) > 1:
            self._close(at_home[0])
        return not set(self._open) <= set(before)

    def _open_on(self, address: str) -> None:
        if address not in map(address_of, self._open):
            holder = shard.holder_name(self._service, secrets.randbits(63), address)
            with suppress(WorkerLostError):
                self._reach(address, partial(shard.open_shard, holder, self._site))
                self._open.append(holder)

    def _close(self, holder: str) -> None:
        self._open.remove(holder)
        with suppress(WorkerLostError):
            self._reach(address_of(holder), partial(shard.close_shard, holder))

    def _reach(self, address: str, work: Callable[[Resident], Any]) -> Any:
        return work(self._here) if address == HERE else self._cluster.call(address, work)


def _balanced(
    weights: Mapping[str, float], kept: Mapping[str, str], holders: list[str], may_move: bool
) -> dict[str, str]:
    """Heaviest first, each to the lightest holder. With `may_move`, none keeps over its share."""
    share = sum(weights.values()) / len(holders)
    heaviest_first = sorted(weights, key=lambda signal: (-weights[signal], signal))
    loads = dict.fromkeys(holders, 0.0)
    dealt = {}
    for signal in filter(kept.__contains__, heaviest_first):
        holder = kept[signal]
        if not (may_move and loads[holder] and loads[holder] + weights[signal] > share):
            dealt[signal] = holder
            loads[holder] += weights[signal]
    for signal in heaviest_first:
        if signal not in dealt:
            dealt[signal] = min(holders, key=loads.__getitem__)
            loads[dealt[signal]] += weights[signal]
    return dealt
