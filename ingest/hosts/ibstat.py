"""`ibstat`: each adapter's GUIDs, which tie the fabric's cables to this host, and its state."""

import re
from collections.abc import Iterator

from graphsvc.ingest.hosts.adapters import adapter_record
from graphsvc.ingest.readings import Readings, leading_number
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import NicRecord, PartRef, Problem, Records

_ADAPTER = re.compile(r"^[ \t]*CA '([^'\n]+)'[ \t]*$", re.M)
_PORT = re.compile(r"\s*Port \d+:")
_GUID = re.compile(r"0x(?!0{16})[0-9a-fA-F]{16}")

Fields = dict[str, str]


def _parse(document: Document) -> Parsed:
    records, readings = Records(), Readings()
    for device, (adapter, *ports) in _adapters(document, records.problems).items():
        nic = adapter_record(document.origin.host, device, adapter.get("CA type", ""))
        guids = (adapter.get("Node GUID", ""), *(port.get("Port GUID", "") for port in ports))
        nic.guids = tuple(dict.fromkeys(map(names.guid, filter(_GUID.fullmatch, guids))))
        if firmware := adapter.get("Firmware version"):
            nic.facts["firmware"] = firmware
        # A second port that is not cabled is no fault of the first.
        port = next((p for p in ports if p.get("State") == "Active"), ports[0] if ports else {})
        if "State" in port and "Port GUID" in port:
            for signal, value in _read_port(nic, port):
                readings.add(signal, PartRef("nic", nic.host, device), value)
        else:
            records.problems.append(Problem(document.origin.file, f"{device} is cut short"))
        records.nics.append(nic)
    records.series = readings.batches()
    down = sum(nic.facts.get("up") is False for nic in records.nics)
    return Parsed(SOURCE.format, records, {"nics": len(records.nics), "ports_down": down})


def _read_port(nic: NicRecord, port: Fields) -> Iterator[tuple[str, float]]:
    nic.facts["up"] = is_up = port["State"] == "Active"
    if layer := port.get("Link layer"):
        nic.facts["link_layer"] = layer
    yield "link_up", float(is_up)
    if is_up and (rate := leading_number(port.get("Rate"))):  # a down port prints a rate too
        nic.facts["gbps"] = rate
        yield "link_speed", rate


def _adapters(document: Document, problems: list[Problem]) -> dict[str, list[Fields]]:
    """Each adapter's own fields, then those of each of its ports."""
    file = document.origin.file
    adapters: dict[str, list[Fields]] = {}
    sections: list[Fields] = [{}]
    for number, line in enumerate(document.lines(), 1):
        if found := _ADAPTER.match(line):
            if found[1] in adapters:
                cause = f"lists {found[1]} twice; keep each host's output under hosts/<name>/"
                raise InputError(cause, file, number)
            sections = adapters[found[1]] = [{}]
        elif _PORT.match(line):
            sections.append({})
        elif line.startswith("ibpanic:"):
            problems.append(Problem(file, f"ibstat stopped early: {line[9:200]}", number))
        elif len(sections[-1]) < 100:  # other commands' output may follow
            key, _, value = line.partition(":")
            sections[-1].setdefault(key.strip(), value.strip())
    return adapters


SOURCE = Source(
    "ibstat", lambda doc: "CA '" in doc.head and bool(_ADAPTER.search(doc.head)), _parse
)
