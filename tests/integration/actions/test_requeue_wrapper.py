"""The wrapper, in a real Slurm. The programs only print the last lines of a failure."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from support.components.daemons import eventually
from support.components.slurm import running_slurm

pytestmark = pytest.mark.integration

WRAPPER = Path(__file__).parents[3] / "docker" / "requeue-or-stop.sh"
OWN_FAULT = """Traceback (most recent call last):
  File "train.py", line 40, in <module>
KeyError: 'labels'"""


@pytest.fixture(scope="module")
def slurm():
    with running_slurm(("n1", "n2"), gpus=1) as slurm:
        yield slurm


def run_until_it_ends(slurm, monkeypatch, printed):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    program = shlex.quote(f"{printed}; exit 1")
    job = slurm.submit(f"exec {WRAPPER} sh -c {program}", "--requeue")

    def ended():
        fields = dict(
            each.partition("=")[::2] for each in slurm.run("scontrol", "show", "job", job).split()
        )
        requeued = fields["JobState"] == "PENDING" and fields["Restarts"] == "1"
        return fields if requeued or fields["JobState"] == "FAILED" else None

    fields = eventually(ended, "the job to end")
    report = json.loads((slurm.conf.parent / f"graphsvc-{job}-0.json").read_text())
    return fields, report["jobs"][0]["next_step"]


def test_a_dead_host_requeues_the_job_without_it(slurm, cli_env, monkeypatch):
    fields, step = run_until_it_ends(slurm, monkeypatch, "echo srun: error: Node failure on n1")

    assert (step["do"], step["exclude_hosts"]) == ("restart_without_hosts", ["n1"])
    assert (fields["JobState"], fields["ExcNodeList"]) == ("PENDING", "n1")


def test_the_programs_own_fault_stops_it(slurm, cli_env, monkeypatch):
    fields, step = run_until_it_ends(slurm, monkeypatch, f"echo {shlex.quote(OWN_FAULT)}")

    assert (step["do"], step["exclude_hosts"]) == ("fix", [])
    assert (fields["JobState"], fields["ExitCode"]) == ("FAILED", "1:0")
