"""The tutorials' commands, as they are printed, against the real servers."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.model.times import iso
from graphsvc.service.config import Config
from support.components.daemons import eventually
from support.components.kubernetes import running_kubernetes
from support.components.prometheus import running_prometheus, running_victoria_metrics
from support.components.slurm import running_slurm
from support.scraped_site import scraped_site
from support.served import served

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[3]
# The tests share one Neo4j, so each command is given a cluster of the test's own.
PRELUDE = """
set -euo pipefail
graphsvc() {{
  [ "$1" = init ] || set -- "$@" --cluster {cluster}-snapshot
  {python} -m graphsvc "$@"
}}
"""


def follow(page, url, folder, cluster, environment):
    """What each block printed. For one that serves, its jobs and sources once it is ready."""
    text = (ROOT / "docs" / page).read_text()
    first, *blocks = re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)
    assert first.startswith("PROMETHEUS=")
    environment = os.environ | environment | {"PROMETHEUS": url}
    prelude = PRELUDE.format(cluster=cluster, python=shlex.quote(sys.executable))
    outputs = []
    for block in blocks:
        if block.startswith("graphsvc serve"):
            outputs.append(serve(block.replace("$PROMETHEUS", url), folder, cluster, environment))
            continue
        command = ["bash", "-c", prelude + block]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{block}\n{done.stderr}"
        outputs.append(done.stdout + done.stderr)
    (promised,) = re.findall(r"^```text\n(.*?)^```", text, re.S | re.M)
    for line in promised.splitlines():
        assert re.sub(r"\d+%", "", line) in re.sub(r"\d+%", "", outputs[0])
    return outputs


def serve(block, folder, cluster, environment):
    config = folder / "graphsvc.toml"
    config.write_text(f'cluster = "{cluster}"\n' + (config.read_text() if config.exists() else ""))
    words = [*shlex.split(block)[1:], "--config", config]
    with served(folder / "log", *words, environment=environment) as service:
        service.wait_until_ready()
        found = service.query("{ jobs { nodes { id state } } }")
        up = re.findall(
            r'graphsvc_source_up\{source="(\w+)"\} 1', service.http.get("/metrics").text
        )
    return {job["id"]: job["state"].lower() for job in found["jobs"]["nodes"]}, sorted(up)


def test_slurm(cli_env, cluster, tmp_path):
    site = scraped_site("slurm", 60, "gpu_thermal")
    with (
        running_slurm(("n0001", "n0002"), gpus=8) as slurm,
        running_prometheus(history=site.history) as url,
    ):
        job = slurm.submit("sleep 590", "-N2", "--gres=gpu:8")
        eventually(lambda: slurm.hosts_of(job), "the job to start")
        environment = {"SLURM_CONF": str(slurm.conf)}
        _, one_job, with_slurm, doctor, _, service = follow(
            "tutorial-slurm.md", url, tmp_path, cluster, environment
        )
    assert "GPU 3 of n0002 overheats" in one_job
    assert "gpu/n0002/3" in (tmp_path / "job-4096.html").read_text()
    # Slurm's start cannot be backdated, so by its word the job has only just begun.
    assert "1 job (" in with_slurm
    assert re.search(r"scheduler +1 of 2 jobs", doctor)
    assert re.search(r"would help most\n +set NCCL_DEBUG=INFO", doctor)
    assert tomllib.loads((tmp_path / "graphsvc.toml").read_text())["interval_s"] == 60
    assert service == ({"4096": "unknown"}, ["prometheus", "slurm"])


def test_kubernetes(cli_env, cluster, tmp_path):
    site = scraped_site("operator", 15, "pcie")
    (tmp_path / "docker").symlink_to(ROOT / "docker")
    with running_kubernetes() as api, running_victoria_metrics(history=site.history) as url:
        environment = {"KUBECONFIG": str(api.kubeconfig(tmp_path)), "KUBECACHEDIR": str(tmp_path)}

        def kubectl(words):
            command = ["kubectl", "--warnings-as-errors", *words.split()]
            env = os.environ | environment
            done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        kubectl("create namespace team")
        for node, pod in (("n0001", "llama-master-0"), ("n0002", "llama-worker-0")):
            api.add_node(node, labels={"topology.kubernetes.io/rack": "r1"})
            labels = {"training.kubeflow.org/job-name": "llama"}
            started = iso(time.time() - 7200)
            api.add_pod(pod, node, labels=labels, started=started, namespace="team")
        _, one_job, doctor, service, applied = follow(
            "tutorial-kubernetes.md", url, tmp_path, cluster, environment
        )

        # The server warns of a workload whose pods the namespace would refuse.
        assert "statefulset.apps/graphsvc created" in applied and "Warning" not in applied
        pods = json.loads(kubectl("-n graphsvc get statefulset graphsvc -o json"))["spec"]
        volume = pods["template"]["spec"]["volumes"][0]["configMap"]["name"]
        config = json.loads(kubectl(f"-n graphsvc get configmap {volume} -o json"))["data"]
        source = Config(**tomllib.loads(config["graphsvc.toml"])).sources[1]
        (token := tmp_path / "token").write_text(kubectl("-n graphsvc create token graphsvc"))
        here = {"url": api.url, "token_file": token, "ca_file": api.ca_file}
        listed = collector_for(source.model_copy(update=here), Site()).collect(time.time())
    assert ([job.job for job in listed.jobs], listed.problems) == (["team/llama"], [])
    assert "the PCIe link of GPU 3 of n0002" in one_job
    assert re.search(r"Can be told\n.*pcie", doctor)
    assert service == ({"team/llama": "slow", "team/bert": "healthy"}, ["prometheus"])
