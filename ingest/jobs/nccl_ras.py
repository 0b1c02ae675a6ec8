"""What the text and JSON reports of NCCL's RAS client say, and the JSON form itself."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphsvc.ingest.jobs.values import as_dict, as_dicts, as_int, as_rank, as_text, dig
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model import names
from graphsvc.model.records import (
    CollectiveRecord,
    CommunicatorRecord,
    EventRecord,
    PartRef,
    Problem,
    RankRecord,
    Records,
)


class Seat(NamedTuple):
    address: str
    pid: int | None
    gpu: int | None  # NVML's index


@dataclass(slots=True)
class RasCommunicator:
    id: str
    size: int
    seats: dict[int, Seat] = field(default_factory=dict)  # by its own ranks, as are the rest
    launched: dict[int, int] = field(default_factory=dict)
    missing: set[int] = field(default_factory=set)


@dataclass(slots=True)
class RasReport:
    gpus: int = 0  # in the whole job
    time: float | None = None
    communicators: list[RasCommunicator] = field(default_factory=list)
    silent: dict[Seat, bool] = field(default_factory=dict)  # whether it is taken for dead


def communicator_id(text: str) -> str:
    """As NCCL's log spells it; zero padding differs between NCCL's outputs."""
    return "0x" + text.lower().removeprefix("0x").lstrip("0")


def parsed_report(report: RasReport, origin: Origin) -> Parsed:
    records, job = Records(), origin.job
    worlds = [each for each in report.communicators if each.size == report.gpus]
    ranks = {seat: rank for world in worlds[::-1] for rank, seat in world.seats.items()}
    records.ranks = [RankRecord(job, rank, seat.address, seat.gpu) for seat, rank in ranks.items()]
    for each in report.communicators:
        known = {own: ranks[seat] for own, seat in each.seats.items() if seat in ranks}
        if each.size == report.gpus:
            known = {own: own for own in range(each.size)} | known
        if len(known) == each.size > 1:
            members = tuple(known[own] for own in sorted(known))
            records.communicators.append(CommunicatorRecord(job, each.id, members))
        if each.launched.keys() - known.keys():
            cause = f"the ranks of communicator {each.id} are not known; run ncclras -f json"
            records.problems.append(Problem(origin.file, cause))
        elif each.size > 1:
            records.collectives += [
                CollectiveRecord(job, known[own], each.id, count, time=report.time, source="ras")
                for own, count in each.launched.items()
            ]
    records.events = _unresponsive(report, worlds, ranks, job)
    seats = {seat for each in report.communicators for seat in each.seats.values()}
    counts = {
        "hosts": len({seat.address for seat in seats | report.silent.keys()}),
        "processes": len({seat[:2] for seat in seats | report.silent.keys()}),
        "events": len(records.events),
    }
    return Parsed("nccl-ras", records, counts)


def _unresponsive(
    report: RasReport, worlds: list[RasCommunicator], ranks: dict[Seat, int], job: str
) -> list[EventRecord]:
    unplaced = [seat for seat in report.silent if seat not in ranks]
    missing = {rank for world in worlds for rank in world.missing} - set(ranks.values())
    if len(unplaced) == len(missing) == 1:  # the text lists processes and ranks apart
        ranks = ranks | {unplaced[0]: missing.pop()}
    events = []
    for seat, is_dead in report.silent.items():
        event = EventRecord("rank_unresponsive", PartRef("host", seat.address), report.time)
        if seat in ranks:
            event.part = PartRef("rank", job, str(ranks[seat]))
        elif seat.gpu is not None:
            event.part = PartRef("gpu", seat.address, str(seat.gpu))
        event.text = f"process {seat.pid} on {seat.address} does not answer NCCL's RAS"
        event.facts = {"dead": is_dead, "address": seat.address}
        events.append(event)
    if report.silent:
        events += [
            EventRecord(
                "rank_unresponsive", PartRef("rank", job, str(rank)), report.time, text=_SILENT
            )
            for rank in sorted(missing)
        ]
    return events


_SILENT = "it does not answer NCCL's RAS"


def _recognise(document: Document) -> bool:
    head = document.head
    return '"communicators_count"' in head[:2000] and bool(re.search(r'^\s*\{\s*"', head, re.M))


def _parse(document: Document) -> Parsed:
    data = as_dict(document.json())
    report = RasReport(time=parse_time(as_text(data.get("timestamp")), document.origin))
    report.communicators = [
        _communicator(each, report) for each in as_dicts(data.get("communicators"))
    ]
    report.gpus = len({seat for each in report.communicators for seat in each.seats.values()})
    # The colours of one split can share a hash.
    names_seen: dict[str, int] = {}
    for each in report.communicators:
        names_seen[each.id] = times = names_seen.get(each.id, 0) + 1
        each.id += f"#{times}" if times > 1 else ""
    return parsed_report(report, document.origin)


def _communicator(data: dict[str, Any], report: RasReport) -> RasCommunicator:
    found = RasCommunicator(
        communicator_id(as_text(data.get("hash"))), as_rank(data.get("size")) or 0
    )
    for row in as_dicts(data.get("ranks")) + as_dicts(data.get("missing_ranks")):
        if (rank := as_rank(row.get("rank"))) is None or rank >= found.size:
            continue
        host = names.short_host(as_text(row.get("host")))
        found.seats[rank] = seat = Seat(host, as_int(row.get("pid")), as_rank(row.get("nvml_dev")))
        if counts := as_dict(row.get("collective_counts")):
            found.launched[rank] = sum(as_int(count) or 0 for count in counts.values())
        is_dead = dig(row, "status", "considered_dead") is True
        if is_dead or dig(row, "status", "unresponsive") is True:
            report.silent[seat] = is_dead
    return found


SOURCE = Source("nccl-ras", _recognise, _parse)
