"""SONiC's port counters: `show pfc counters`, and a JSON dump of COUNTERS_DB."""

import re
from typing import Any

from graphsvc.ingest.readings import Readings, leading_number
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef, Problem, Records

_TABLE = re.compile(r"^[ \t]*Port (Rx|Tx)((?:[ \t]+PFC\d)+)[ \t]*$", re.M)
_PAUSES = {"RX": "pauses_received", "TX": "pauses_sent"}
_PAUSE_TIMES = {"RX": "paused_time", "TX": "pausing_time"}
_PFC = re.compile(r"SAI_PORT_STAT_PFC_(\d)_([RT]X)_(PKTS|PAUSE_DURATION_US)")
_COUNTERS = {
    "SAI_PORT_STAT_IF_IN_OCTETS": ("received_bytes", ""),
    "SAI_PORT_STAT_IF_OUT_OCTETS": ("sent_bytes", ""),
    "SAI_PORT_STAT_IF_IN_ERRORS": ("link_errors", ""),
    "SAI_PORT_STAT_IF_IN_DISCARDS": ("discards", "in"),
    "SAI_PORT_STAT_IF_OUT_DISCARDS": ("discards", "out"),
    "SAI_PORT_STAT_ECN_MARKED_PACKETS": ("ecn_marks", ""),
}
_NAME_MAP = "COUNTERS_PORT_NAME_MAP"


def _parse_table(document: Document) -> Parsed:
    readings, problems, ports = Readings(), [], set()
    signal, priorities = "", list[str]()
    for number, line in enumerate(document.lines(), 1):
        port, *cells = line.split() or [""]
        if header := _TABLE.match(line):
            signal, priorities = _PAUSES[header[1].upper()], re.findall(r"\d", header[2])
        elif signal and port.startswith("Ethernet"):
            if len(cells) != len(priorities):
                problems.append(Problem(document.origin.file, "the row is torn", number))
                continue
            ports.add(port)
            part = PartRef("port", document.origin.switch, port)
            for priority, cell in zip(priorities, cells, strict=True):
                readings.add(signal, part, leading_number(cell.replace(",", "")), priority)
    records = Records(series=readings.batches(), problems=problems)
    return Parsed(TABLE_SOURCE.format, records, {"ports": len(ports), "series": len(readings)})


def _parse_database(document: Document) -> Parsed:
    database = document.json()
    ports = _hash(database, _NAME_MAP)
    if not ports:
        raise InputError(f"has no {_NAME_MAP} to name its ports", document.origin.file)
    readings = Readings()
    for port, identifier in ports.items():
        part = PartRef("port", document.origin.switch, port)
        for counter, text in _hash(database, f"COUNTERS:{identifier}").items():
            value = leading_number(str(text))
            if counter in _COUNTERS:
                signal, lane = _COUNTERS[counter]
                readings.add(signal, part, value, lane)
            elif (pfc := _PFC.fullmatch(counter)) and value is not None:
                signals, scale = (_PAUSES, 1) if pfc[3] == "PKTS" else (_PAUSE_TIMES, 1e-6)
                readings.add(signals[pfc[2]], part, value * scale, pfc[1])
    counts = {"ports": len(ports), "series": len(readings)}
    return Parsed(DATABASE_SOURCE.format, Records(series=readings.batches()), counts)


def _hash(database: Any, key: str) -> dict[str, Any]:
    """`sonic-db-dump` wraps each hash in an object with its type and `value`."""
    entry = database.get(key) if isinstance(database, dict) else None
    entry = entry.get("value", entry) if isinstance(entry, dict) else None
    return entry if isinstance(entry, dict) else {}


def _is_database(document: Document) -> bool:
    return '"COUNTERS:oid:' in document.head or f'"{_NAME_MAP}"' in document.head


TABLE_SOURCE = Source(
    "sonic-pfc", lambda doc: "PFC0" in doc.head and bool(_TABLE.search(doc.head)), _parse_table
)
DATABASE_SOURCE = Source("sonic-counters-db", _is_database, _parse_database)
