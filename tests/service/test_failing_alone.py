"""A detector or a job that raises stops nothing else, and is never taken for health."""

from dataclasses import replace

import pytest

from graphsvc.fitness.recorder import FitnessRecorder
from graphsvc.ingest.hosts import inventory
from graphsvc.model.findings import Finding
from graphsvc.scoring import score
from graphsvc.scoring.detectors import JobDetector
from graphsvc.service import assess
from graphsvc.service.snapshot import diagnose_paths
from support.live_cluster import JOB, live_cluster
from support.web import step_records

pytestmark = pytest.mark.usefixtures("detectors_fail_alone")


def broken(*_):
    raise ZeroDivisionError


def test_what_a_failing_detector_would_have_judged_is_unknown(database, cluster, tmp_path):
    def on_one_job(gpus, _):
        return broken() if gpus.job.id == JOB else []

    def with_patch(name, value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(score, name, value)
            report = live.advance().report
        query = "MATCH (g:Gpu {cluster: $c}) RETURN count(g.anomaly_score) AS n"
        states = {job.id: job.state for job in report.jobs}
        scored = database.run(query, {"c": cluster})[0]["n"]
        return states.pop(JOB), set(states.values()), scored, "".join(report.blind_spots)

    judge_job = score.judge_job
    with live_cluster(database, cluster, tmp_path) as live:
        others = 64 - next(job.gpus for job in live.service.latest.report.jobs if job.id == JOB)
        assert with_patch("JOB_DETECTORS", [JobDetector(on_one_job)]) == (
            "unknown",
            {"healthy"},
            others,
            f"job {JOB} cannot be judged: "
            f"the detector on_one_job failed on job {JOB} (ZeroDivisionError; see the log)",
        )
        assert with_patch(
            "judge_job", lambda seen, gpus: on_one_job(gpus, None) or judge_job(seen, gpus)
        )[:3] == ("unknown", {"healthy"}, others)
        *_, scored, spot = with_patch(
            "PART_DETECTORS", [replace(score.PART_DETECTORS[0], detect=broken)]
        )
        assert scored == 0
        assert "the detector broken failed" in spot
        assert with_patch("CLUSTER_DETECTORS", []) == ("healthy", {"healthy"}, 64, "")


def test_a_job_whose_diagnosis_fails_and_a_file_whose_parser_does_leave_the_rest(
    database, cluster, tmp_path, monkeypatch
):
    def picky(incident, *more):
        return broken() if "b" in incident.jobs else with_recovery(incident, *more)

    def choking(case, held):
        return broken() if any(f.part == "host/d0" for f in case.findings) else diagnose(case, held)

    with_recovery, diagnose = assess.with_recovery, assess.diagnose
    monkeypatch.setattr(assess, "diagnose", choking)
    odd = Finding("host/d0", "odd", "trend", 0.0, "odd", 0.5)
    monkeypatch.setattr(score, "CLUSTER_DETECTORS", [lambda *_: [odd]])
    monkeypatch.setattr(FitnessRecorder, "record", broken)
    monkeypatch.setattr(assess, "with_recovery", picky)
    monkeypatch.setattr(inventory, "Parsed", broken)
    (tmp_path / "inventory.csv").write_text("host,rack\na0,r1\n")
    for job in "abcd":
        (tmp_path / f"{job}.csv").write_bytes(step_records(job, prefix=job))
    report = diagnose_paths([tmp_path], database, cluster=cluster).report
    assert {job.id: job.state for job in report.jobs} == dict.fromkeys("acd", "slow") | {
        "b": "unknown"
    }
    assert sorted(each.jobs for each in report.incidents if each.root) == [["a"], ["c"], ["d"]]
    assert any("host_fitness failed" in spot for spot in report.blind_spots)
    assert any("diagnosis of host/d0" in spot for spot in report.blind_spots)
    assert any("diagnosis failed on job b" in spot for spot in report.blind_spots)
    assert report.problems[0].startswith("inventory.csv: cannot be read, which is a bug")
