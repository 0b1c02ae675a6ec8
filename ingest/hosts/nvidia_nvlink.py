"""`nvidia-smi nvlink -s` and `-e`: which links are up, and their error counters."""

import re
from dataclasses import dataclass, field

from graphsvc.ingest.hosts.nvidia_fields import part_of
from graphsvc.ingest.readings import Readings
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model.errors import InputError
from graphsvc.model.records import EventRecord, GpuRecord, Records

_GPU = re.compile(r"^[ \t]*GPU (\d{1,4}): (.*) \(UUID: (GPU-[\w-]+)\)", re.M)
_STATE = re.compile(r"\s*Link (\d+): (?:(<inactive>)|[\d.]+ GB/s)")
# Blackwell also counts symbol errors and FEC corrections, which healthy links have.
_ERRORS = re.compile(
    r"\s*Link (\d+): ((?:Replay|Recovery|CRC|Data CRC|Effective|Rx|Malformed packet|Buffer overrun"
    r"|Local link integrity) Errors|Total link recovery events): *(\d{1,20})\s*$",
    re.I,
)
_ALL_INACTIVE = "all links are inactive"


@dataclass(slots=True)
class _Links:
    gpu: GpuRecord
    is_up: dict[str, bool] = field(default_factory=dict)
    errors: dict[tuple[str, str], int] = field(default_factory=dict)
    are_all_inactive: bool = False


def _parse(document: Document) -> Parsed:
    records, readings = Records(), Readings()
    gpus = _read(document)
    most_links = max((len(links.is_up) for links in gpus), default=0)
    for links in gpus:
        part = part_of(links.gpu)
        records.gpus.append(links.gpu)
        if links.errors:
            readings.add("nvlink_errors", part, sum(links.errors.values()))
        if any(links.is_up.values()):
            links.gpu.nvlink = True
            readings.add("nvlinks_down", part, sum(not up for up in links.is_up.values()))
        # A PCIe card without a bridge says the same, so it takes an SXM board or a linked peer.
        elif (links.are_all_inactive or links.is_up) and (
            _is_always_linked(links.gpu) or any(any(each.is_up.values()) for each in gpus)
        ):
            readings.add("nvlinks_down", part, most_links or None)
            records.events.append(EventRecord("nvlink_down", part, text=_ALL_INACTIVE))
    records.series = readings.batches()
    counts = {"gpus": len(gpus), "series": len(readings), "events": len(records.events)}
    if most_links:
        counts["nvlinks_up"] = sum(sum(links.is_up.values()) for links in gpus)
    return Parsed(SOURCE.format, records, counts)


def _is_always_linked(gpu: GpuRecord) -> bool:
    return bool(re.search(r"SXM|HBM3|\bG?B[23]00\b|H200$", str(gpu.facts["model"])))


def _read(document: Document) -> list[_Links]:
    gpus: dict[int, _Links] = {}
    links = _Links(GpuRecord(""))
    for number, line in enumerate(document.lines(), 1):
        if found := _GPU.match(line):
            index = int(found[1])
            gpu = GpuRecord(document.origin.host, index, found[3], facts={"model": found[2]})
            links = gpus.setdefault(index, _Links(gpu))
            if links.gpu.uuid != gpu.uuid:
                cause = "holds several hosts' GPUs; keep each host's output under hosts/<name>/"
                raise InputError(cause, document.origin.file, number)
        elif state := _STATE.match(line):
            links.is_up[state[1]] = not state[2]
        elif errors := _ERRORS.match(line):
            links.errors[errors[1], errors[2]] = int(errors[3])
        elif _ALL_INACTIVE in line.lower():
            links.are_all_inactive = True
    return list(gpus.values())


# `nvidia-smi -L` prints the same lines for its GPUs, and is read too.
SOURCE = Source(
    "nvidia-smi-nvlink", lambda doc: "(UUID: " in doc.head and bool(_GPU.search(doc.head)), _parse
)
