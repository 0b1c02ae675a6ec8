"""Healthy ports wait as they send, some ten times more than others, and are never quite idle."""

from dataclasses import replace

import numpy as np
import pytest

from graphsvc.service.assess import assess
from graphsvc.sim import Fault, JobSpec, Scenario
from support.simulated import two_jobs

WAIT_A_BYTE = 2e-5
TRICKLE = 1.5e8


def among_uneven_ports(case, seed=0):
    seen, chance = case.flow.observe(case.report.at), np.random.default_rng(seed)
    waits, traffic = seen.series("send_wait"), seen.series("sent_bytes")
    sent = seen.matrix("sent_bytes", waits.parts) + TRICKLE
    uneven = chance.lognormal(0, 0.85, (len(sent), 1)) * chance.lognormal(0, 0.5, sent.shape)
    seen._series["send_wait"] = replace(waits, values=waits.values + WAIT_A_BYTE * sent * uneven)
    seen._series["sent_bytes"] = replace(traffic, values=traffic.values + TRICKLE)
    report = assess(case.flow.database, case.flow.cluster, seen).report
    return replace(case, report=report)


@pytest.mark.parametrize("habit", ["rollouts", "long_start_up", "serving"])
def test_a_large_quiet_job_does_not_make_its_busy_neighbours_look_held_back(diagnose, habit):
    started = 300 if habit == "long_start_up" else -7200
    jobs = [JobSpec("1", 128, logs=False, habit=habit, started=started), JobSpec("2", 64)]
    case = diagnose(Scenario(192, jobs=jobs, seed=2))

    assert [among_uneven_ports(case, seed).verdicts for seed in range(4)] == [[]] * 4


@pytest.mark.parametrize("until", [1560, 1800])
def test_a_port_that_only_trickles_during_a_rollout_is_still_held_back(diagnose, until):
    jobs = [JobSpec("1", 96, logs=False, habit="rollouts"), JobSpec("2", 24)]
    faults = [Fault("pause_storm", 0.8, onset=600, job="1")]
    case = diagnose(Scenario(128, jobs=jobs, faults=faults, seed=3), until=until)

    assert among_uneven_ports(case).verdicts == [("pause_storm", "right")]


def test_a_full_port_is_the_bottleneck_although_it_waits_too(diagnose):
    case = diagnose(two_jobs(Fault("congestion", 0.5)))
    port = case.truth.causes[0].roots[0]
    seen = case.flow.observe(case.report.at)
    waits = seen.series("send_wait")
    values = waits.values.copy()
    values[waits.row_of[port]] = np.fmax.reduce(values, axis=0) / 3
    seen._series["send_wait"] = replace(waits, values=values)

    (incident,) = assess(case.flow.database, case.flow.cluster, seen).report.incidents

    assert (incident.kind, incident.root) == ("congestion", port)
