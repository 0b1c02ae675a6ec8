import json

import pytest

from graphsvc.cli.main import main
from graphsvc.graph.clusters import begin_snapshot
from graphsvc.incidents.history import IncidentHistory
from graphsvc.model.report import Alternative, Incident, PartWarning, Report
from graphsvc.service.views import Views
from graphsvc.web.report import html_report
from support.web import HOSTILE_JOBS, NOW, Html, step_records


@pytest.fixture
def steps(tmp_path):
    path = tmp_path / "steps.csv"
    path.write_bytes(step_records(HOSTILE_JOBS[0]))
    return path


def test_the_report_is_one_file_that_refers_to_nothing(cli_env, cluster, steps, tmp_path, capsys):
    file = tmp_path / "report.html"
    assert main(["diagnose", str(steps), "--cluster", cluster, "--json", "--html", str(file)]) == 0
    (incident,) = json.loads(capsys.readouterr().out)["incidents"]
    report = Html(file.read_text(encoding="utf-8"))
    assert HOSTILE_JOBS[0] in incident["summary"] and incident["summary"] in report.text
    assert incident["root"] in [node["id"] for node in report.spec("part-graph")["nodes"]]
    assert not [each for _, each in report.elements if {"src", "href", "action"} & each.keys()]
    assert len(report.all("script")) == 2


def test_a_report_without_an_incident_says_what_was_seen(cli_env, cluster, steps, tmp_path):
    steps.write_bytes(step_records("7", steps=1))
    (tmp_path / "notes.txt").write_text("nothing that is known\n")
    file = tmp_path / "report.html"
    assert main(["diagnose", str(tmp_path), "--cluster", cluster, "--html", str(file)]) == 0
    text = Html(file.read_text(encoding="utf-8")).text
    assert "too little data to judge any job" in text and "notes.txt" in text


def test_a_report_on_one_job_clears_no_other(cli_env, cluster, steps, tmp_path, capsys):
    healthy = tmp_path / "healthy.csv"
    healthy.write_bytes(step_records("8", prefix="m", slow=False))
    file = tmp_path / "report.html"
    paths = [str(steps), str(healthy)]
    assert main(["diagnose", *paths, "--cluster", cluster, "--job", "8", "--html", str(file)]) == 0
    text = Html(file.read_text(encoding="utf-8")).text
    assert "Job 8 is not harmed." in text and "leaves out 1 incident of other jobs" in text
    assert "No job" not in text + capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "cause"),
    [(".", "is a folder"), ("absent/report.html", "does not exist"), ("steps.csv", "exists")],
)
def test_an_unusable_report_file_is_refused_first(cli_env, steps, tmp_path, capsys, target, cause):
    before = steps.read_bytes()
    assert main(["diagnose", str(steps), "--html", str(tmp_path / target)]) == 2
    assert cause in capsys.readouterr().err
    assert steps.read_bytes() == before


def test_doubts_are_shown_beside_the_verdict(database, cluster):
    incident = Incident("gpu/n1/0", "gpu_clock", "hardware", 0.6, NOW, [])
    incident.alternatives = [Alternative("gpu/n2/0", 0.3, "its errors predate the slowdown")]
    incident.confirm = "Run `<b>check</b>` and `see"
    begin_snapshot(database, cluster)
    history = IncidentHistory(database, cluster, NOW, live=False)
    history.update([incident], {}, NOW, lambda _: [], lambda _: [])
    warning = PartWarning("link/a:1--b:2", "link_errors", "errors are rising", "rising")
    report = Report(cluster, NOW, [], history.open, [warning], ["n031 has no GPU telemetry"])
    text = Html(html_report(Views(database, cluster), report).decode()).text
    assert "gpu/n2/0" in text and "Its errors predate the slowdown" in text
    assert "link/a:1--b:2 rising" in text and "n031 has no GPU telemetry" in text
    assert "Run <b>check</b> and `see" in text
