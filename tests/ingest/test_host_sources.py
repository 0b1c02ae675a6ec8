import pytest

from graphsvc.ingest.read import LogStream
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError, LimitError
from support.hardware_files import AT_1400, fixture_text, parse_bytes, parse_fixture, readings

XID = "NVRM: Xid (PCI:0000:9b:00): 48, pid=1, name=python, double-bit error"


def test_topo_keeps_all_the_nearest_nics():
    gpus = parse_fixture("nvidia-smi-topo.txt", host="n1").records.gpus
    assert [(gpu.index, gpu.nvlink, gpu.nics) for gpu in gpus] == [
        (0, True, ("mlx5_0",)),
        (1, True, ("mlx5_0", "mlx5_3")),
    ]


@pytest.mark.parametrize("name", ["nvidia-smi-topo.txt", "ibstat.txt"])
def test_two_hosts_in_one_file_are_refused(name):
    with pytest.raises(InputError, match="hosts/<name>/"):
        parse_bytes(fixture_text(name) * 2)


def test_several_commands_in_one_file_are_all_read():
    text = "".join(map(fixture_text, ("nvidia-smi-topo.txt", "ibstat.txt", "dmesg.txt")))
    assert parse_bytes(text, host="n1").format == "nvidia-smi-topo+ibstat+kernel-log"


def test_inventory():
    first = parse_fixture("inventory.csv").records.hosts[0]
    assert (first.host, first.rack, first.building) == ("n001", "r01", "east")
    assert (first.aliases, first.facts["owner"]) == (("10.0.0.1",), "Müller")


def test_inventory_as_a_spreadsheet_saves_it():
    text = (
        "sep=;\r\nHosts, hall 2;;\r\n;;\r\n Host ;Rack;Owner\r\nN1.example.org;r1;Müller\r\n;;\r\n"
    )
    parsed = parse_bytes(text.encode("cp1252"))
    assert [(h.host, h.rack, h.facts) for h in parsed.records.hosts] == [
        ("n1", "r1", {"owner": "Müller"})
    ]
    assert ["read as cp1252" in each.cause for each in parsed.records.problems] == [True]


def test_inventory_reports_conflicts_and_totals():
    parsed = parse_bytes("host,rack\nn[1-2],r1\nn2,r2\n2 hosts,\n")
    assert [host.rack for host in parsed.records.hosts] == ["r1", "r1"]
    assert [problem.line for problem in parsed.records.problems] == [3, 4]


def test_bluefield_is_recognised():
    plain, supernic = parse_fixture("ibdev2netdev.txt").records.nics
    assert (plain.device, plain.netdev, plain.dpu) == ("mlx5_0", "eth2", False)
    assert (supernic.device, supernic.netdev, supernic.dpu) == ("mlx5_3", "eth3", True)
    assert supernic.facts == {"model": "BlueField-3", "supernic": True, "up": False}


def test_ibstat_gives_guids_and_no_speed_for_a_down_port():
    parsed = parse_fixture("ibstat.txt")
    assert parsed.records.nics[0].guids == ("0x00000000000000b1", "0x00000000000000b2")
    assert readings(parsed) == {
        ("link_up", "mlx5_0", ""): 1,
        ("link_speed", "mlx5_0", ""): 400,
        ("link_up", "mlx5_1", ""): 0,
    }


def test_kernel_log_merges_bursts():
    events = parse_fixture("dmesg.txt", host="n1").records.events
    assert [(e.kind, e.code, e.count, e.time - AT_1400) for e in events] == [
        ("xid", 79, 1, 0),
        ("xid", 45, 2, 1),
        ("sxid", 12028, 1, 3),
        ("link_down", None, 1, 300),
    ]
    assert (events[0].part.uid[-1], events[0].part.pci) == ("3", "0000:9b:00")
    assert events[2].facts == {"fatal": False, "file": "dmesg.txt"}


@pytest.mark.parametrize(
    ("prefix", "host", "time"),
    [
        ("[ 9021.548779] ", "folder", None),
        ("4,3964,9021548779,-;", "folder", None),
        ("kern  :warn  : 2026-09-21T16:00:00,000000+02:00 ", "folder", AT_1400),
        ("2026-09-21T14:00:00+0000 N7.example.org kernel: ", "n7", AT_1400),
        ("Sep 21 14:00:00 n7 kernel: [9021.548779] ", "n7", AT_1400),
        ("Sep 21 14:00:00 localhost kernel: ", "folder", AT_1400),
        ("1789999200.000000 n7 kernel: ", "n7", AT_1400),
        ("n7: [Mon Sep 21 14:00:00 2026] ", "n7", AT_1400),
    ],
)
def test_kernel_log_prefixes(prefix, host, time):
    (event,) = parse_bytes(prefix + XID, host="folder", near=AT_1400).records.events
    assert (event.part.owner, event.time, event.code) == (host, time, 48)


def test_a_kernel_log_without_faults_is_still_evidence():
    records = parse_bytes(
        "[ 12.000001] mlx5_core 0000:3b:00.0 eth3: Link down\n", host="n1"
    ).records
    assert (records.events, records.hosts[0].facts) == ([], {"kernel_log": True})


def test_a_growing_log_hands_over_each_event_once():
    stream = LogStream(Origin("dmesg", host="n1"))
    stream.feed(["unrelated\n"])
    assert stream.result() is None
    for line in (2, 3):
        stream.feed([f"[{line}000.000000] {XID}\r\n"])
        assert [event.line for event in stream.result().records.events] == [line]


def test_fabric_manager():
    (event,) = parse_fixture("fabricmanager.log", host="n1").records.events
    assert (event.code, event.time, event.part.pci) == (20034, AT_1400 + 3, "0000:06:00")
    assert event.facts == {"fatal": True, "port": 48, "file": "fabricmanager.log"}


def test_nvidia_xml():
    parsed = parse_fixture("nvidia-smi-q.xml", host="n1")
    assert [(g.index, g.uuid, g.pci, g.clique) for g in parsed.records.gpus] == [
        (0, "GPU-aa", "0008:1b:00", "0000-01.7"),
        (1, "", "0008:9b:00", ""),
    ]
    assert {signal: value for (signal, _, _), value in readings(parsed).items()} == {
        "clock": 1200,
        "temperature": 88,
        "power": 610.5,
        "utilization": 0.5,
        "clock_events": 0x20,
    }
    assert [(e.kind, e.part.local, e.time) for e in parsed.records.events] == [
        ("gpu_lost", "1", AT_1400)
    ]


def test_nvidia_xml_of_some_gpus_gives_no_indexes():
    text = fixture_text("nvidia-smi-q.xml").replace("<attached_gpus>2", "<attached_gpus>8")
    assert [gpu.index for gpu in parse_bytes(text).records.gpus] == [None, None]


def test_torn_xml_keeps_its_whole_gpus():
    parsed = parse_bytes(fixture_text("nvidia-smi-q.xml")[:-60])
    assert (parsed.counts["gpus"], len(parsed.records.problems)) == (1, 1)


def test_xml_expands_no_entity_and_is_not_deep():
    doctype = '<!DOCTYPE x [<!ENTITY e "GPU-aa">]>'
    with pytest.raises(InputError, match="undefined entity"):
        parse_bytes(f"{doctype}<nvidia_smi_log><gpu><uuid>&e;</uuid></gpu></nvidia_smi_log>")
    with pytest.raises(LimitError):
        parse_bytes("<nvidia_smi_log>" + "<a>" * 300)


def test_query_gpu_in_a_loop():
    records = parse_fixture("query-gpu.csv", host="n1").records
    series = {(batch.signal, batch.keys[0].part.local): batch for batch in records.series}
    assert series["power", "0"].values.tolist() == [[610.5, 402.25]]
    assert series["power", "0"].times.tolist() == [AT_1400 + 0.25, AT_1400 + 5.25]
    assert series["clock_events", "0"].values.tolist() == [[0x4, 0x20]]
    assert ("power", "1") not in series
    assert [(e.part.uid, e.time) for e in records.events] == [("GPU-bb", AT_1400 + 5.5)]


def test_nvlink_states_and_errors():
    parsed = parse_fixture("nvlink.txt")
    assert readings(parsed) == {
        ("nvlink_errors", "0", ""): 7,
        ("nvlinks_down", "0", ""): 1,
        ("nvlinks_down", "1", ""): 2,
    }
    assert [(e.kind, e.part.uid) for e in parsed.records.events] == [("nvlink_down", "GPU-bb")]


def test_a_pcie_card_without_a_bridge_is_no_fault():
    text = "GPU 0: NVIDIA A100 80GB PCIe (UUID: GPU-aa)\nNVML: all links are inactive\n"
    assert not parse_bytes(text).records.events


def test_ethtool_module_skips_thresholds_and_reads_darkness():
    assert readings(parse_fixture("ethtool-m-eth2.txt")) == {
        ("module_temperature", "eth2", ""): 47.5,
        ("sent_light", "eth2", "1"): 0,
        ("received_light", "eth2", "1"): -10,
        ("received_light", "eth2", "2"): -40,
    }


def test_ethtool_statistics_of_several_ports():
    assert readings(parse_fixture("ethtool-S.txt")) == {
        ("link_errors", "eth2", "rx_crc_errors_phy"): 9,
        ("link_errors", "eth3", "rx_crc_errors_phy"): 0,
        ("pauses_received", "eth2", "rx_prio5_pause"): 40,
        ("pausing_time", "eth2", "tx_prio5_pause_duration"): 3,
    }


def test_mlxlink():
    assert readings(parse_fixture("mlxlink_mlx5_3.txt")) == {
        ("link_up", "mlx5_3", ""): 1,
        ("module_temperature", "mlx5_3", ""): 61,
        ("received_light", "mlx5_3", "1"): 0.5,
        ("received_light", "mlx5_3", "2"): -12.25,
        ("effective_ber", "mlx5_3", ""): 0,
        ("raw_ber", "mlx5_3", ""): 4e-6,
        ("link_downs", "mlx5_3", ""): 2,
    }


@pytest.mark.parametrize(("file", "copies"), [("optics.txt", 1), ("eth2.txt", 2)])
def test_readings_of_an_unnamed_port_are_not_guessed(file, copies):
    records = parse_bytes(fixture_text("ethtool-m-eth2.txt") * copies, file).records
    assert not records.series
    assert "name" in records.problems[0].cause
