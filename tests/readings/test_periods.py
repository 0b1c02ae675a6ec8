"""Questions about a period that has passed."""

from dataclasses import replace

import pytest

from graphsvc.diagnosis.walks import Walks
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import CableEnd, HostRecord, Records
from graphsvc.service.views import Views, dependents
from support.api import Api, app_of
from support.live_cluster import JOB, live_cluster
from support.topology import Site, cable, job, port, rails


def test_dependents_follow_each_attempt_and_a_moved_cable(database, cluster, monkeypatch):
    """Job 1 runs on a and b, and is requeued onto b and c. Then a's cable goes to another port."""
    site, wiring = Site(database, cluster), rails(("a", "b", "c"))
    first = job("1", ("a", "b"), start=100.0)
    site.update(150.0, site=wiring, jobs=Records(jobs=[first]))
    jobs = [
        replace(first, status="requeued", end=200.0),
        job("1", ("b", "c"), start=300.0),
        job("2", ("a",), "completed", 400.0, end=500.0),
        job("3", ("a", "c"), start=600.0),
    ]
    site.update(650.0, site=wiring, jobs=Records(jobs=jobs))
    nic = CableEnd("nic", "a", "mlx5_0")
    moved = [cable(nic, port("leaf0", 7)) if each.a == nic else each for each in wiring.cables]
    site.update(700.0, site=replace(wiring, cables=moved), jobs=Records(jobs=jobs))
    site.query("MATCH (c:Cluster {cluster: $cluster}) SET c.at = 900.0")
    views = Views(database, cluster)

    def stays(part, *period):
        return [(d.job.id, d.attempt, d.since, d.until) for d in views.dependents(part, *period)]

    assert stays("host/a", 0) == [("1", 1, 100, 200), ("2", 1, 400, 500), ("3", 1, 600, 900)]
    assert stays("gpu/b/1", 150, 350) == [("1", 1, 150, 200), ("1", 2, 300, 350)]
    assert stays("host/a", 200, 399) == stays("host/a", 950) == []
    assert stays("port/leaf0/0", 0) == [("1", 1, 100, 200), ("3", 1, 600, 700)]
    assert stays("port/leaf0/7", 0) == [("3", 1, 700, 900)]
    assert views.dependents("host/b", 0, 150)[0].ranks == [2, 3]
    on_a = [[each.id for each in views.jobs_on(["host/a"], at)["host/a"]] for at in (450, None)]
    assert on_a == [["2"], ["3"]]
    assert [each.id for each in views.jobs(order_by="start", min_gpus=3).items] == ["3", "1"]
    with pytest.raises(InputError, match="ends before"):
        views.dependents("host/a", 500, 400)
    monkeypatch.setattr(dependents, "MOST_WALKS", 1)
    with pytest.raises(LimitError, match="shorter"):
        views.dependents("host/b", 0)


def test_a_past_incident_has_series_after_they_have_left_the_window(database, cluster, tmp_path):
    with live_cluster(database, cluster, tmp_path, window_s=600, history=20) as live:
        incident = live.break_cable()
        live.mend()
        live.site.backfill(live.service, 24)
        api = Api(app_of(live.service))
        asked = api.ask(
            """query ($id: String!, $job: String) {
              incident(id: $id) {
                rootPart { series(signals: ["link_errors"]) { values } }
                errors: partSeries(signals: ["link_errors"]) { part values }
                steps: partSeries(part: $job, signals: ["step_time_s"]) { values }
              }
              incidentsByRoot { root count open }
            }""",
            id=incident.id,
            job=f"job/{JOB}",
        )
        too_long = '{ part(name: "host/n0001") { pastSeries(since: 0, until: 7201) { part } } }'
        assert api.refusal(too_long).startswith("LIMIT_EXCEEDED")

    def highest(series):
        return max(value or 0 for each in series for value in each["values"])

    found = asked["incident"]
    assert highest(found["rootPart"]["series"]) == 0 < highest(found["errors"])
    assert len(found["errors"]) == 2
    assert all(each["values"][2] == each["values"][-2] == 0 for each in found["errors"])
    assert highest(found["steps"]) > 1.5 * found["steps"][0]["values"][0]
    assert asked["incidentsByRoot"] == [{"root": incident.root, "count": 1, "open": 0}]


def test_a_moved_host_counts_for_one_rack_at_a_time(database, cluster):
    site, jobs = Site(database, cluster), Records(jobs=[job("1", ("a",))])
    for now, rack in ((150.0, "r1"), (500.0, "r2")):
        racks = Records(hosts=[HostRecord("a", rack), HostRecord("b", "r1")])
        site.update(now, site=rails(), racks=racks, jobs=jobs)
    site.query("MATCH (c:Cluster {cluster: $cluster}) SET c.at = 900.0")

    for at, rack in ((300.0, "rack/r1"), (700.0, "rack/r2")):
        walks = Walks(database, cluster, at, {"1": at})
        assert list(walks.part_exposure(["rack/r1", "rack/r2"])) == [rack]
        assert walks.surroundings(["gpu/a/0"])["gpu/a/0"].rack == rack
        assert walks.identities(["gpu/a/0"])["gpu/a/0"]["rack"] == rack
    stays = [Views(database, cluster).dependents(f"rack/{each}", 0) for each in ("r1", "r2")]
    assert [(stay.since, stay.until) for (stay,) in stays] == [(100, 500), (500, 900)]
