import json
import subprocess
import sys

import pytest

from graphsvc.sim import Fault, write_incident
from support import ROOT
from support.agent_host import write_sysfs
from support.simulated import two_jobs

pytestmark = pytest.mark.integration


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run("git", "clone", "-q", ROOT, "clone", folder=folder)
    run("uv", "build", "-q", "--wheel", "--out-dir", "dist", "clone", folder=folder)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_outside_the_checkout_is_whole_and_diagnoses(source, cli_env, cluster, tmp_path):
    run("uv", "venv", "-q", "--python", sys.executable, "env", folder=tmp_path)
    run("uv", "pip", "install", "-q", "--python", "env", source(tmp_path), folder=tmp_path)
    truth = write_incident(two_jobs(Fault("gpu_thermal", job="1")), tmp_path / "incident")

    command = ["env/bin/graphsvc", "diagnose", "incident", "--json", "--cluster", cluster]
    report = json.loads(run(*command, folder=tmp_path))

    assert report["incidents"][0]["root"] in truth.causes[0].roots
    package = next(tmp_path.glob("env/lib/*/site-packages/graphsvc"))
    committed = run("git", "ls-files", "graphsvc", "ingest", "cypher", folder=ROOT).split()
    assert [n for n in committed if not (package / n.removeprefix("graphsvc/")).exists()] == []


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def test_the_agent_and_the_probe_install_alone_and_small(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    folders = [ROOT / "graphsvc" / name for name in ("agent", "probe")]
    run("uv", "venv", "-q", "--python", sys.executable, "env", folder=tmp_path)
    run("uv", "pip", "install", "-q", "--python", "env", *folders, folder=tmp_path)

    command = ["env/bin/graphsvc-agent", "--once", "--no-gpus", "--sysfs", write_sysfs(tmp_path)]
    assert "graphsvc_nic_info{" in run(*command, folder=tmp_path)

    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    installed = {path.relative_to(packages) for path in packages.glob("graphsvc/**/*.py")}
    assert installed == {path.relative_to(ROOT) for each in folders for path in each.glob("*.py")}
    assert megabytes(packages) < 30
