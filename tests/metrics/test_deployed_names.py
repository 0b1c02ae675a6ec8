"""The names of UFM, NMX, DOCA, newer DCGM and others, spelled as in their manuals and sources."""

import pytest

from graphsvc.model.records import PartRef
from graphsvc.model.signals import POWER_CAP, THERMAL
from graphsvc.service.snapshot import diagnose_paths
from support.hardware_files import AT_1400, fixture_text, parse_bytes
from support.prometheus import samples, scrape

GPU = 'gpu="0",hostname="n1"', PartRef("gpu", "n1", "0")
ETH = 'instance="n1:9100",device="eth2"', PartRef("nic", "n1", "eth2")
SWP = 'net_host_name="leaf1",interface="swp1",tc="3"', PartRef("port", "leaf1", "swp1")
PORT = PartRef("port", "", "2", "0x0002c90300f172a0")
UFM = 'source="0x0002c90300f172a0", node_guid="2c90300f172a0", port_num="2"', PORT
NMX = 'Node_GUID="0x0002c90300f172a0",Port_Number="2"', PORT
DOCA = 'source="n1",hca="mlx5_0"', PartRef("nic", "n1", "mlx5_0")
IONIC = 'nic_hostname="n1",rdma_if_name="ionic_0"', PartRef("nic", "n1", "ionic_0")
GNMI = 'source="leaf1:57400",interface_name="swp1"', SWP[1]
HOT = GPU[0] + ',clock_event="hw_thermal"', GPU[1]


@pytest.mark.parametrize(
    ("name", "about", "raw", "signal", "value"),
    [
        ("DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS", GPU, 700, "power_limit", 700),
        ("DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL", GPU, 2, "rows_remapped", 2),
        ("DCGM_FI_DEV_ROW_REMAP_FAILED", GPU, 1, "remap_failed", 1),
        ("DCGM_FI_DEV_ROW_REMAP_PENDING", GPU, 1, "remap_pending", 1),
        ("DCGM_FI_DEV_NVLINK_RX_ERROR_TOTAL", GPU, 9, "nvlink_errors", 9),
        ("DCGM_FI_DEV_NVLINK_ERROR_DL_CRC", GPU, 9, "nvlink_errors", 9),
        ("DCGM_FI_DEV_GPU_RECOVERY_ACTION", GPU, 2, "unhealthy", 1),
        ("DCGM_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN_NS", GPU, 3e9, "thermal_throttling", 3),
        ("DCGM_EXP_GPU_HEALTH_STATUS", GPU, 10, "unhealthy", 0),
        ("DCGM_EXP_GPU_HEALTH_STATUS", GPU, 20, "unhealthy", 1),
        ("DCGM_EXP_CLOCK_EVENTS_COUNT", HOT, 15, "clock_events", THERMAL),
        ("amd_gpu_health", GPU, 0, "unhealthy", 1),
        ("amd_gpu_prof_tensor_active_percent", GPU, 40, "tensor_activity", 0.4),
        ("gpu_violation_ppt_residency_percentage", GPU, 80, "clock_events", POWER_CAP),
        ("rdma_req_rx_pkt_seq_err", IONIC, 5, "retransmits", 5),
        ("hw_packet_seq_err", DOCA, 5, "retransmits", 5),
        ("node_ethtool_received_prio3_buf_discard", ETH, 5, "discards", 5),
        ("node_network_carrier_down_changes_total", ETH, 5, "link_downs", 5),
        ("node_network_speed_bytes", ETH, 1.25e10, "link_speed", 100),
        ("nvswitch_interface_tc_tx_no_buffer_discard_uc", SWP, 5, "discards", 5),
        ("interfaces_interface_state_counters_in_fcs_errors", GNMI, 5, "link_errors", 5),
        ("PortXmitDataExtended", UFM, 100, "sent_bytes", 400),
        ("symbol_error_counter", UFM, 40, "link_errors", 40),
        ("LinkDownedCounterExtended", UFM, 3, "link_downs", 3),
        ("Effective_BER", NMX, 1.5e-254, "effective_ber", 1.5e-254),
        ("Link_Down", NMX, 3, "link_downs", 3),
    ],
)
def test_a_deployed_name_becomes_a_signal(name, about, raw, signal, value):
    ((*found, _, _, number),) = samples(scrape(f"{name}{{{about[0]}}} {raw}"))
    assert (found, number) == ([signal, about[1]], pytest.approx(value))


def test_a_pods_interface_is_no_nic():
    assert not samples(scrape('node_network_speed_bytes{instance="n1",device="veth1a"} 1e9'))


def test_the_csv_of_ufm_is_read_like_its_text():
    parsed = parse_bytes(
        "timestamp,source_id,tag,node_guid,port_guid,port_num,PortXmitDataExtended,lid\n"
        f"{AT_1400 * 1e6:.0f},0x2c90300f172a0,,0x2c90300f172a0,0x1,2,100,7\n"
    )
    text = scrape(f"PortXmitDataExtended{{{UFM[0]}}} 100 {AT_1400:.7e}")
    assert samples(parsed) == samples(text) == [("sent_bytes", PORT, "", AT_1400, 400)]
    assert "'lid'" in parsed.records.problems[0].cause


def test_a_collectors_address_names_no_switch():
    name = "nvswitch_interface_if_out_octets"
    parsed = scrape(f'{name}{{interface="swp1",instance="otel-1:8889"}} 1')
    assert not samples(parsed) and "net.host.name" in parsed.records.problems[0].cause
    dotted = f'{{"__name__":"{name}","interface":"swp1","net.host.name":"leaf1"}}'
    answer = f'{{"resultType":"vector","result":[{{"metric":{dotted},"value":[1790000000,"1"]}}]}}'
    assert samples(parse_bytes(answer))[0][1] == SWP[1]


def test_dcgms_labels_give_the_clique():
    labels = 'DCGM_FI_DEV_FABRIC_CLUSTER_UUID="ab-01",DCGM_FI_DEV_FABRIC_CLIQUE_ID="7"'
    assert (
        scrape(f"DCGM_FI_DEV_GPU_TEMP{{{GPU[0]},{labels}}} 50").records.gpus[0].clique == "ab-01.7"
    )


def test_what_the_new_signals_warn_of(database, cluster, tmp_path):
    """GPU 1 lowers its PCIe generation as it goes idle, and GPU 4 is of an older model."""
    cables = fixture_text("ibnetdiscover.txt")
    cable = parse_bytes(cables).records.cables[0]
    end = next(each for each in (cable.a, cable.b) if each.kind == "switch")
    lines = []
    for slot in range(40):
        late, time = slot >= 30, f"{(AT_1400 + 30 * slot) * 1000:.0f}"
        for gpu in range(8):
            readings = {
                "PCIE_LINK_GEN": 1 if late and gpu < 2 else 4 if gpu == 4 else 5,
                "GPU_UTIL": 0 if late and gpu == 1 else 100,
                "ROW_REMAP_PENDING": int(gpu == 2),
                "GPU_RECOVERY_ACTION": int(gpu == 3),
            }
            lines += [
                f'DCGM_FI_DEV_{name}{{gpu="{gpu}",hostname="g1",pci_bus_id="1{gpu}:00.0"}} '
                f"{value} {time}\n"
                for name, value in readings.items()
            ]
        gpu = 'gpu="5",hostname="g1"'
        lines.append(f"DCGM_FI_DEV_POWER_USAGE{{{gpu}}} 400 {time}\n")
        for code in (62, 45) if late else ():  # the second hides the first from the gauge
            lines.append(f'DCGM_EXP_XID_ERRORS_COUNT{{{gpu},xid="{code}"}} 1 {time}\n')
        for number in range(1, 9):  # port 2 is a split one, and port 1 loses lanes
            width = 1 if late and number == 1 else 2 if number == 2 else 4
            where = f'component="switch",local_name="far",local_guid="0x99",local_port="{number}"'
            lines.append(f"infiniband_width{{{where}}} {width} {time}\n")
        port = f'node_guid="{end.guid}",port_num="{end.local}"'
        lines.append(f"SymbolErrorCounterExtended{{{port}}} {late * (slot - 29) * 9000} {time}\n")
    (tmp_path / "metrics.prom").write_text("".join(lines))
    (tmp_path / "cables.txt").write_text(cables)
    (tmp_path / "dmesg-g1.txt").write_text(
        "[Mon Sep 21 14:19:00 2026] NVRM: Xid (PCI:0000:16:00): 154, GPU recovery action changed "
        "from 0x0 (None) to 0x2 (Node Reboot Required)\n"
    )
    warnings = diagnose_paths([tmp_path], database, cluster=cluster).report.warnings
    found = {each.root: each.kind for each in warnings}
    link = next(root for root in found if f"{end.owner}:{end.local}" in root)
    assert found == {
        link: "link_errors",
        "gpu/g1/0": "pcie",
        "gpu/g1/2": "gpu_memory",
        **dict.fromkeys(("gpu/g1/3", "gpu/g1/5", "gpu/g1/6"), "gpu_failure"),
        "port/far/1": "link_speed",
    }
