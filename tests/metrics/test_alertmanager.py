import json

import pytest

from graphsvc.ingest import read
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.metrics.labels import part_from_labels
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef

GUID = "0x00000000000000ab"
# The fingerprint is the one that Prometheus' Go model gives these labels.
ALERT = {
    "labels": {"name": "garland, briggs", "fear": "love is not enough"},
    "annotations": {"summary": "hot"},
    "startsAt": "2026-09-21T14:17:00Z",
    "endsAt": "2026-09-21T14:18:00Z",
}
FINGERPRINT = f"{5799056148416392346:016x}"


def records_of(text):
    return read.parse(document_from_bytes(text.encode(), Origin("alerts"))).records


@pytest.mark.parametrize(
    ("labels", "part"),
    [
        ({"Hostname": "n1", "gpu": "3", "hpc_job": "7"}, PartRef("gpu", "n1", "3")),
        ({"UUID": "GPU-a"}, PartRef("gpu", uid="GPU-a")),
        ({"instance": "n1:9100", "device": "mlx5_3", "port": "1"}, PartRef("nic", "n1", "mlx5_3")),
        ({"instance": "n1:9100", "device": "eth4"}, PartRef("nic", "n1", "eth4")),
        ({"instance": "n1:9100", "device": "nvme1n1"}, PartRef("disk", "n1", "nvme1n1")),
        ({"instance": "n1:9100", "device": "tmpfs"}, PartRef("host", "n1")),
        ({"instance": "ufm:9315", "guid": "0xab", "port": "8"}, PartRef("port", "", "8", GUID)),
        ({"instance": "ufm:9315", "guid": "0xab"}, PartRef("switch", uid=GUID)),
        ({"instance": "leaf1", "interface": "swp2"}, PartRef("port", "leaf1", "swp2")),
        ({"switch": "leaf1"}, PartRef("switch", "leaf1")),
        ({"slurm_job_id": "7", "instance": "login:8080"}, PartRef("job", "7")),
        ({"instance": "n1:9100", "rack": "r1", "port": "443"}, PartRef("host", "n1")),
        ({"rack": "r1"}, PartRef("rack", "r1")),
        ({"job": "node", "gpu": ""}, None),
    ],
)
def test_labels_name_the_smallest_part(labels, part):
    assert part_from_labels(labels) == part


def test_a_payload_a_list_of_payloads_and_the_api_agree():
    payload = {"status": "firing", "alerts": [ALERT]}
    from_api = [ALERT | {"status": {"state": "active"}}]
    for text in (json.dumps(payload, indent=1), json.dumps(from_api), json.dumps([payload])):
        (alert,) = records_of(text).alerts
        assert (alert.fingerprint, alert.start, alert.summary) == (FINGERPRINT, 1790000220, "hot")
        assert (alert.firing, alert.end) == (True, None)


def test_each_alert_has_its_own_status_and_torn_lines_are_reported():
    resolved = {
        "status": "firing",
        "truncatedAlerts": 2,
        "alerts": [ALERT | {"status": "resolved"}],
    }
    records = records_of(f'{json.dumps(resolved)}\n{{"alerts": [{{"lab\n')
    assert [(alert.firing, alert.end) for alert in records.alerts] == [(False, 1790000280)]
    assert [problem.line for problem in records.problems] == [1, 2]


def test_nothing_usable_is_an_error():
    with pytest.raises(InputError, match="not valid JSON"):
        records_of('{"alerts": [{"lab')
