"""`nvidia-smi -q`, whole or with `-d`: each GPU's identity, readings and state of health."""

import re
from collections.abc import Iterator

from graphsvc.ingest.hosts.nvidia_fields import (
    CLOCK_EVENT_BITS,
    LOST,
    SCALES,
    Process,
    gpu_record,
    part_of,
    processes_event,
)
from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.ingest.readings import Readings, leading_number
from graphsvc.model.records import EventKind, EventRecord, PartRef, Records

_GPU = re.compile(r"\s*GPU ([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d)$")
_FIELD = re.compile(r"\s*(\S.*?)\s+:(?: (.*))?$")
_DRIVER = re.compile(r"\s*(?:Driver|KMD) Version\s+: (\d[\d.]*)")
_ATTACHED = re.compile(r"\s*Attached GPUs\s+: (\d{1,3})")

# A field is found by its path of headings, in lower case.
_IDENTITY = {
    "uuid": "gpu uuid",
    "model": "product name",
    "serial": "serial number",
    "firmware": "vbios version",
    "cluster": "fabric/clusteruuid",
    "clique": "fabric/cliqueid",
}
_FIRST_OF = {
    "clock": r"clocks/sm",
    "memory_clock": r"clocks/memory",
    "temperature": r"temperature/gpu current temp",
    "memory_temperature": r"temperature/memory current temp",
    "power": r"(gpu )?power readings/(average |instantaneous )?power draw",
    "power_limit": r"(gpu )?power readings/(current )?power limit",
    "utilization": r"utilization/gpu",
    "memory_used": r"fb memory usage/used",
    "pcie_replays": r"pci/replays since reset",
    "pcie_width": r"pci/gpu link info/link width/current",
}
_UNCORRECTED = r"ecc errors/volatile/(double bit/total|[sd]ram uncorrectable.*)"
_REMAP_FAILED = r"remapped rows/remapping failure occurred"
_SUM_OF = {
    "ecc_corrected": r"ecc errors/volatile/(single bit/total|[sd]ram correctable)",
    "ecc_uncorrected": _UNCORRECTED,
    "rows_remapped": r"remapped rows/(un)?correctable error",
}
_BAD_STATES: tuple[tuple[EventKind, str, str], ...] = (
    ("gpu_lost", r".*", rf"(?i).*(?:{LOST.pattern})"),
    ("gpu_lost", r"temperature/gpu current temp|product name", r"Unknown Error|ERR!"),
    ("gpu_needs_reset", r"gpu recovery action", r"(GPU |Node )?(Reset|Reboot)"),
    ("gpu_needs_reset", r"gpu reset status/reset required", r"Yes"),
    ("ecc_errors", _UNCORRECTED, r"[1-9]"),
    ("remap_failed", _REMAP_FAILED, r"Yes"),
    ("fabric_not_ready", r"fabric/state", r"In Progress|Not Started"),
)

Fields = list[tuple[str, str, Line]]


def _read(host: str, lines: list[Line]) -> Records:
    records, readings = Records(), Readings()
    # With `-l`, a GPU's newest report takes the place of the one before.
    gpus = {found[1]: list(_fields(rows[1:])) for found, rows in sections(lines, _GPU)}
    said: dict[str, str] = {}
    for name, pattern in (("driver", _DRIVER), ("gpus", _ATTACHED)):
        for found, rows in list(sections(lines, pattern))[-1:]:
            said[name] = found[1]
            records.events.append(rows[0].setting(host, name, found[1]))
    # GPUs are listed in NVML's order, unless `-i` picked some.
    is_whole = said.get("gpus") == str(len(gpus))
    processes = {pci: _processes(fields) for pci, fields in gpus.items()}
    for index, (pci, fields) in enumerate(gpus.items()):
        identity = {key: next(_values(fields, path), "") for key, path in _IDENTITY.items()}
        identity |= {"pci": pci, "driver": said.get("driver", "")}
        records.gpus.append(gpu := gpu_record(host, index if is_whole else None, identity))
        part = part_of(gpu)
        for signal, value in _readings(fields):
            readings.add(signal, part, value * SCALES.get(signal, 1))
        records.events += _bad_states(part, fields)
        if processes[pci]:
            records.events.append(processes_event(part, processes[pci], processes.values()))
    records.series = readings.batches()
    return records


def _fields(rows: list[Line]) -> Iterator[tuple[str, str, Line]]:
    headings: list[tuple[int, str]] = []
    for line in rows:
        text = line.text.expandtabs(4)
        depth = len(text) - len(text.lstrip())
        headings = [each for each in headings if each[0] < depth]
        if found := _FIELD.match(text):
            path = "/".join([*(name for _, name in headings), found[1].lower()])
            yield path, (found[2] or "").strip(), line
        else:
            headings.append((depth, text.strip().lower()))


def _values(fields: Fields, path: str) -> Iterator[str]:
    return (value for at, value, _ in fields if re.fullmatch(path, at))


def _readings(fields: Fields) -> Iterator[tuple[str, float]]:
    for signal, path in (_FIRST_OF | _SUM_OF).items():
        numbers = [n for text in _values(fields, path) if (n := leading_number(text)) is not None]
        if numbers:
            yield signal, sum(numbers) if signal in _SUM_OF else numbers[0]
    if (failed := next(_values(fields, _REMAP_FAILED), "")) in ("Yes", "No"):
        yield "remap_failed", float(failed == "Yes")
    reasons = {
        path.rpartition("/")[2].replace(" ", "_").replace("idle", "gpu_idle"): value == "Active"
        for path, value, _ in fields
        if re.match(r"clocks (event|throttle) reasons/", path) and value.endswith("Active")
    }
    if reasons:
        yield (
            "clock_events",
            sum(bit for name, bit in CLOCK_EVENT_BITS.items() if reasons.get(name)),
        )


def _bad_states(part: PartRef, fields: Fields) -> list[EventRecord]:
    first: dict[EventKind, EventRecord] = {}
    for kind, path, bad in _BAD_STATES:
        for at, value, line in fields:
            if re.match(bad, value) and re.fullmatch(path, at):
                first.setdefault(kind, line.event(kind, part))
    return list(first.values())


def _processes(fields: Fields) -> list[Process]:
    def column(name: str) -> list[tuple[str, Line]]:
        return [(value, line) for at, value, line in fields if at == f"processes/{name}"]

    rows = zip(*map(column, ("process id", "type", "name", "used gpu memory")), strict=False)
    return [
        (line._replace(text=f"{line.text} ({name}, {used})"), int(pid), leading_number(used) or 0)
        for (pid, line), (kind, _), (name, _), (used, _) in rows
        if pid.isdecimal() and "C" in kind
    ]


SOURCE = transcript_source("nvidia-smi-query", r"=+NVSMI LOG=+|Attached GPUs\s+: \d", _read)
