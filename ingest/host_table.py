"""The hosts of a table that has a row for each: an inventory, or a coarse topology."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from graphsvc.ingest.hostlist import HOST_SPELLINGS, hosts_in
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.tables import spelled
from graphsvc.model import names
from graphsvc.model.errors import LimitError
from graphsvc.model.records import HostRecord, Problem

_ENDINGS = "id name no nr number label location"
PLACES = {
    "rack": spelled("rack cabinet", _ENDINGS),
    "building": spelled("building bldg", _ENDINGS),
    "nvlink_domain": spelled("nvlink_domain nvl_domain nvlink_clique", _ENDINGS),
}
SPELLINGS = {"host": HOST_SPELLINGS, **PLACES}
_LIKE_A_PLACE = {"rack": "rack|cabinet", "building": "building|bldg", "nvlink_domain": "nvl.*dom"}
_ALIASES = re.compile(r"(?:\w+_)?(?:ip|ip_address|address|bmc|ipmi|alias|aliases)")


def read_hosts(
    rows: Iterable[tuple[int, dict[str, str]]], file: str, problems: list[Problem]
) -> list[HostRecord]:
    hosts: dict[str, HostRecord] = {}
    columns: dict[str, str] = {}
    for line, cells in rows:
        columns |= cells
        row = {name: cell for name, cell in cells.items() if cell}
        for name in hosts_in(row.pop("host", ""), file, line, problems):
            host = _record(name, row)
            if _place(hosts.setdefault(name, host)) != _place(host):
                cause = f"{name} is listed again in another place; the first is used"
                problems.append(Problem(file, cause, line))
        if len(hosts) > MAX_HOSTS:
            raise LimitError(f"lists more than {MAX_HOSTS:,} hosts", file, line)
    problems += [Problem(file, cause) for cause in _doubts(list(columns))]
    problems += [Problem(file, cause) for cause in _near_twins(hosts.values())]
    return list(hosts.values())


def _doubts(columns: list[str]) -> Iterable[str]:
    """Any other column is a fact, so only one that may have been meant as a place is reported."""
    for place, pattern in _LIKE_A_PLACE.items():
        for column in columns:
            is_rival = column in PLACES[place] if place in columns else re.search(pattern, column)
            if is_rival and column != place:
                yield f"{column!r} is kept only as a fact; if it is the {place}, call it {place!r}"


def _near_twins(hosts: Collection[HostRecord]) -> Iterable[str]:
    for place in PLACES:
        seen: dict[str, str] = {}
        for name in dict.fromkeys(getattr(host, place) for host in hosts):
            plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if (first := seen.setdefault(plain, name)) != name:
                yield f"{first[:40]!r} and {name[:40]!r} count as two {place}s; spell them alike"


def _record(name: str, row: dict[str, str]) -> HostRecord:
    aliases = (
        names.short_host(alias)
        for column, cell in row.items()
        if _ALIASES.fullmatch(column)
        for alias in re.findall(r"[\w.:-]*\w", cell)
        if cell.lower() not in ("n/a", "none")
    )
    rack, building, domain = (row.get(place, "") for place in PLACES)
    host = HostRecord(name, rack, building, domain, tuple(aliases))
    host.facts.update((column, cell) for column, cell in row.items() if column not in PLACES)
    return host


def _place(host: HostRecord) -> tuple[str, ...]:
    return host.rack, host.building, host.nvlink_domain
