"""A fabric against the site's plan."""

from collections import Counter
from collections.abc import Iterator, Sequence

from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.model import names
from graphsvc.model.records import CableEnd, CableRecord, TreeSwitchRecord
from graphsvc.validation.wiring import End, Miswiring, Stray, Wire, by_host, paired


def _place(end: End | CableEnd) -> str:
    return f"{names.short_host(end.owner)}:{end.local.lower()}"


def _may_be(found: End, planned: CableEnd) -> bool:
    """The fabric may know an adapter by no name, or as `HCA-1` where the plan says `mlx5_0`."""
    by_number = [each.local.lower().startswith("hca-") for each in (found, planned)]
    is_same_host = names.short_host(found.owner) == names.short_host(planned.owner)
    return found.owner == NO_HOST or (is_same_host and by_number[0] != by_number[1])


def against_table(
    wires: Sequence[Wire], plan: Sequence[CableRecord], notes: list[str]
) -> Iterator[Miswiring]:
    # From each place: its cable, the end there and the far one.
    plugged = {
        _place(near): (wire, near, far)
        for wire in wires
        for near, far in ((wire.low, wire.high), (wire.high, wire.low))
    }
    strays, met, unsure = [], set(), 0
    for cable in {frozenset(map(_place, (c.a, c.b))): c for c in plan}.values():
        ends = [
            (*plugged[_place(near)], far)
            for near, far in ((cable.a, cable.b), (cable.b, cable.a))
            if _place(near) in plugged
        ]
        if not ends:
            places = _place(cable.a), _place(cable.b)
            yield Miswiring("missing", places, "no cable between {} and {}".format(*places))
            continue
        wire, near, found, wanted = min(ends, key=lambda each: each[1].tier or 0)
        met.add(wire.name)
        if _place(found) != _place(wanted) and not _may_be(found, wanted):
            strays.append(Stray(wire, str(near), _place(found), _place(wanted)))
            continue
        unsure += _place(found) != _place(wanted)
        if cable.gbps and wire.gbps and wire.gbps < cable.gbps:
            text = f"{near} to {found} runs at {wire.gbps:g} Gb/s, and is planned at {cable.gbps:g}"
            yield Miswiring("slow", (wire.name,), text)
    yield from paired(strays)
    if unsure:
        notes.append(f"Not confirmed: cables to an adapter that is named otherwise ({unsure:,}).")
    if unplanned := len(wires) - len(met):
        notes.append(f"Not in the plan: {unplanned:,} of the fabric's {len(wires):,} cables.")


def against_tree(
    wires: Sequence[Wire], plan: Sequence[TreeSwitchRecord], notes: list[str]
) -> Iterator[Miswiring]:
    """Slurm's names for switches are often its own. Then a leaf is where most of its hosts are."""
    hosts = by_host(wires)
    leaves = {host: {wire.high.owner for wire in nics.values()} for host, nics in hosts.items()}
    switches = {end.owner.lower(): end.owner for w in wires for end in (w.low, w.high) if end.tier}
    trunks = {frozenset((wire.low.owner.lower(), wire.high.owner.lower())) for wire in wires}
    strays = []
    for planned in plan:
        name, cabled = planned.name.lower(), [host for host in planned.hosts if host in hosts]
        counts = Counter(leaf for host in cabled for leaf in leaves[host])
        usual = {leaf for leaf, count in counts.items() if 2 * count > len(cabled)}
        wanted = {switches[name]} if name in switches else usual
        if cabled and not wanted:
            notes.append(f"Not checked: most hosts of {planned.name} share no switch.")
        for host in planned.hosts:
            if host not in hosts:
                text = f"{host} has no cable; the plan puts it on {planned.name}"
                yield Miswiring("missing", (names.host(host),), text)
            elif wanted and not wanted & leaves[host]:
                wire = hosts[host][min(hosts[host])]
                at, belongs = (", ".join(sorted(each)) for each in (leaves[host], wanted))
                strays.append(Stray(wire, host, at, belongs))
        for below in planned.switches:
            pair = frozenset((name, below.lower()))
            if pair <= switches.keys() and pair not in trunks:
                parts = names.switch(below), names.switch(planned.name)
                yield Miswiring("missing", parts, f"no cable between {below} and {planned.name}")
    yield from paired(strays)
    if unplanned := hosts.keys() - {host for planned in plan for host in planned.hosts}:
        notes.append(f"Not in the plan: {len(unplanned):,} of the fabric's {len(hosts):,} hosts.")
