import json

import pytest

from graphsvc.cli.main import main
from graphsvc.fleet.plan import plan
from graphsvc.model.records import GpuRecord, HostRecord, Records
from graphsvc.service.fleet import Fleet
from graphsvc.service.views import Views
from support.topology import Site, job


@pytest.fixture
def site(database, cluster):
    """Three NVL72 racks: a job has 16 trays each of `a` and `b`, and `c` is idle."""
    trays = [(rack, f"{rack}{number:02}") for rack in "abc" for number in range(18)]
    used = [host for rack, host in trays if rack != "c" and int(host[1:]) < 16]
    site = Site(database, cluster)
    site.update(
        site=Records(
            hosts=[HostRecord(host, rack, nvlink_domain=rack) for rack, host in trays],
            gpus=[GpuRecord(host, index) for _, host in trays for index in range(4)],
            jobs=[job(hosts=used, gpus=(0, 1, 2, 3))],
        )
    )
    site.query("MATCH (g:Gpu {cluster: $cluster}) WHERE g.name IS NOT NULL SET g.anomaly_score = 0")
    return site


def spares(site, *roots):
    site.query(
        "UNWIND $roots AS root CREATE (:Incident {cluster: $cluster, name: 'incident/' + root, "
        "root: root, status: 'open', blame: 'hardware'})",
        roots=list(roots),
    )
    report = Fleet(Views(site.database, site.cluster)).spares()
    return report, {domain.name[-1]: domain for domain in report.domains}


def uses(report):
    return [(each.part, each.use) for each in report.replacements]


def test_spare_trays_are_used_up_and_then_the_reserve_rack(site):
    report, domains = spares(site)
    assert [(d.healthy, d.active, d.spare, d.status) for d in domains.values()] == [
        (72, 64, 8, "ok"),
        (72, 64, 8, "ok"),
        (72, 0, 72, "reserve"),
    ]

    report, domains = spares(site, "gpu/a03/1", "gpu/a07/0")
    assert (domains["a"].healthy, domains["a"].usable, domains["a"].can_field_slice) == (
        70,
        64,
        True,
    )
    assert report.at_risk == ["nvlink/a"]
    assert uses(report) == [("gpu/a03/1", "host/a16"), ("gpu/a07/0", "host/a17")]

    report, domains = spares(site, "host/a17", "rack/b")
    assert report.lost == ["nvlink/a", "nvlink/b"]
    assert domains["b"].faulty == 72
    assert dict(uses(report)) == {
        "gpu/a03/1": "nvlink/c",
        "gpu/a07/0": "nvlink/c",
        "host/a17": "nvlink/c",
        "rack/b": None,
    }


def test_gpus_without_telemetry_are_not_spares(site):
    site.query(
        "MATCH (g:Gpu {cluster: $cluster}) WHERE g.name STARTS WITH 'gpu/c0' REMOVE g.anomaly_score"
    )
    report, domains = spares(site)
    assert (domains["c"].unknown, domains["c"].spare, domains["c"].can_field_slice) == (
        40,
        32,
        None,
    )
    assert report.reserve == []


def test_plan_needs_no_database(monkeypatch, capsys):
    monkeypatch.setenv("GRAPHSVC_NEO4J_URI", "no address")
    assert main(["plan", "--gpus", "32768", "--json"]) == 0
    needed = json.loads(capsys.readouterr().out)
    assert (needed["racks"], needed["gpus"]) == (523, 37_656)


def test_plan_rounds_up_exactly():
    assert plan(65, reserve_percent=0).racks == 2
    assert plan(6400, reserve_percent=7).reserve_racks == 7
    assert plan(128, slice_gpus=32).active_racks == 2


@pytest.mark.parametrize(
    "words", ["--gpus 0", "--gpus 8 --slice 73", "--gpus 8 --reserve-percent nan"]
)
def test_plan_refuses_what_cannot_be_built(words, capsys):
    assert main(["plan", *words.split()]) == 2
    assert capsys.readouterr().err.count("\n") == 1
