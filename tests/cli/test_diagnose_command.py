import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphsvc.cli.main import COMMANDS, main
from graphsvc.graph.connection import Pending
from graphsvc.sim import Fault, write_incident
from support.simulated import two_jobs

COUNT = """
MATCH (part:Part {cluster: $cluster}) WHERE part.name IS NOT NULL
RETURN count(part) AS parts, sum(COUNT { (part)--() }) AS relationships
"""


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    folder = tmp_path_factory.mktemp("incident")
    truth = write_incident(two_jobs(Fault("uplink_errors", 1.0, job="1")), folder)
    return folder, truth.causes[0].roots[0]


@pytest.fixture
def diagnose(cli_env, cluster, capsys):
    def run(*words):
        return main(["diagnose", "--cluster", cluster, *map(str, words)]), *capsys.readouterr()

    return run


def test_the_report_fits_one_screen(diagnose, incident):
    folder, root = incident
    status, output, _ = diagnose(folder)

    lines = output.splitlines()
    assert status == 0
    assert root in output
    assert all(heading in output for heading in ("Cause", "Path", "Evidence", "Do now"))
    assert len(lines) <= 40
    assert all(line == line.rstrip() for line in lines)


def test_json_scores_and_loading_twice(diagnose, incident, database, cluster):
    folder, root = incident
    first = json.loads(diagnose(folder, "--json")[1])
    stored = database.run(COUNT, {"cluster": cluster})

    assert json.loads(diagnose(folder, "--json")[1]) == first
    assert database.run(COUNT, {"cluster": cluster}) == stored
    assert [(job["id"], job["state"]) for job in first["jobs"]] == [("1", "slow"), ("2", "healthy")]
    assert first["jobs"][0]["slowdown"] == pytest.approx(2, abs=0.05)
    assert first["incidents"][0]["since"].endswith("Z")
    flagged = "MATCH (p:Anomalous {cluster: $cluster, name: $root}) RETURN p.anomaly_score AS score"
    assert 0.5 <= database.run(flagged, {"cluster": cluster, "root": root})[0]["score"] <= 1


def test_one_job_is_reported_and_an_unknown_one_is_an_error(diagnose, incident):
    report = json.loads(diagnose(incident[0], "--job", "2", "--json")[1])
    assert ([job["id"] for job in report["jobs"]], report["incidents"]) == (["2"], [])

    status, output, error = diagnose(incident[0], "--job", "9")
    assert (status, output) == (2, "")
    assert "job 9" in error and "1, 2" in error


def test_a_bad_file_is_named_and_the_rest_is_used(diagnose, incident, tmp_path):
    folder = shutil.copytree(incident[0], tmp_path / "copy")
    (folder / "torn.json").write_text('{"status":"success","data":{"resultType":"matrix","res')
    (folder / "notes.txt").write_text("rebooted it twice\n")

    report = json.loads(diagnose(folder, "--json")[1])

    assert [each["root"] for each in report["incidents"]] == [incident[1]]
    assert all(name in " ".join(report["problems"]) for name in ("torn.json", "notes.txt"))


def test_unusable_input_keeps_the_stored_snapshot(diagnose, incident, database, cluster, tmp_path):
    diagnose(incident[0])
    stored = database.run(COUNT, {"cluster": cluster})

    for path in (tmp_path, tmp_path / "absent"):
        status, output, error = diagnose(path)
        assert (status, output, len(error.splitlines())) == (2, "", 1)
        assert str(path) in error
    assert database.run(COUNT, {"cluster": cluster}) == stored


@pytest.mark.parametrize("job", ["'}) DETACH DELETE n //", "[red]<script>\x1b[2J"])
def test_a_jobs_name_is_only_text(diagnose, tmp_path, job):
    records = [
        {"job": job, "step": step, "rank": 0, "step_time_s": 1 + (step > 150)}
        for step in range(300)
    ]
    (tmp_path / "steps.jsonl").write_text("\n".join(map(json.dumps, records)))

    status, output, _ = diagnose(tmp_path)

    assert status == 0
    assert job.partition("\x1b")[0] in output
    assert "\x1b" not in output


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"graphsvc {command}" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphsvc", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert not imported & {"numpy", "pandas", "neo4j", "fastapi", "sklearn"}


def test_a_piped_log_gives_what_its_file_does(cli_env, cluster, incident):
    log = next(incident[0].rglob("slurm-*.out"))
    command = [sys.executable, "-m", "graphsvc", "diagnose", "--json", "--cluster", cluster]
    piped = subprocess.run([*command, "-"], input=log.read_bytes(), capture_output=True, check=True)
    named = subprocess.run([*command, log], capture_output=True, check=True)

    (from_pipe,), (from_file,) = (json.loads(run.stdout)["jobs"] for run in (piped, named))
    assert from_pipe["id"] == "stdin"
    steps = [(job.pop("next_step") or {}).get("do") for job in (from_pipe, from_file)]
    assert (from_pipe | {"id": from_file["id"]}, steps[0]) == (from_file, steps[1])


def test_a_file_that_went_unread_is_never_passed_over(diagnose, incident, tmp_path):
    (tmp_path / "core.4100").write_bytes(bytes(range(256)) * 400)

    output = diagnose(incident[0], tmp_path, "--job", "2")[1]

    assert "Some input was not read" in output
    assert "core.4100 (the file is binary" in output


def test_neo4j_can_start_before_the_driver_is_imported():
    code = "import sys, graphsvc.cli.diagnose; print(*{'neo4j', 'pandas'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not run.stdout.strip()


def test_a_log_shows_its_first_failure_while_neo4j_starts(cli_env, cluster, capsys, monkeypatch):
    log = Path(__file__).parents[1] / "fixtures/torchrun/python_exception.log"
    monkeypatch.setattr(Pending.__init__, "__defaults__", (lambda: True,))
    assert main(["diagnose", str(log), "--cluster", cluster, "--json"]) == 0
    out, err = capsys.readouterr()
    assert "(no verdict yet): rank/python_exception/1: the first failure is at" in err
    assert "KeyError: 'labels'" in err
    assert "KeyError" in json.dumps(json.loads(out)["incidents"])
