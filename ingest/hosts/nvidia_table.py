"""Plain `nvidia-smi`: its table of GPUs and processes, or the error that it prints instead."""

import re
from collections import defaultdict

from graphsvc.ingest.hosts.nvidia_fields import LOST, SCALES, gpu_record, part_of, processes_event
from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.ingest.readings import Readings
from graphsvc.model import names
from graphsvc.model.records import EventKind, EventRecord, PartRef, Problem, Records

_PCI = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d"
_BANNER = re.compile(r"\s*\| *NVIDIA-SMI +\S+ +(?:Driver|KMD) Version: *(\S+)")
_GPU = re.compile(
    rf"\s*\| *(\d{{1,3}}) +(\S.*?) +(?:On|Off|N/A|ERR!) *\| *({_PCI})[^|]*\|([^|]*)\|"
)
_STATE = re.compile(r"\s*\| *(?:N/A|ERR!|\d+%) *([^|]*\|[^|]*\|[^|]*)\|")  # after the fan's cell
_READINGS = {
    "temperature": re.compile(r"^(\d{1,3})C"),
    "power": re.compile(r"(\d{1,5})W */"),
    "power_limit": re.compile(r"/ *(\d{1,5})W"),
    "memory_used": re.compile(r"(\d{1,9})MiB */"),
    "utilization": re.compile(r"\| *(\d{1,3})%"),
}
_PROCESS = re.compile(
    r"\s*\| *(\d{1,3}) +(?:(?:N/A|\d+) +(?:N/A|\d+) +)?(\d{1,9}) +(?:M\+)?C(?:\+G)? .* (\d{1,9})MiB"
)
_NO_HANDLE = "Unable to determine the device handle for"
_UNREACHABLE = re.compile(rf"{_NO_HANDLE} (?:GPU|gpu) ?(?:(\d{{1,3}})(?:: |$))?({_PCI})?")
_FAILURES: dict[str, EventKind] = {
    "Failed to initialize NVML: Driver/library version mismatch": "driver_unusable",
    "NVIDIA-SMI has failed because it couldn't communicate": "driver_unusable",
    "No devices were found": "gpu_missing",
}


def _read(host: str, lines: list[Line]) -> Records:
    records = Records(events=[event for line in lines if (event := _failure(host, line))])
    # `-l` and `watch` print one table after another, and an excerpt may lack the banner.
    *_, (driver, table) = ("", lines), *((f[1], rows) for f, rows in sections(lines, _BANNER))
    readings, processes = Readings(), _processes(table)
    for found, rows in sections(table, _GPU):
        is_whole = not found[2].endswith(("...", "ERR!"))
        said = {"pci": found[3], "model": found[2] if is_whole else "", "driver": driver}
        records.gpus.append(gpu := gpu_record(host, int(found[1]), said))
        records.events += _read_gpu(part_of(gpu), found[4].strip(), rows, readings)
        if held := processes.get(int(found[1])):
            records.events.append(processes_event(part_of(gpu), held, processes.values()))
    records.series = readings.batches()
    if driver:
        records.events.append(table[0].setting(host, "driver", driver))
        if any("Processes:" in line.text for line in table):
            records.events.append(table[0].setting(host, "gpus", str(len(records.gpus))))
        elif not records.gpus:
            cause = "nvidia-smi's table is cut short"
            records.problems.append(Problem(table[0].file, cause, table[0].number))
    return records


def _failure(host: str, line: Line) -> EventRecord | None:
    if found := _UNREACHABLE.search(line.text):
        part = PartRef("gpu", host, found[1] or "", pci=names.pci(found[2] or ""))
        return line.event("gpu_lost", part)
    kind = next((kind for words, kind in _FAILURES.items() if words in line.text), None)
    return line.event(kind, PartRef("host", host)) if kind else None


def _read_gpu(part: PartRef, ecc: str, rows: list[Line], readings: Readings) -> list[EventRecord]:
    state = _STATE.match(rows[1].text) if rows[1:] else None
    cells = state[1] if state else ""
    for signal, pattern in _READINGS.items():
        if found := pattern.search(cells):
            readings.add(signal, part, float(found[1]) * SCALES.get(signal, 1))
    # One ERR! among the readings is a broken sensor, on a GPU that may work well.
    if cells.count("ERR!") + (ecc == "ERR!") > 1 or LOST.search(cells):
        return [rows[1].event("gpu_lost", part)]
    if ecc.isdecimal() and int(ecc):
        return [rows[0].event("ecc_errors", part, errors=int(ecc))]
    return []


def _processes(table: list[Line]) -> dict[int, list[tuple[Line, int, float]]]:
    by_gpu = defaultdict(list)
    for line in table:
        if found := _PROCESS.match(line.text):
            by_gpu[int(found[1])].append((line, int(found[2]), float(found[3])))
    return by_gpu


SOURCE = transcript_source(
    "nvidia-smi",
    "|".join(
        [
            r"\| *NVIDIA-SMI \d",
            _GPU.pattern.removeprefix(r"\s*"),
            _NO_HANDLE,
            *map(re.escape, _FAILURES),
        ]
    ),
    _read,
)
