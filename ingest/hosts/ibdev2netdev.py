"""`ibdev2netdev`, with or without `-v`: which network interface each RDMA device is."""

import re

from graphsvc.ingest.hosts.adapters import adapter_record
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model.records import Problem, Records

_ROW = re.compile(
    r"^[ \t]*(?:\S+:\S+\.\d[ \t]+)?(\w+)[ \t]+(?:\((.*)[ \t])?port[ \t]+\d+[^=\n]*"
    r"==>[ \t]+(\S+)[ \t]+\((Up|Down)\)",
    re.M | re.I,
)


def _parse(document: Document) -> Parsed:
    records = Records()
    for number, line in enumerate(document.lines(), 1):
        if row := _ROW.match(line):
            nic = adapter_record(document.origin.host, row[1], row[2] or "")
            nic.netdev, nic.facts["up"] = row[3], row[4].lower() == "up"
            records.nics.append(nic)
        elif re.search(r"\sport\s+\d", line):
            records.problems.append(Problem(document.origin.file, "the line is torn", number))
    return Parsed(SOURCE.format, records, {"nics": len(records.nics)})


SOURCE = Source(
    "ibdev2netdev", lambda doc: "==>" in doc.head and bool(_ROW.search(doc.head)), _parse
)
