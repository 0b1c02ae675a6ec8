"""`nvidia-smi topo -m`: which GPUs share NVLink, and the NICs nearest to each."""

import re
from sys import intern

from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model.errors import InputError
from graphsvc.model.records import GpuRecord, NicRecord, Problem, Records

_DISTANCES = {"PIX": 0, "PXB": 1, "C2C": 2, "PHB": 2, "NODE": 3, "SYS": 4, "SOC": 4}
_HEADER = re.compile(r"^[ \t]*(?:\[4m)?(GPU0\b.*?)\s(?:CPU|NUMA|GPU NUMA) ", re.M)
_FIRST_ROW = re.compile(r"^[ \t]*GPU0[ \t]+X\s", re.M)
_LEGEND = re.compile(r"^[ \t]*(NIC\d+):[ \t]*(\S+)", re.M)
_GPU = re.compile(r"GPU(\d{1,4})")
_CELL = re.compile(rf"X|NV\d+|{'|'.join(_DISTANCES)}")


def _parse(document: Document) -> Parsed:
    text, file, host = document.head, document.origin.file, document.origin.host
    header = _HEADER.search(text)
    if not header:
        raise InputError("the matrix of nvidia-smi topo -m has lost its header row", file)
    columns = header[1].split()
    legend = dict(_LEGEND.findall(text))
    devices = {name: intern(legend.get(name, name)) for name in columns if not _GPU.fullmatch(name)}
    records = Records()
    if unnamed := [name for name, device in devices.items() if re.fullmatch(r"NIC\d+", device)]:
        records.problems.append(Problem(file, f"the NIC Legend lacks {', '.join(unnamed)}"))
    rows: dict[str, dict[str, str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, *cells = line.split()[: len(columns) + 1] or [""]
        if not _GPU.fullmatch(name) or not cells or not _CELL.fullmatch(cells[0]):
            continue
        if name in rows:
            cause = "holds more than one matrix; keep each host's under hosts/<name>/"
            raise InputError(cause, file, number)
        if len(cells) == len(columns) and all(map(_CELL.fullmatch, cells)):
            rows[name] = dict(zip(columns, cells, strict=True))
    for name in filter(_GPU.fullmatch, columns):
        gpu = GpuRecord(host, int(name[3:]))
        if row := rows.get(name):
            gpu.nvlink = any(cell.startswith("NV") for cell in row.values())
            gpu.nics = tuple(devices[nic] for nic in _nearest(row, devices) if nic not in unnamed)
        else:
            records.problems.append(Problem(file, f"the row of {name} is torn or missing"))
        records.gpus.append(gpu)
    records.nics = [NicRecord(host, devices[name]) for name in devices if name not in unnamed]
    return Parsed(SOURCE.format, records, {"gpus": len(records.gpus), "nics": len(devices)})


def _nearest(row: dict[str, str], nics: dict[str, str]) -> list[str]:
    distances = {nic: _DISTANCES[row[nic]] for nic in nics if row[nic] in _DISTANCES}
    return [nic for nic, distance in distances.items() if distance == min(distances.values())]


def _recognise(document: Document) -> bool:
    head = document.head
    return "GPU0" in head and bool(_FIRST_ROW.search(head))


SOURCE = Source("nvidia-smi-topo", _recognise, _parse)
