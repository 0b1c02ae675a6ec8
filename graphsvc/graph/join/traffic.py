"""Which ranks talk over the network, and through which NICs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from graphsvc.graph.join.fabric import Fabric
from graphsvc.graph.join.hardware import Gpu, Hardware, Host
from graphsvc.graph.join.placement import Rank
from graphsvc.model import names
from graphsvc.model.records import ChannelRecord


class Flow(NamedTuple):
    sender: int
    receiver: int
    nic: str | None
    peer_nic: str | None
    channels: int = 1
    inferred: bool = False


def note_nics(hardware: Hardware, ranks: dict[int, Rank], channels: list[ChannelRecord]) -> None:
    """A GPU uses whichever NIC a log shows it using, near or not."""
    used = {number: set(rank.record.nics) for number, rank in ranks.items()}
    for channel in channels:
        used[channel.sender].add(channel.sender_nic)
        used[channel.receiver].add(channel.receiver_nic)
    for number, rank in ranks.items():
        if rank.host and (nics := used[number] - {""}):
            devices = {hardware.nic(rank.host, local).device for local in nics}
            if rank.gpu:
                hardware.note(
                    rank.gpu, logged_nics=tuple(sorted({*rank.gpu.logged_nics, *devices}))
                )


def flows(fabric: Fabric, ranks: dict[int, Rank], channels: list[ChannelRecord]) -> list[Flow]:
    """Rings are assumed for the NVLink domains that no log shows on the network."""
    nics = {number: _nics(fabric, rank) for number, rank in ranks.items()}
    counts: Counter[tuple[int, int, str | None, str | None]] = Counter()
    for channel in channels:
        sender, receiver = channel.sender, channel.receiver
        ours = _chosen(fabric, ranks[sender], channel.sender_nic, nics[sender])
        theirs = _chosen(fabric, ranks[receiver], channel.receiver_nic, nics[receiver])
        for pair in _pairs(ours, theirs):
            key = (sender, receiver, *pair)
            # Both ends log the same channel.
            counts[key] = max(counts[key], channel.channels)
    logged = [Flow(*key, count) for key, count in counts.items()]
    island = {number: _island(rank.host, rank.gpu) for number, rank in ranks.items() if rank.host}
    heard = {island.get(number) for flow in logged for number in flow[:2]}
    silent = {number for number in island if island[number] not in heard}
    if not silent:
        return logged
    return logged + [
        Flow(sender, receiver, *pair, inferred=True)
        for sender, receiver in _ring_hops(ranks, island)
        if island[sender] != island[receiver] and (sender in silent or receiver in silent)
        for pair in _pairs(nics[sender], nics[receiver])
    ]


def _nics(fabric: Fabric, rank: Rank) -> list[str]:
    """Those with a cable, if any has one."""
    host = rank.host
    if host is None:
        return []
    if rank.gpu:
        nics = [names.nic(host.host, device) for device in fabric.nics_of(host, rank.gpu)]
    else:
        nics = [nic.name for nic in host.nics.values() if nic.name in fabric.plugs]
    logged = [nic.name for local in rank.record.nics if (nic := host.nic(local))]
    cabled = [nic for nic in nics if nic in fabric.plugs]
    return [nic for nic in logged if nic in fabric.plugs] or cabled or logged or nics


def _chosen(fabric: Fabric, rank: Rank, local: str, usual: list[str]) -> list[str]:
    nic = rank.host.nic(local) if rank.host else None
    if nic is None or rank.host is None:
        return usual
    if nic.name in fabric.plugs:
        return [nic.name]
    host = rank.host
    return [name for name in usual if host.nics[names.local_of(name)].stands_in] or [nic.name]


def _pairs(ours: list[str], theirs: list[str]) -> Iterator[tuple[str | None, str | None]]:
    """A GPU with two NICs is on two planes, and each talks to its like."""
    for one, other in zip_longest(ours or [""], theirs or [""]):
        yield one or next(iter(ours), None), other or next(iter(theirs), None)


def _ring_hops(ranks: dict[int, Rank], island: dict[int, str]) -> Iterator[tuple[int, int]]:
    """Each rank sends to its like on the next host, or in the next domain of several hosts."""
    on_host: defaultdict[str, list[int]] = defaultdict(list)
    for number, rank in ranks.items():
        if rank.host:
            on_host[rank.host.host].append(number)
    in_island: defaultdict[str, list[int]] = defaultdict(list)
    for numbers in on_host.values():
        numbers.sort(key=lambda n: gpu.index if (gpu := ranks[n].gpu) else 0)
        in_island[island[numbers[0]]] += numbers
    stops = list(in_island.values())
    if len(stops) < 2:
        return
    for ours, theirs in zip(stops, [*stops[1:], stops[0]], strict=True):
        for rail in range(max(len(ours), len(theirs))):
            yield ours[rail % len(ours)], theirs[rail % len(theirs)]


def _island(host: Host, gpu: Gpu | None) -> str:
    """What a rank reaches without the network."""
    gpu = gpu or next(iter(host.gpus.values()), Gpu(host.host, 0))
    return host.domain_of(gpu) or host.host
