"""Which tier each switch is on, from the wiring alone."""

from collections import Counter
from collections.abc import Mapping, Set
from itertools import accumulate

Neighbours = Mapping[str, Set[str]]


def infer_tiers(neighbours: Neighbours, nics: Counter[str], with_gpus: Set[str]) -> dict[str, int]:
    """`nics` counts the NICs on each switch. A switch with no path to any has no tier."""
    tiers: dict[str, int] = {}
    for start in nics:
        if start not in tiers:
            plane = set(_climb(neighbours, {start}))
            counts = {switch: nics[switch] for switch in plane if switch in nics}
            tiers |= _climb(neighbours, _leaves(neighbours, counts, with_gpus))
    return tiers


def _climb(neighbours: Neighbours, leaves: Set[str]) -> dict[str, int]:
    tiers: dict[str, int] = {}
    level, tier = set(leaves), 1
    while level:
        tiers |= dict.fromkeys(level, tier)
        level = {up for switch in level for up in neighbours[switch] if up not in tiers}
        tier += 1
    return tiers


def _leaves(neighbours: Neighbours, nics: dict[str, int], with_gpus: Set[str]) -> set[str]:
    """A few management hosts on a spine or a core switch do not make it a leaf."""
    usual = _usual_count(list(nics.values()))
    leaves: set[str] = set()
    for switch in sorted(nics, key=lambda switch: (-nics[switch], switch)):
        below = neighbours[switch] & leaves
        is_full = 2 * nics[switch] > usual and len(below & with_gpus) < 2
        if (is_full or switch in with_gpus) and len(below) <= nics[switch]:
            leaves.add(switch)
    full = frozenset(leaves)
    tiers = _climb(neighbours, full)
    beside = [
        switch
        for switch, tier in tiers.items()
        if tier > 2 and _is_beside_leaves(neighbours, switch, full)
    ]
    leaves.update(switch for switch in beside if switch in nics)
    # Hanging on one switch, it can carry nobody else's traffic.
    leaves.update(switch for switch in nics if len(neighbours[switch]) == 1)
    empty = [switch for switch in beside if switch not in nics and len(neighbours[switch]) > 1]
    # Many such switches are the core of a fabric that has only its first pod.
    return leaves.union(empty) if 2 * len(empty) < len(leaves) else leaves


def _usual_count(counts: list[int]) -> int:
    """How many NICs share a switch with the median NIC."""
    counts.sort()
    half = sum(counts) / 2
    return next(n for n, total in zip(counts, accumulate(counts), strict=True) if total >= half)


def _is_beside_leaves(neighbours: Neighbours, switch: str, leaves: Set[str]) -> bool:
    """A leaf's spines serve the same leaves. A core switch's have none in common."""
    common = leaves
    for other in neighbours[switch]:
        common = neighbours[other] & common
        if not common:
            return False
    return True
