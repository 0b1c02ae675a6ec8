from collections import Counter, defaultdict
from itertools import product

import pytest

from graphsvc.graph.join.tiers import infer_tiers


def tiers(wires, nics, with_gpus=()):
    neighbours = defaultdict(set)
    for one, other in wires:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return infer_tiers(neighbours, Counter(nics), set(with_gpus))


def pods(prefix=""):
    """Two pods of three leaves and two spines, under two core switches."""
    wires = [
        (f"{prefix}leaf{p}{n}", f"{prefix}spine{p}{s}") for p, n, s in product("ab", "012", "01")
    ]
    wires += [(f"{prefix}spine{p}{s}", f"{prefix}core{s}") for p, s in product("ab", "01")]
    return wires, {f"{prefix}leaf{p}{n}": 16 for p, n in product("ab", "012")}


@pytest.mark.parametrize(
    "changed",
    [{}, {"spinea0": 2}, {"core0": 3}, {"spinea0": 1, "core1": 1}, {"leafb2": 1}, {"leafb2": 0}],
)
def test_a_few_hosts_more_or_less_move_no_switch(changed):
    wires, nics = pods()
    found = tiers(wires, {switch: n for switch, n in (nics | changed).items() if n})
    assert found == {s: {"l": 1, "s": 2, "c": 3}[s[0]] for wire in wires for s in wire}


def test_a_login_node_with_a_gpu_does_not_make_a_spine_a_leaf():
    wires, nics = pods()
    assert tiers(wires, nics | {"spinea0": 1}, [*nics, "spinea0"])["spinea0"] == 2


def test_buildings_meet_on_a_fourth_tier():
    (east, east_nics), (west, west_nics) = pods("e"), pods("w")
    across = [(f"{side}core{n}", "aggregation") for side, n in product("ew", "01")]
    assert tiers(east + west + across, east_nics | west_nics)["aggregation"] == 4


def test_planes_are_judged_apart():
    wires, nics = pods()
    found = tiers([*wires, ("x", "z"), ("y", "z")], nics | {"x": 2, "y": 2})
    assert [found[switch] for switch in "xyz"] == [1, 1, 2]


def test_two_switches_back_to_back_are_both_leaves():
    assert tiers([("x", "y")], {"x": 30, "y": 1}) == {"x": 1, "y": 1}


def test_switches_without_hosts_have_no_tier():
    assert tiers([("x", "y")], {}) == {}
