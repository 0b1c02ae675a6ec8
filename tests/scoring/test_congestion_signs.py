"""ECN marks, congestion notices and discards are symptoms: they make no verdict alone."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from graphsvc.scoring.score import score
from graphsvc.series.window import Series
from graphsvc.service.assess import assess
from graphsvc.sim import Fault
from support.samples import observed
from support.simulated import diagnose_scenario, two_jobs

USUAL = {"ecn_marks": 2000.0, "slowdown_requests": 300.0, "discards": 0.0}


def ports(usual, odd):
    return {str(port): [usual] * 40 for port in range(15)} | {"odd": odd}


@pytest.mark.parametrize(("signal", "usual"), USUAL.items())
def test_a_lasting_rise_is_a_symptom_that_blames_no_hardware(signal, usual):
    seen = observed(**{signal: ports(usual, [usual] * 25 + [30 * usual + 50] * 15)})
    (finding,) = score(seen).findings
    assert (finding.key, finding.role) == (("port/leaf/odd", signal), "symptom")
    assert finding.kind == ("congestion" if signal == "ecn_marks" else "")
    assert finding.since == seen.onset_time(25)


@pytest.mark.parametrize(("signal", "usual"), USUAL.items())
def test_the_usual_level_and_one_burst_are_nothing(signal, usual):
    burst = [usual] * 30 + [30 * usual + 50] + [usual] * 9
    assert score(observed(**{signal: ports(usual, burst)})).findings == []


@pytest.mark.parametrize("signal", USUAL)
def test_a_trickle_on_a_silent_fabric_is_nothing(signal):
    assert score(observed(**{signal: ports(0.0, [0.0] * 25 + [0.1] * 15)})).findings == []


def verdicts(case, signals, rising, without=()):
    """With these signals added to every cable end, and rising on some as the job slows."""
    seen = case.flow.observe(case.report.at)
    series = {name: seen.series(name) for name in seen.window.signal_names() if name not in without}
    ends = series["sent_bytes"]
    values = np.full(ends.values.shape, 2000.0)
    since = next(job.since for job in case.report.jobs if job.since)
    values[np.ix_([ends.row_of[part] for part in rising], seen.times > since)] = 90_000.0
    series |= {
        name: Series(name, ends.parts, ends.row_of, seen.times, values, None) for name in signals
    }
    window = SimpleNamespace(
        step=seen.step, times=seen.times, signal_names=lambda: sorted(series), get=series.get
    )
    report = assess(case.flow.database, case.flow.cluster, replace(seen, window=window)).report
    return [(incident.kind, incident.root) for incident in report.incidents]


def test_marks_or_slowed_senders_stand_in_for_a_missing_sign_of_congestion(
    database, cluster, tmp_path
):
    case = diagnose_scenario(two_jobs(Fault("congestion")), tmp_path, database, cluster)
    port = case.truth.causes[0].roots[0]
    assert verdicts(case, [], [port], without=["link_speed"]) == [("unexplained", "job/1")]
    assert verdicts(case, ["ecn_marks"], [port], without=["link_speed"]) == [("congestion", port)]

    senders = [part for part, _ in case.report.incidents[0].explains if part.startswith("nic/")]
    no_pauses = ["send_wait", "pauses_received", "pauses_sent", "paused_time", "pausing_time"]
    assert verdicts(case, [], [], no_pauses) == [("unexplained", "job/1")]
    assert verdicts(case, ["slowdown_requests"], senders, no_pauses) == [("congestion", port)]


def test_all_three_together_blame_no_hardware(database, cluster, tmp_path):
    case = diagnose_scenario(two_jobs(Fault("unexplained")), tmp_path, database, cluster)
    ends = case.flow.window.get("sent_bytes").parts
    assert verdicts(case, USUAL, ends[::7]) == [("unexplained", "job/1")]
