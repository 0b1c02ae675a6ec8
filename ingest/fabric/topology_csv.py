"""A coarse topology as CSV: a row for each host, a column for each tier of switches above it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from graphsvc.ingest import host_table
from graphsvc.ingest.hostlist import hosts_in
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, find_header, not_understood, read_rows, spelled
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Problem, Records, TreeSwitchRecord

_ENDINGS = "switch name id switch_name switch_id"
_TIERS = {  # from the hosts upwards
    "leaf": spelled("leaf tor asw access t0 l1", _ENDINGS),
    "spine": spelled("spine psw t1 l2", _ENDINGS),
    "aggregation": spelled("aggregation agg", _ENDINGS),
    "core": spelled("core super_spine dsw t2 l3", _ENDINGS),
}
_SPELLINGS = host_table.SPELLINGS | _TIERS
_MAX_RAILS = 16
Path = tuple[str, ...]  # a host, then its switches upwards


def _header(document: Document) -> Header | None:
    return find_header(
        document.head,
        lambda columns: "leaf" in columns and ("host" in columns or "ip" in columns),
        _SPELLINGS,
    )


def _parse(document: Document) -> Parsed:
    file, header, records = document.origin.file, _header(document), Records()
    assert header
    rows = list(read_rows(document, header, records.problems))
    paths: list[Path] = []
    for line, row in rows:
        cell, switches = row.get("host", row.get("ip")), [row.get(tier) for tier in _TIERS]
        if cell and switches[0]:
            hosts = hosts_in(cell, file, line, records.problems)
            paths += [(host, *filter(None, switches)) for host in hosts]
        else:
            records.problems.append(Problem(file, "the row lacks its host or its switch", line))
        if len(paths) > MAX_HOSTS * _MAX_RAILS:
            raise LimitError(f"lists more than {MAX_HOSTS:,} hosts", file, line)
    if not paths:
        raise InputError("no row has a host and its switch", file)
    records.tree = _tree(_qualified(paths))
    if "host" in header.columns:
        # One file may be an inventory too. Its bad rows have been reported above.
        doubts: list[Problem] = []
        records.hosts = host_table.read_hosts(rows, file, doubts)
        reported = {problem.line for problem in records.problems}
        records.problems += [doubt for doubt in doubts if doubt.line not in reported]
    else:
        records.problems += not_understood(header.columns, ("ip", *_TIERS), file)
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
