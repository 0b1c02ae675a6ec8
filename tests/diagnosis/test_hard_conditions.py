from dataclasses import replace

import numpy as np
import pytest

from graphsvc.service.assess import assess
from graphsvc.sim import (
    DECOYS,
    Conditions,
    Fault,
    JobSpec,
    Scenario,
    lively_scenario,
    random_scenario,
)
from support.simulated import two_jobs
from support.true_evidence import assert_evidence_is_true

FLAWS = Conditions(counter_resets=3, blank_sentinels=3, scrape_gaps=2, unrelated_alerts=4)


@pytest.mark.parametrize("fabric", ["ib", "roce"])
def test_decoys_and_flawed_monitoring_raise_no_incident(diagnose, fabric):
    decoys = [Fault(name, onset=600, ramp=900 * (name == "fading_optics")) for name in DECOYS]
    case = diagnose(two_jobs(*decoys, fabric=fabric, conditions=FLAWS, series="full"))

    assert case.report.incidents == []
    assert [case.state("1"), case.state("2")] == ["healthy", "healthy"]
    assert "link_errors" in {warning.kind for warning in case.report.warnings}


@pytest.mark.parametrize(
    "faults",
    [
        [Fault("gpu_clock", 0.08, job="1")],
        [Fault("gpu_thermal", 0.055, job="1")],
        [Fault("gpu_clock", 0.3, onset=-3600, job="1")],
        [Fault("uplink_errors", 0.4, onset=600, ramp=480, job="1")],
        [Fault("uplink_errors", error_counter="saturated", job="1")],
        [Fault("host_link_errors", error_counter="missing", job="1")],
        [Fault("gpu_thermal", 0.3, 600, job="1"), Fault("host_link_errors", 0.5, 1100, job="1")],
        [Fault("gpu_thermal", 0.3, job="1"), Fault("pcie", 0.5, job="1")],
        [Fault("pcie", 0.3, job="1"), Fault("host_input_stall", 0.3, job="2")],
    ],
    ids=[
        "8% slow with no alarm",
        "5% slow",
        "older than the data",
        "creeping",
        "saturated counter",
        "missing counter",
        "two faults on one job",
        "two faults on one job at once",
        "two faults on two jobs",
    ],
)
def test_hard_faults_are_named(diagnose, faults):
    case = diagnose(two_jobs(*faults))

    assert len(case.wanted) == len(faults)
    assert case.verdicts == case.wanted


def test_a_job_without_logs_is_judged_by_its_gpus(diagnose):
    case = diagnose(two_jobs(Fault("uplink_errors", 0.5, job="1"), logs=False))

    assert case.verdicts == [("link_errors", "right")]
    assert case.report.jobs[0].slowdown == pytest.approx(1.5, abs=0.1)


def test_an_nvl72_job_without_logs_depends_on_the_cables_of_all_its_hosts(diagnose):
    job = JobSpec("1", 128, logs=False, step_records=False)
    fault = Fault("host_link_errors", job="1", near="gpu/n0007/1")
    case = diagnose(Scenario(144, "nvl72", jobs=[job], faults=[fault]))

    assert case.verdicts == [("link_errors", "right")]


@pytest.mark.parametrize(
    "fault",
    [
        Fault("power", near="gpu/n0001/0"),
        Fault("power", near="gpu/n0009/0"),
        Fault("cooling", onset=-3600, near="gpu/n0001/0"),
    ],
)
def test_a_stage_that_runs_in_a_faulty_rack_is_no_imbalance(diagnose, fault):
    jobs = [JobSpec("1", 128, stages=4), JobSpec("2", 32)]
    case = diagnose(Scenario(160, jobs=jobs, faults=[fault]))

    assert case.verdicts == [(fault.name, "right")]
    assert "power" not in {warning.kind for warning in case.report.warnings}


def test_a_host_without_telemetry_in_a_faulty_rack_is_no_second_cause(diagnose):
    dark = Conditions(hosts_without_telemetry=1)
    fault = Fault("power", near="gpu/n0002/0")
    case = diagnose(Scenario(96, seed=4, faults=[fault], jobs=[JobSpec("1", 96)], conditions=dark))

    assert case.verdicts == [("power", "right")]
    assert case.report.blind_spots[0].startswith("host/n0003")


def test_a_power_cap_is_one_incident_though_new_jobs_show_no_fall(diagnose):
    jobs = [JobSpec(str(n), 32, started=-7200 if n < 3 else 1000) for n in range(5)]
    case = diagnose(Scenario(160, jobs=jobs, faults=[Fault("power_cap")]))

    assert case.verdicts == [("power_cap", "right")]


def test_errors_that_hold_nothing_up_do_not_explain_a_slowdown(diagnose):
    decoys = [Fault("noisy_cable", job="1"), Fault("unused_errors")]
    case = diagnose(two_jobs(Fault("unexplained", job="1"), *decoys))

    (incident,) = case.report.incidents
    assert (incident.root, incident.kind, incident.blame) == ("job/1", "unexplained", "unknown")
    assert "holds nothing up" in incident.alternatives[0].why_not


@pytest.mark.parametrize("variant", ["uplink_errors", "host_link_errors"])
def test_resending_tells_a_lossy_cable_from_one_whose_errors_began_with_it(diagnose, variant):
    lossy, decoy = Fault(variant, job="1", back_pressure=False), Fault("noisy_cable", job="1")
    case = diagnose(two_jobs(lossy, decoy))

    assert case.verdicts == [("link_errors", "right")]


def test_an_ethernet_counter_that_is_stuck_at_its_maximum_clears_no_cable(diagnose):
    fault = Fault("uplink_errors", job="1", error_counter="saturated")

    assert diagnose(two_jobs(fault, fabric="roce")).verdicts == [("link_errors", "right")]


def test_a_lossy_cable_with_no_sign_behind_it_is_offered_but_not_blamed(diagnose):
    fault = Fault("uplink_errors", job="1", back_pressure=False)
    case = diagnose(two_jobs(fault, series="default"))

    (incident,) = case.report.incidents
    assert (incident.kind, incident.confidence) == ("unexplained", 0.5)
    assert incident.alternatives[0].root in case.truth.causes[0].roots
    assert incident.confirm.startswith("Run the job clear of the cable between")


def test_a_host_without_telemetry_is_a_blind_spot(diagnose):
    case = diagnose(two_jobs(conditions=Conditions(hosts_without_telemetry=1)))

    assert case.report.incidents == []
    assert any("has no GPU telemetry" in spot for spot in case.report.blind_spots)


def test_a_fault_in_a_jobs_first_minutes_is_named(diagnose):
    jobs = [JobSpec("1", 32, started=1200), JobSpec("2", 32)]
    case = diagnose(Scenario(64, jobs=jobs, faults=[Fault("gpu_thermal", onset=1330, job="1")]))

    assert case.verdicts == [("gpu_thermal", "right")]


def test_telemetry_that_begins_after_the_onset_still_explains_it(diagnose, database, cluster):
    case = diagnose(two_jobs(Fault("gpu_thermal", onset=900, job="1")))
    seen = case.flow.observe(case.report.at)
    for signal in seen.window.signal_names():
        series = seen.series(signal)
        late = np.where(series.times < case.truth.causes[0].since + 300, np.nan, series.values)
        seen._series[signal] = replace(series, values=late)

    (incident,) = assess(database, cluster, seen).report.incidents

    assert (incident.root, incident.kind) == (case.report.incidents[0].root, "gpu_thermal")


def test_the_first_odd_samples_of_a_new_job_blame_no_gpu(diagnose, database, cluster):
    job = JobSpec("1", 8, logs=False, step_records=False, started=1590)
    case = diagnose(Scenario(32, seed=1, jobs=[job]))
    seen = case.flow.observe(case.report.at)
    for signal, factor in (("clock", 0.93), ("tensor_activity", 1.06)):
        series = seen.series(signal)
        values = series.values.copy()
        rows = [series.row_of[gpu] for gpu in seen.jobs[0].gpus]
        values[rows[1]] = factor * np.median(values[rows], axis=0)
        seen._series[signal] = replace(series, values=values)

    assert assess(database, cluster, seen).report.incidents == []


def test_a_job_that_is_starting_is_not_slow(diagnose):
    case = diagnose(Scenario(64, jobs=[JobSpec("1", 32), JobSpec("2", 32, started=1560)]))

    assert case.report.incidents == []
    assert case.state("2") in ("healthy", "unknown")


def test_a_fault_that_has_ended_is_no_incident(diagnose):
    case = diagnose(two_jobs(Fault("uplink_errors", onset=600, end=1200, job="1")))

    assert case.report.incidents == []
    assert case.state("1") == "healthy"


def test_a_large_slowdown_is_named_within_two_minutes(diagnose):
    case = diagnose(two_jobs(Fault("uplink_errors", 0.3, onset=900, job="1")), until=1020)

    assert case.verdicts == [("link_errors", "right")]


def test_an_incident_says_what_it_costs_and_what_a_ticket_needs(diagnose):
    case = diagnose(two_jobs(Fault("host_link_errors", 1.0, onset=900, job="1")))

    (incident,) = case.report.incidents
    # Half of 96 GPUs' time, for a quarter of an hour.
    assert incident.gpu_hours_lost_per_hour == pytest.approx(48, rel=0.05)
    assert incident.gpu_hours_lost == pytest.approx(12, rel=0.1)
    assert incident.since == pytest.approx(case.truth.causes[0].since, abs=45)
    nic = next(part for part in incident.path if part.startswith("nic/"))
    assert incident.recovery.exclude_hosts == [nic.split("/")[1]]
    assert incident.action.startswith(f"First drain {nic.split('/')[1]} and move its jobs")
    assert case.report.jobs[0].next_step.do == "restart_without_hosts"
    assert case.report.jobs[0].next_step.exclude_hosts == incident.recovery.exclude_hosts
    assert nic in " ".join(incident.ticket.values())
    assert "rack" in " ".join(incident.ticket)


def test_evidence_that_the_samples_contradict_would_be_caught(diagnose, database, cluster):
    case = diagnose(two_jobs(Fault("gpu_thermal", job="1")))
    seen = case.flow.observe(case.report.at)
    assessment = assess(database, cluster, seen)
    assert {"clock_fell", "computes_longer"} <= assert_evidence_is_true(case.report, assessment)

    seen._series["clock"] = replace(seen.series("clock"), values=-seen.series("clock").values)

    with pytest.raises(AssertionError, match="clock fell"):
        assert_evidence_is_true(case.report, assessment)


def test_the_host_of_a_stage_that_a_faulty_rack_spares_is_not_blamed(diagnose):
    case = diagnose(random_scenario("power", 160, 719))

    assert ("power", "right") in case.verdicts
    assert {verdict for _, verdict in case.verdicts} == {"right"}


def test_ports_that_wait_a_little_in_a_new_phase_blame_no_nic(diagnose):
    case = diagnose(lively_scenario("uplink_flap", 160, 707))

    assert case.verdicts == case.wanted
