"""Joins the NCCL processes of one job into ranks, communicators and channels.

NCCL numbers ranks within each communicator, and never says which one is the whole job.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from graphsvc.model.records import (
    ChannelRecord,
    CommunicatorRecord,
    Connection,
    Membership,
    Problem,
    ProcessRecord,
    RankRecord,
    Records,
)

_Members = dict[str, dict[int, int]]  # communicator, rank within it: rank in the job
_Devices = dict[int, tuple[str, ...]]


def widest(process: ProcessRecord) -> Membership:
    """The first of its largest communicators."""
    return max(process.memberships, key=lambda membership: membership.size)


def place(processes: list[ProcessRecord], records: Records) -> None:
    """Sets each process's `rank`, and adds what follows from that to `records`."""
    job = processes[0].job
    world = _by_communicator(processes) or _by_label(processes)
    for process in processes:
        process.rank = None
    if not world:
        cause = (
            f"the NCCL logs{f' of job {job}' if job else ''} show no one communicator of all "
            "ranks, so ranks were not placed; give the logs of one run, made with srun --label"
        )
        records.problems.append(Problem("", cause))
        return
    members: _Members = defaultdict(dict)
    sizes: dict[str, int] = {}
    for rank, process in world.items():
        process.rank = rank
        for membership in process.memberships:
            if name := _name(process, membership):
                members[name][membership.rank], sizes[name] = rank, membership.size
    devices = _devices(world)
    records.ranks += [_rank(rank, world[rank], devices[rank]) for rank in sorted(world)]
    records.communicators += [
        CommunicatorRecord(job, name, tuple(ranks[each] for each in sorted(ranks)))
        for name, ranks in members.items()
        if len(ranks) == sizes[name] > 1
    ]
    records.channels += _channels(job, world, members, devices)


def _by_communicator(processes: list[ProcessRecord]) -> dict[int, ProcessRecord]:
    """The largest communicator is the job, unless two GPUs claim one of its ranks."""
    size = max(widest(process).size for process in processes)
    world: dict[int, ProcessRecord] = {}
    for process in processes:
        if (membership := widest(process)).size == size:
            other = world.get(membership.rank, process)
            if (other.host, other.pci) != (process.host, process.pci):
                return {}
            world[membership.rank] = process
    return world


def _by_label(processes: list[ProcessRecord]) -> dict[int, ProcessRecord]:
    world = {process.label: process for process in processes if process.label is not None}
    return world if world.keys() == set(range(len(processes))) else {}


def _name(process: ProcessRecord, membership: Membership) -> str:
    if membership.communicator:
        return membership.communicator
    # Before NCCL 2.17 no communicator has an id.
    return "world" if membership == widest(process) and membership.rank == process.rank else ""


def _devices(world: dict[int, ProcessRecord]) -> dict[int, _Devices]:
    """From NCCL 2.24, virtual NICs are numbered after the real ones, often without a word.

    If a host uses the last number that this can give, none was fused, so they map one to one.
    """
    highest: dict[str, int] = defaultdict(int)
    for process in world.values():
        used = max((each.device for each in process.connections), default=0)
        highest[process.host] = max(highest[process.host], used)
    devices = {}
    for rank, process in world.items():
        devices[rank], listed = process.devices, len(process.devices)
        if highest[process.host] == 2 * listed - 1:
            virtual = {number + listed: real for number, real in process.devices.items()}
            devices[rank] = virtual | process.devices
    return devices


def _rank(rank: int, process: ProcessRecord, devices: _Devices) -> RankRecord:
    own = sorted({each.device for each in process.connections if not each.proxied})
    return RankRecord(
        process.job,
        rank,
        process.host,
        process.gpu,
        process.pci,
        nics=tuple(dict.fromkeys(nic for number in own for nic in devices.get(number, ()))),
        transport=process.transport,
        gpudirect=process.gpudirect,
    )


def _channels(
    job: str, world: dict[int, ProcessRecord], members: _Members, devices: dict[int, _Devices]
) -> list[ChannelRecord]:
    """A channel is certain if either end's line fits only one communicator."""
    certain: dict[tuple[int, int, str], None] = {}
    numbers: dict[tuple[int, int, str, bool], int] = {}  # -1 where lines disagree
    for rank, process in world.items():
        found: dict[tuple[object, ...], set[int | None]] = {}
        for each in process.connections:
            if (key := (each.rank, each.peer, each.peer_gpu, each.membership)) not in found:
                found[key] = set(_peers(process, each, world, members))
            for peer in found[key]:
                if peer is not None:
                    way = (rank, peer, each.channel) if each.sending else (peer, rank, each.channel)
                    if numbers.setdefault((*way, each.sending), each.device) != each.device:
                        numbers[*way, each.sending] = -1
                    if len(found[key]) == 1:
                        certain[way] = None
    counts: Counter[tuple[int, int, str, str]] = Counter()
    for sender, receiver, channel in certain:
        outs, ins = (
            devices.get(rank, {}).get(numbers.get((sender, receiver, channel, sending), -1), ("",))
            for rank, sending in ((sender, True), (receiver, False))
        )
        for out, into in zip_longest(outs, ins, fillvalue=""):
            counts[sender, receiver, out, into] += 1
    return [ChannelRecord(job, a, b, n, out, into) for (a, b, out, into), n in counts.items()]


def _peers(
    process: ProcessRecord, end: Connection, world: dict[int, ProcessRecord], members: _Members
) -> Iterator[int | None]:
    """Whom the line may mean, as ranks of the job. None is a rank whose log is missing."""
    for membership in (end.membership,) if end.membership else process.memberships:
        if membership.rank != end.rank or membership.size <= end.peer:
            continue
        peer = members.get(_name(process, membership), {}).get(end.peer)
        if peer is None:
            is_world = membership == widest(process) and membership.rank == process.rank
            yield end.peer if is_world else None
        elif _has_gpu(world[peer], end.peer_gpu):
            yield peer


def _has_gpu(process: ProcessRecord, printed: str) -> bool:
    bus_id = f"{process.pci}0".replace(":", "").lstrip("0")
    return (
        not process.pci
        or printed in (str(process.gpu), bus_id)
        or printed[:-1] == bus_id[:-1] != ""
    )
