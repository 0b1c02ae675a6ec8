"""The inventory CSV: a row for each host, with its rack and anything else worth knowing."""

import re

from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.ingest.hosts import nvidia_topo
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, find_header, read_rows
from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import HostRecord, Problem, Records

HOST_COLUMNS = ("host", "hostname", "host_name", "node", "nodename", "node_name")
_PLACES = ("rack", "building", "nvlink_domain")
_ALIASES = re.compile(r"(?:\w+_)?(?:ip|ip_address|address|bmc|ipmi|alias|aliases)")
_MEASUREMENT_COLUMNS = {"step", "rank", "time", "timestamp"}


def _is_header(columns: tuple[str, ...]) -> bool:
    return (
        any(column in columns for column in HOST_COLUMNS)
        and not _MEASUREMENT_COLUMNS.intersection(columns)
        and not any(column[:1].isdigit() for column in columns[:1])  # a log line's time
    )


def _header(document: Document) -> Header | None:
    if nvidia_topo.SOURCE.recognise(document):  # its cells say NODE, between tabs
        return None
    return find_header(document.head, _is_header)


def _parse(document: Document) -> Parsed:
    file, header = document.origin.file, _header(document)
    assert header
    key = next(column for column in HOST_COLUMNS if column in header.columns)
    records = Records()
    hosts: dict[str, HostRecord] = {}
    for line, cells in read_rows(document, header, records.problems):
        row = {
            name: cell for name, cell in zip(header.columns, cells, strict=True) if name and cell
        }
        for name in _hosts_of(row.pop(key, ""), file, line, records.problems):
            host = _record(name, row)
            if _place(hosts.setdefault(name, host)) != _place(host):
                cause = f"{name} is listed again in another place; the first is used"
                records.problems.append(Problem(file, cause, line))
        if len(hosts) > MAX_HOSTS:
            raise LimitError(f"lists more than {MAX_HOSTS:,} hosts", file, line)
    if not hosts:
        raise InputError("the inventory lists no host", file)
    records.hosts = list(hosts.values())
    counts = {"hosts": len(hosts)}
    for name, place in zip(("racks", "buildings", "nvlink_domains"), _PLACES, strict=True):
        if distinct := {getattr(host, place) for host in records.hosts} - {""}:
            counts[name] = len(distinct)
    return Parsed(SOURCE.format, records, counts)


def _hosts_of(cell: str, file: str, line: int, problems: list[Problem]) -> list[str]:
    if re.fullmatch(r"[\w.:\[\],-]+", cell):
        try:
            return [
                name for name in map(names.short_host, expand_hostlist(cell, file, line)) if name
            ]
        except LimitError:
            raise
        except InputError:
            pass
    cause = f"{cell[:40]!r} is not a host name" if cell else "the row names no host"
    problems.append(Problem(file, cause, line))
    return []


def _record(name: str, row: dict[str, str]) -> HostRecord:
    aliases = (
        names.short_host(alias)
        for column, cell in row.items()
        if _ALIASES.fullmatch(column)
        for alias in re.findall(r"[\w.:-]*\w", cell)
        if cell.lower() not in ("n/a", "none")
    )
    rack, building, domain = (row.get(place, "") for place in _PLACES)
    host = HostRecord(name, rack, building, domain, tuple(aliases))
    host.facts.update((column, cell) for column, cell in row.items() if column not in _PLACES)
    return host


def _place(host: HostRecord) -> tuple[str, ...]:
    return host.rack, host.building, host.nvlink_domain


SOURCE = Source("inventory", lambda document: _header(document) is not None, _parse)
