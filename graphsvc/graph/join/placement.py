"""Where each rank of one attempt runs: as its logs say, and otherwise as its allocation implies."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from graphsvc.graph.join.attempts import Attempt
from graphsvc.graph.join.hardware import Gpu, Hardware, Host
from graphsvc.graph.join.job_facts import JobFacts
from graphsvc.graph.join.lookup import find_gpu
from graphsvc.model.records import Allocation, PartRef, RankRecord


@dataclass(slots=True)
class Rank:
    record: RankRecord
    host: Host | None = None
    gpu: Gpu | None = None
    inferred: bool = False


Slot = tuple[Host, Gpu | None]


def place(hardware: Hardware, attempt: Attempt, facts: JobFacts) -> dict[int, Rank]:
    slots = [slot for each in attempt.allocations for slot in _slots(hardware, each)]
    ranks = {number: Rank(RankRecord(attempt.job, number)) for number in sorted(facts.numbers)}
    for record in facts.ranks:
        ranks[record.rank].record = _merged(ranks[record.rank].record, record)
    on_host = _logged_hosts(hardware, attempt, ranks)
    allocated = defaultdict(list)
    for host, gpu in slots:
        if gpu:
            allocated[host.host].append(gpu)
    for name, local in on_host.items():
        _find_gpus(hardware, hardware.hosts[name], local, allocated[name])
    _fill_in(attempt, ranks, slots or _bare_hosts(hardware, attempt, ranks))
    return dict(sorted(ranks.items()))


def extent(
    hardware: Hardware, attempt: Attempt, ranks: dict[int, Rank]
) -> tuple[tuple[str, ...], int]:
    """Its hosts, and how many GPUs it holds. A rank on no known GPU is taken to have one."""
    hosts = [hardware.host(each.host).host for each in attempt.allocations]
    hosts += [rank.host.host for rank in ranks.values() if rank.host]
    gpus = sum(len(_slots(hardware, each)) for each in attempt.allocations)
    if not gpus and not (
        attempt.allocations and all(a.gpu_count == 0 for a in attempt.allocations)
    ):
        gpus = len({id(rank.gpu or rank) for rank in ranks.values()})
    return tuple(dict.fromkeys(hosts)), gpus


def _slots(hardware: Hardware, allocation: Allocation) -> list[Slot]:
    host = hardware.host(allocation.host)
    if allocation.gpus is not None:
        return [(host, hardware.gpu(host, _nvml_index(host, index))) for index in allocation.gpus]
    count = len(host.gpus) if allocation.gpu_count is None else allocation.gpu_count
    if count < len(host.gpus):
        return [(host, None)] * count
    indexes = sorted(host.gpus) if count == len(host.gpus) else range(count)
    return [(host, hardware.gpu(host, index)) for index in indexes]


def _nvml_index(host: Host, slurm_index: int) -> int:
    """Without AutoDetect, Slurm counts device files. The inventory may give their order."""
    order = re.findall(r"[0-9]{1,4}", str(host.facts.get("slurm_gpu_order", "")))
    return int(order[slurm_index]) if slurm_index < len(order) else slurm_index


def _bare_hosts(hardware: Hardware, attempt: Attempt, ranks: dict[int, Rank]) -> list[Slot]:
    """Without GPUs to count, ranks that were heard from are spread evenly over the hosts."""
    if not ranks or not attempt.allocations:
        return []
    each, rest = divmod(max(ranks) + 1, len(attempt.allocations))
    if rest or len(ranks) <= max(ranks):
        return []
    return [(hardware.host(one.host), None) for one in attempt.allocations for _ in range(each)]


def _merged(old: RankRecord, new: RankRecord) -> RankRecord:
    if old.host and new.host and old.host != new.host:
        return replace(new, stage=old.stage if new.stage is None else new.stage)
    return RankRecord(
        new.job,
        new.rank,
        new.host or old.host,
        old.gpu if new.gpu is None else new.gpu,
        new.pci or old.pci,
        new.uuid or old.uuid,
        old.stage if new.stage is None else new.stage,
        tuple(dict.fromkeys(old.nics + new.nics)),
        new.transport or old.transport,
        old.gpudirect if new.gpudirect is None else new.gpudirect,
    )


def _logged_hosts(
    hardware: Hardware, attempt: Attempt, ranks: dict[int, Rank]
) -> dict[str, list[Rank]]:
    allocated = {hardware.host(each.host).host for each in attempt.allocations}
    on_host = defaultdict(list)
    for rank in ranks.values():
        gpu = hardware.find_gpu(rank.record.uuid)
        host = hardware.find_host(gpu.host if gpu else rank.record.host)
        # Beside an allocation, a name that nothing else knows is a container's.
        if host is None and rank.record.host and not allocated:
            host = hardware.host(rank.record.host)
        if host:
            on_host[host.host].append(rank)
    requeued = attempt.number > 1 or attempt.status == "requeued"
    if requeued and allocated and not allocated.issuperset(on_host):
        return {}  # the log is another attempt's
    return on_host


def _find_gpus(hardware: Hardware, host: Host, ranks: list[Rank], allocated: list[Gpu]) -> None:
    logged = {rank.record.gpu for rank in ranks if rank.record.gpu is not None}
    # Slurm's cgroups renumber a job's GPUs from 0.
    renumbered = not logged <= {gpu.index for gpu in allocated} and max(logged) < len(allocated)
    for rank in ranks:
        record, rank.host = rank.record, host
        rank.gpu = find_gpu(hardware, PartRef("gpu", host.host, "", record.uuid, record.pci))
        if rank.gpu is None and record.gpu is not None:
            gpu = allocated[record.gpu] if renumbered else hardware.gpu(host, record.gpu)
            rank.gpu = None if gpu.pci and record.pci else gpu
            _identify(hardware, rank)
    if any(rank.gpu is None for rank in ranks):
        _assign_in_order(hardware, host, ranks, allocated)


def _identify(hardware: Hardware, rank: Rank) -> None:
    if rank.gpu:
        hardware.note(rank.gpu, pci=rank.gpu.pci or rank.record.pci)
        hardware.identify_gpu(rank.gpu, rank.gpu.uuid or rank.record.uuid)


def _assign_in_order(
    hardware: Hardware, host: Host, ranks: list[Rank], allocated: list[Gpu]
) -> None:
    """NVML numbers GPUs in the order of their PCI addresses, and launchers in that of ranks."""
    by_address = all(rank.record.pci for rank in ranks)
    keys = [rank.record.pci if by_address else f"{rank.record.rank:012}" for rank in ranks]
    order = sorted(set(keys))
    gpus = allocated or [host.gpus[index] for index in sorted(host.gpus)]
    if not gpus and by_address:
        gpus = [hardware.gpu(host, index) for index in range(len(order))]
    if len(gpus) != len(order):
        return
    for rank, key in zip(ranks, keys, strict=True):
        gpu = gpus[order.index(key)]
        if rank.gpu is None and not (gpu.pci and rank.record.pci not in ("", gpu.pci)):
            rank.gpu = gpu
            _identify(hardware, rank)


def _fill_in(attempt: Attempt, ranks: dict[int, Rank], slots: list[Slot]) -> None:
    """One rank a GPU, in the allocation's order, unless the log shows another arrangement."""
    if not slots or (ranks and max(ranks) >= len(slots)):
        return
    placed = {number: rank for number, rank in ranks.items() if rank.host}
    if any(rank.host is not slots[number][0] for number, rank in placed.items()):
        slots = _reordered(placed, slots)
    taken = {id(rank.gpu) for rank in placed.values() if rank.gpu}
    for number, (host, gpu) in enumerate(slots):
        if number not in ranks:
            if id(gpu) in taken:
                continue
            ranks[number] = Rank(RankRecord(attempt.job, number), inferred=True)
        rank = ranks[number]
        if rank.host is None:
            rank.host, rank.inferred = host, True
        if rank.gpu is None and rank.host is host and id(gpu) not in taken and not rank.record.pci:
            rank.gpu = gpu


def _reordered(placed: dict[int, Rank], slots: list[Slot]) -> list[Slot]:
    """A rendezvous hands out blocks of ranks to hosts in an order of its own."""
    blocks = defaultdict(list)
    for slot in slots:
        blocks[slot[0].host].append(slot)
    size = len(slots) // len(blocks)
    seen = {(number // size, rank.host.host) for number, rank in placed.items() if rank.host}
    host_at = dict(seen)
    even = all(len(block) == size for block in blocks.values())
    logged = set(host_at.values())
    if not even or not len(seen) == len(host_at) == len(logged) or not logged <= blocks.keys():
        return []
    rest = (host for host in blocks if host not in logged)
    return [slot for at in range(len(blocks)) for slot in blocks[host_at.get(at) or next(rest)]]
