import gc
import json
import time
import tracemalloc

import httpx
from prometheus_client.parser import text_string_to_metric_families

from graphsvc.ingest.collect.files import read_paths
from graphsvc.sim import Conditions, Fault, JobSpec, LiveCluster, Scenario, Simulation


def run(simulation, count):
    return [simulation.step() for _ in range(count)]


def queue(simulation):
    jobs = json.loads(simulation.squeue())["jobs"]
    return [(job["job_id"], job["job_state"][0], job["restart_cnt"]) for job in jobs]


def test_alerts_fire_with_a_fault_and_resolve_after_it():
    simulation = Simulation(Scenario(32, "roce", jobs=[JobSpec("1", 24)]))
    assert not any(each.alerts for each in run(simulation, 5))
    simulation.start_fault(Fault("uplink_errors", severity=1))
    fired = {alert.fingerprint for each in run(simulation, 8) for alert in each.alerts}
    simulation.end_faults()
    bodies = [json.loads(body) for each in run(simulation, 14) for body in each.alert_payloads()]
    resolved = {a["fingerprint"] for b in bodies for a in b["alerts"] if a["status"] == "resolved"}
    assert fired
    assert fired == resolved
    assert simulation.truth().causes[0].until == simulation.start_time + 390


def test_a_failed_job_is_requeued_from_its_checkpoint_once_the_fault_ends():
    simulation = Simulation(Scenario(32, jobs=[JobSpec("1", 16)]))
    before = max(t.rows.step.max() for each in run(simulation, 5) for t in each.step_tables())
    simulation.start_fault(Fault("gpu_failure"))
    run(simulation, 10)
    assert queue(simulation) == [(1, "NODE_FAIL", 0)]
    simulation.end_faults("gpu_failure")
    after = min(t.rows.step.min() for each in run(simulation, 4) for t in each.step_tables())
    assert queue(simulation) == [(1, "RUNNING", 1)]
    assert before - 250 < after < before


def test_a_job_completes_and_another_takes_its_hosts():
    simulation = Simulation(Scenario(32, jobs=[JobSpec("1", 16, started=-60, runs_for=300)]))
    run(simulation, 15)
    assert queue(simulation) == [(1, "COMPLETED", 0), (2, "RUNNING", 0)]


def test_memory_stays_flat():
    jobs = [JobSpec("1", 16, 5.0, started=0, runs_for=600)]
    simulation = Simulation(Scenario(32, jobs=jobs, conditions=Conditions(1, 1, 1, 0, 5)))
    run(simulation, 100)
    tracemalloc.start()
    used = []
    for _ in range(2):
        run(simulation, 120)
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 30_000


def test_a_live_cluster_serves_metrics_and_keeps_its_folder_current(tmp_path):
    simulation = Simulation(Scenario(32, "roce"), start_time=1_800_000_000)
    with LiveCluster(simulation, tmp_path) as live, httpx.Client(trust_env=False) as client:
        live.backfill(120)
        live.advance()
        text = client.get(live.metrics_url).text
        assert client.get(live.metrics_url + "/other").status_code == 404
    families = {family.name: family for family in text_string_to_metric_families(text)}
    assert len(families["DCGM_FI_DEV_SM_CLOCK"].samples) == 32
    snapshot = read_paths([tmp_path])
    assert (snapshot.now, snapshot.records.problems) == (1_800_000_150, [])


def test_follow_advances_until_it_is_closed(tmp_path):
    simulation = Simulation(Scenario(32))
    with LiveCluster(simulation, tmp_path) as live:
        live.follow(speed=3000)
        for _ in range(3000):
            if simulation.elapsed >= 60:
                break
            time.sleep(0.01)
    assert simulation.elapsed >= 60
    assert (tmp_path / "metrics/current.prom").exists()
