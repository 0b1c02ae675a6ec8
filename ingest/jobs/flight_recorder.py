"""One rank's dump of PyTorch's flight recorder, as JSON or as a pickle."""

import re
from collections import defaultdict
from math import prod
from typing import Any, NamedTuple

from graphsvc.ingest.jobs.operations import operation_name
from graphsvc.ingest.jobs.plain_pickle import load_plain
from graphsvc.ingest.jobs.values import as_dict, as_dicts, as_int, as_list, as_rank, as_text, dig
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model.errors import InputError
from graphsvc.model.records import (
    CollectiveRecord,
    CommunicatorRecord,
    Operation,
    RankRecord,
    Records,
)

_DEFAULT_GROUP = "0"
_PEER = re.compile(r"(?:send|recv) \d+ ?(?:->|<-) ?([0-9]{1,7})")
_KEYS = re.compile(r"pg_config|pg_status|collective_seq_id|profiling_name")
_MAX_NAME = 200


class _Status(NamedTuple):
    enqueued: int
    completed: int


def _is_json(document: Document) -> bool:
    return bool(re.search(r'^\s*\{\s*"', document.head[:2000], re.M))


def _recognise(document: Document) -> bool:
    if re.match(rb"\x80[\2-\5]", document.start):  # a pickle
        return bool(re.search(_KEYS.pattern.encode(), document.start))
    head = document.head
    return _is_json(document) and bool(re.search(rf'"(?:{_KEYS.pattern})"\s*:', head))


def _parse(document: Document) -> Parsed:
    origin = document.origin
    is_pickle = document.raw().startswith(b"\x80")
    dump = as_dict(load_plain(document.raw(), origin.file) if is_pickle else document.json())
    if not dump.keys() & {"entries", "pg_config", "pg_status"}:
        raise InputError("not the dump of a flight recorder", origin.file)
    groups = _groups(dump, origin)
    rank = _rank(groups, origin)
    entries: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for entry in as_dicts(dump.get("entries")):
        group = entry.get("process_group")
        name = group[0] if isinstance(group, list | tuple) and group else entry.get("pg_id")
        entries[as_text(name)].append(entry)
    statuses = _statuses(dump, groups, entries)
    records = Records(ranks=[RankRecord(origin.job, rank)])
    records.communicators = [group for group in groups.values() if group.ranks]
    for name in list(entries | statuses) or [_DEFAULT_GROUP]:
        record = CollectiveRecord(origin.job, rank, name, *statuses.get(name, (0, 0)))
        if name in entries:
            members = groups[name].ranks if name in groups else ()
            _read_entries(record, entries[name], members, statuses.get(name))
        records.collectives.append(record)
    return Parsed("flight-recorder", records, {"processes": 1})


def _groups(dump: dict[str, Any], origin: Origin) -> dict[str, CommunicatorRecord]:
    groups = {}
    read: dict[str, tuple[int, ...]] = {}  # a pickle can repeat one long text at no cost
    for key, config in as_dict(dump.get("pg_config")).items():
        name, text = as_text(key), as_text(dig(config, "ranks"))
        if text not in read:
            read[text] = tuple(map(int, re.findall(r"[0-9]{1,7}", text)))
        description = as_text(dig(config, "desc")).replace("undefined", "")
        groups[name] = CommunicatorRecord(origin.job, name, read[text], description)
    return groups


def _rank(groups: dict[str, CommunicatorRecord], origin: Origin) -> int:
    """A dump does not name its rank. The file's name does, and so may the groups it is in."""
    lists = {id(group.ranks): group.ranks for group in groups.values() if group.ranks}
    common = set.intersection(*map(set, lists.values())) if lists else set()
    if len(common) == 1:
        return common.pop()
    if (rank := as_rank(origin.rank)) is None:
        raise InputError("a dump's file name must end in its rank, as in dump_12", origin.file)
    if common and rank not in common:
        raise InputError(f"is named after rank {rank}, which is not in its groups", origin.file)
    return rank


def _statuses(
    dump: dict[str, Any],
    groups: dict[str, CommunicatorRecord],
    entries: dict[str, list[dict[str, Any]]],
) -> dict[str, _Status]:
    """`pg_status` by the group's name, which unlike its id is the same on every rank."""
    by_id = {
        number: _Status(
            max(as_int(dig(status, "last_enqueued_collective")) or 0, 0),
            max(as_int(dig(status, "last_completed_collective")) or 0, 0),
        )
        for key, status in as_dict(dump.get("pg_status")).items()
        if (number := as_int(key)) is not None
    }
    named = {as_int(listed[-1].get("pg_id")): name for name, listed in entries.items()}
    if _DEFAULT_GROUP in groups and _DEFAULT_GROUP not in entries:
        named.setdefault(0, _DEFAULT_GROUP)
    # Ids and numbered names both rise as groups are made, so two lists of one length pair up.
    used = [name for name in groups if name != _DEFAULT_GROUP or 0 in by_id]
    if len(used) == len(by_id) and all(re.fullmatch(r"[0-9]{1,7}", name) for name in used):
        paired = dict(zip(sorted(by_id), sorted(used, key=int), strict=True))
        if all(named.get(number, name) == name for number, name in paired.items()):
            named.update(paired.items())
    return {named[number]: status for number, status in by_id.items() if number in named}


def _read_entries(
    record: CollectiveRecord,
    entries: list[dict[str, Any]],
    members: tuple[int, ...],
    status: _Status | None,
) -> None:
    """Counts collectives only: ranks of one pipeline rightly differ in their sends."""
    unfinished = _unfinished(entries, status)
    collectives = [_sequence(entry) for entry in unfinished if not _is_p2p(entry)]
    last = entries[-1]
    record.enqueued = as_int(last.get("collective_seq_id", last.get("seq_id"))) or 0
    record.completed = min(collectives) - 1 if collectives else record.enqueued
    record.waiting = tuple(_operation(entry, members) for entry in unfinished)
    record.time = from_epoch(as_int(last.get("time_created_ns")) or 0) or None


def _unfinished(entries: list[dict[str, Any]], status: _Status | None) -> list[dict[str, Any]]:
    unfinished: list[dict[str, Any]] = []
    for entry in entries:
        name = _name(entry)
        # An operation that failed is retired too, but is never counted as completed.
        has_failed = status and name.startswith("nccl") and _sequence(entry) > status.completed
        is_done = entry.get("state") == "completed" or (entry.get("retired") and not has_failed)
        closes_batch = name.endswith(":coalesced") and unfinished and _is_p2p(unfinished[-1])
        if is_done and not _PEER.search(name):
            unfinished.clear()  # a group works in order, and the parts of a batch get no state
        elif not (is_done or closes_batch):
            unfinished.append(entry)
    return unfinished


def _name(entry: dict[str, Any]) -> str:
    return as_text(entry.get("profiling_name"))[:_MAX_NAME]


def _is_p2p(entry: dict[str, Any]) -> bool:
    return entry.get("is_p2p") is True or bool(_PEER.search(_name(entry)))


def _sequence(entry: dict[str, Any]) -> int:
    key = "p2p_seq_id" if _is_p2p(entry) else "collective_seq_id"
    return as_int(entry.get(key, entry.get("seq_id"))) or 0


def _operation(entry: dict[str, Any], members: tuple[int, ...]) -> Operation:
    peer = None
    if found := _PEER.search(_name(entry)):
        peer = members[int(found[1])] if int(found[1]) < len(members) else None
    return Operation(
        _sequence(entry),
        operation_name(_name(entry)),
        _elements(entry.get("input_sizes")),
        peer,
        as_int(entry.get("record_id")) or 0,
    )


def _elements(shapes: object) -> int | None:
    if not isinstance(shapes, list) or not 0 < len(shapes) <= 1024:
        return None
    if not all(isinstance(shape, list | tuple) and len(shape) <= 16 for shape in shapes):
        return None
    return as_int(sum(prod(as_int(size) or 0 for size in as_list(shape)) for shape in shapes))


SOURCE = Source("flight-recorder", _recognise, _parse)
