"""The output of NCCL's Inspector plugin: how long each collective took on each process."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from graphsvc.ingest.jobs.json_lines import json_object, json_rows
from graphsvc.ingest.jobs.nccl_ras import communicator_id
from graphsvc.ingest.jobs.values import as_dict, as_float, as_int, as_rank, as_text, dig
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import Membership, Problem, ProcessRecord, Records

_Timings = dict[tuple[int, int, str, str], list[tuple[int, float, float]]]


def _recognise(document: Document) -> bool:
    return '"inspector_output_format_version"' in document.head[:3000]


def _rows(document: Document, problems: list[Problem]) -> Iterator[dict[str, Any]]:
    if not re.search(r"^\{ *$", document.head, re.M):
        yield from (row for _, row in json_rows(document, problems))
        return
    for text in re.split(r"^(?=\{)", document.text(), flags=re.M)[1:]:  # laid out by jq
        if (row := json_object(text)) is None:
            problems.append(Problem(document.origin.file, "a record is torn or not JSON"))
        else:
            yield row


def _parse(document: Document) -> Parsed:
    records = Records()
    memberships: dict[tuple[str, int], dict[Membership, None]] = defaultdict(dict)
    timings: dict[tuple[str, int], _Timings] = defaultdict(lambda: defaultdict(list))
    for row in _rows(document, records.problems):
        header, metadata = as_dict(row.get("header")), as_dict(row.get("metadata"))
        rank, size = as_rank(header.get("rank")), as_rank(header.get("n_ranks"))
        host, pid = names.short_host(as_text(metadata.get("hostname"))), as_int(metadata.get("pid"))
        if rank is None or not size or rank >= size or not host or pid is None:
            continue
        name = communicator_id(as_text(header.get("id")))
        memberships[host, pid][Membership(name, rank, size)] = None
        number, took = (
            as_int(dig(row, "coll_perf", "coll_sn")),
            dig(row, "coll_perf", "coll_exec_time_us"),
        )
        time = from_epoch(as_float(metadata.get("dump_timestamp_us")))
        if number is not None and time is not None and 0 < as_float(took) < float("inf"):
            volume = as_int(dig(row, "coll_perf", "coll_msg_size_bytes")) or 0
            kind = size, volume, as_text(dig(row, "coll_perf", "coll")), name
            timings[host, pid][kind].append((number, time, as_float(took) / 1e6))
    if not memberships:
        raise InputError("no record of the Inspector names its rank and host", document.origin.file)
    records.processes = [
        ProcessRecord(document.origin.job, *key, tuple(listed), timings=_main(timings[key]))
        for key, listed in memberships.items()
    ]
    counts = {"hosts": len({host for host, _ in memberships}), "processes": len(memberships)}
    counts["steps"] = len({timing[0] for each in records.processes for timing in each.timings})
    return Parsed("nccl-inspector", records, counts)


def _main(timings: _Timings) -> tuple[tuple[int, float, float], ...]:
    """Only like can be compared with like: the collective that moves most among the most ranks."""
    if not timings:
        return ()
    return tuple(timings[max(timings, key=lambda kind: (kind[0], kind[1] * len(timings[kind])))])


SOURCE = Source("nccl-inspector", _recognise, _parse)
