"""Judging a folder's verdicts, diagnosing it again, and refitting the ranker to them."""

import json
import sys

import pytest

from graphsvc.cli.main import main
from graphsvc.diagnosis import refit
from graphsvc.diagnosis.ranker import BY_HAND
from graphsvc.diagnosis.recording import replay
from graphsvc.graph.clusters import drop_cluster
from graphsvc.incidents import cases
from graphsvc.service.fleet import Fleet
from graphsvc.service.views import Views
from graphsvc.sim import Fault, JobSpec, Scenario, write_incident
from support.web import step_records

OTHER_GPU = "gpu/n0002/1"


@pytest.fixture
def run(cli_env, database, cluster, capsys, monkeypatch):
    def run(*words, status=0):
        assert main([*map(str, words), "--cluster", cluster]) == status
        said = capsys.readouterr()
        return said.err if status else json.loads(said.out) if "--json" in words else said.out

    monkeypatch.setenv("LOGNAME", "on-call")
    yield run
    drop_cluster(database, cluster)


def test_a_folders_verdicts_are_judged_kept_and_refitted_to(
    run, database, cluster, tmp_path, monkeypatch, capsys
):
    faults = [Fault("host_link_errors", job="1", near="gpu/n0001/3"), Fault("gpu_failure", job="2")]
    jobs = [JobSpec("1", 16), JobSpec("2", 8)]
    write_incident(Scenario(32, seed=1, faults=faults, jobs=jobs), folder := tmp_path / "folder")
    found = {each["jobs"][0]: each for each in run("diagnose", folder, "--json")["incidents"]}
    slow, failed = found["1"]["id"], found["2"]["id"]
    booked = {
        each.incident: each.gpu_hours for each in Fleet(Views(database, cluster)).goodput().losses
    }
    assert 0 < found["2"]["gpu_hours_lost"] == pytest.approx(booked[failed], abs=0.01)

    def fitness():
        hosts = {each["name"]: each["fitness"] for each in run("hosts", "--json")["hosts"]}
        return hosts["host/n0001"], hosts["host/n0002"]

    assert fitness() == ("faulty", "fit")
    assert "has not been judged" in run("verdict", "export", slow, status=2)
    run("verdict", "confirm", failed)
    said = run("verdict", "correct", slow, "--root", OTHER_GPU, "--kind", "pcie", "--note", "x8")
    assert f"pcie on {OTHER_GPU} (open, corrected by on-call)" in said
    assert fitness() == ("fit", "faulty")

    assert "corrected by on-call" in run("diagnose", folder)
    assert fitness() == ("fit", "faulty")
    assert run("verdict", "history", slow).endswith(f"to pcie on {OTHER_GPU}: x8\n")
    assert "1 of 2 judged verdicts were right" in run("verdict", "record")

    out = tmp_path / "cases"
    assert "No finding pointed to the true cause" in run("verdict", "export", slow, "--output", out)
    confirmed = run("verdict", "export", failed, "--output", out, "--json")
    assert confirmed["caveats"] == []
    # Each case speaks of its own verdict alone, though both were made in one diagnosis.
    scores = {
        path.name.split("-")[-1][:10]: [
            pair @ list(BY_HAND.weights.values()) > 0 for pair in refit.pairs_of(*replay(path))
        ]
        for path in out.iterdir()
    }
    assert scores[slow] == [False] and set(scores[failed]) == {True}
    monkeypatch.setattr(sys, "argv", ["refit", str(out)])
    refit.main()
    assert "Of 2 cases, these weights get 1 right" in capsys.readouterr().out


def test_notes_follow_their_incident_through_other_diagnoses_of_the_name(
    run, database, cluster, tmp_path
):
    def diagnose(job, straggler):
        (tmp_path / "steps.csv").write_bytes(step_records(job, straggler=straggler))
        (found,) = run("diagnose", tmp_path / "steps.csv", "--json")["incidents"]
        return views.incident(found["id"])

    views = Views(database, cluster)
    first = diagnose("7", 5)
    views.annotate(first.id, "on-call", "asked its owner")
    views.acknowledge(first.id, "on-call")
    run("verdict", "confirm", first.id)

    other = diagnose("8", 5)
    assert (other.notes, other.judgement, views.incidents().total) == ([], None, 1)
    again = diagnose("7", 5)
    assert (again.id, again.judgement.outcome) == (first.id, "confirmed")
    revised = diagnose("7", 2)
    assert (revised.id, revised.root, revised.judgement) == (first.id, "rank/7/2", None)
    assert (revised.acknowledged_by, revised.notes[0].text) == ("on-call", "asked its owner")
    assert "confirmed by on-call: slow_rank on rank/7/5" in run("verdict", "history", first.id)


def test_only_a_judged_case_outlasts_the_budget(run, database, cluster, tmp_path, monkeypatch):
    (steps := tmp_path / "steps.csv").write_bytes(step_records("7"))
    monkeypatch.setattr(cases, "UNJUDGED_BYTES", 100)
    (incident,) = run("diagnose", steps, "--json")["incidents"]
    run("verdict", "confirm", incident["id"])
    export = "verdict", "export", incident["id"], "--output", tmp_path
    assert "no case is kept" in run(*export, status=2)
    run("diagnose", steps)
    assert "Saved" in run(*export)
