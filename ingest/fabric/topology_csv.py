"""A coarse topology as CSV: a row for each host, a column for each tier of switches above it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from graphsvc.ingest.hosts import inventory
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, find_header, read_rows
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem, Records, TreeSwitchRecord

_HOST_COLUMNS = (*inventory.HOST_COLUMNS, "ip")
_TIERS = (  # from the hosts upwards
    ("leaf", "tor", "asw", "access", "t0", "l1"),
    ("spine", "psw", "t1", "l2"),
    ("aggregation", "agg"),
    ("core", "superspine", "super_spine", "dsw", "t2", "l3"),
)
Path = tuple[str, ...]  # a host, then its switches upwards


def _path_columns(columns: tuple[str, ...]) -> list[int]:
    bare = [column.removesuffix("_switch") for column in columns]
    found = [
        next((bare.index(name) for name in spellings if name in bare), None)
        for spellings in (_HOST_COLUMNS, *_TIERS)
    ]
    return [] if None in found[:2] else [index for index in found if index is not None]


def _header(document: Document) -> Header | None:
    return find_header(document.head, lambda columns: bool(_path_columns(columns)))


def _parse(document: Document) -> Parsed:
    file, header = document.origin.file, _header(document)
    assert header
    columns = _path_columns(header.columns)
    records, paths = Records(), []
    for line, cells in read_rows(document, header, records.problems):
        host, *switches = (cells[index] for index in columns)
        if host and switches[0]:
            paths.append((names.short_host(host), *filter(None, switches)))
        else:
            records.problems.append(Problem(file, "the row lacks its host or its switch", line))
    if not paths:
        raise InputError("no row has a host and its switch", file)
    records.tree = _tree(_qualified(paths))
    if inventory.SOURCE.recognise(document):
        records.hosts = inventory.SOURCE.parse(document).records.hosts
    counts = {"hosts": len({path[0] for path in paths}), "switches": len(records.tree)}
    return Parsed(SOURCE.format, records, counts)


def _qualified(paths: list[Path]) -> list[Path]:
    """Where each pod numbers its switches afresh, `S1` of pod `P10` becomes `P10-S1`."""
    for tier in range(max(map(len, paths)) - 2, 0, -1):
        parents: dict[str, set[str]] = defaultdict(set)
        parents_by_host: dict[Path, set[str]] = defaultdict(set)
        for path in paths:
            if len(path) > tier + 1:
                parents[path[tier]].add(path[tier + 1])
                parents_by_host[path[0], path[tier]].add(path[tier + 1])
        # If one host reaches two parents through a switch, the rows list uplinks instead.
        if _any_plural(parents.values()) and not _any_plural(parents_by_host.values()):
            paths = [
                (*path[:tier], "-".join(path[tier : tier + 2][::-1]), *path[tier + 1 :])
                if len(path) > tier
                else path
                for path in paths
            ]
    return paths


def _any_plural(groups: Iterable[set[str]]) -> bool:
    return any(len(group) > 1 for group in groups)


def _tree(paths: list[Path]) -> list[TreeSwitchRecord]:
    below: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for path in paths:
        for tier, (child, switch) in enumerate(pairwise(path)):
            below[switch][min(tier, 1)].add(child)
    return [
        TreeSwitchRecord(switch, tuple(sorted(hosts)), tuple(sorted(switches)))
        for switch, (hosts, switches) in below.items()
    ]


SOURCE = Source("topology-csv", lambda document: _header(document) is not None, _parse)
