"""A detector or a job that raises stops nothing else, and is never taken for health."""

from dataclasses import replace

import pytest

from graphsvc.scoring import score
from graphsvc.scoring.detectors import JobDetector
from support.live_cluster import JOB, live_cluster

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
