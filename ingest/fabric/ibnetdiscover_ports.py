"""`ibnetdiscover -p`: one line a port. Adapters go by their port GUIDs."""

import re

from graphsvc.ingest.fabric.infiniband import Fabric, Port, speed_facts
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names

_END = r"(SW|CA|RT)[ \t]+\d+[ \t]+(\d{1,4})[ \t]+(0x[0-9a-fA-F]{16})"
_START = re.compile(rf"^[ \t]*{_END}", re.M)
_CONNECTED = re.compile(rf"\s*{_END}\s+(\d\d?)?\S*\s+(\S+)\s+-\s+{_END}\s+\( '(.*?)' - '(.*)' \)")
_UNCONNECTED = re.compile(rf"\s*{_END}\s+\S+\s+\S+\s+'(.*)'")


def _parse(document: Document) -> Parsed:
    fabric = Fabric(document.origin.file)
    for number, line in enumerate(document.lines(), 1):
        if row := _CONNECTED.match(line):
            one, other = (Port(names.guid(row[at + 2]), int(row[at + 1])) for at in (1, 6))
            fabric.add_node(one.guid, row[1] != "CA", row[9])
            fabric.add_node(other.guid, row[6] != "CA", row[10])
            fabric.add_link(one, other, speed_facts(row[4], row[5]))
        elif row := _UNCONNECTED.match(line):
            fabric.add_node(names.guid(row[3]), row[1] != "CA", row[4])
        elif re.match(r"\s*(SW|CA|RT)\s", line):
            fabric.add_problem("a port's line is torn", number)
    return fabric.parsed(SOURCE.format)


SOURCE = Source("ibnetdiscover-ports", lambda document: bool(_START.search(document.head)), _parse)
