"""Whether each NVLink domain can still field its slice, and what should stand in for a fault.

A host (in an NVL72 rack, a tray of four GPUs) is swapped whole, so one bad GPU idles its host.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from graphsvc.faults.catalogue import BLAME
from graphsvc.fleet.goodput import grouped
from graphsvc.graph.database import Database, Row
from graphsvc.model import names

_WORST_FIRST = ("lost", "at_risk", "unknown", "ok", "reserve")


@dataclass(frozen=True, slots=True)
class Domain:
    """`healthy`, `faulty` and `unknown` add up to `gpus`."""

    name: str
    racks: list[str]
    gpus: int
    healthy: int
    faulty: int
    unknown: int  # without telemetry
    active: int
    usable: int  # on hosts whose GPUs are all healthy
    spare: int  # usable, on idle hosts
    can_field_slice: bool | None  # None if that rests on GPUs without telemetry
    status: str  # lost, at_risk (one failure from lost), unknown, ok, or reserve (idle and able)


@dataclass(frozen=True, slots=True)
class Replacement:
    part: str  # the faulty one
    domain: str
    use: str | None  # a spare host, a reserve domain, or None if neither is left
    text: str


@dataclass(frozen=True, slots=True)
class Spares:
    cluster: str
    slice_gpus: int
    domains: list[Domain]  # the worst first
    at_risk: list[str]  # one failure from losing a slice
    lost: list[str]
    reserve: list[str]
    replacements: list[Replacement]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class _Host:
    name: str
    rack: str | None
    building: str | None
    gpus: int
    faulty: int
    unknown: int
    active: int
    fault: str | None  # the part to blame
    needed: bool  # a job runs on it, or was harmed by it

    @property
    def usable(self) -> bool:
        return not (self.fault or self.unknown)


def spares(database: Database, cluster: str, slice_gpus: int) -> Spares:
    harming, warned = _faulty_parts(database, cluster)
    rows = database.read("fleet/domain_hosts", cluster=cluster)
    every = {
        name: [_host(row, harming, warned) for row in own]
        for name, own in grouped(rows, lambda row: row["domain"]).items()
    }
    # A rack that lacks a few hosts has lost its slice. An 8-GPU server never had one.
    hosts = {n: own for n, own in every.items() if 2 * sum(h.gpus for h in own) > slice_gpus}
    domains = [_domain(name, own, slice_gpus) for name, own in hosts.items()]
    domains.sort(key=lambda domain: (_WORST_FIRST.index(domain.status), domain.name))
    at_risk, lost, reserve = (
        [domain.name for domain in domains if domain.status == status]
        for status in ("at_risk", "lost", "reserve")
    )
    unclaimed = list(reserve)
    replacements = [each for domain in domains for each in _replace(domain, hosts, unclaimed)]
    notes = [] if every else ["No NVLink domain is known."]
    if small := len(every) - len(hosts):
        size = f"{slice_gpus} GPUs (`fleet.slice_gpus`)"
        notes.append(f"NVLink domains too small for a slice of {size}: {small:,}.")
    if unseen := sum(domain.unknown for domain in domains):
        notes.append(f"{unseen:,} GPUs have no telemetry, and count as neither healthy nor spare.")
    return Spares(cluster, slice_gpus, domains, at_risk, lost, reserve, replacements, notes)


def _faulty_parts(database: Database, cluster: str) -> tuple[set[str], set[str]]:
    """Those that harm a job, and those that look bad or have not been cleared."""
    (row,) = database.read("fleet/faulty_parts", cluster=cluster)
    warned = {
        warning["root"]
        for warning in json.loads(row["warnings"])
        if BLAME.get(warning["kind"]) == "hardware" and warning["trend"] != "past"
    }
    reasons = (reason for stored in row["reasons"] for reason in json.loads(stored)["reasons"])
    return set(row["roots"]), warned | {r["root"] for r in reasons if r["fitness"] == "faulty"}


def _host(row: Row, harming: set[str], warned: set[str]) -> _Host:
    shared = [row["domain"], row["rack"], row["host"]]
    fault = next(
        (
            part
            for faulty in (harming, warned)
            for part in (*shared, *row["gpus"], *row["network"])
            if part in faulty
        ),
        None,
    )
    bad = {gpu for gpu in row["gpus"] if fault in shared or gpu in harming or gpu in warned}
    return _Host(
        row["host"],
        row["rack"],
        row["building"],
        len(row["gpus"]),
        len(bad) if fault else 0,
        len(set(row["unseen"]) - bad if fault else row["unseen"]),
        row["active"],
        fault,
        bool(row["active"]) or fault in harming,
    )


def _domain(name: str, hosts: list[_Host], slice_gpus: int) -> Domain:
    gpus, faulty, unknown, active = (
        sum(getattr(host, count) for host in hosts)
        for count in ("gpus", "faulty", "unknown", "active")
    )
    usable = sum(host.gpus for host in hosts if host.usable)
    at_best = sum(host.gpus for host in hosts if not host.fault)
    # A large domain fields several slices, and losing any of them counts.
    wanted = slice_gpus * max(1, gpus // slice_gpus)
    one_failure = max(host.gpus for host in hosts)
    can_field = True if usable >= wanted else False if at_best < wanted else None
    if not can_field:
        status = "unknown" if can_field is None else "lost"
    elif not any(host.needed for host in hosts):
        status = "reserve"
    else:
        status = "at_risk" if usable - one_failure < wanted else "ok"
    return Domain(
        name,
        sorted({host.rack for host in hosts if host.rack}),
        gpus,
        gpus - faulty - unknown,
        faulty,
        unknown,
        active,
        usable,
        sum(host.gpus for host in hosts if host.usable and not host.active),
        can_field,
        status,
    )


def _replace(
    domain: Domain, hosts: dict[str, list[_Host]], reserve: list[str]
) -> Iterator[Replacement]:
    """Takes from `reserve` the domain that it uses, so that none is promised twice."""
    own = hosts[domain.name]
    broken = [(host.fault, host) for host in own if host.fault and host.needed]
    idle = [host for host in own if host.usable and not host.active]
    if not broken:
        return
    if domain.status != "lost" and len(broken) <= len(idle):
        for (fault, host), spare in zip(broken, idle, strict=False):
            text = f"Swap {names.id_of(host.name)} for {names.id_of(spare.name)} in its domain."
            yield Replacement(fault, domain.name, spare.name, text)
        return
    use = min(reserve, key=lambda name: hosts[name][0].building != own[0].building, default=None)
    text = "Too few spare hosts are known, and no reserve rack is left."
    if use:
        reserve.remove(use)
        text = f"Too few spare hosts are known: move the slice to {names.id_of(use)}."
    for fault in dict.fromkeys(fault for fault, _ in broken):
        yield Replacement(fault, domain.name, use, text)
