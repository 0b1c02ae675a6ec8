"""`ibv_devinfo`, with or without `-v`: each RDMA device's GUID, port state and MTU."""

import re

from graphsvc.ingest.hosts.adapters import adapter_record
from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.ingest.readings import Readings
from graphsvc.model import names
from graphsvc.model.records import PartRef, Problem, Records

_DEVICE = re.compile(r"\s*hca_id:\s+(\S+)")
_PORT = re.compile(r"\s*port:\s+\d")


def _read(host: str, lines: list[Line]) -> Records:
    records, readings = Records(), Readings()
    for found, rows in sections(lines, _DEVICE):
        device, part = _fields(rows), PartRef("nic", host, found[1])
        model = device.get("vendor_part_id") if device.get("vendor_id") == "0x02c9" else None
        records.nics.append(nic := adapter_record(host, found[1], f"MT{model}" if model else ""))
        guid = names.guid(device.get("node_guid", ""))
        nic.guids = (guid,) if guid.strip("0x") else ()
        if firmware := device.get("fw_ver"):
            nic.facts["firmware"] = firmware
        ports = [port for _, port in sections(rows, _PORT) if "state" in _fields(port)]
        if not ports:
            records.problems.append(
                Problem(rows[0].file, f"{found[1]} is cut short", rows[0].number)
            )
            continue
        # A second port that is not cabled is no fault of the first.
        port = next((each for each in ports if _fields(each)["state"] == "PORT_ACTIVE"), ports[0])
        state, quoted = _fields(port), {_key(line): line for line in reversed(port)}
        nic.facts["up"] = is_up = state["state"] == "PORT_ACTIVE"
        readings.add("link_up", part, float(is_up))
        if layer := state.get("link_layer"):
            nic.facts["link_layer"] = layer
        if not is_up:
            records.events.append(quoted["state"].event("port_down", part))
        elif mtu := state.get("active_mtu"):
            records.events.append(quoted["active_mtu"].setting(host, "mtu", mtu, found[1]))
    records.series = readings.batches()
    return records


def _key(line: Line) -> str:
    return line.text.partition(":")[0].strip()


def _fields(rows: list[Line]) -> dict[str, str]:
    """The first word of each: `4096` of `active_mtu: 4096 (5)`."""
    words = ((_key(line), line.text.partition(":")[2].split()) for line in reversed(rows))
    return {key: value[0] for key, value in words if value}


SOURCE = transcript_source("ibv-devinfo", r"hca_id:\s+\S", _read)
