import re
import tomllib

import pytest

from graphsvc.ingest.metrics.table import METRICS, Metric, name_regex, signals_with
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import ConfigError
from graphsvc.model.records import GpuRecord, HostRecord, NicRecord, PartRef
from support import ROOT
from support.prometheus import samples, scrape

GPU, GPU_LABELS = PartRef("gpu", "n1", "3", "GPU-a"), 'gpu="3",UUID="GPU-a",Hostname="N1.site"'
NIC, NIC_LABELS = PartRef("nic", "n1", "mlx5_0"), 'instance="n1:9100",device="mlx5_0",port="1"'
ETH, ETH_LABELS = PartRef("nic", "n1", "eth2"), 'instance="n1:9100",device="eth2"'
SWP, SWP_LABELS = PartRef("port", "leaf1", "swp3"), 'instance="leaf1",interface="swp3"'
HOST, GUID = PartRef("host", "n1"), "0x00000000000000ab"
AMD, AMD_LABELS = PartRef("gpu", "n1", "3"), 'gpu_id="3",hostname="n1"'
IB_LABELS = 'guid="0xab",port="7",instance="ufm:9315"'
LIGHT = "nvswitch_platform_transceiver_channel_power"

MAPPED = [
    ("DCGM_FI_DEV_GPU_TEMP_CELSIUS", GPU_LABELS, 61, "temperature", GPU, 61),
    ("DCGM_FI_DEV_GPU_UTIL", 'gpu="3",uuid="GPU-a",hostname="n1"', 50, "utilization", GPU, 0.5),
    ("DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", GPU_LABELS, 68, "clock_events", GPU, 68),
    ("DCGM_FI_DEV_THERMAL_VIOLATION", GPU_LABELS, 3e15, "thermal_throttling", GPU, 3e6),
    ("DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_TOTAL", GPU_LABELS, 2, "nvlink_errors", GPU, 2),
    ("graphsvc_gpu_nvlinks_down", GPU_LABELS, 2, "nvlinks_down", GPU, 2),
    ("gpu_clock", AMD_LABELS + ',clock_type="GPU_CLOCK_TYPE_SYSTEM"', 2100, "clock", AMD, 2100),
    ("amd_gpu_clock", AMD_LABELS + ',clock_type="memory"', 900, "memory_clock", AMD, 900),
    ("node_infiniband_rate_bytes_per_second", NIC_LABELS, 5e10, "link_speed", NIC, 400),
    ("node_infiniband_state_id", NIC_LABELS, 1, "link_up", NIC, 0),
    ("node_ethtool_received_prio5_pause_duration", ETH_LABELS, 2e6, "paused_time", ETH, 2),
    ("node_pressure_cpu_waiting_seconds_total", 'instance="n1:9100"', 9, "cpu_pressure", HOST, 9),
    (
        "ipmi_temperature_celsius",
        'instance="n1",name="Inlet Temp"',
        24,
        "inlet_temperature",
        HOST,
        24,
    ),
    (
        "infiniband_switch_port_link_downed_total",
        IB_LABELS,
        3,
        "link_downs",
        PartRef("port", "", "7", GUID),
        3,
    ),
    (
        "infiniband_hca_port_link_downed_total",
        IB_LABELS,
        3,
        "link_downs",
        PartRef("nic", uid=GUID),
        3,
    ),
    ("nvswitch_interface_oper_state", SWP_LABELS, 2, "link_up", SWP, 0),
    ("nvswitch_interface_phy_stats_raw_ber", SWP_LABELS, 1e-7, "raw_ber", SWP, 1e-7),
    (LIGHT, SWP_LABELS + ',direction="rx"', "-Inf", "received_light", SWP, -40),
    ("ifHighSpeed", 'instance="leaf1",ifName="swp3",ifIndex="9"', 400000, "link_speed", SWP, 400),
]


@pytest.mark.parametrize(("name", "labels", "raw", "signal", "part", "value"), MAPPED)
def test_a_metric_becomes_a_signal_of_its_part(name, labels, raw, signal, part, value):
    ((*found, _, _, number),) = samples(scrape(f"{name}{{{labels}}} {raw}"))
    assert (found, number) == ([signal, part], pytest.approx(value))
    assert re.fullmatch(name_regex(), name)


@pytest.mark.parametrize(
    ("name", "labels", "raw"),
    [
        ("DCGM_FI_DEV_MEMORY_TEMP", GPU_LABELS, 9223372036854775794),
        ("DCGM_FI_DEV_MEMORY_TEMP", GPU_LABELS, 0),
        ("DCGM_FI_DEV_PCIE_REPLAY_COUNTER", GPU_LABELS, 2147483634),
        ("DCGM_FI_DEV_POWER_VIOLATION", GPU_LABELS, 140737488355330),
        ("DCGM_FI_DEV_GPU_UTIL", GPU_LABELS, 4294967295),
        ("node_infiniband_symbol_error_total", NIC_LABELS, 65535),
        ("infiniband_switch_port_transmit_wait_total", IB_LABELS, 4294967295),
        ("node_infiniband_state_id", NIC_LABELS, "NaN"),
        ("node_disk_writes_completed_total", 'instance="n1",device="dm-0"', 5),
        ("ipmi_temperature_celsius", 'instance="n1",name="CPU1 Temp"', 70),
    ],
)
def test_what_says_nothing_is_unknown(name, labels, raw):
    parsed = scrape(f"{name}{{{labels}}} {raw}")
    assert (samples(parsed), parsed.counts["series"], parsed.records.problems) == ([], 1, [])


def test_mig_instances_and_jobs_repeat_one_key():
    parsed = scrape(
        f'DCGM_FI_DEV_POWER_USAGE{{{GPU_LABELS},GPU_I_ID="1",hpc_job="7"}} 200\n'
        f'DCGM_FI_DEV_POWER_USAGE{{{GPU_LABELS},GPU_I_ID="2",hpc_job="8"}} 200\n'
    )
    assert len(set(parsed.records.series[0].keys)) == len(parsed.records.gpus) == 1


@pytest.mark.parametrize(
    ("labels", "folder", "host"),
    [
        ('Hostname="nvidia-dcgm-exporter-tl46n",node="n1"', "", "n1"),
        ('Hostname="nvidia-dcgm-exporter-tl46n"', "n1", "n1"),
        ('Hostname="localhost",instance="n1:9400"', "other", "n1"),
        ('instance="10.0.0.7:9400"', "", "10.0.0.7"),
    ],
)
def test_a_real_host_name_beats_a_pod_or_an_address(labels, folder, host):
    parsed = scrape(f'DCGM_FI_DEV_GPU_TEMP{{gpu="0",{labels}}} 50', origin=Origin("f", folder))
    assert parsed.records.gpus[0].host == host


def test_labels_give_one_record_a_device():
    records = scrape(
        f'DCGM_FI_DEV_GPU_TEMP{{{GPU_LABELS},instance="10.0.0.7:9400"}} 50\n'
        f'graphsvc_gpu_info{{{GPU_LABELS},pci_bus_id="00000000:1B:00.0",modelName="H100",'
        'serial="9",driver="580",vbios="96",clique="c.1"} 1\n'
        f'node_infiniband_info{{{NIC_LABELS},firmware_version="28",hca_type="MT4129"}} 1\n'
        'graphsvc_nic_info{Hostname="n1",device="mlx5_0",netdev="eth2",node_guid="0:ab"} 1\n'
        f"node_ethtool_received_prio3_pause{{{ETH_LABELS}}} 1\n"
    ).records
    facts = {"model": "H100", "driver": "580", "firmware": "96", "serial": "9"}
    assert records.gpus == [GpuRecord("n1", 3, "GPU-a", "0000:1b:00", "c.1", facts=facts)]
    facts = {"model": "MT4129", "firmware": "28"}
    assert records.nics == [NicRecord("n1", "mlx5_0", "eth2", (GUID,), facts=facts)]
    assert records.hosts == [HostRecord("n1", aliases=("10.0.0.7",))]


def test_storage_is_added_up_for_each_export_or_file_system():
    nfs = 'node_mountstats_nfs_operations_requests_total{instance="n1",job="%s",export="s:/a",operation="%s"} 2\n'  # noqa: E501
    lustre = 'lustre_client_export_milliseconds_total{nid="n1@o2ib",target="fs-%s",name="open",units="usecs"} 2e6\n'  # noqa: E501
    text = "".join(nfs % each for each in (("a", "READ"), ("a", "WRITE"), ("twice", "READ")))
    assert samples(scrape(text + lustre % "MDT0000" + lustre % "MDT0001")) == [
        ("storage_requests", HOST, "s:/a", None, 4),
        ("storage_wait", HOST, "fs", None, 4),
    ]


def test_both_infiniband_exporters_give_each_cable_once():
    treydock = (
        'infiniband_switch_uplink_info{guid="0xab",port="7",switch="leaf1",uplink="n1 mlx5_0",'
        'uplink_guid="0xcd",uplink_port="1",uplink_type="CA"} 1\n'
        'infiniband_hca_uplink_info{guid="0xcd",port="1",hca="n1 mlx5_0",uplink="leaf1",'
        'uplink_guid="0xab",uplink_port="7",uplink_type="SW"} 1\n'
    )
    guilbaults = (
        'infiniband_portrcvdata_total{component="switch",local_guid="0xab",local_port="7",'
        'local_name="MF0;leaf1:MQM9700/U1",remote_guid="0xcd",remote_name="n1 mlx5_0",'
        'remote_port="1"} 10\n'
    )
    for text in (treydock, guilbaults):
        (cable,) = scrape(text).records.cables
        assert cable.a[:4] == ("switch", "leaf1", "7", GUID)
        assert cable.b[:3] == ("nic", "n1", "mlx5_0")
    assert samples(scrape(guilbaults))[0][-1] == 40


def test_the_documented_mappings_work():
    page = (ROOT / "docs" / "metrics.md").read_text()
    tables = tomllib.loads("\n".join(re.findall(r"```toml\n(.*?)```", page, re.S)))
    extra = [Metric(**table) for table in tables["metrics"]]
    parsed = scrape(
        'gnmic_in_octets{interface_name="swp3",source="leaf1:57400",instance="collector"} 8\n'
        'gnmic_pfc_3_rx_pkts{interface_name="swp3",source="leaf1"} 7\n'
        'idrac_sensors_temperature{server="n1",instance="bmc",name="System Inlet Temp"} 22\n'
        'redfish_chassis_fan_rpm{server="n1",fan="2"} 9000\n'
        'cdu_flow_litres_per_minute{instance="n1"} 12\n',
        extra,
    )
    assert samples(parsed) == [
        ("coolant_flow", HOST, "", None, 12),
        ("fan_speed", HOST, "2", None, 9000),
        ("inlet_temperature", HOST, "", None, 22),
        ("pauses_received", SWP, "3", None, 7),
        ("received_bytes", SWP, "", None, 8),
    ]
    assert signals_with(extra)["coolant_flow"].bad == "low"
    assert all(f"`{row.signal}`" in page for row in METRICS if row.signal)


def test_a_users_row_replaces_the_built_in_one():
    row = Metric("DCGM_FI_DEV_GPU_UTIL", "gpu", "utilization")
    assert samples(scrape(f"{row.name}{{{GPU_LABELS}}} 0.5", [row]))[0][-1] == 0.5


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"part": "fan"}, "part must be one of"),
        ({"name": "a("}, "not a regular expression"),
        ({"signal": "fan_speed"}, "a gpu has no fan_speed"),
        ({"signal": "mine"}, "needs counter"),
        ({"counter": True}, "clock is a gauge"),
        ({"scale": "2"}, "scale must be a number"),
        ({"lane": [1]}, "lane must be the name of a label"),
        ({"where": {"a": 1}}, "not a regular expression"),
    ],
)
def test_a_wrong_row_says_what_is_wrong(fields, message):
    with pytest.raises(ConfigError, match=message):
        Metric(**{"name": "m", "part": "gpu", "signal": "clock"} | fields)


def test_blackwell_s_nvlink_counters_add_up_and_a_lost_gpu_has_no_telemetry():
    parsed = scrape(
        'DCGM_FI_DEV_NVLINK_COUNT_RX_ERRORS{Hostname="n1",gpu="0"} 3\n'
        'DCGM_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS{Hostname="n1",gpu="0"} 2\n'
        'graphsvc_gpu_up{Hostname="n1",gpu="1",UUID="GPU-1"} 0\n'
    )
    assert [(signal, lane, value) for signal, _, lane, _, value in samples(parsed)] == [
        ("nvlink_errors", "link_recovery_events", 2),
        ("nvlink_errors", "rx_errors", 3),
    ]
    assert sorted(gpu.index for gpu in parsed.records.gpus) == [0, 1]
