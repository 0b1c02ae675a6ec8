import pytest

from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.records import (
    AlertRecord,
    CableEnd,
    EventRecord,
    GpuRecord,
    HostRecord,
    NicRecord,
    PartRef,
    Records,
    SwitchRecord,
    TreeSwitchRecord,
)
from support import SHARED, needs_shared
from support.topology import cable, job, port, rails, series

GUID, OTHER_GUID = "0x00000000000000aa", "0x00000000000000bb"


def test_every_spelling_finds_the_same_part(site):
    records = rails()
    records.hosts = [HostRecord("a", aliases=("10.0.0.1", "trainer-0"))]
    records.nics = [NicRecord("a", "mlx5_1", "eth3", (GUID,), "0c:00:00:00:00:01")]
    joined = site.update(files=records)
    expected = {
        PartRef("host", "A.example.org"): "host/a",
        PartRef("host", "10.0.0.1:9100"): "host/a",
        PartRef("gpu", "trainer-0", "1"): "gpu/a/1",
        PartRef("gpu", "dcgm-exporter-x", "0", "GPU-b1"): "gpu/b/1",
        PartRef("gpu", "b", "0", pci="0000:11:00"): "gpu/b/1",
        PartRef("gpu", "b", "0", pci="0000:99:00"): None,
        PartRef("nic", "a", "eth3"): "nic/a/mlx5_1",
        PartRef("nic", uid=GUID): "nic/a/mlx5_1",
        PartRef("nic", "LEAF0.example.org", "1"): "port/leaf0/1",
        PartRef("port", "leaf0", "7"): None,
        PartRef("rank", "1", "0"): None,
    }
    assert {ref: joined.resolve(ref) for ref in expected} == expected


def test_parts_known_only_from_series(site):
    refs = [
        PartRef("gpu", "a", "3", "GPU-x"),
        PartRef("disk", "a", "nvme0n1"),
        PartRef("nic", "a", "mlx5_0"),
        PartRef("port", "leaf", "Ethernet1/1"),
    ]
    waits = series(PartRef("host", "a"), signal="storage_wait", lane="nas:/data")
    joined = site.update(metrics=Records(series=[series(*refs), waits]))
    assert site.current("CONTAINS") == [
        ("host/a", "disk/a/nvme0n1"),
        ("host/a", "gpu/a/3"),
        ("host/a", "nic/a/mlx5_0"),
        ("switch/leaf", "port/leaf/Ethernet1/1"),
    ]
    assert all(map(joined.resolve, refs))
    assert site.current("MOUNTS") == [("host/a", "storage/nas:/data")]


def test_hosts_that_all_say_localhost_are_not_mistaken_for_one(site):
    refs = [PartRef("gpu", "localhost", "0", uuid) for uuid in ("GPU-x", "GPU-y")]
    joined = site.update(metrics=Records(series=[series(*refs)]))
    assert [joined.resolve(ref) for ref in refs] == ["gpu/localhost/0", None]
    assert any("GPU-y" in line for line in joined.unjoined)


def test_events_and_alerts_fall_to_the_nearest_known_part(site):
    records = rails()
    records.events = [
        EventRecord("xid", PartRef("gpu", "a", pci="0000:11:00")),
        EventRecord("xid", PartRef("gpu", "a", pci="0000:99:00")),
        EventRecord("sxid", PartRef("nvswitch", "a", "2", pci="0000:06:00")),
        EventRecord("watchdog_timeout", PartRef("rank", "team/run", "5")),
    ]
    joined = site.update(files=records)
    parts = [event.part for event in joined.events(records.events)]
    assert parts == ["gpu/a/1", "host/a", "nvswitch/a/0000:06:00", "rank/team/run/5"]
    assert ("nvswitch/a/0000:06:00", "nvlink/a") in site.current("MEMBER_OF")
    refs = [PartRef("port", "leaf0", "77"), PartRef("host", "nowhere"), None]
    alerts = joined.alerts(AlertRecord("f", "Down", {}, ref, 0.0) for ref in refs)
    assert [alert.part for alert in alerts] == ["switch/leaf0", "", ""]


def test_ibstat_names_an_hca_whose_description_does_not(site):
    cables = [
        cable(CableEnd("nic", "", "", GUID), port("leaf", 1)),
        cable(CableEnd("nic", "b", "", OTHER_GUID, description="b HCA-1"), port("leaf", 2)),
    ]
    joined = site.update(fabric=Records(cables=cables))
    assert set(site.nodes("nic")) == {f"nic/unknown/{GUID}", "nic/b/HCA-1"}
    assert len(joined.unjoined) == 2
    nics = [NicRecord("a", "mlx5_4", guids=(GUID,)), NicRecord("b", "mlx5_2", guids=(OTHER_GUID,))]
    joined = site.update(2000.0, fabric=Records(cables=cables), ibstat=Records(nics=nics))
    links = {link for _, link in site.current("PLUGGED_INTO")}
    assert links == {"link/a:mlx5_4--leaf:1", "link/b:mlx5_2--leaf:2"}
    assert joined.unjoined == []


def test_switches_with_one_description_stay_apart(site):
    ends = [CableEnd("switch", "Quantum", "1", guid) for guid in (GUID, OTHER_GUID)]
    switches = [SwitchRecord("Quantum", end.guid) for end in ends]
    joined = site.update(fabric=Records(switches=switches, cables=[cable(*ends)]))
    assert len(site.nodes("switch")) == 2
    assert joined.resolve(PartRef("port", "", "1", GUID)) == f"port/Quantum-{GUID[2:]}/1"


def test_parallel_self_and_dual_port_cables(site):
    cables = [
        cable(CableEnd("nic", "a", "mlx4_0", GUID), port("x", 1)),
        cable(CableEnd("nic", "a", "mlx4_0", OTHER_GUID, hca_port=2), port("x", 2)),
        cable(port("x", 3), port("y", 1)),
        cable(port("x", 4), port("y", 2)),
        cable(port("y", 3), port("y", 4)),
    ]
    site.update(fabric=Records(cables=cables))
    assert sorted(link["tier"] for link in site.nodes("link").values()) == [0, 0, 1, 1, 2]
    site.restart()
    assert site.update(fabric=Records(cables=cables)) and len(site.current("PLUGGED_INTO")) == 10


def test_lldp_from_both_sides_gives_each_data_cable_once(site):
    mac = "0c:00:00:00:00:01"
    seen = [
        (CableEnd("nic", "a", "eth2"), CableEnd("unknown", "leaf", "17")),
        (port("leaf", 17), CableEnd("unknown", "a", mac, mac=mac)),
        (port("leaf", "swp9"), CableEnd("unknown", "spine", "swp1")),
        (port("spine", "swp1"), CableEnd("unknown", "leaf", "swp9")),
        (CableEnd("nic", "a", "ens1"), port("office", "swp1")),
        (port("office", "swp2"), CableEnd("unknown", "leaf", "eth0")),
    ]
    records = Records(
        cables=[cable(a, b, "ethernet") for a, b in seen], nics=[NicRecord("a", "mlx5_0", "eth2")]
    )
    site.update(lldp=records)
    assert set(site.nodes("link")) == {"link/a:mlx5_0--leaf:17", "link/leaf:swp9--spine:swp1"}


@pytest.mark.parametrize("nearest", [False, True])
def test_gpus_pair_with_cabled_nics_in_order(site, nearest):
    gpus = [GpuRecord("a", n, nics=(f"mlx5_{n}",) if nearest else ()) for n in range(2)]
    cables = [cable(CableEnd("nic", "a", f"eth{n}"), port("leaf", n), "ethernet") for n in (10, 2)]
    site.update(files=Records(gpus=gpus, cables=cables))
    inferred = [row[:2] for row in site.current("USES_NIC", "inferred") if row[2]]
    assert inferred == [("gpu/a/0", "nic/a/eth2"), ("gpu/a/1", "nic/a/eth10")]


def test_a_gpu_whose_cable_is_down_borrows_no_other(site):
    records = rails(hosts=["a"])
    records.cables.pop()
    site.update(files=records)
    assert site.current("USES_NIC") == [("gpu/a/0", "nic/a/mlx5_0"), ("gpu/a/1", "nic/a/mlx5_1")]


def test_nvlink_domain_is_the_block_else_the_clique_else_the_host(site):
    gpus = [
        GpuRecord("a", 0, clique="u.1"),
        GpuRecord("b", 0, clique="u.1"),
        GpuRecord("c", 0),
        GpuRecord("d", 0, nvlink=False),
    ]
    site.update(files=Records(hosts=[HostRecord("a", nvlink_domain="block1")], gpus=gpus))
    domains = [domain for _, domain in site.current("MEMBER_OF")]
    assert domains == ["nvlink/block1", "nvlink/u.1", "nvlink/c"]


def test_a_dpu_contains_its_nic(site):
    site.update(files=Records(nics=[NicRecord("a", "mlx5_0", dpu=True)]))
    assert ("dpu/a/mlx5_0", "nic/a/mlx5_0") in site.current("CONTAINS")


def test_inventory_cannot_overwrite_our_properties(site):
    facts = {"name": "x", "cluster": "other", "anomaly_score": 1.0, "o`dd} key": "kept"}
    site.update(files=Records(hosts=[HostRecord("a", facts=facts)]))
    host = site.nodes("host")["host/a"]
    assert "anomaly_score" not in host
    assert (host["inventory_cluster"], host["o`dd} key"]) == ("other", "kept")


def test_racks_of_one_name_in_two_buildings_stay_apart(site):
    site.update(files=Records(hosts=[HostRecord("a", "r1", "east"), HostRecord("b", "r1", "west")]))
    assert site.current("CONTAINS") == [
        ("building/east", "rack/east-r1"),
        ("building/west", "rack/west-r1"),
        ("rack/east-r1", "host/a"),
        ("rack/west-r1", "host/b"),
    ]


def test_a_coarse_tree_stands_in_until_the_cabling_is_known(site):
    tree = [
        TreeSwitchRecord("s0", hosts=("a",)),
        TreeSwitchRecord("s1", hosts=("b",)),
        TreeSwitchRecord("top", switches=("s0", "s1")),
    ]
    slurm = Records(tree=tree, jobs=[job()])
    site.update(slurm=slurm)
    assert [link["coarse"] for link in site.nodes("link").values()] == [True] * 4
    assert site.nodes("switch")["switch/top"]["tier"] == 2
    assert {row[2] for row in site.current("SENDS_TO", "nic")} == {"nic/a/network", "nic/b/network"}
    site.update(2000.0, slurm=slurm, fabric=rails())
    links = site.nodes("link")
    assert not any(links[name]["coarse"] for _, name in site.current("PLUGGED_INTO"))
    assert all("mlx5" in row[2] for row in site.current("SENDS_TO", "nic"))
    assert all("mlx5" in nic for _, nic in site.current("USES_NIC"))


@needs_shared
@pytest.mark.parametrize(
    ("sample", "tiers", "links"),
    [
        ("topograph-ndr-dgx.txt", {"LEAF": 1, "SPINE": 2}, 1074),
        ("selene-storage-hdr.txt", {"SLG": 1, "SPINE": 2, "CORE": 3}, 3286),
    ],
)
def test_real_fabrics_get_the_tiers_that_their_names_suggest(site, sample, tiers, links):
    site.update(files=read_paths([SHARED / "samples" / "ibnetdiscover" / sample]).records)
    for name, switch in site.nodes("switch").items():
        assert [switch["tier"]] == [tier for word, tier in tiers.items() if word in name.upper()]
    assert len(site.current("PLUGGED_INTO")) == 2 * links
