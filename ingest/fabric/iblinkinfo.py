"""`iblinkinfo`, with or without `-l`: each port's state, speed and peer."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from graphsvc.ingest.fabric.infiniband import LANE_GBPS, Fabric, Port, speed_facts
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names
from graphsvc.model.records import Facts

_GUID = r"0x[0-9a-fA-F]{16}"
_HEADER = re.compile(rf"\s*(?:Switch:? ({_GUID})|CA:) (.*):\s*$")
_PORT = r"\d{1,4})\[[ \d]*\]"
_ROW = re.compile(
    rf'\s*(?:(?P<guid>{_GUID})\s+(?:"(?P<text>.*?)"\s+)?)?(?P<lid>\d+)\s+(?P<port>{_PORT}'
    rf" ==\((?P<state>[^=]*)\)==>\s*+(?:(?P<peer_guid>{_GUID})\s+)?"
    rf'(?:(?P<peer_lid>\d+)\s+(?P<peer_port>{_PORT}|\[ *\]) "(?P<peer_text>.*)" ?\((?P<hints>.*)\)'
)
_SPEED = re.compile(r"(\d\d?)X\s+(\d{1,3})\.\d+ Gbps( \(FDR10\))?")
_MARK = re.compile(r"\] ==\(.*\)==>")
# By the whole part of a lane's signalling rate, which is what the tool prints.
_RATES = {2: "SDR", 5: "DDR", 10: "QDR", 14: "FDR", 25: "EDR", 53: "HDR", 106: "NDR", 212: "XDR"}
_MOST_ADAPTER_PORTS = 2


class _Row(NamedTuple):
    guid: str
    description: str
    is_switch: bool | None  # `-l` does not say
    cells: re.Match[str]


def _parse(document: Document) -> Parsed:
    fabric = Fabric(document.origin.file)
    rows = list(_rows(document, fabric))
    ports = Counter(row.guid for row in rows)  # each port of an adapter has a GUID of its own
    for row in rows:
        is_switch = ports[row.guid] > 1 or _is_switch(row.description, row.cells["port"])
        is_switch = is_switch if row.is_switch is None else row.is_switch
        fabric.add_node(row.guid, is_switch, row.description)
    by_lid = {row.cells["lid"]: row.guid for row in rows if row.cells["lid"] != "0"}
    connected = [row for row in rows if row.cells["peer_port"]]
    for guid, _, _, cells in connected:
        lid, text, port = cells["peer_lid"], cells["peer_text"], cells["peer_port"]
        if not cells["peer_guid"] and lid == "0":  # not yet given one by the subnet manager
            continue
        peer = names.guid(cells["peer_guid"] or "") or by_lid.get(lid, f"lid-{lid}")
        fabric.add_node(peer, _is_switch(text, port), text)
        fabric.add_link(Port(guid, int(cells["port"])), Port(peer, int(port)), _facts(cells))
    parsed = fabric.parsed(SOURCE.format)
    parsed.counts["ports_down"] = len(rows) - len(connected)
    return parsed


def _rows(document: Document, fabric: Fabric) -> Iterator[_Row]:
    header = None
    for number, line in enumerate(document.lines(), 1):
        if "==(" not in line:
            if re.match(r"\s*(Switch|CA)\b", line):
                header = _HEADER.match(line)
            continue
        cells = _ROW.match(line)
        if cells and cells["text"] is not None:
            yield _Row(names.guid(cells["guid"]), cells["text"], None, cells)
        elif cells and header and (guid := cells["guid"] or header[1]):
            yield _Row(names.guid(guid), header[2], not cells["guid"], cells)
        else:
            fabric.add_problem("a port's line is torn, or follows no node", number)


def _is_switch(description: str, port: str) -> bool:
    return description.strip().startswith("MF0;") or int(port) > _MOST_ADAPTER_PORTS


def _facts(cells: re.Match[str]) -> Facts:
    speed = _SPEED.search(cells["state"])
    facts = (
        speed_facts(speed[1], "FDR10" if speed[3] else _RATES.get(int(speed[2]))) if speed else {}
    )
    width = re.search(r"Could be (\d\d?)X", cells["hints"])
    lane = re.search(r"Could be (\d{1,3})\.\d+ Gbps", cells["hints"])
    if facts and (width or lane):
        rate = (lane and _RATES.get(int(lane[1]))) or str(facts["rate"])
        facts["could_be_gbps"] = int(width[1] if width else facts["width"]) * LANE_GBPS[rate]
    return facts


SOURCE = Source("iblinkinfo", lambda document: bool(_MARK.search(document.head)), _parse)
