"""A real Slurm and a real Kubernetes API server. Only the GPUs are made up."""

import shutil
from pathlib import Path

import pytest

from support.api import app_of, served
from support.components.daemons import eventually
from support.components.kubernetes import running_kubernetes
from support.components.slurm import running_slurm
from support.idle_hosts import idle_hosts

pytestmark = pytest.mark.integration

SCRIPT = Path(__file__).parents[3] / "docker/slurm-health.sh"
ARMED = {"dry_run": False, "withhold": "faulty"}


def test_a_job_avoids_a_faulty_host_until_it_is_cleared(database, cluster, tmp_path):
    script = Path(shutil.copy(SCRIPT, tmp_path))
    more = f"Prolog={script}\nHealthCheckProgram={script}\nHealthCheckInterval=2\n"
    settings = script.with_suffix(".conf")
    settings.write_text("false\n")
    with (
        running_slurm(("n1", "n2"), gpus=1, more=more) as slurm,
        idle_hosts(database, cluster, tmp_path / "data", actions=ARMED) as site,
    ):

        def lands_on(*options):
            job = slurm.submit("sleep 600", *options)
            return eventually(lambda: slurm.hosts_of(job), "the job to start")

        with served(app_of(site.service)) as address:
            settings.write_text(f"GRAPHSVC_URL=http://{address}\nexport SLURM_CONF={slurm.conf}\n")
            site.log("xid", "gpu/n1/0", 79)
            site.advance()
            drained = eventually(slurm.drained, "the health check")
            assert drained == {"n1": "graphsvc health: Keep jobs off n1: gpu_failure on gpu/n1/0"}
            assert lands_on() == ["n2"]

            site.hosts.clear("n1", "on-call")
            site.advance()
            assert lands_on("--exclusive") == ["n1"]

        slurm.cancel_jobs()
        done = tmp_path / "done"
        slurm.submit(f"touch {done}", "--nodelist=n1")
        eventually(done.exists, "a job to run while graphsvc is down")
        assert slurm.drained() == {}


def test_the_prolog_alone_stops_a_job_and_keeps_its_reason(database, cluster, tmp_path):
    script = Path(shutil.copy(SCRIPT, tmp_path))
    with (
        running_slurm(("n1",), gpus=1, more=f"Prolog={script}\n") as slurm,
        idle_hosts(database, cluster, tmp_path / "data", actions=ARMED) as site,
        served(app_of(site.service)) as address,
    ):
        settings = f"GRAPHSVC_URL=http://{address}\nexport SLURM_CONF={slurm.conf}\n"
        script.with_suffix(".conf").write_text(settings)
        site.log("xid", "gpu/n1/0", 79)
        site.advance()
        job = slurm.submit(f"touch {tmp_path}/ran")
        eventually(lambda: "Restarts=1" in slurm.run("scontrol", "show", "job", job), "a requeue")
        assert slurm.drained()["n1"].startswith("graphsvc health:")
        assert not (tmp_path / "ran").exists()


def test_a_node_gets_a_condition_and_if_allowed_a_taint(database, cluster, tmp_path):
    with running_kubernetes() as api:
        api.add_node("n1.example.test")
        path, theirs = "/api/v1/nodes/n1.example.test", {"key": "team", "effect": "NoSchedule"}
        api.request("PATCH", path, {"spec": {"taints": [theirs]}})
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        api.request("PATCH", f"{path}/status", ready)

        def node():
            found = api.request("GET", path)
            conditions = {each["type"]: each["status"] for each in found["status"]["conditions"]}
            assert conditions.pop("Ready") == "True"
            return conditions, [taint["key"] for taint in found["spec"]["taints"]]

        for taint in (False, True):
            access = {"url": api.url, "token_file": api.token_file, "ca_file": api.ca_file}
            actions = ARMED | {"kubernetes": access | {"taint": taint}}
            name = f"{cluster}-{taint:d}"
            with idle_hosts(database, name, tmp_path / name, actions=actions) as site:
                site.facts["n1"] = {"kubernetes_node": "n1.example.test"}
                site.log("xid", "gpu/n1/0", 79)
                site.advance()
                assert node() == ({"GraphsvcUnfit": "True"}, ["team"] + ["graphsvc/unfit"] * taint)
                site.hosts.clear("n1", "on-call")
                site.advance()
                assert node() == ({"GraphsvcUnfit": "False"}, ["team"])
