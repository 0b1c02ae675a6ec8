"""`ibstat`: each adapter's GUIDs, which tie the fabric's cables to this host, and its state."""

import re

from graphsvc.ingest.hosts.adapters import adapter_record, note_port
from graphsvc.ingest.hosts.transcript import Line, fields_of, sections, transcript_source
from graphsvc.ingest.readings import Readings, leading_number
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef, Problem, Records

_OPENING = r"CA '([^'\n]+)'[ \t]*$"
_ADAPTER = re.compile(rf"\s*{_OPENING}")
_PORT = re.compile(r"\s*Port \d+:")
_GUID = re.compile(r"0x(?!0{16})[0-9a-fA-F]{16}")


def _read(host: str, lines: list[Line]) -> Records:
    records, readings = Records(), Readings()
    for found, rows in sections(lines, _ADAPTER):
        device, adapter, first = found[1], fields_of(rows), rows[0]
        if any(nic.device == device for nic in records.nics):
            cause = f"lists {device} twice; keep each host's output under hosts/<name>/"
            raise InputError(cause, first.file, first.number)
        ports = [fields_of(port) for _, port in sections(rows, _PORT)]
        records.nics.append(nic := adapter_record(host, device, adapter["CA type"].value))
        guids = (adapter["Node GUID"].value, *(port["Port GUID"].value for port in ports))
        nic.guids = tuple(dict.fromkeys(map(names.guid, filter(_GUID.fullmatch, guids))))
        if firmware := adapter["Firmware version"].value:
            nic.facts["firmware"] = firmware
        # A second port that is not cabled is no fault of the first.
        port = max(ports, key=lambda each: each["State"].value == "Active", default=None)
        if port is None or not (port["State"].value and port["Port GUID"].value):
            records.problems.append(Problem(first.file, f"{device} is cut short"))
            continue
        is_up = port["State"].value == "Active"
        records.events += note_port(
            nic, port["State"], port["Link layer"].value, readings, is_up=is_up
        )
        if is_up and (rate := leading_number(port["Rate"].value)):  # a down port prints a rate too
            nic.facts["gbps"] = rate
            readings.add("link_speed", PartRef("nic", host, device), rate)
    records.problems += [
        Problem(line.file, f"ibstat stopped early: {line.text[9:200]}", line.number)
        for line in lines
        if line.text.startswith("ibpanic:")
    ]
    records.series = readings.batches()
    return records


SOURCE = transcript_source("ibstat", _OPENING, _read)
