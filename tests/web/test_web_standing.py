"""What the pages say of a part that looks bad and is not the cause, and of a job that is over."""

import uuid

import pytest

from graphsvc.graph.findings import FindingStore
from graphsvc.model.findings import Finding
from graphsvc.model.records import CableEnd
from graphsvc.model.report import Alternative
from support.action_site import ActionSite
from support.api import Api, app_of
from support.topology import cable, job
from support.web import page, pushed_cluster

CAUSE, DECOY, BYSTANDER = "gpu/n5/1", "gpu/n1/0", "gpu/n2/0"


@pytest.fixture(scope="module")
def web(database, tmp_path_factory):
    """Job 1's rank 3 is blamed, and its rank 0 has the higher score. Job 4 has failed."""
    cluster, folder = f"test-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("standing")
    with pushed_cluster(database, cluster, folder / "data") as service:
        site = ActionSite(database, cluster, folder)
        switch = CableEnd("switch", "leaf9", "1", "0xfc6a1c0300a1b2c0")
        adapter = CableEnd("nic", "n9", "mlx5_0", "0x0002c90300d4e5f6")
        site._hardware.cables.append(cable(switch, adapter))
        site.fault(CAUSE, "gpu_thermal", state="slow")
        site.faults[0].ranks = [3]
        site.faults[0].alternatives = [Alternative(DECOY, 0.0, "it predates the slowdown")]
        site.jobs["4"] = job("4", ("n4", "n8"), status="failed", end=site.now + 5)
        site.tick()
        scores = {CAUSE: 0.9, DECOY: 0.98, BYSTANDER: 0.7}
        findings = [Finding(p, "clock", "cause", site.now, "it fell", s) for p, s in scores.items()]
        FindingStore(database, cluster, site.now).save(findings, set(scores), site.now)
        yield Api(app_of(service))


def test_the_blamed_rank_comes_before_one_with_a_higher_score(web):
    shown = page(web, "/job", id="1")
    assert "Stand out: rank 3 on n5 0.9 · blamed Ruled out: rank 0 on n1" in shown.text
    marked = shown.spec("rank-map")
    assert (marked["odd"], marked["blamed"], marked["cleared"]) == ([3], [3], [0])
    assert shown.text.index(f"{CAUSE} cause") < shown.text.index(f"{DECOY} ruled out")


@pytest.mark.parametrize(
    ("part", "badge", "role"),
    [(CAUSE, "cause", "root"), (DECOY, "ruled out", "symptom"), (BYSTANDER, "anomaly", "symptom")],
)
def test_only_what_a_verdict_blames_is_called_the_cause(web, part, badge, role):
    shown = page(web, "/part", name=part)
    assert f"UTC {badge} It fell" in shown.text
    assert shown.spec("part-graph")["nodes"][0]["role"] == role
    assert ("it predates the slowdown" in shown.text) == (part == DECOY)


def test_a_failed_jobs_rank_leads_to_its_gpu(web):
    shown = page(web, "/part", name="rank/4/3")
    assert "Ran ongpu/n8/1" in shown.text and "depended on it Job 4" in shown.text
    assert "/part?name=gpu/n8/1" in [link["href"] for link in shown.all("a")]


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("spine0:1", "Port spine0/1"),
        ("SPINE0.example.org port 1", "Port spine0/1"),
        ("spine0[1]", "Port spine0/1"),
        ("MF0;leaf1:MQM9700/U1", "Switch leaf1"),
        ("n3 mlx5_0", "NIC n3/mlx5_0"),
        ("S-fc6a1c0300a1b2c0", "Switch leaf9"),
        ('"H-0002c90300d4e5f6"[1](2c90300d4e5f6)', "NIC n9/mlx5_0"),
        ("0002:C903:00D4:E5F6", "NIC n9/mlx5_0"),
        ("0x2c90300d4e5f6", "NIC n9/mlx5_0"),
        ("n3 GPU1", "GPU n3/1"),
        ("spine0:0 – leaf0:90", "Cable leaf0:90 – spine0:0"),
    ],
)
def test_search_opens_a_part_as_tools_and_people_write_it(web, text, heading):
    assert heading in page(web, "/search", q=text).text
