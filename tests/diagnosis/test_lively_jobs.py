"""Jobs that change by design are healthy, and a real fault in one is still found."""

import json
from dataclasses import replace

import numpy as np
import pytest

from graphsvc.diagnosis.case import case_of
from graphsvc.diagnosis.diagnose import diagnose as diagnosis
from graphsvc.scoring.score import score
from graphsvc.service.assess import assess
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import HABITS, Fault, JobSpec, Scenario, lively_scenario

START = 1_790_000_000
JOB = {habit: str(number) for number, habit in enumerate(HABITS, 1)}


def one_job_of_each_habit(logs):
    return [
        JobSpec(JOB[habit], 16, logs=logs, habit=habit, started=300 if "start" in habit else -7200)
        for habit in HABITS
    ]


@pytest.mark.parametrize("logs", [True, False])
def test_no_habit_raises_an_incident_at_any_moment(diagnose, database, cluster, logs):
    case = diagnose(Scenario(128, jobs=one_job_of_each_habit(logs), duration=2400, seed=2))

    moments = case.report.at - np.arange(1800, -1, -300)
    reports = [assess(database, cluster, case.flow.observe(at)).report for at in moments]

    assert [each.summary for report in reports for each in report.incidents] == []
    assert [each.text for report in reports for each in report.warnings] == []
    assert {job.state for report in reports for job in report.jobs} == {"healthy", "unknown"}
    assert any("by design" in spot for report in reports for spot in report.blind_spots)


def test_real_faults_in_lively_jobs_are_named(diagnose):
    faults = [
        Fault("gpu_thermal", job=JOB["serving"]),
        Fault("gpu_clock", job=JOB["validation"]),
        Fault("host_link_errors", job=JOB["experts"]),
        Fault("unexplained", job=JOB["growing_batch"]),
        Fault("gpu_failure", job=JOB["rollouts"]),
    ]
    case = diagnose(Scenario(128, jobs=one_job_of_each_habit(True), faults=faults, seed=2))

    assert len(case.wanted) == len(faults)
    assert case.verdicts == case.wanted


@pytest.mark.parametrize(
    ("fault", "seed"),
    [
        pytest.param("nvlink_domain", 60001, id="rollouts with no log"),
        pytest.param("host_input_stall", 60014, id="a starved host between rollouts"),
        pytest.param("stage_imbalance", 60026, id="steps that hold a rollout"),
        pytest.param("unexplained", 60016, id="a validation as active as a slow step"),
        pytest.param("pcie", 60006, id="a busier phase follows"),
        pytest.param("host_link_flap", 60034, id="a quicker phase follows"),
        pytest.param("nvlink_errors", 80017, id="a new phase ends the dip"),
        pytest.param("shared_storage", 80025, id="resending passes a second cable"),
        pytest.param("nvlink_domain", 70039, id="a validation busier than the slowest steps"),
        pytest.param("host_link_errors", 90012, id="experts wander as much"),
        pytest.param("host_link_speed", 90056, id="a smaller batch follows"),
        pytest.param("power", 160095, id="a larger batch makes up for the loss"),
        pytest.param("gpu_thermal", 110038, id="the batch shrinks as a GPU heats"),
        pytest.param("nvlink_domain", 110115, id="an unlogged batch changes twice"),
        pytest.param("slow_rank", 150010, id="a phase begins as the metrics do"),
        pytest.param("uplink_speed", 130029, id="a GPU finishes its rollouts early"),
        pytest.param("power", 60019, id="most of the rack is idle"),
        pytest.param("power_cap", 60030, id="only the limit shows on idle GPUs"),
        pytest.param("power_cap", 70068, id="few jobs work steadily"),
        pytest.param("power_cap", 160144, id="only one rack's jobs show a fall"),
        pytest.param("gc_pause", 160037, id="an earlier phase had shorter steps"),
        pytest.param("pause_storm", 160040, id="the batch grows before and after"),
        pytest.param("uplink_errors", 200137, id="a port waits briefly while senders resend"),
        pytest.param("congestion", 200035, id="its ports are idle during a rollout"),
        pytest.param("gpu_contention", 210036, id="a lossy cable costs another job under 3%"),
        pytest.param("host_input_stall", 200128, id="a host was always short of CPUs"),
        pytest.param("power", 70019, id="a cable goes bad while it is idle"),
        pytest.param("uplink_flap", 70007, id="a user stops as a cable flaps"),
        pytest.param("hang_flight_recorder", 180070, id="a first validation on an unseen host"),
        pytest.param("pcie", 260006, id="a phase is two minutes old as the fault begins"),
        pytest.param("sequence_imbalance", 260053, id="experts spread the ranks out already"),
        pytest.param("uplink_flap", 260083, id="a server sends nothing through the cable"),
        pytest.param("uplink_errors", 260099, id="a blind counter, and experts that wander"),
        pytest.param("stage_imbalance", 260102, id="experts wander more than a stage costs"),
        pytest.param("unexplained", 260130, id="one short turn of training came before"),
    ],
)
def test_a_jobs_other_work_hides_no_fault_and_shifts_no_blame(diagnose, fault, seed):
    case = diagnose(lively_scenario(fault, 160, seed))

    assert case.verdicts == case.wanted


def test_a_server_that_falls_back_to_tcp_is_only_warned_of(diagnose):
    report = diagnose(lively_scenario("tcp_fallback", 160, 210058)).report

    assert report.incidents == []
    assert "config" in {warning.kind for warning in report.warnings}


def test_a_server_that_outlives_one_of_its_gpus_is_short_of_it(diagnose):
    jobs = [JobSpec("1", 32, logs=False, habit="serving")]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("gpu_failure")]))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    for signal in ("utilization", "power", "tensor_activity", "clock", "memory_used"):
        series = seen.series(signal)
        earlier = series.values[:, seen.times < cause.since]
        going_on = np.tile(earlier, len(seen.times))[:, : len(seen.times)]
        others = np.array(series.parts)[:, None] != cause.roots[0]
        lost = np.where(seen.times < cause.since, going_on, np.nan)
        seen._series[signal] = replace(series, values=np.where(others, going_on, lost))
    running = [replace(job, end=None, status="running") for job in seen.jobs[:1]]
    seen.jobs, seen.events = running, [each for each in seen.events if each.kind == "xid"]

    outlived = case.given(seen)

    assert (outlived.verdicts, outlived.state("1")) == ([("gpu_failure", "right")], "slow")


def test_pcie_replays_are_the_reason_why_that_rank_waits_for_its_batch(diagnose):
    jobs = [JobSpec("1", 32, step_records=True)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("pcie", 0.3)]))
    seen, (cause,) = case.flow.observe(case.report.at), case.truth.causes
    steps, job = seen.steps["1"].copy(), seen.jobs[0]
    late = (steps["rank"] == job.ranks[job.gpus.index(cause.roots[0])]) & (steps.time > cause.since)
    steps.loc[late, "data_time_s"] += steps.step_time_s[late] * 0.2

    assert case.given(replace(seen, steps={"1": steps})).verdicts == [("pcie", "right")]


def test_a_hot_gpu_beside_a_host_whose_scrapes_fail_blames_no_rack(diagnose):
    scenario = lively_scenario("gpu_thermal", 160, 180038)

    case = diagnose(scenario, until=scenario.faults[0].onset + 180)

    assert case.verdicts == [("gpu_thermal", "right")]


def test_ports_that_wait_briefly_after_a_rollout_blame_no_nic_for_a_spine(diagnose):
    scenario = lively_scenario("spine_switch", 160, 130062)

    case = diagnose(scenario, until=scenario.faults[0].onset + 150)

    assert set(case.verdicts) <= set(case.wanted)


def test_a_gpu_that_a_new_phase_sets_back_by_3_percent_is_healthy(diagnose):
    case = diagnose(lively_scenario("tcp_fallback", 160, 290020), until=1530)

    assert case.verdicts == [("config", "right")]


@pytest.mark.parametrize(("power", "kinds"), [(1.02, []), (0.96, ["gpu_clock"])])
def test_a_brief_dip_of_the_clock_counts_only_if_the_gpu_draws_less(diagnose, power, kinds):
    faults = [Fault("unexplained", 0.15, onset=1560)]
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32, step_records=False)], faults=faults))
    seen = case.flow.observe(case.report.at)
    for signal, factor in (("clock", 0.9), ("tensor_activity", 1.1), ("power", power)):
        series = seen.series(signal)
        values = series.values.copy()
        values[2, -8:] = np.median(values[:, -8:], axis=0) * factor
        seen._series[signal] = replace(series, values=values)

    assert [each.kind for each in score(seen).findings if each.signal == "clock"] == kinds


def test_a_replica_that_gets_as_busy_as_the_others_is_no_straggler(diagnose):
    report = diagnose(lively_scenario("gpu_clock", 160, 350049), until=990).report

    assert (report.jobs[0].gpus, report.jobs[0].state) == (72, "healthy")


@pytest.mark.parametrize(("wanders", "kinds"), [(2.5, []), (4, ["slow_rank"])])
def test_a_late_rank_must_stand_out_from_the_jobs_wander(diagnose, wanders, kinds):
    jobs = [JobSpec("1", 16, habit="experts", step_records=False)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("slow_rank", 0.15)], seed=0))
    seen = case.flow.observe(case.report.at)
    scores = score(seen)
    lead = wanders * scores.standings["1"].pace.wander
    scores.findings = [f.knowing(leads=lead) if f.facts.leads else f for f in scores.findings]

    report = diagnosis(case_of(case.flow.database, case.flow.cluster, seen, scores)).report

    assert [each.kind for each in report.incidents] == kinds


def test_a_link_at_half_speed_is_not_charged_with_all_that_a_notebook_stops_doing(diagnose):
    report = diagnose(lively_scenario("uplink_speed", 160, 310029), until=870).report

    (incident,) = report.incidents
    assert incident.summary.startswith(f"Job {incident.jobs[0]} is slow: the cable between")


def test_a_gpu_is_blamed_only_for_its_own_share_of_a_slower_phase(diagnose):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32)], faults=[Fault("unexplained", 0.8)]))
    seen = case.flow.observe(case.report.at)
    later = seen.times > case.truth.causes[0].since
    for signal, factor in (("clock", 1 / 1.2), ("tensor_activity", 1.2)):
        series = seen.series(signal)
        values = np.tile(np.median(series.values, axis=0), (32, 1))
        values[2, later] *= factor
        seen._series[signal] = replace(series, values=values)
    memory = seen.series("memory_used")
    seen._series["memory_used"] = replace(memory, values=memory.values * np.where(later, 1.12, 1))

    report = case.given(seen).report

    assert [each.kind for each in report.incidents] == ["gpu_clock"]
    assert report.jobs[0].slowdown == pytest.approx(1.2, abs=0.03)


def test_a_clock_that_fell_with_its_peers_is_not_held_to_that_alone(diagnose, database, cluster):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32)], faults=[Fault("power_cap", 0.3)]))
    seen = case.flow.observe(case.report.at)
    found = assess(database, cluster, seen).findings
    held = {each.key: each for each in found if each.signal == "clock"}

    later = assess(database, cluster, replace(seen, open_findings=held)).findings

    costs = [each.facts.could_cost for each in later if each.key in held and each.facts.could_cost]
    assert len(costs) >= 32
    assert max(costs) < 0.5


@pytest.mark.parametrize("further", [50, 1.145])
def test_errors_explain_less_activity_only_if_the_traffic_fell_alike(diagnose, further):
    jobs = [JobSpec("1", 32, logs=False)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("pcie", 0.3)]))
    seen = case.flow.observe(case.report.at)
    sent = seen.series("sent_bytes")
    quiet = np.where(sent.times > case.truth.causes[0].since, sent.values / further, sent.values)
    seen._series["sent_bytes"] = replace(sent, values=quiet)

    new_phase = case.given(seen).report

    assert case.verdicts == [("pcie", "right")]
    assert (new_phase.incidents, new_phase.jobs[0].state) == ([], "healthy")
    assert [warning.kind for warning in new_phase.warnings] == ["pcie"]


def test_a_host_that_slow_scrapes_always_catch_in_a_checkpoint_waits_for_no_one(diagnose):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 16)], interval=300, duration=7200))
    seen = case.flow.observe(case.report.at)
    for series in map(seen.series, ("utilization", "tensor_activity")):
        caught = np.char.find(series.parts, seen.jobs[0].hosts[0])[:, None] >= 0
        values = series.values * np.where(caught, 0.8, 1)
        seen._series[series.signal] = replace(series, values=values)

    assert "slow_rank" not in {finding.kind for finding in score(seen).findings}


def test_a_frozen_exporters_gpus_are_no_yardstick_for_the_others(diagnose):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 16)]))
    seen = case.flow.observe(case.report.at)
    for series in map(
        seen.series, ("power", "temperature", "clock", "tensor_activity", "utilization")
    ):
        frozen = np.char.find(series.parts, seen.jobs[0].hosts[0])[:, None] >= 0
        in_a_checkpoint = series.values[:, [5]] * 0.73
        values = np.where(frozen & (seen.times > seen.times[30]), in_a_checkpoint, series.values)
        seen._series[series.signal] = replace(series, values=values)
    seen._series["memory_temperature"] = None

    assert {"slow_rank", "gpu_clock"}.isdisjoint(finding.kind for finding in score(seen).findings)


def test_a_second_tenant_is_named_among_experts_too_uneven_to_show_a_late_rank(diagnose):
    jobs = [JobSpec("1", 32, step_records=False)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("gpu_contention", 0.25)]))
    seen = case.flow.observe(case.report.at)
    activity = seen.series("tensor_activity")
    favour = np.random.default_rng(0).lognormal(0, 0.1, (32, 6)).repeat(10, axis=1)
    seen._series["tensor_activity"] = replace(activity, values=activity.values * favour)

    assert case.given(seen).verdicts == [("gpu_contention", "right")]


def test_one_gpus_old_replays_do_not_explain_a_host_that_was_always_busier(diagnose):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32, logs=False)]))
    seen = case.flow.observe(case.report.at)
    activity, replays = map(seen.series, ("tensor_activity", "pcie_replays"))
    busier = np.where(np.char.find(activity.parts, seen.jobs[0].hosts[0]) >= 0, 1.4, 1)
    seen._series["tensor_activity"] = replace(activity, values=activity.values * busier[:, None])
    noisy = np.array(replays.parts) == seen.jobs[0].gpus[0]
    seen._series["pcie_replays"] = replace(replays, values=replays.values + 4 * noisy[:, None])

    assert case.given(seen).verdicts == []


def test_stretched_steps_are_unexplained_even_without_a_log(diagnose):
    case = diagnose(
        Scenario(32, jobs=[JobSpec("1", 32, logs=False)], faults=[Fault("unexplained")])
    )

    assert case.verdicts == [("unexplained", "right")]


def test_a_clock_that_rose_less_than_its_peers_did_not_fall(diagnose, database, cluster):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32)], faults=[Fault("unexplained", 1.0)]))
    seen = case.flow.observe(case.report.at)
    clock = seen.series("clock")
    values = clock.values.copy()
    values[3] = np.where(clock.times > case.truth.causes[0].since, 1725, 1665)
    seen._series["clock"] = replace(clock, values=values)

    assert [
        each for each in assess(database, cluster, seen).findings if each.signal == "clock"
    ] == []


@pytest.mark.parametrize("habit", ["experts", None])
@pytest.mark.parametrize(("samples", "kinds"), [(8, []), (20, ["gpu_clock"])])
def test_a_slight_fall_that_the_pace_does_not_show_must_last(
    diagnose, database, cluster, habit, samples, kinds
):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 32, habit=habit, step_records=False)]))
    seen = case.flow.observe(case.report.at)
    for signal, factor in (("clock", 0.93), ("tensor_activity", 1.07)):
        series = seen.series(signal)
        values = series.values.copy()
        values[2, -samples:] = np.median(values[:, -samples:], axis=0) * factor
        seen._series[signal] = replace(series, values=values)

    findings = assess(database, cluster, seen).findings
    assert [each.kind for each in findings if each.signal == "clock"] == kinds


@pytest.mark.parametrize(("second_gpu", "state"), [(0, "healthy"), (1, "hung")])
def test_a_job_has_ended_once_another_takes_its_gpu(database, cluster, tmp_path, second_gpu, state):
    rows = [
        f"{START + 200 * job + 5 * step},{job},{step},0,n1,{gpu},5.0"
        for job, gpu in ((1, 0), (2, second_gpu))
        for step in range(30)
    ]
    (tmp_path / "steps.csv").write_text(
        "\n".join(["time,job,step,rank,host,gpu,step_time_s", *rows])
    )

    report = diagnose_paths([tmp_path], database, cluster=cluster).report

    assert [job.state for job in report.jobs] == [state, "healthy"]
    assert len(report.incidents) == (state == "hung")


@pytest.mark.parametrize(
    ("batch", "seconds", "slowdown"), [(512, 2.0, 1.0), (512, 3.0, 1.5), (128, 0.8, 1.0)]
)
def test_pace_is_work_over_time(database, cluster, tmp_path, batch, seconds, slowdown):
    steps = [(256, 1.0)] * 600 + [(batch, seconds)] * 400
    ends = START + np.cumsum([took for _, took in steps])
    rows = [f"{ends[n]},{n},0,{took},{size}" for n, (size, took) in enumerate(steps)]
    (tmp_path / "steps.csv").write_text("\n".join(["time,step,rank,step_time_s,batch_size", *rows]))

    (job,) = diagnose_paths([tmp_path], database, cluster=cluster).report.jobs

    assert (job.slowdown, job.step_time_s) == (slowdown, seconds)
    assert job.state == ("slow" if slowdown > 1 else "healthy")


def test_a_gpu_with_no_job_is_held_to_its_limits_and_not_to_its_idle_past(
    database, cluster, tmp_path
):
    def series(metric, gpu, before, after):
        values = [[START + 30 * n, str(before if n < 20 else after)] for n in range(40)]
        labels = {"__name__": f"DCGM_FI_DEV_{metric}", "Hostname": "n1", "gpu": str(gpu)}
        return {"metric": labels, "values": values}

    result = [
        series("MEMORY_TEMP", 0, 25, 63),
        series("MEMORY_TEMP", 1, 25, 96),
        series("CLOCKS_EVENT_REASONS", 2, 0, 0x20),
        series("CLOCKS_EVENT_REASONS", 3, 0, 0x4),  # the usual power cap
    ]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (tmp_path / "gpus.json").write_text(json.dumps(answer))

    warnings = diagnose_paths([tmp_path], database, cluster=cluster).report.warnings

    assert {(each.root, each.kind) for each in warnings} == {
        ("gpu/n1/1", "gpu_thermal"),
        ("gpu/n1/2", "gpu_thermal"),
    }


@pytest.mark.parametrize(
    ("samples", "gaps", "kinds"), [(4, 0, []), (20, 7, []), (20, 0, ["gpu_clock"])]
)
def test_a_slight_fall_of_the_clock_in_a_job_without_steps_must_last(
    diagnose, database, cluster, samples, gaps, kinds
):
    case = diagnose(Scenario(32, jobs=[JobSpec("1", 16, logs=False, step_records=False)], seed=2))
    seen = case.flow.observe(case.report.at)
    for signal, factor in (("clock", 0.89), ("tensor_activity", 1.11), ("power", 0.95)):
        series = seen.series(signal)
        values, rows = series.values.copy(), [series.row_of[gpu] for gpu in seen.jobs[0].gpus]
        factors = np.full(samples, factor)
        factors[1 : 2 * gaps : 2] = 1
        values[rows[1], -samples:] = factors * np.median(values[rows, -samples:], axis=0)
        seen._series[signal] = replace(series, values=values)

    findings = assess(database, cluster, seen).findings
    assert [each.kind for each in findings if each.signal == "clock"] == kinds
