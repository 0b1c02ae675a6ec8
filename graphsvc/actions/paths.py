"""Whether the fabric can spare a cable or a switch. Traffic goes up the tree, then down."""

from collections import defaultdict
from collections.abc import Collection

from graphsvc.graph.database import Row
from graphsvc.model import names


def last_path(cables: list[Row], part: str, already_cut: Collection[str]) -> str:
    """Why the part cannot be spared, or "". `cables` are the rows of `actions/trunks`."""
    own = [cable for cable in cables if part in _parts(cable)]
    if not own or any(cable["coarse"] for cable in own):
        return f"the cabling around {part} is not known, so it may be the last path"
    if any(cable["lower"] == part and cable["serves_hosts"] for cable in own):
        return f"{part} is the last path of the NICs that are plugged into it"
    others = [
        cable
        for cable in cables
        if part not in _parts(cable) and not _parts(cable).intersection(already_cut)
    ]
    sound = [cable for cable in others if not cable["doubtful"]]
    if names.kind_of(part) == "link" and any(_ends(own[0]) == _ends(each) for each in sound):
        return ""
    if any(cable["lower_tier"] >= cable["upper_tier"] for cable in own):
        return f"the fabric around {part} is not a tree, so it may be the last path"
    leaves = sorted({cable["lower"] for cable in cables if cable["serves_hosts"]})
    # A doubtful cable may be carrying traffic now, but cannot be relied on to take more.
    for rest in (others, sound):
        before, after = _reach(rest + own, leaves), _reach(rest, leaves)
        if cut_off := [leaf for leaf in leaves if before[leaf] != after[leaf]]:
            nearest = next((each["lower"] for each in own if each["lower"] in cut_off), cut_off[0])
            return f"{part} is the last sound path between {nearest} and part of the fabric"
    return ""


def _parts(cable: Row) -> set[str]:
    return {cable["link"], *_ends(cable)}


def _ends(cable: Row) -> set[str]:
    return {cable["lower"], cable["upper"]}


def _reach(cables: list[Row], leaves: list[str]) -> dict[str, int]:
    """For each switch, the leaves that it reaches, one bit each."""
    reach = defaultdict(int, {leaf: 1 << number for number, leaf in enumerate(leaves)})
    rising = sorted(
        (cable for cable in cables if cable["lower_tier"] < cable["upper_tier"]),
        key=lambda cable: cable["lower_tier"],
    )
    for cable in rising:
        reach[cable["upper"]] |= reach[cable["lower"]]
    for cable in reversed(rising):
        reach[cable["lower"]] |= reach[cable["upper"]]
    return reach
