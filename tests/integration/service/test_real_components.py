"""The service against a real Prometheus, Alertmanager, Slurm and Kubernetes."""

import time
from dataclasses import replace

import httpx
import numpy as np
import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views
from graphsvc.sim import Fault, JobSpec, Scenario, Simulation
from graphsvc.sim.folder import FolderWriter
from support.components.daemons import eventually, free_ports
from support.components.kubernetes import running_kubernetes
from support.components.prometheus import running_alertmanager, running_prometheus
from support.components.slurm import running_slurm
from support.http_server import http_server
from support.served import served

pytestmark = pytest.mark.integration

HOT_GPU = "gpu/n0002/3"
CONFIG = """
cluster = "{cluster}"
interval_s = 2
window_s = 240

[[sources]]
name = "prometheus"
kind = "prometheus"
url = "{prometheus}"
interval_s = 2

[[sources]]
name = "slurm"
kind = "slurm"
environment = {{ SLURM_CONF = "{slurm}" }}
interval_s = 2

[[sources]]
name = "cabling"
kind = "files"
paths = ["site"]

[[notifications]]
name = "alertmanager"
kind = "alertmanager"
url = "{alertmanager}"
"""


def collector(site, **settings):
    return collector_for(Config(sources=[{"name": "it", **settings}]).sources[0], site)


def test_from_exporters_through_prometheus_alertmanager_and_slurm_to_graphql(
    cli_env, cluster, tmp_path
):
    (port,) = free_ports(1)
    hosts = ("n0001", "n0002", "n0003", "n0004")
    rule = {"alert": "GpuHot", "expr": "DCGM_FI_DEV_GPU_TEMP > 80"}
    with (
        running_slurm(hosts, gpus=8) as slurm,
        http_server() as exporters,
        running_alertmanager(f"http://127.0.0.1:{port}/ingest/alerts") as alertmanager,
        running_prometheus(targets=[exporters.url], rules=[rule], alertmanager=alertmanager) as url,
    ):
        job = slurm.submit("sleep 590", "-N4", "--gres=gpu:8")
        eventually(lambda: slurm.hosts_of(job), "the job to start")
        scenario = Scenario(32, jobs=[JobSpec(job, 32, 0.05, started=-600)], interval=1)
        simulation = Simulation(scenario, time.time() // 1)
        FolderWriter(simulation, tmp_path / "site")
        settings = {"prometheus": url, "slurm": slurm.conf, "alertmanager": alertmanager}
        (tmp_path / "graphsvc.toml").write_text(CONFIG.format(cluster=cluster, **settings))
        words = ("serve", "--config", tmp_path / "graphsvc.toml", "--port", port)
        with served(tmp_path / "log", *words) as service:

            def keep_up():
                """One push, however far a slow machine has fallen behind."""
                intervals = [simulation.step() for _ in range(int(time.time() - simulation.now))]
                if intervals:
                    scrape = simulation.metrics_text(intervals[-1], timestamps=False)
                    exporters.answer = lambda _: (200, scrape)
                if recorded := [steps for each in intervals for steps in each.recorded]:
                    body = b"".join(each.csv(header=not n) for n, each in enumerate(recorded))
                    service.http.post("/ingest/steps", content=body).raise_for_status()

            def diagnosed():
                keep_up()
                time.sleep(0.5)
                fields = "id root kind jobs alertCounts { count }"
                found = service.query(f"{{ incidents {{ nodes {{ {fields} }} }} }}")["incidents"]
                return [each for each in found["nodes"] if each["alertCounts"]] and found["nodes"]

            healthy_until = time.time() + 40
            eventually(lambda: keep_up() or simulation.now > healthy_until, "a healthy past")
            simulation.start_fault(Fault("gpu_thermal", job=job, near=HOT_GPU))
            (incident,) = eventually(diagnosed, "an incident with its alert", 240)
            assert (incident["root"], incident["kind"]) == (HOT_GPU, "gpu_thermal")
            assert incident["jobs"] == [job]
            eventually(
                lambda: incident["id"] in httpx.get(f"{alertmanager}/api/v2/alerts").text,
                "the notification",
            )


def test_a_window_beyond_prometheus_limits_is_split_and_a_dead_series_ends():
    start = 1_790_000_000
    history = "".join(
        f'DCGM_FI_DEV_SM_CLOCK{{Hostname="n1",gpu="{gpu}"}} 1980 {start + second}\n'
        for gpu, seconds in enumerate((12_000, 11_800))
        for second in range(0, seconds + 1, 5)
    )
    with running_prometheus(history=history, flags=["--query.max-samples=8000"]) as url:
        site = Site(step_s=1, window_s=12_000)
        store = collector(site, kind="prometheus", url=url, stale_after_s=10)
        batches = store.collect(start + 12_000.5).series
    last = {}
    for batch in batches:
        for key, values in zip(batch.keys, batch.values, strict=True):
            last[key.part.local] = batch.times[~np.isnan(values)][-1] - start
    assert np.concatenate([b.times for b in batches]).tolist() == list(range(start, start + 12_001))
    assert last == {"0": 12_000, "1": pytest.approx(11_810, abs=1)}


def test_squeue_and_slurmrestd_agree(tmp_path):
    with running_slurm(rest=True) as slurm:
        job = slurm.submit("sleep 300", "-N2", "--gres=gpu:2")
        hosts = eventually(lambda: slurm.hosts_of(job), "the job to start")
        (tmp_path / "jwt").write_text(slurm.token)
        rest = {"url": slurm.rest_url, "user": slurm.user, "token_file": tmp_path / "jwt"}
        (by_rest,) = collector(Site(), kind="slurmrestd", **rest).collect(time.time()).jobs
        environment = {"SLURM_CONF": str(slurm.conf)}
        (by_command,) = collector(Site(), kind="slurm", environment=environment).collect(0).jobs
    assert [(each.host, each.gpus) for each in by_rest.allocations] == [(h, (0, 1)) for h in hosts]
    assert replace(by_rest, facts={}) == replace(by_command, facts={})


def test_pods_are_read_in_pages_from_kubernetes(database, cluster, tmp_path):
    with running_kubernetes() as api:
        for index in range(5):
            api.add_node(f"n{index}", labels={"topology.kubernetes.io/rack": "r1"})
            labels = {"training.kubeflow.org/job-name": "llama"}
            api.add_pod(f"llama-worker-{index}", f"n{index}", labels=labels)
        source = {"name": "pods", "kind": "kubernetes", "url": api.url, "page_size": 2}
        source |= {"token_file": api.token_file, "ca_file": api.ca_file}
        live = LiveService(Config(cluster=cluster, sources=[source]), database, folder=tmp_path)
        (placed,) = live.tick(time.time()).assessment.seen.jobs
    assert (placed.id, sorted(set(placed.hosts))) == ("default/llama", [f"n{i}" for i in range(5)])
    spots = live.tick(time.time() + 600).report.blind_spots
    live.stop()
    assert any("source pods is failing" in spot for spot in spots)
    assert Views(database, cluster).job("default/llama").end is None
