import shutil
from dataclasses import replace

import pytest

from graphsvc.model.errors import NotFoundError
from graphsvc.service.fleet import Fleet
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.stores.capture import capture
from graphsvc.service.views import Views
from graphsvc.sim import Fault, JobSpec, demo_scenario
from support.live_cluster import JOB, live_cluster


@pytest.fixture
def live(database, cluster, tmp_path):
    with live_cluster(database, cluster, tmp_path, gpus=32) as live:
        yield live


def views_of(live):
    return Views(live.database, live.config.cluster, live.service)


def hot_gpu():
    return Fault("gpu_thermal", job=JOB, near="gpu/n0001/3")


def test_a_six_hour_fault_is_one_incident_across_a_restart(live):
    incident = live.break_cable()
    began = live.now
    for minutes in range(0, 360, 15):
        if minutes == 180:
            live.restart(away=4)
        report = live.site.backfill(live.service, 30).report
        assert [(each.id, each.root) for each in report.incidents] == [(incident.id, incident.root)]
    assert live.now - began > 6 * 3600
    stored = views_of(live).incident(incident.id)
    assert stored.since == incident.since
    assert stored.gpu_hours_lost == pytest.approx(24 * 6 / 2, rel=0.15)
    live.mend()
    assert live.changes == [("opened", incident.id), ("resolved", incident.id)]
    for chart in views_of(live).evidence_series([incident.id])[incident.id]:
        assert len(chart.times) <= 240
        assert chart.times[0] < stored.since and chart.times[-1] > live.now - 120


@pytest.mark.parametrize(
    "fault", [replace(hot_gpu(), severity=0.6), Fault("cooling", 0.6, job=JOB)], ids=["GPU", "rack"]
)
def test_a_fault_that_outlasts_the_window_and_mends_keeps_its_story(
    database, cluster, tmp_path, fault
):
    with live_cluster(database, cluster, tmp_path, gpus=32, window_s=900) as live:
        incident = live.start(fault)
        for _ in range(8):
            live.site.backfill(live.service, 5)
        live.restart()
        (slowdown,) = [job.slowdown for job in live.advance().report.jobs if job.id == JOB]
        live.mend()
        live.advance(4)

        (stored,) = views_of(live).incidents().items
        fleet = Fleet(views_of(live))
        (loss,) = [each for each in fleet.goodput().losses if each.incident]

        assert live.changes == [("opened", incident.id), ("resolved", incident.id)]
        assert (stored.root, stored.kind, stored.status) == (incident.root, fault.name, "resolved")
        assert stored.victims[0].slowdown == pytest.approx(slowdown, abs=0.05)
        assert f"{stored.victims[0].slowdown:.1f}× slower" in stored.summary
        assert stored.gpu_hours_lost == pytest.approx(loss.gpu_hours, abs=0.01)
        assert fleet.reliability().faults.count == 1
        assert not fleet.spares().lost
        pace, *culprits = views_of(live).evidence_series([stored.id])[stored.id]
        assert pace.times[0] < stored.since < stored.until < pace.times[-1]
        assert pace.values[-1] == pytest.approx(pace.values[0], rel=0.05)
        assert max(pace.values) > 0.9 * slowdown * pace.values[0]
        assert culprits and all(each.times[-1] > stored.until for each in culprits)


def test_a_fault_that_returns_soon_reopens_its_incident(live):
    incident = live.start(hot_gpu())
    live.advance(2)
    live.mend()
    live.restart()
    live.advance(4)
    assert live.start(hot_gpu()).id == incident.id
    changes = [change for change, _ in live.changes if change != "revised"]
    assert changes == ["opened", "resolved", "reopened"]
    assert [each.id for each in views_of(live).incidents().items] == [incident.id]


def test_an_incident_resolved_by_hand_reopens_only_while_its_cause_lasts(live):
    incident = live.break_cable()
    views_of(live).annotate(incident.id, "ada", "reseated it")
    views_of(live).resolve(incident.id, "ada")
    live.advance()
    stored = views_of(live).incident(incident.id)
    assert (stored.status, stored.notes[0].text) == ("open", "reseated it")
    assert live.changes[-1] == ("reopened", incident.id)


def test_sources_that_are_away_after_a_restart_erase_nothing(live):
    incident = live.break_cable()
    live.advance(2)
    (before,) = [c for c in views_of(live).clusters() if c.name == live.config.cluster]
    shutil.rmtree(live.site.folder)
    live.restart()
    for minutes in (0.5, 2, 5, 15, 45, 100):
        report = live.service.tick(live.now + 60 * minutes).report
        assert [(each.id, each.root) for each in report.incidents] == [(incident.id, incident.root)]
        assert any("source simulator is failing" in spot for spot in report.blind_spots)
    (after,) = [c for c in views_of(live).clusters() if c.name == live.config.cluster]
    assert replace(after, at=None) == replace(before, at=None)
    assert (views_of(live).job(JOB).end, views_of(live).job(JOB).state) == (None, "unknown")


def test_a_cause_is_not_unsaid_while_its_telemetry_is_away(live):
    incident = live.break_cable()
    live.advance(4)
    for _ in range(8):
        for _ in range(5):
            live.site.step(live.service, scrape=False)
        report = live.service.tick(live.now).report
        assert [(each.id, each.root) for each in report.incidents] == [(incident.id, incident.root)]
    live.advance(3)
    assert live.changes == [("opened", incident.id)]


def test_the_past_is_diagnosed_and_captured_and_the_present_is_left_alone(live, database, tmp_path):
    healthy = live.now
    incident = live.break_cable()
    live.advance(4)
    slow = live.now
    live.mend()
    live.restart()
    live.advance(4)
    scores = "MATCH (p:Part {cluster: $cluster}) RETURN p.name, p.anomaly_score ORDER BY p.name"
    before = database.run(scores, {"cluster": live.config.cluster})

    (found,) = live.service.diagnose(JOB, slow).incidents
    assert (found.root, bool(found.alerts)) == (incident.root, True)
    assert live.service.diagnose(JOB, healthy).jobs[0].state == "healthy"
    assert database.run(scores, {"cluster": live.config.cluster}) == before
    with pytest.raises(NotFoundError, match="was not running"):
        live.service.diagnose(JOB, healthy - 86_400)

    assert capture(live.config, JOB, slow, tmp_path / "saved", live.data) == []
    name = f"{live.config.cluster}-saved"
    report = diagnose_paths([tmp_path / "saved"], database, cluster=name, job=JOB).report
    assert (report.at, report.problems) == (slow, [])
    assert [(each.root, bool(each.alerts)) for each in report.incidents] == [(incident.root, True)]


def test_what_is_past_its_retention_goes(database, cluster, tmp_path):
    def count(label):
        query = f"MATCH (n:{label} {{cluster: $cluster}}) WHERE n.name IS NOT NULL RETURN n.name"
        return len(database.run(query, {"cluster": cluster}))

    def diagnose_after(days):
        live.service._timekeeper.accept(live.now + days * 86_400)  # it is no jump of the clock
        live.service.tick(live.now + days * 86_400)

    scenario = replace(demo_scenario(32), faults=[])
    retention = {"graph_days": 1, "incident_days": 3, "sample_days": 1}
    with live_cluster(database, cluster, tmp_path, scenario=scenario, retention=retention) as live:
        live.break_cable()
        live.mend()
        live.advance(4)
        diagnose_after(days=2)
        assert (count("Incident"), bool(count("Finding"))) == (1, True)
        assert list(live.data.glob("series/*/*")) == []
        diagnose_after(days=4)
        diagnose_after(days=6)
        assert (count("Incident"), count("Finding"), count("Gpu")) == (0, 0, 32)


def test_a_failing_listener_stops_nothing(live):
    heard = []
    live.service.listen(lambda *_: 1 / 0)
    live.service.listen(lambda _, incident: heard.append(incident.id))
    incident = live.break_cable()
    assert (heard, live.service.not_ready()) == ([incident.id], None)


def test_a_job_that_could_not_push_while_the_service_was_away_has_not_hung(
    database, cluster, tmp_path
):
    scenario = replace(demo_scenario(32), faults=[], jobs=[JobSpec(JOB, 32, logs=False)])
    with live_cluster(database, cluster, tmp_path, scenario=scenario) as live:
        live.restart(away=20)
        assert live.service.tick(live.now).report.jobs[0].state != "hung"
        assert live.advance().report.jobs[0].state == "healthy"
        assert live.changes == []
