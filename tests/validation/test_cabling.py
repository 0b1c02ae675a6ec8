from dataclasses import replace

import pytest

from graphsvc.model.errors import InputError
from graphsvc.validation.cabling import check_cabling, read_plan
from graphsvc.validation.wiring import End, Wire


def wire(low, high, tier=0):
    return Wire(f"{low}--{high}", End(*low.split(":"), tier), End(*high.split(":"), tier + 1), 400)


def fabric():
    """Two units of six hosts on two rails, by each cable's lower end."""
    wires = [
        wire(f"n{host}:mlx5_{rail}", f"leaf{host // 6}{rail}:{host % 6}")
        for host in range(12)
        for rail in (0, 1)
    ]
    wires += [
        wire(f"leaf{leaf}:{10 + up}", f"spine{up}:{int(leaf)}", 1)
        for leaf in ("00", "01", "10", "11")
        for up in range(3)
    ]
    return {str(each.low): each for each in wires}


def exchanged(wires, *pairs):
    for a, b in pairs:
        one, two = wires[a], wires[b]
        wires |= {a: replace(one, high=two.high), b: replace(two, high=one.high)}
    return wires


def faults(wires, plan=None):
    return [(each.kind, each.text) for each in check_cabling(list(wires.values()), plan).faults]


@pytest.fixture
def plan(tmp_path):
    def written(text):
        (tmp_path / "plan").write_text(text)
        return read_plan(tmp_path / "plan")

    return written


def test_the_pattern_shows_a_swapped_a_slow_and_two_missing_cables():
    wires = fabric()
    assert faults(wires) == []
    exchanged(wires, ("n1:mlx5_0", "n1:mlx5_1"))
    wires["n8:mlx5_0"] = replace(wires["n8:mlx5_0"], gbps=200)
    del wires["n7:mlx5_1"], wires["leaf00:11"]
    assert faults(wires) == [
        ("swapped", "n1:mlx5_0 goes to leaf01 and n1:mlx5_1 to leaf00; exchange them"),
        ("slow", "n8:mlx5_0 to leaf10:2 runs at 200 Gb/s, and its peers at 400"),
        ("missing", "no cable at mlx5_1 of n7; like hosts have one to leaf11"),
        ("missing", "leaf00 has other uplinks than its peers: 0 of 1 to spine1"),
    ]


def test_a_table_shows_ports_that_the_pattern_cannot(plan):
    rows = (f"{w.high}:{w.low}:400G".upper().replace(":", ";") for w in fabric().values())
    table = plan("Source Device;Source Port;Dest Device;Dest Port;Speed\n" + "\n".join(rows))
    wires = exchanged(fabric(), ("n1:mlx5_0", "n2:mlx5_0"))
    assert faults(wires) == faults(fabric(), table) == []
    del wires["leaf00:11"]
    assert faults(wires, table) == [
        ("swapped", "n1:mlx5_0 goes to leaf00:2 and n2:mlx5_0 to leaf00:1; exchange them"),
        ("missing", "no cable between spine1:0 and leaf00:11"),
    ]


def test_slurms_own_names_for_switches_do(plan):
    tree = plan("SwitchName=s0 Nodes=n[0-5]\nSwitchName=s1 Nodes=n[6-12]\n")
    wires = exchanged(fabric(), ("n1:mlx5_0", "n7:mlx5_0"), ("n1:mlx5_1", "n7:mlx5_1"))
    assert faults(wires, tree) == [
        ("swapped", "n1 goes to leaf10, leaf11 and n7 to leaf00, leaf01; exchange them"),
        ("missing", "n12 has no cable; the plan puts it on s1"),
    ]


def test_what_is_no_plan_is_refused(plan):
    with pytest.raises(InputError, match="a_device, a_port"):
        plan("one,two\n1,2\n")
