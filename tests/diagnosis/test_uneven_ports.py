"""Healthy ports wait as they send, some ten times more than others, and are never quite idle."""

from dataclasses import replace

import numpy as np
import pytest

from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.case import case_of
from graphsvc.diagnosis.diagnose import diagnose as diagnosis
from graphsvc.diagnosis.ranker import RANKER, Ranker
from graphsvc.model.names import owner_of
from graphsvc.scoring.score import score
from graphsvc.sim import Fault, JobSpec, Scenario
from support.simulated import two_jobs

WAIT_A_BYTE = 2e-5
TRICKLE = 1.5e8


def uneven_ports(case, seed=0):
    seen, chance = case.flow.observe(case.report.at), np.random.default_rng(seed)
    waits, traffic = seen.series("send_wait"), seen.series("sent_bytes")
    sent = seen.matrix("sent_bytes", waits.parts) + TRICKLE
    uneven = chance.lognormal(0, 0.85, (len(sent), 1)) * chance.lognormal(0, 0.5, sent.shape)
    seen._series["send_wait"] = replace(waits, values=waits.values + WAIT_A_BYTE * sent * uneven)
    seen._series["sent_bytes"] = replace(traffic, values=traffic.values + TRICKLE)
    return seen


@pytest.mark.parametrize("habit", ["rollouts", "long_start_up", "serving"])
def test_a_large_quiet_job_does_not_make_its_busy_neighbours_look_held_back(diagnose, habit):
    started = 300 if habit == "long_start_up" else -7200
    jobs = [JobSpec("1", 128, logs=False, habit=habit, started=started), JobSpec("2", 64)]
    case = diagnose(Scenario(192, jobs=jobs, seed=2))

    assert [case.given(uneven_ports(case, seed)).verdicts for seed in range(4)] == [[]] * 4


@pytest.mark.parametrize("until", [1560, 1800])
def test_a_port_that_only_trickles_during_a_rollout_is_still_held_back(diagnose, until):
    jobs = [JobSpec("1", 96, logs=False, habit="rollouts"), JobSpec("2", 24)]
    faults = [Fault("pause_storm", 0.8, onset=600, job="1")]
    case = diagnose(Scenario(128, jobs=jobs, faults=faults, seed=3), until=until)

    assert case.given(uneven_ports(case)).verdicts == [("pause_storm", "right")]


def test_a_full_port_is_the_bottleneck_although_it_waits_too(diagnose):
    case = diagnose(two_jobs(Fault("congestion", 0.5)))
    port = case.truth.causes[0].roots[0]
    seen = case.flow.observe(case.report.at)
    waits = seen.series("send_wait")
    values = np.minimum(waits.values, 2e6)
    values[waits.row_of[port], seen.times > case.truth.causes[0].since] = 1e6
    seen._series["send_wait"] = replace(waits, values=values)

    assert case.given(seen).verdicts == [("congestion", "right")]


def test_errors_that_begin_with_a_full_port_on_the_same_switch_are_only_a_lead(diagnose):
    case = diagnose(two_jobs(Fault("congestion", 0.5)))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    waiting = [part for part, _ in case.report.incidents[0].explains if part.startswith("port/")]
    feeder = next(port for port in waiting if port != cause.roots[0])
    changed(seen, "link_errors", feeder, 2.0 * (seen.times > cause.since))
    fond_of_errors = Ranker({**RANKER.weights, "pattern_off": 0.0, "size_fits": 30.0})

    found = diagnosis(diagnosable(case, seen), ranker=fond_of_errors).report.incidents

    assert [each.root for each in found] == cause.roots[:1]


def test_one_small_job_sets_the_usual_wait_where_all_others_are_quiet(diagnose):
    jobs = [JobSpec("1", 240, logs=False, habit="serving"), JobSpec("2", 16)]
    case = diagnose(Scenario(256, jobs=jobs, seed=2))

    findings = score(uneven_ports(case)).findings

    assert len([each for each in findings if each.signal == "send_wait"]) <= 2


def test_a_nic_that_counts_the_errors_and_alone_waits_has_a_bad_cable(diagnose):
    case = diagnose(two_jobs(Fault("host_link_errors", 0.3), series="default"))
    seen = case.flow.observe(case.report.at)
    nic = next(root for root in case.truth.causes[0].roots if root.startswith("nic/"))
    for series in map(seen.series, ("link_errors", "send_wait")):
        values = np.tile(series.values[:, 1:11], len(seen.times) // 10)
        values[series.row_of[nic]] = np.fmax.reduce(series.values, axis=0)
        seen._series[series.signal] = replace(series, values=values)

    assert case.given(seen).verdicts == [("link_errors", "right")]


def diagnosable(case, seen):
    return case_of(case.flow.database, case.flow.cluster, seen, score(seen))


def changed(seen, signal, part, values):
    series = seen.series(signal)
    matrix = series.values.copy()
    matrix[series.row_of[part]] = values
    seen._series[signal] = replace(series, values=matrix)


@pytest.mark.parametrize("faults", [(), (Fault("unexplained", job="1"),)])
def test_a_cable_that_was_always_noisy_is_not_blamed_for_waiting_more_than_most(diagnose, faults):
    case = diagnose(two_jobs(*faults))
    seen = case.flow.observe(case.report.at)
    nic = f"nic/{seen.jobs[0].hosts[0]}/mlx5_0"
    changed(seen, "link_errors", nic, 2.0)
    changed(seen, "send_wait", nic, 7e6)
    seen._series["send_wait"].values[:] += 1e5

    noisy = case.given(seen)

    assert noisy.verdicts == case.wanted
    assert [warning.kind for warning in noisy.report.warnings] == ["link_errors"]


def test_one_ports_last_waits_do_not_explain_why_a_notebook_went_idle(diagnose):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32, logs=False)]))
    seen = case.flow.observe(case.report.at)
    port, slots = "port/leaf-01/1", np.arange(len(seen.times))
    seen._series["send_wait"] = replace(w := seen.series("send_wait"), values=w.values + 1e5)
    changed(seen, "send_wait", port, np.where(slots < 40, 1e5, 4e6))
    for series in map(seen.series, ("utilization", "tensor_activity")):
        values = series.values * np.where(slots < 40, 1, 0.3)
        seen._series[series.signal] = replace(series, values=values)

    assert case.given(seen).verdicts == []


def test_one_ports_last_waits_do_not_explain_a_hang(diagnose):
    jobs = [JobSpec("1", 32, logs=False)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("hang_watchdog", onset=1400)]))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    seen._series["send_wait"] = replace(w := seen.series("send_wait"), values=w.values + 1e5)
    changed(seen, "send_wait", "port/leaf-01/1", np.where(seen.times < cause.since - 90, 1e5, 4e6))

    assert case.given(seen).verdicts == case.verdicts == [("unexplained", "job/1")]


def test_waits_that_grow_only_as_the_traffic_does_have_no_onset(diagnose):
    seen = uneven_ports(diagnose(two_jobs()))
    lighter = np.where(seen.times < seen.times[40], 0.3, 1)
    for series in map(seen.series, ("send_wait", "sent_bytes")):
        seen._series[series.signal] = replace(series, values=series.values * lighter)

    assert len([each for each in score(seen).findings if each.onset_seen]) < 5


def test_a_port_that_was_idle_as_the_waits_began_still_leads_on_to_the_nic(diagnose):
    case = diagnose(two_jobs(Fault("pause_storm", 0.5, onset=600)))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    port = next(part for part, _ in case.report.incidents[0].explains if part.startswith("port/"))
    idle = (seen.times > cause.since - 60) & (seen.times < cause.since + 330)
    for signal in ("send_wait", "sent_bytes"):
        changed(seen, signal, port, np.where(idle, 0, seen.matrix(signal, [port])[0]))

    pressure = Pressure(diagnosable(case, seen))

    assert cause.roots[0] in pressure.sinks()
    assert f"switch/{owner_of(port)}" not in pressure.sinks()


def test_a_cable_that_was_noisy_before_its_switch_failed_is_no_second_incident(diagnose):
    case = diagnose(two_jobs(Fault("leaf_switch", 0.3)))
    seen = case.flow.observe(case.report.at)
    end = next(part for part, sign in case.report.incidents[0].explains if sign == "link_errors")
    errors = seen.matrix("link_errors", [end])[0]
    changed(seen, "link_errors", end, np.where(seen.times > seen.times[16], errors[-1], 0))

    noisier = case.given(seen)

    assert (noisier.verdicts, noisier.report.warnings) == ([("switch", "right")], [])


def test_a_port_whose_waits_fall_with_its_traffic_is_held_back_as_before(diagnose):
    case = diagnose(two_jobs(Fault("pause_storm", 0.5, onset=600)))
    seen = case.flow.observe(case.report.at)
    validating = np.where(seen.times > seen.times[-6], 0.1, 1)
    for series in map(seen.series, ("send_wait", "sent_bytes")):
        seen._series[series.signal] = replace(series, values=series.values * validating)

    waits = {each.part: each.value for each in score(seen).findings if each.signal == "send_wait"}

    port = next(part for part, _ in case.report.incidents[0].explains if part.startswith("port/"))
    assert waits[port] == pytest.approx(seen.matrix("send_wait", [port])[0, -8], rel=0.3)


def test_two_noisy_cables_beside_one_that_flaps_do_not_make_a_failed_switch(diagnose):
    case = diagnose(two_jobs(Fault("host_link_flap", 0.3)))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    port = next(root for root in cause.roots if root.startswith("port/"))
    parts = seen.series("link_errors").parts
    for other in [p for p in parts if owner_of(p) == owner_of(port) and p != port][:2]:
        changed(seen, "link_errors", other, 2.0 * (seen.times > cause.since + 60))

    assert "switch" not in {kind for kind, _ in case.given(seen).verdicts}
