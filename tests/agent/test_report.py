"""What the agent sends, as the service reads it."""

import json

import pytest

from graphsvc.agent.node import Node
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.hosts.agent_report import ReportParser
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError
from support.agent_host import LOST, ReplayedDriver, write_sysfs

ORIGIN = Origin("report.json")
XID = {"kind": "xid", "time": 1.7e9, "gpu": 3, "uuid": "GPU-3", "code": 79, "text": "Xid 79"}
REPORT = {"host": "n012", "time": 1.7e9, "metrics": "", "events": [XID]}


def test_a_report_becomes_timed_series_devices_and_events(monkeypatch, tmp_path):
    driver = ReplayedDriver(monkeypatch, gpus=2)
    node = Node("N012.example.org", write_sysfs(tmp_path))
    node.report()
    driver.calls[1] = dict.fromkeys(driver.calls[1], LOST)
    report = node.report()
    node.stopping.set()

    parsed = parse(document_from_bytes(json.dumps(report).encode(), ORIGIN))
    records = parsed.records
    assert (parsed.format, records.problems) == ("agent-report", [])
    assert {time for batch in records.series for time in batch.times} == {report["time"]}
    first = {batch.signal: batch.values[0, 0] for batch in records.series}
    assert (first["clock"], first["power_limit"], first["link_speed"]) == (1980, 700, 400)
    gpu = next(gpu for gpu in records.gpus if gpu.index == 0)
    assert (gpu.host, gpu.pci, gpu.facts["driver"]) == ("n012", "0000:00:06", "580.178.04")
    nic = next(nic for nic in records.nics if nic.device == "mlx5_0")
    assert (nic.netdev, nic.guids) == ("ib0", ("0x0c42a10300112230", "0x0c42a10300112231"))
    [event] = records.events
    assert (event.kind, event.part[:3]) == ("gpu_lost", ("gpu", "n012", "1"))


@pytest.mark.parametrize(
    ("key", "value"),
    [("host", " "), ("host", "a/b"), ("time", None), ("time", True), ("metrics", 1), ("events", 1)],
)
def test_a_malformed_report_names_the_file_and_the_key(key, value):
    with pytest.raises(InputError, match=f"report.json: .*`{key}`"):
        ReportParser().parse(REPORT | {key: value}, ORIGIN)


def test_bad_events_and_bad_metrics_cost_only_themselves():
    events = [None, XID | {"code": None}, XID | {"kind": []}, XID | {"gpu": -1}, XID]
    records = ReportParser().parse(REPORT | {"metrics": "torn{", "events": events}, ORIGIN).records
    assert [(event.code, event.time, event.part.uid) for event in records.events] == [
        (79, 1.7e9, "GPU-3")
    ]
    assert len(records.problems) == 5
