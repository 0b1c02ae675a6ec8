import json

import pytest

from graphsvc.assistant.reading.clusters import choose_cluster
from graphsvc.cli.main import main
from support.troubled_cluster import ROOTS


def steps_of(folder, job):
    """Rank 1 computes for longer from step 30. There is no clock and no telemetry."""
    rows = ["job,step,rank,step_time_s,compute_time_s"] + [
        f'"{job}",{step},{rank},{1 + (step >= 30)},{0.8 + (step >= 30 and rank == 1)}'
        for step in range(60)
        for rank in range(8)
    ]
    (folder / "steps.csv").write_text("\n".join(rows))
    return str(folder)


def asked(capsys, *words):
    capsys.readouterr()
    assert main(["ask", *words]) == 0
    return capsys.readouterr().out


def test_json_has_the_answer_and_its_incidents(troubled, cli_env, capsys):
    told = json.loads(asked(capsys, "why is 4096 slow", "--cluster", troubled.cluster, "--json"))
    (incident,) = told["incidents"]
    assert ROOTS["cable"] in told["answer"]
    assert (incident["root"], incident["status"]) == (ROOTS["cable"], "open")
    assert incident["since"].startswith("2026-09-21T14:28")


def test_the_question_needs_no_quotes(troubled, cli_env, capsys):
    shown = asked(capsys, "why", "is", "4107", "stuck", "--cluster", troubled.cluster)
    assert shown.startswith("Job 4107 is hung")
    assert "Reasoning   1. " in shown


def test_it_chooses_the_cluster_that_has_the_job(
    database, cli_env, cluster, tmp_path, capsys, monkeypatch
):
    # Other tests store clusters meanwhile.
    monkeypatch.setattr("graphsvc.assistant.reading.clusters._MOST_TRIED", 1000)
    job = f"run-{cluster}"
    assert main(["diagnose", steps_of(tmp_path, job), "--cluster", cluster]) == 0
    told = json.loads(asked(capsys, f"why is job {job} slow?", "--json"))
    assert told["cluster"] == cluster
    assert told["incidents"][0]["root"] == f"rank/{job}/1"
    assert f"This is about {cluster}" in told["notes"][0]
    assert any("no GPU telemetry" in spot for spot in told["blind_spots"])
    assert "no clock" in asked(capsys, "what changed?", "--cluster", cluster)
    assert main(["diagnose", steps_of(tmp_path, "later"), "--cluster", f"{cluster}-later"]) == 0
    assert choose_cluster(database, f"explain {told['incidents'][0]['id']}")[0] == cluster


@pytest.mark.parametrize("job", ["<script>", "'}) DETACH DELETE", "[bold]x[/red]"])
def test_a_jobs_name_is_only_text(cli_env, cluster, tmp_path, capsys, job):
    assert main(["diagnose", steps_of(tmp_path, job), "--cluster", cluster]) == 0
    shown = asked(capsys, f"why is job {job} slow?", "--cluster", cluster)
    assert shown.startswith(f"Job {job} is 2.0× slower")


def test_a_misspelt_cluster_is_an_error(cli_env, cluster, capsys):
    assert main(["ask", "what is wrong?", "--cluster", cluster]) == 2
    assert capsys.readouterr().err == f"graphsvc: there is no cluster named '{cluster}'\n"
