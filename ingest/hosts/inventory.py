"""The inventory CSV: a row for each host, with its rack and anything else worth knowing."""

from dataclasses import replace

from graphsvc.ingest.host_table import PLACES, SPELLINGS, read_hosts
from graphsvc.ingest.hosts import nvidia_topo
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, find_header, read_rows
from graphsvc.model.errors import InputError
from graphsvc.model.records import Records

_MEASUREMENT_COLUMNS = {"step", "rank", "time", "timestamp"}
# A log may have a line that says "nodes:", so the rarer names count only beside a place.
_WITHOUT_A_PLACE = SPELLINGS | {"host": ("hostname", "node", "nodename")}


def _is_header(columns: tuple[str, ...]) -> bool:
    return (
        "host" in columns
        and not _MEASUREMENT_COLUMNS.intersection(columns)
        and not columns[0][:1].isdigit()  # a log line's time
    )


def _places_hosts(columns: tuple[str, ...]) -> bool:
    return _is_header(columns) and not PLACES.keys().isdisjoint(columns)


def _header(document: Document) -> Header | None:
    if nvidia_topo.SOURCE.recognise(document):  # its cells say NODE, between tabs
        return None
    placed = find_header(document.head, _places_hosts, SPELLINGS)
    plain = find_header(document.head, _is_header, _WITHOUT_A_PLACE)
    first = min(filter(None, (placed, plain)), key=lambda header: header.line, default=None)
    return first and replace(first, is_wanted=_is_header, spellings=SPELLINGS)


def _parse(document: Document) -> Parsed:
    file, header, records = document.origin.file, _header(document), Records()
    assert header
    rows = read_rows(document, header, records.problems)
    records.hosts = read_hosts(rows, file, records.problems)
    if not records.hosts:
        raise InputError("the inventory lists no host", file)
    counts = {"hosts": len(records.hosts)}
    for place in PLACES:
        if distinct := {getattr(host, place) for host in records.hosts} - {""}:
            counts[f"{place}s"] = len(distinct)
    return Parsed(SOURCE.format, records, counts)


SOURCE = Source("inventory", lambda document: _header(document) is not None, _parse)
