"""`ibnetdiscover`: every switch, adapter and cable of an InfiniBand fabric."""

import re
from functools import cache

from graphsvc.ingest.fabric.infiniband import Fabric, Port, speed_facts
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names

_NODE = re.compile(
    r'^[ \t]*(?:Switch|Ca|Rt)[ \t]+\d+[ \t]+"([SHR])-([0-9a-fA-F]{1,16})"(?:[ \t]*# *"(.*)")?', re.M
)
_NUMBER = r"\[(\d{1,4})\](?:\[ext \d+\])?(?: ?\(([0-9a-fA-F]{1,16})\))?"
_LINK = re.compile(
    rf'\s*{_NUMBER}\s*"([SHR])-([0-9a-fA-F]{{1,16}})"{_NUMBER}'
    r'\s*#[^"]*"(.*)"(?:\(scp\))? +lid \d+(?: +(\d\d?)x(\w+))?'
)
_NODE_START = re.compile(r"\s*(?:Switch|Ca|Rt)\s+\d|\s*vendid=")
_LINK_START = re.compile(r"\s*\[\d+(?:\]|$)")


def _parse(document: Document) -> Parsed:
    fabric = Fabric(document.origin.file)
    guid, spelled = "", cache(names.guid)
    for number, line in enumerate(document.lines(), 1):
        if guid and (link := _LINK.match(line)):
            port, port_guid, peer_kind, peer, peer_port, peer_port_guid, text, *speed = (
                link.groups()
            )
            peer = spelled(peer)
            fabric.add_node(peer, peer_kind != "H", text, spelled(peer_port_guid or ""))
            fabric.add_node(guid, False, "", spelled(port_guid or ""))
            fabric.add_link(Port(guid, int(port)), Port(peer, int(peer_port)), speed_facts(*speed))
        elif node := _NODE.match(line):
            guid = spelled(node[2])
            fabric.add_node(guid, node[1] != "H", node[3] or "")
        elif _NODE_START.match(line):
            guid = ""  # or a torn header's ports would go to the node above
            if "vendid" not in line:
                fabric.add_problem("a node's line is torn", number)
        elif _LINK_START.match(line):
            fabric.add_problem("a port's line is torn, or follows no node", number)
    return fabric.parsed(SOURCE.format)


SOURCE = Source("ibnetdiscover", lambda document: bool(_NODE.search(document.head)), _parse)
