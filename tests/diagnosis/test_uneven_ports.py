"""Healthy ports wait as they send, some ten times more than others, and are never quite idle."""

from dataclasses import replace

import numpy as np
import pytest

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
    values = waits.values.copy()
    values[waits.row_of[port]] = np.fmax.reduce(values, axis=0) / 3
    seen._series["send_wait"] = replace(waits, values=values)

    assert case.given(seen).verdicts == [("congestion", "right")]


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
