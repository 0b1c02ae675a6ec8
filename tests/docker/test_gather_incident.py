"""The script runs with only basic tools and fake cluster commands on its PATH."""

import gzip
import json
import shlex
import shutil
import subprocess

import pytest

from support import ROOT

BASIC = ("bash", "cat", "date", "find", "grep", "gzip", "head", "mkdir", "readlink", "rm", "sed")
AWKWARD = "my $(touch pwned) `touch pwned`; log*"
FAKES = {
    "squeue": """echo '{"jobs": []}'""",
    "sacct": """case "$*" in *End) echo 1700000000;; *NodeList) echo 'n[1-2]';;
        *WorkDir) pwd;; *) echo '{"jobs": []}';; esac""",
    "scontrol": """if [ "$2" = hostnames ]; then printf 'n1\\nn2\\n../up\\n'; else cat job; fi""",
    "ssh": """case "$*" in *"-- n2"*) exit 255;; *ibstat) echo half; echo ibpanic >&2; exit 1;;
        *lldpctl*) exit 127;; *) echo "$*";; esac""",
    "curl": """cat >> headers; case "$*" in
        *label*) echo '{"status":"success","data":["DCGM_FI_DEV_GPU_TEMP","go_threads"]}';;
        *) printf '%s\\n' "$@";; esac""",
}


@pytest.fixture
def gather(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in (*BASIC, "sort", "tail", "tee", "timeout"):
        if found := shutil.which(name):
            (tools / name).symlink_to(found)

    def run(*arguments, fakes=FAKES):
        for name, body in fakes.items():
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
        return subprocess.run(
            [ROOT / "docker" / "gather-incident.sh", *arguments],
            cwd=tmp_path,
            env={"PATH": str(tools), "PROMETHEUS_TOKEN": "s3cret", "TZ": "JST-9"},
            capture_output=True,
            text=True,
        )

    return run


def test_a_job_is_gathered_into_an_incident_folder(gather, tmp_path):
    (tmp_path / "job").write_text(
        f"JobId=7 JobName=x NodeList=evil\n   NodeList=n[1-2]\n   StdOut={tmp_path}/{AWKWARD}.%j\n"
    )
    (tmp_path / f"{AWKWARD}.7").write_text("iteration 1\n")
    (tmp_path / "steps.csv").write_text("step,rank\n")
    options = ("--out", AWKWARD, "--prometheus", "http://127.0.0.1:9/", "--add", "steps.csv")
    result = gather("7", *options)
    out = tmp_path / AWKWARD
    assert shlex.split(result.stdout) == [
        *("graphsvc", "diagnose", f"./{AWKWARD}", "--job", "7", "--timezone=+0900")
    ]
    assert not (tmp_path / "pwned").exists()
    assert json.loads((out / "squeue.json").read_text()) == {"jobs": []}
    assert (out / "jobs/7/slurm-7.out").read_text() == "iteration 1\n"
    assert (out / "jobs/7/added/steps.csv").exists()
    assert [path.name for path in (out / "hosts").iterdir()] == ["n1"]
    assert (out / "hosts/n1/ibstat.txt").read_text() == "half\n"
    gaps = (out / "not-gathered.txt").read_text().splitlines()
    assert sorted(line.partition(":")[0] for line in gaps) == [
        *("hosts/n1/ibstat.txt", "hosts/n1/lldp.json", "hosts/n2", "ibnetdiscover.txt")
    ]
    [metric] = (out / "metrics").iterdir()
    asked = gzip.decompress(metric.read_bytes()).decode()
    assert {"query=DCGM_FI_DEV_GPU_TEMP", "start=1699996520", "end=1700000120"} <= {*asked.split()}
    assert "s3cret" not in asked
    assert "Authorization: Bearer s3cret" in (tmp_path / "headers").read_text()


def test_a_job_that_the_controller_forgot_is_found_in_the_accounts(gather, tmp_path):
    (tmp_path / "slurm-7.out").write_text("iteration 1\n")
    assert gather("7").returncode == 0
    assert (tmp_path / "incident-7/jobs/7/slurm-7.out").exists()
    assert (tmp_path / "incident-7/hosts/n1/dmesg.txt").exists()


def test_a_machine_without_the_tools_says_so(gather):
    result = gather("7", fakes={})
    assert result.returncode == 2
    assert result.stderr.endswith("nothing could be gathered\n")


@pytest.mark.parametrize(
    "arguments",
    [[], ["7; touch pwned"], ["7", "--minutes", "x[$(id)]"], ["7", "--out"], ["7", "--out", "bin"]],
)
def test_wrong_arguments_give_one_line_and_write_nothing(gather, tmp_path, arguments):
    result = gather(*arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]
