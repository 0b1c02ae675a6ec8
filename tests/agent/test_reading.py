import threading
import time

import pynvml
import pytest
from prometheus_client.parser import text_string_to_metric_families

from graphsvc.agent.gpu_fields import COUNTERS, GAUGES
from graphsvc.agent.node import Node
from graphsvc.cli.main import main
from support.agent_host import LOST, UUID, ReplayedDriver, write_sysfs


@pytest.fixture
def driver(monkeypatch):
    return ReplayedDriver(monkeypatch, gpus=2)


@pytest.fixture
def node(driver, tmp_path):
    node = Node("n012", write_sysfs(tmp_path), patience=2)
    yield node
    node.stopping.set()


def samples(report, **labels):
    """By name, as an independent parser reads them. It adds `_total` to a counter without one."""
    return {
        sample.name.removesuffix("_total"): sample
        for family in text_string_to_metric_families(report["metrics"])
        for sample in family.samples
        if labels.items() <= sample.labels.items()
    }


def values(report, **labels):
    return {name: sample.value for name, sample in samples(report, **labels).items()}


def test_a_real_h100_is_reported_in_dcgm_exporters_units(node):
    report = node.report()
    gpu = values(report, gpu="0")
    assert set(GAUGES | COUNTERS) <= set(gpu)
    assert {
        "DCGM_FI_DEV_SM_CLOCK": 1980,
        "DCGM_FI_DEV_MEM_CLOCK": 2619,
        "DCGM_FI_DEV_GPU_TEMP": 33,
        "DCGM_FI_DEV_MEMORY_TEMP": 35,
        "DCGM_FI_DEV_POWER_USAGE": 121.635,
        "DCGM_FI_DEV_ENFORCED_POWER_LIMIT": 700,
        "DCGM_FI_DEV_CLOCKS_EVENT_REASONS": 1,
        "DCGM_FI_DEV_PCIE_LINK_WIDTH": 16,
    }.items() <= gpu.items()
    assert not [name for name in gpu if "nvlink" in name.lower()]
    assert samples(report, gpu="0")["graphsvc_gpu_info"].labels == {
        "gpu": "0",
        "UUID": UUID[:-1] + "0",
        "pci_bus_id": "00000000:00:06.0",
        "modelName": "NVIDIA H100 80GB HBM3",
        "Hostname": "n012",
        "serial": "1650000000000",
        "driver": "580.178.04",
        "vbios": "96.00.DA.00.0C",
        "clique": "",
    }


def test_the_drivers_reserve_is_not_memory_in_use(node):
    assert values(node.report(), gpu="0")["DCGM_FI_DEV_FB_USED"] == 0


def test_an_unsupported_field_is_left_out_and_an_old_driver_still_gives_reasons(node, driver):
    del driver.calls[0]["nvmlDeviceGetRemappedRows()"]
    missing = {"code": pynvml.NVML_ERROR_FUNCTION_NOT_FOUND}
    driver.calls[0]["nvmlDeviceGetCurrentClocksEventReasons()"] = missing
    gpu = values(node.report(), gpu="0")
    assert "DCGM_FI_DEV_ROW_REMAP_FAILURE" not in gpu
    assert gpu["DCGM_FI_DEV_CLOCKS_EVENT_REASONS"] == 1


def test_a_gpu_on_a_fabric_names_its_clique(node, driver):
    fabric = driver.calls[1]["nvmlDeviceGetGpuFabricInfoV()"]["value"]
    fabric.update(clusterUuid=list(range(16)), cliqueId=32766, state=3)
    info = samples(node.report(), gpu="1")["graphsvc_gpu_info"]
    assert info.labels["clique"] == "00010203-0405-0607-0809-0a0b0c0d0e0f.32766"


def test_links_count_as_down_only_on_a_gpu_that_has_had_one_up(node, driver):
    for link in range(18):
        driver.calls[0][f"nvmlDeviceGetNvLinkState({link})"] = {"value": 1}
        driver.calls[0][f"nvmlDeviceGetNvLinkErrorCounter({link},0)"] = {"value": 2}
        driver.calls[1][f"nvmlDeviceGetNvLinkState({link})"] = {"value": 0}
    assert "graphsvc_gpu_nvlinks_down" not in values(node.report(), gpu="1")
    driver.calls[0]["nvmlDeviceGetNvLinkState(5)"] = {"value": 0}
    del driver.calls[0]["nvmlDeviceGetNvLinkErrorCounter(5,0)"]
    gpu = values(node.report(), gpu="0")
    assert gpu["graphsvc_gpu_nvlinks_down"] == 1
    assert gpu["DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL"] == 36


def test_a_lost_gpu_is_told_once_by_the_name_it_had(node, driver):
    node.report()
    driver.calls[1] = dict.fromkeys(driver.calls[1], LOST)
    report = node.report()
    [event] = report["events"]
    assert (event["kind"], event["gpu"], event["uuid"]) == ("gpu_lost", 1, UUID[:-1] + "1")
    assert values(report, gpu="1") == {"graphsvc_gpu_up": 0, "DCGM_FI_DEV_XID_ERRORS": 0}
    assert values(report, gpu="0")["graphsvc_gpu_up"] == 1
    assert node.report()["events"] == []


def test_a_hung_gpu_is_asked_once_and_is_unknown_rather_than_lost(node, driver):
    released, asked = threading.Event(), []

    def hang():
        asked.append(True)
        released.wait()
        return 100_000

    driver.calls[0]["nvmlDeviceGetPowerUsage()"] = hang
    for report in (node.report(), node.report()):
        assert [values(report, gpu=gpu)["graphsvc_gpu_up"] for gpu in "01"] == [0, 1]
        assert report["events"] == []
    assert len(asked) == 1
    released.set()
    assert any(
        values(node.report(), gpu="0").get("DCGM_FI_DEV_POWER_USAGE") == 100 for _ in range(500)
    )


def test_a_burst_of_xids_is_one_event_for_each_code(node, driver):
    node.report()
    for code in (13, 13, 13, 79, 79):
        driver.xids[1].put(code)
    while not driver.xids[1].empty():
        time.sleep(0.01)
    report = node.report()
    assert [(e["kind"], e["gpu"], e["code"]) for e in report["events"]] == [
        ("xid", 1, 13),
        ("xid", 1, 79),
    ]
    assert [values(report, gpu=gpu)["DCGM_FI_DEV_XID_ERRORS"] for gpu in "01"] == [0, 79]


def test_nics_are_reported_as_node_exporter_would(node):
    report = node.report()
    assert values(report, device="mlx5_0", port="1") == {
        "node_infiniband_port_data_transmitted_bytes": float(2**64 - 4),
        "node_infiniband_symbol_error": 7,
        "node_infiniband_state_id": 4,
        "node_infiniband_physical_state_id": 5,
        "node_infiniband_rate_bytes_per_second": 50e9,
    }
    assert values(report, device="rocep9s0")["node_infiniband_rp_cnp_packets_handled"] == 12
    identities = [samples(report, device=d)["graphsvc_nic_info"] for d in ("mlx5_0", "rocep9s0")]
    assert [(one.labels["netdev"], one.labels["port_guid"]) for one in identities] == [
        ("ib0", "0x0c42a10300112231"),
        ("enp9s0", ""),
    ]


def test_any_host_name_stays_text(tmp_path, capsys):
    name = 'a"b\\c\nd'
    sysfs = str(write_sysfs(tmp_path))
    assert main(["agent", "--once", "--no-gpus", "--sysfs", sysfs, "--name", name]) == 0
    assert values({"metrics": capsys.readouterr().out}, Hostname=name)["graphsvc_nic_info"] == 1


def test_no_driver_gives_one_clear_line(monkeypatch, capsys):
    def absent():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", absent)
    assert main(["agent", "--once", "--sysfs", "."]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "NVIDIA driver cannot be used" in line
