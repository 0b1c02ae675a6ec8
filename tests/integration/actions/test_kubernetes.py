"""A real Kubernetes API server, and a simulated cluster's telemetry."""

from dataclasses import replace

import pytest

from graphsvc.actions.effects import Deadline, EffectError
from graphsvc.actions.kubernetes import Kubernetes
from graphsvc.actions.model import Action
from graphsvc.actions.settings import KubernetesSettings
from graphsvc.model.times import iso
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.sim import Fault, JobSpec, Scenario, Simulation
from graphsvc.sim.folder import FolderWriter
from support.action_site import PERSON
from support.components.kubernetes import running_kubernetes

pytestmark = pytest.mark.integration

HOSTS = ["n0001", "n0002", "n0003", "n0004"]
POLICY = [{"kinds": ["gpu_thermal"], "verbs": ["cordon", "evict"], "min_confidence": 0.8}]


@pytest.fixture
def api():
    with running_kubernetes() as api:
        yield api


def cordoned(api):
    nodes = api.request("GET", "/api/v1/nodes")["items"]
    return [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]


def evicted(api):
    pods = [pod["metadata"] for pod in api.request("GET", "/api/v1/pods")["items"]]
    return [pod["name"] for pod in pods if pod.get("deletionTimestamp")]


def test_a_hot_gpu_leads_to_a_cordon_and_an_eviction(database, cluster, api, tmp_path):
    fault = Fault("gpu_thermal", onset=600, near="gpu/n0002/3")
    simulation = Simulation(Scenario(32, jobs=[JobSpec("1", 32, logs=False)], faults=[fault]))
    labels, started = {"training.kubeflow.org/job-name": "train"}, iso(simulation.now - 7200)
    for number, host in enumerate(HOSTS):
        api.add_node(f"{host}.example.test")
        api.add_pod(f"train-{number}", f"{host}.example.test", labels=labels, started=started)
    access = {"url": api.url, "token_file": api.token_file, "ca_file": api.ca_file}
    site = FolderWriter(simulation, tmp_path / "site")
    sources = [
        {"name": "kubernetes", "kind": "kubernetes", **access},
        {"name": "metrics", "kind": "files", "paths": [tmp_path / "site"]},
    ]
    actions = {"dry_run": False, "policy": POLICY, "kubernetes": access}
    config = Config(cluster=cluster, sources=sources, actions=actions)
    live = LiveService(config, database, clock=lambda: simulation.now, folder=tmp_path / "data")

    def advance(intervals):
        site.write_history([simulation.step() for _ in range(intervals)])
        return live.tick(simulation.now).report.incidents

    try:
        assert advance(19) == []
        (incident,) = advance(12)
        assert incident.root == "gpu/n0002/3"
        assert (cordoned(api), evicted(api)) == (["n0002.example.test"], ["train-1"])
        assert [each.state for each in live.remediation.actions()] == ["done", "done"]

        simulation.end_faults()
        assert advance(12) == []
        assert live.remediation.resume("n0002", PERSON)[0].result == "n0002 is uncordoned"
        assert cordoned(api) == []
    finally:
        live.stop()


def test_what_people_have_set_is_respected(api):
    settings = KubernetesSettings(url=api.url, token_file=api.token_file, ca_file=api.ca_file)
    ours = Kubernetes(settings, Deadline(600))

    def by_hand(host, unschedulable):
        api.request("PATCH", f"/api/v1/nodes/{host}", {"spec": {"unschedulable": unschedulable}})

    for host in HOSTS:
        api.add_node(host)
    by_hand("n0001", True)
    cordon = Action("1", "nvlink/a", "nvlink", "cordon", "", hosts=HOSTS[:3], id="a")
    assert ours.apply(cordon) == ours.apply(cordon)
    by_hand("n0002", False)
    by_hand("n0002", True)
    ours.undo(cordon)
    assert cordoned(api) == ["n0001", "n0002"]

    api.add_pod("guarded", "n0001", labels={"app": "guarded"})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    budget = {"metadata": {"name": "budget"}, "spec": spec}
    api.request("POST", "/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget)
    eviction = replace(cordon, verb="evict", job="default/train", pods=["guarded"])
    with pytest.raises(EffectError, match="disruption budget"):
        ours.apply(eviction)
    assert ours.apply(replace(eviction, hosts=["n0004"])) == "guarded has already gone"
    assert evicted(api) == []
