"""Follows the waits of a hung job, across process groups, to the ranks at the head of the chain.

The ranks that complain are victims. The culprit is the one that the others wait for, and that
itself waits for nobody.
"""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field

from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import CollectiveRecord, Operation
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations

# Operations whose size may rightly differ from rank to rank.
_UNEVEN = ("all_to_all", "alltoall", "gather", "scatter", "coalesced")

_UNRESPONSIVE = Phrase("unresponsive", "no longer answers NCCL RAS", "不再应答 NCCL RAS")
_NO_TIME_OUT = Phrase(
    "no_time_out",
    "logged no time-out, while {others} other ranks timed out waiting",
    "没有记录超时，而另外 {others} 个 rank 都在等待中超时",
)
_OF_RANK = Phrase("operation_of_rank", "the {name} of rank {rank}", "rank {rank} 的 {name}")
_OF_GROUP = Phrase(
    "operation_of_group",
    "{name} {sequence} of group {group}",
    "通信组 {group} 的第 {sequence} 个 {name}",
)
_NEVER_FINISHED = Phrase(
    "never_finished",
    "its GPU never finished {what}, which the group's other ranks did finish",
    "它的 GPU 始终没有完成 {what}，而同组其他 rank 都已完成",
)
_NEVER_ENTERED = Phrase(
    "never_entered",
    "never entered {what}, and waits for nobody",
    "始终没有进入 {what}，且没有在等待任何 rank",
)
_NO_DUMP = Phrase(
    "no_dump",
    "left no dump, and its peers wait in {what}",
    "没有留下转储，其对端正在 {what} 中等待",
)
_IN_A_CIRCLE = Phrase(
    "waits_in_a_circle",
    "its ranks wait for each other in a circle, in different collectives",
    "它的各 rank 在不同的集合通信中循环等待",
)
_SIZED = Phrase("sized_operation", "{name} of {elements} elements", "{elements} 个元素的 {name}")
_CALLED = Phrase(
    "called_another",
    "called {call} as collective {sequence}, where its peers called {usual}",
    "第 {sequence} 个集合通信调用的是 {call}，而其他 rank 调用的是 {usual}",
)
_BEHIND = Phrase(
    "launched_fewer",
    "has launched {count} collectives in group {group}, its peers {most}",
    "在通信组 {group} 中已发起 {count} 个集合通信，而其他 rank 为 {most} 个",
)


@dataclass(frozen=True, slots=True)
class _Culprit:
    rank: int
    text: str
    score: float
    kind: str = "absent_rank"


@dataclass
class _Waits:
    """The state of a job's collectives, as its ranks reported it."""

    members: dict[str, list[int]]
    records: dict[tuple[int, str], CollectiveRecord]
    # Work runs in order on a GPU, so only a rank's oldest unfinished operation shows where it is.
    oldest: dict[int, tuple[str, Operation]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for (rank, group), record in self.records.items():
            for operation in record.waiting[:1]:
                if rank not in self.oldest or operation.order < self.oldest[rank][1].order:
                    self.oldest[rank] = group, operation

    def finished(self, rank: int, group: str, sequence: int) -> bool:
        record = self.records.get((rank, group))
        return record is not None and (record.completed or -1) >= sequence


def waits_in_collectives(seen: Observations, job: str) -> bool:
    """A dump is written at a time-out, so unfinished work in one means a hang."""
    return any(
        record.job == job and record.waiting and record.source == "flight_recorder"
        for record in seen.collectives
    )


def score_hang(seen: Observations, standing: JobStanding, complained: Set[int]) -> list[Finding]:
    """`complained` are the ranks that logged a time-out or a lost peer."""
    job = standing.placed
    culprits = _unresponsive(seen, standing)
    culprits = culprits or _from_collectives(seen, standing) or _silent_ranks(job, complained)
    since = standing.stopped or float(seen.times[0] if len(seen.times) else 0.0)
    return [
        Finding(
            names.rank(job.id, culprit.rank) if culprit.rank >= 0 else names.job(job.id),
            "collectives",
            "cause",
            since,
            culprit.text,
            culprit.score,
            kind=culprit.kind,
            onset_seen=standing.stopped is not None,
            facts=FindingFacts(testified=True),
        )
        for culprit in culprits
    ]


def _few(count: int, ranks: int) -> bool:
    """Silence is evidence only where most ranks spoke. A whole host may be silent, though."""
    return 0 < count < ranks and count <= max(2, ranks // 8, 8 if ranks >= 16 else 0)


def _unresponsive(seen: Observations, standing: JobStanding) -> list[_Culprit]:
    return [
        _Culprit(int(names.local_of(event.part)), _UNRESPONSIVE(), 0.9)
        for event in seen.job_events(standing.placed, ("rank_unresponsive",))
        if names.kind_of(event.part) == "rank"
    ]


def _silent_ranks(job: PlacedJob, complained: Set[int]) -> list[_Culprit]:
    silent = [rank for rank in job.ranks if rank not in complained]
    if not _few(len(silent), len(job.ranks)):
        return []
    text = _NO_TIME_OUT(others=len(complained))
    return [_Culprit(rank, text, 0.88 if len(silent) == 1 else 0.7) for rank in silent]


def _from_collectives(seen: Observations, standing: JobStanding) -> list[_Culprit]:
    job = standing.placed
    records = [record for record in seen.collectives if record.job == job.id]
    members = {
        group: list(ranks)
        for (owner, group), ranks in seen.communicators.items()
        if owner == job.id
    }
    by_source: dict[str, dict[tuple[int, str], CollectiveRecord]] = defaultdict(dict)
    for record in records:
        by_source[record.source][record.rank, record.communicator] = record
    if dumps := by_source.get("flight_recorder"):
        return _head_of_chain(_Waits(members, dumps), len(job.ranks))
    if counts := by_source.get("ras"):
        return _furthest_behind(counts)
    return _mismatches(_Waits(members, by_source["watchdog"]))


def _head_of_chain(waits: _Waits, job_size: int) -> list[_Culprit]:
    if mismatches := _mismatches(waits):
        return mismatches
    dumped = {rank for rank, _ in waits.records}
    waiting_in: dict[tuple[str, int], set[int]] = defaultdict(set)
    awaited: dict[int, str] = {}
    for rank, (group, operation) in waits.oldest.items():
        if operation.peer is not None:
            awaited.setdefault(operation.peer, _OF_RANK(name=operation.name, rank=rank))
        elif operation.name not in ("send", "recv"):
            waiting_in[group, operation.sequence].add(rank)
    culprits: dict[int, _Culprit] = {}
    for (group, sequence), present in waiting_in.items():
        what: str = _OF_GROUP(
            name=waits.oldest[min(present)][1].name, sequence=sequence, group=group
        )
        others = [rank for rank in waits.members.get(group, ()) if rank not in present]
        if any(waits.finished(rank, group, sequence) for rank in others):
            text = _NEVER_FINISHED(what=what)
            culprits.update((rank, _Culprit(rank, text, 0.85)) for rank in present)
        else:
            awaited.update((rank, what) for rank in others)
    missing = [rank for rank in awaited if rank not in dumped]
    for rank, what in awaited.items():
        if rank in dumped and rank not in waits.oldest:
            culprits[rank] = _Culprit(rank, _NEVER_ENTERED(what=what), 0.95)
        elif rank not in dumped and _few(len(missing), job_size):
            culprits[rank] = _Culprit(rank, _NO_DUMP(what=what), 0.85)
    if not culprits and not missing and len(waiting_in) > 1 and _deadlocked(waits, waiting_in):
        return [_Culprit(-1, _IN_A_CIRCLE(), 0.8, "collective_mismatch")]
    return sorted(culprits.values(), key=lambda culprit: culprit.rank)


def _deadlocked(waits: _Waits, waiting_in: dict[tuple[str, int], set[int]]) -> bool:
    """A collective that all its ranks have entered is stuck in transport instead."""
    return all(
        set(waits.members.get(group, ())) - present for (group, _), present in waiting_in.items()
    )


def _mismatches(waits: _Waits) -> list[_Culprit]:
    """Ranks that entered the same collective as the others, but with another operation or size."""
    entered: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
    for rank, (group, operation) in waits.oldest.items():
        if operation.name in ("send", "recv"):
            continue
        sized = operation.elements is not None and not any(w in operation.name for w in _UNEVEN)
        call = _SIZED(name=operation.name, elements=operation.elements or 0) if sized else ""
        entered[group, operation.sequence][rank] = call or operation.name
    for (group, sequence), calls in entered.items():
        counts = Counter(calls.values())
        usual, agreeing = counts.most_common(1)[0]
        # A watchdog line may not name its group, so a large minority is merely another group.
        if len(counts) > 1 and (len(calls) - agreeing <= len(calls) // 4 or group in waits.members):
            return [
                _Culprit(
                    rank,
                    _CALLED(call=call, sequence=sequence, usual=usual),
                    0.95 if agreeing > len(calls) / 2 else 0.5,
                    "collective_mismatch",
                )
                for rank, call in calls.items()
                if call != usual
            ]
    return []


def _furthest_behind(records: dict[tuple[int, str], CollectiveRecord]) -> list[_Culprit]:
    """RAS gives only counts. A rank that is ahead in any group is itself waiting there."""
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    for (rank, group), record in records.items():
        groups[group][rank] = record.enqueued
    behind: dict[int, str] = {}
    ahead: set[int] = set()
    for group, counts in groups.items():
        most = max(counts.values())
        if min(counts.values()) < most:
            ahead.update(rank for rank, count in counts.items() if count == most)
            behind.update(
                (rank, _BEHIND(count=count, group=group, most=most))
                for rank, count in counts.items()
                if count < most
            )
    return [_Culprit(rank, text, 0.85) for rank, text in behind.items() if rank not in ahead]
