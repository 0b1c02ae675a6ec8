"""A real Slurm and a real training job. Only the GPU and its fault are made up."""

import json
import shlex
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from support import numpy_training
from support.action_site import PERSON, ActionSite, approve_first
from support.components.daemons import eventually
from support.components.slurm import running_slurm

pytestmark = pytest.mark.integration

POLICY = [{"kinds": ["gpu_failure"], "verbs": ["drain", "requeue"]}]


@pytest.fixture
def slurm():
    with running_slurm(("n1", "n2", "n3", "n4"), gpus=1) as slurm:
        yield slurm


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@contextmanager
def serving(database, cluster, slurm, site, *sources):
    # A busy test machine may take minutes over 500 incidents.
    actions = {"dry_run": False, "policy": POLICY, "evidence_age_s": 3600}
    config = Config(
        cluster=cluster,
        interval_s=1,
        window_s=600,
        sources=[{"name": "files", "kind": "files", "paths": [site], "interval_s": 0.1}, *sources],
        actions=actions | {"slurm": {"conf": slurm.conf}},
    )
    live = LiveService(config, database, folder=site.parent / "data")
    try:
        yield live
    finally:
        live.stop()


def describe_gpu(site, host):
    (site / "hosts" / host).mkdir(parents=True)
    (site / "hosts" / host / "gpus.csv").write_text(
        f"index, uuid, pci.bus_id, name\n0, GPU-{host}, 00000000:18:00.0, NVIDIA H100\n"
    )


def lose_gpu(site, host, at):
    when = time.strftime("%a %b %e %H:%M:%S %Y", time.gmtime(at))
    (site / "hosts" / host / "dmesg.txt").write_text(
        f"[{when}] NVRM: Xid (PCI:0000:18:00): 79, pid='<unknown>', name=<unknown>, "
        "GPU has fallen off the bus.\n"
    )


def steps(site):
    records = site / "steps.jsonl"
    lines = records.read_text().split("\n")[:-1] if records.exists() else []
    return [row for row in map(json.loads, lines) if row["rank"] == 0]


def tick_until(live, condition, what):
    def met():
        live.tick(time.time())
        return condition() or time.sleep(0.5)

    return eventually(met, what)


@pytest.mark.parametrize("effect", ["hang", "crash"])
def test_a_job_resumes_from_its_checkpoint_on_other_nodes(
    database, cluster, slurm, site, effect, monkeypatch
):
    # A real job is given minutes to start before its new attempt is judged.
    monkeypatch.setattr("graphsvc.graph.placed_jobs._START_UP_S", 3)
    for host in ("n1", "n2", "n3", "n4"):
        describe_gpu(site, host)
    train = shlex.join([sys.executable, "-P", numpy_training.__file__])
    job = slurm.submit(
        f"exec {train} $(scontrol show hostnames)",
        *("-N2", "--gres=gpu:1", "--requeue", f"--chdir={site}"),
    )
    faulty, bystander = eventually(lambda: slurm.hosts_of(job), "the job to start")
    eventually(lambda: len(steps(site)) > 25, "two checkpoints")
    environment = {"SLURM_CONF": str(slurm.conf)}
    queue = {"name": "slurm", "kind": "slurm", "environment": environment, "interval_s": 0.1}
    with serving(database, cluster, slurm, site, queue) as live:
        remediation = live.remediation
        live.tick(time.time())
        assert remediation.actions() == []

        (site.parent / "fault").write_text(effect)
        (site.parent / "fault").replace(site / f"gpu-lost-{faulty}")
        lose_gpu(site, faulty, time.time())
        tick_until(live, lambda: len(remediation.actions(states=["done"])) == 2, "both actions")
        requeue, drain = remediation.actions(states=["done"])
        assert (drain.verb, drain.root, requeue.verb) == ("drain", f"gpu/{faulty}/0", "requeue")
        assert list(slurm.drained()) == [faulty]

        tick_until(live, lambda: remediation.action(requeue.id).recovery == "recovered", "recovery")
        assert faulty not in slurm.hosts_of(job)
        assert bystander not in slurm.drained()
        assert len(remediation.actions(states=["done", "failed", "interrupted"])) == 2
        before = [row for row in steps(site) if row["host"] == faulty]
        after = steps(site)[len(before) :]
        assert after[0]["step"] == before[-1]["step"] // 10 * 10 + 1
        weights = np.zeros(16)
        for step in range(1, after[-1]["step"] + 1):
            weights, unbroken_loss = numpy_training.step_once(weights, step)
        assert after[-1]["loss"] == pytest.approx(unbroken_loss, rel=1e-9)


def test_a_drain_is_undone_only_while_it_is_ours(database, cluster, slurm, tmp_path):
    site = ActionSite(database, cluster, tmp_path)
    remediation = site.remediation(slurm={"conf": slurm.conf}, budgets={"domain_hosts": 3})
    slurm.run("scontrol", "update", "nodename=n1", "state=drain", "reason=PSU [swap]")
    for number in "123":
        assert approve_first(remediation, site.fault(f"gpu/n{number}/0", job=number)).holding
    slurm.run("scontrol", "update", "nodename=n2", "state=drain", "reason=mine now")
    assert slurm.drained()["n3"].startswith("graphsvc action")
    site.heal()
    for host in ("n1", "n2", "n3"):
        remediation.resume(host, PERSON)
    assert slurm.drained() == {"n1": "PSU [swap]", "n2": "mine now"}


def test_500_faults_trip_the_breaker(database, cluster, slurm, site):
    """Slurm has four of the hosts. The queue is a file, with a failed job on each of the 500."""
    now, hosts = int(time.time()), [f"n{number}" for number in range(1, 501)]
    for host in hosts:
        describe_gpu(site, host)
        lose_gpu(site, host, now - 5)
    jobs = [
        {"job_id": number, "job_state": "FAILED", "nodes": host, "gres_detail": ["gpu:1(IDX:0)"]}
        | {"start_time": now - 3600, "end_time": now - 4}
        for number, host in enumerate(hosts, 1)
    ]
    (site / "squeue.json").write_text(json.dumps({"jobs": jobs}))
    with serving(database, cluster, slurm, site) as live:
        assert len(live.tick(now).report.incidents) == 500
        assert live.remediation.breaker().reason == "500 faults within 5 min"
        assert live.registry.get_sample_value("graphsvc_breaker_tripped") == 1
        actions = live.remediation.actions(limit=1000)
        assert {(each.state, "breaker" in each.blocked) for each in actions} == {("proposed", True)}
        assert slurm.drained() == {}

        drain = next(each for each in actions if (each.verb, each.hosts) == ("drain", ["n1"]))
        assert live.remediation.approve(drain.id, PERSON, override=True).state == "done"
        assert list(slurm.drained()) == ["n1"]
