"""`ibv_devinfo`, with or without `-v`: each RDMA device's GUID, port state and MTU."""

import re
from collections.abc import Mapping

from graphsvc.ingest.hosts.adapters import adapter_record, note_port
from graphsvc.ingest.hosts.transcript import Field, Line, fields_of, sections, transcript_source
from graphsvc.ingest.readings import Readings
from graphsvc.model import names
from graphsvc.model.records import Problem, Records

_DEVICE = re.compile(r"\s*hca_id:\s+(\S+)")
_PORT = re.compile(r"\s*port:\s+\d")


def _read(host: str, lines: list[Line]) -> Records:
    records, readings = Records(), Readings()
    for found, rows in sections(lines, _DEVICE):
        device, adapter = found[1], fields_of(rows)
        is_mellanox = adapter["vendor_id"].value == "0x02c9"
        model = f"MT{adapter['vendor_part_id'].value}" if is_mellanox else ""
        records.nics.append(nic := adapter_record(host, device, model))
        guid = names.guid(adapter["node_guid"].value)
        nic.guids = (guid,) if guid.strip("0x") else ()
        if firmware := adapter["fw_ver"].value:
            nic.facts["firmware"] = firmware
        # A second port that is not cabled is no fault of the first.
        port = max((fields_of(each) for _, each in sections(rows, _PORT)), key=_is_up, default=None)
        if port is None or not port["state"].value:
            records.problems.append(Problem(rows[0].file, f"{device} is cut short"))
            continue
        layer, mtu = port["link_layer"].value, port["active_mtu"]
        records.events += note_port(nic, port["state"], layer, readings, is_up=_is_up(port))
        if _is_up(port) and mtu.value:
            records.events.append(mtu.line.setting(host, "mtu", mtu.value.split()[0], device))
    records.series = readings.batches()
    return records


def _is_up(port: Mapping[str, Field]) -> bool:
    return port["state"].value.startswith("PORT_ACTIVE")


SOURCE = transcript_source("ibv-devinfo", r"hca_id:\s+\S", _read)
