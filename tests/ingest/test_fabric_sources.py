import pytest

from graphsvc.ingest.fabric.infiniband import host_and_device, switch_name
from graphsvc.model.errors import InputError, LimitError
from support.hardware_files import fixture_text, parse_bytes, parse_fixture, readings


def cables(parsed):
    return {
        tuple(sorted((end.kind, end.owner, end.local) for end in (cable.a, cable.b))): cable
        for cable in parsed.records.cables
    }


def test_ibnetdiscover_gives_each_cable_once_and_leaves_out_sharp():
    found = cables(parse_fixture("ibnetdiscover.txt"))
    assert {ends: cable.gbps for ends, cable in found.items()} == {
        (("nic", "n001", "mlx5_0"), ("switch", "leaf-01", "1")): 400,
        (("nic", "n002", ""), ("switch", "leaf-01", "2")): 100,
        (("nic", "", ""), ("switch", "leaf-01", "3")): 400,
        (("switch", "0x00000000000000a2", "5"), ("switch", "leaf-01", "33")): 400,
        (("switch", "0x00000000000000a2", "6"), ("switch", "leaf-01", "34")): 400,
    }


def test_ports_below_a_torn_header_do_not_go_to_the_node_above():
    text = fixture_text("ibnetdiscover.txt").replace('Ca\t1 "H-00000000000000b1"', 'Ca\t1 "H-00')
    parsed = parse_bytes(text)
    assert parsed.counts["links"] == 5
    assert [problem.line for problem in parsed.records.problems] == [13, 14]


def test_adapters_that_share_a_description_name_no_host():
    parsed = parse_bytes(fixture_text("ibnetdiscover.txt").replace("n002 HCA-2", "n001 mlx5_0"))
    assert parsed.counts["hosts"] == 0


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ("MF0;leaf-03:MQM9700/U1", "leaf-03"),
        ("MF0;core:CS8500/L01/U2", "core-L01-U2"),
        (" rack 4 leaf ", "rack-4-leaf"),
        ("SwitchIB Mellanox Technologies", ""),
    ],
)
def test_switch_names(description, name):
    assert switch_name(description) == name


@pytest.mark.parametrize("description", ["localhost HCA-1", "ubuntu mlx5_0", "MT4129 ConnectX7"])
def test_factory_descriptions_name_no_host(description):
    assert host_and_device(description) == ("", "")


def test_ibnetdiscover_ports_ignores_unconnected_ports():
    found = cables(parse_fixture("ibnetdiscover-ports.txt"))
    assert list(found) == [(("nic", "n001", "mlx5_0"), ("switch", "leaf-01", "1"))]


def test_iblinkinfo_tells_the_speed_from_the_hint():
    slow, unlisted = parse_fixture("iblinkinfo.txt").records.cables
    assert (slow.gbps, slow.facts["could_be_gbps"]) == (200, 400)
    assert (unlisted.gbps, unlisted.b.owner, unlisted.b.guid) == (400, "n002", "")


def test_lldp_uses_the_description_of_a_port_with_an_opaque_id():
    assert list(cables(parse_fixture("lldp.json", switch="leaf-01"))) == [
        (("nic", "n001", "ens1np0"), ("switch", "leaf-01", "swp1")),
        (("switch", "leaf-01", "swp33"), ("switch", "spine-01", "et-0/0/5")),
    ]


def test_lldp_json0_on_a_host():
    found = cables(parse_fixture("lldp-json0.json", host="n001"))
    assert list(found) == [(("nic", "n001", "eth2"), ("switch", "leaf-01", "swp7"))]


def test_sonic_lldp_cells_may_hold_spaces():
    (cable,) = parse_fixture("lldp-table.txt", switch="leaf-01").records.cables
    assert (cable.a.local, cable.b.owner, cable.b.local) == (
        "Ethernet8",
        "spine-01",
        "Ethernet 1/4",
    )


@pytest.mark.parametrize("name", ["topology.conf", "topology.yaml"])
def test_slurm_trees_and_blocks(name):
    records = parse_fixture(name).records
    assert {each.name: each.hosts or each.switches for each in records.tree} == {
        "top": ("leaf1", "leaf2"),
        "leaf1": ("n008", "n009", "n010", "n012"),
    }
    assert {h.host: h.nvlink_domain for h in records.hosts} == {"n008": "block1", "n009": "block1"}


def test_a_bad_host_list_costs_only_its_line():
    parsed = parse_bytes("SwitchName=a Nodes=n[1-2\nSwitchName=b Nodes=n3\n")
    assert (parsed.counts["hosts"], parsed.records.problems[0].line) == (1, 1)


def test_deep_and_broken_yaml_are_refused():
    with pytest.raises(LimitError, match="nested"):
        parse_bytes("- topology: t\n  tree: " + "[" * 300 + "]" * 300)
    with pytest.raises(InputError, match="file:3: not valid YAML"):
        parse_bytes("- topology: t\n  tree:\n\t- x\n")


def test_switches_numbered_afresh_in_each_pod_stay_apart():
    tree = {
        each.name: each.hosts or each.switches
        for each in parse_fixture("topology.csv").records.tree
    }
    assert (tree["p1-s1"], tree["p2-s1"], tree["c1"]) == (("n001",), ("n003",), ("p1", "p2"))


def test_rows_that_list_uplinks_keep_one_leaf():
    tree = parse_bytes("host,leaf,spine\nn1,l1,s1\nn1,l1,s2\n").records.tree
    assert {each.name for each in tree} == {"l1", "s1", "s2"}


def test_sonic_pause_counters():
    assert readings(parse_fixture("sonic-pfc.txt")) == {
        ("pauses_received", "Ethernet0", "0"): 0,
        ("pauses_received", "Ethernet0", "3"): 1204,
        ("pauses_sent", "Ethernet0", "3"): 7,
    }
    assert readings(parse_fixture("sonic-counters.json")) == {
        ("pauses_received", "Ethernet0", "3"): 12,
        ("pausing_time", "Ethernet0", "3"): 2,
        ("link_errors", "Ethernet0", ""): 5,
    }
