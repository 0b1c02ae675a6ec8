"""A fabric against its own pattern: like hosts and like switches are cabled alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.model import names
from graphsvc.validation.wiring import Miswiring, Stray, Wire, by_host, majority, paired

Rails = frozenset[tuple[str, str]]  # each NIC of a host, with its leaf
_OUTNUMBER = 3  # hosts that are cabled one way make a rule for a third as many
_SHOWN_HOSTS = 4


def _family(host: str) -> str:
    return re.sub(r"\d+", "0", host)


def off_the_rails(wires: Sequence[Wire]) -> Iterator[Miswiring]:
    families: dict[str, dict[str, dict[str, Wire]]] = defaultdict(dict)
    for host, nics in by_host(wires).items():
        families[_family(host)][host] = nics
    nameless = {wire.high.owner for wire in wires if wire.low.owner == NO_HOST}
    strays = []
    for hosts in families.values():
        rails = {
            host: frozenset((nic, wire.high.owner) for nic, wire in nics.items())
            for host, nics in hosts.items()
        }
        ways = Counter(rails.values())
        rules = {own: dict(_rule_for(own, ways)) for own in ways}
        usual = majority(frozenset(nics) for nics in hosts.values()) or frozenset()
        lacking = defaultdict(list)
        for host, nics in hosts.items():
            rule = rules[rails[host]]
            strays += [
                Stray(wire, str(wire.low), wire.high.owner, rule[nic])
                for nic, wire in nics.items()
                if rule.get(nic, wire.high.owner) != wire.high.owner
            ]
            for nic in (rule.keys() or (usual if nics.keys() < usual else set())) - nics.keys():
                lacking[nic, rule.get(nic, "")].append(host)
        for (nic, leaf), without in sorted(lacking.items()):
            yield _lack(nic, leaf, without, leaf in nameless)
    yield from paired(strays)


def _rule_for(own: Rails, ways: Counter[Rails]) -> Rails:
    """How the host's neighbours are cabled, if they agree and one way is clearly the nearest."""
    nics, leaves = {nic for nic, _ in own}, {leaf for _, leaf in own}
    near = {
        way: shared
        for way, hosts in ways.items()
        if hosts >= _OUTNUMBER * ways[own] and nics <= {nic for nic, _ in way}
        if 2 * (shared := len(leaves & {leaf for _, leaf in way})) > len(leaves)
    }
    best = [way for way, shared in near.items() if shared == max(near.values())]
    return best[0] if len(best) == 1 else frozenset()


def _lack(nic: str, leaf: str, hosts: list[str], has_nameless: bool) -> Miswiring:
    more = f" and {len(hosts) - _SHOWN_HOSTS} more" if len(hosts) > _SHOWN_HOSTS else ""
    text = f"no cable at {nic} of {', '.join(hosts[:_SHOWN_HOSTS])}{more}; like hosts have one"
    text += f" to {leaf}" if leaf else ""
    text += ", where an adapter without a host's name may be it" if has_nameless else ""
    return Miswiring("missing", tuple(names.nic(host, nic) for host in hosts), text)


def uneven_uplinks(wires: Sequence[Wire]) -> Iterator[Miswiring]:
    """A switch's peers are those that have most of the same switches above them."""
    above: dict[str, Counter[str]] = defaultdict(Counter)
    for wire in wires:
        if wire.low.tier and (wire.high.tier or 0) > wire.low.tier:
            above[wire.low.owner][wire.high.owner] += 1
    for switch, own in sorted(above.items()):
        peers = [each for each in above.values() if 2 * len(each.keys() & own.keys()) > len(own)]
        uppers = sorted({upper for peer in peers for upper in peer})
        usual = {upper: majority(peer[upper] for peer in peers) for upper in uppers}
        odd = {up: count for up, count in usual.items() if count is not None and count != own[up]}
        short = sum(count - own[upper] for upper, count in odd.items())
        # Uplinks that do not divide evenly are dealt out differently on each switch.
        if short > 0 or (odd and short == 0 and len(set(usual.values())) == 1):
            listed = ", ".join(f"{own[up]} of {count} to {up}" for up, count in odd.items())
            text = f"{switch} has other uplinks than its peers: {listed}"
            yield Miswiring("missing" if short > 0 else "misplaced", (names.switch(switch),), text)


def slower_than_peers(wires: Sequence[Wire]) -> Iterator[Miswiring]:
    """A host's cable is compared with that of like hosts, and a trunk with its switch's others."""
    alike = defaultdict(list)
    for wire in wires:
        low = wire.low
        if low.owner == NO_HOST:  # it may be any kind of machine
            alike[wire.name, ""].append(wire)
        else:
            alike[(_family(low.owner), low.local) if low.tier == 0 else (low.owner, "")].append(
                wire
            )
    for peers in alike.values():
        usual = majority((wire.gbps for wire in peers if wire.gbps), fewest=2)
        for wire in peers:
            ends = f"{wire.low} to {wire.high}"
            if usual and wire.gbps and wire.gbps < usual:
                text = f"{ends} runs at {wire.gbps:g} Gb/s, and its peers at {usual:g}"
                yield Miswiring("slow", (wire.name,), text)
            elif wire.width == 1:
                yield Miswiring("slow", (wire.name,), f"{ends} runs on a single lane")
