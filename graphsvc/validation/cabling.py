"""Names the cables that are missing, swapped or slow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.fabric.cable_plan import COLUMNS, read_cable_table
from graphsvc.ingest.read import UnrecognisedError, parse
from graphsvc.model.errors import InputError
from graphsvc.model.records import Records
from graphsvc.model.times import iso
from graphsvc.validation.pattern import off_the_rails, slower_than_peers, uneven_uplinks
from graphsvc.validation.planned import against_table, against_tree
from graphsvc.validation.wiring import Miswiring, Wire

_ORDER = ("swapped", "misplaced", "slow", "missing")


@dataclass(frozen=True, slots=True)
class Cabling:
    cables: int
    against: str
    faults: list[Miswiring]
    notes: list[str]


def read_plan(path: Path) -> Records:
    document = document_from_path(path)
    if table := read_cable_table(document):
        return table
    try:
        records = parse(document).records
    except UnrecognisedError:
        records = Records()
    if not records.tree:
        cause = f"a plan is a topology.conf with switches, or a table with the columns {COLUMNS}"
        raise InputError(cause, str(path))
    return Records(tree=records.tree, problems=records.problems)


def check_cabling(known: Sequence[Wire], plan: Records | None = None) -> Cabling:
    if not known:
        raise InputError("no cable is known; give the output of ibnetdiscover, iblinkinfo or LLDP")
    wires = [wire for wire in known if wire.missing_since is None]
    notes = [f"Not read: {problem}" for problem in plan.problems] if plan else []
    if plan and plan.cables:
        against, faults = "the plan", list(against_table(wires, plan.cables, notes))
    else:
        against = "the plan and their own pattern" if plan else "their own pattern"
        faults = list(against_tree(wires, plan.tree, notes)) if plan else []
        named = {part for fault in faults for part in fault.parts}
        # A cable that has gone is named below, and would only be found again.
        odd = (*off_the_rails(known), *uneven_uplinks(known))
        faults += [fault for fault in odd if named.isdisjoint(fault.parts)]
        faults += [
            Miswiring("missing", (w.name,), f"{w.low} to {w.high} went at {iso(w.missing_since)}")
            for w in known
            if w.missing_since is not None
        ]
        notes.append(
            "Only a table of cables shows a wrong port, or a mistake that all peers share."
        )
    slow = {fault.parts for fault in faults if fault.kind == "slow"}
    faults += [fault for fault in slower_than_peers(wires) if fault.parts not in slow]
    if nameless := sum(wire.low.owner == NO_HOST for wire in wires):
        notes.append(f"Not checked: cables to an adapter without a host's name ({nameless:,}).")
    if unrated := sum(wire.gbps is None for wire in wires):
        notes.append(f"Not checked: the speed of {unrated:,} cables, which is not known.")
    faults.sort(key=lambda fault: _ORDER.index(fault.kind))
    return Cabling(len(wires), against, faults, notes)
