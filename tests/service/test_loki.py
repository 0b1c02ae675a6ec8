import json

import pytest

from graphsvc.cli.main import main
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.model.errors import SourceError
from graphsvc.model.records import JobRecord
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from support import FIXTURES
from support.hardware_files import AT_1400
from support.http_server import http_server
from support.loki import Loki

XID = "NVRM: Xid (PCI:0000:1b:00): {}, pid=1, name=python, GPU has fallen off the bus."
STEP = " iteration {}/ 900 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.5 |"
NCCL = (FIXTURES / "jobs" / "nccl.log").read_text()


@pytest.fixture
def loki():
    with http_server(Loki(most=7)) as server:
        yield server


def collector(server, site=None, **settings):
    source = {"name": "logs", "kind": "loki", "url": server.url, "query": '{job="a"}', **settings}
    return collector_for(Config(sources=[source]).sources[0], site or Site())


def steps_of(records):
    return [(table.job, step) for table in records.steps for step in table.rows["step"]]


def test_each_line_is_read_once_across_pages_polls_and_a_failure(loki):
    store, logs = loki.answer, collector(loki, headers={"X-Scope-OrgID": "gpus"})
    for step in range(30):  # three to a moment, so that pages end in the middle of one
        level = {"detected_level": "ab"[step // 3 % 2]}
        store.add(AT_1400 - 20 + step // 3, STEP.format(step), filename="/s/slurm-7.out", **level)
    loki.answer = lambda request: store(request) if len(loki.requests) < 3 else (429, b"too many")
    with pytest.raises(SourceError, match="429"):
        logs.collect(AT_1400)
    loki.answer = store
    assert steps_of(logs.collect(AT_1400)) == [("7", step) for step in range(30)]
    store.add(AT_1400 - 5, STEP.format(30), filename="/s/slurm-7.out")  # shipped late
    assert steps_of(logs.collect(AT_1400 + 30)) == [("7", 30)]
    assert steps_of(logs.collect(AT_1400 + 60)) == []
    assert {request.headers["X-Scope-OrgID"] for request in loki.requests} == {"gpus"}


def test_a_journal_line_takes_its_host_and_time_from_loki(loki):
    for seconds, code in ((90, 48), (40, 79)):
        loki.answer.add(AT_1400 - seconds, XID.format(code), hostname="N1.site")
    loki.answer.add(AT_1400 - 9, XID.format(13), unit="kernel")
    records = collector(loki).collect(AT_1400)
    assert [(each.part.owner, each.code, AT_1400 - each.time) for each in records.events[:2]] == [
        ("n1", 48, 90),
        ("n1", 79, 40),
    ]
    assert "names no host" in records.problems[0].cause


def test_a_pods_lines_are_its_jobs_and_its_ranks_outlast_its_silence(loki):
    job = JobRecord("ml/tune", "running", facts={"pods": "odd-name=n1"})
    loki.answer.add(AT_1400 - 60, NCCL, namespace="ml", pod="odd-name")
    loki.answer.add(AT_1400 - 50, STEP.format(1), namespace="ml", pod="other-worker-3")
    logs = collector(loki, Site(scheduled=lambda: [job]))
    first = logs.collect(AT_1400)
    assert ({rank.job for rank in first.ranks}, steps_of(first)) == ({"ml/tune"}, [("ml/other", 1)])
    assert logs.collect(AT_1400 + 7200).ranks == first.ranks


def test_what_may_be_missing_is_said(loki):
    assert "has no line" in collector(loki).collect(AT_1400).problems[0].cause
    for step in range(9):
        loki.answer.add(AT_1400 - 5, STEP.format(step), job_id="7")
    assert "any others are lost" in collector(loki).collect(AT_1400).problems[0].cause
    partial = {"warnings": ["a store is away"], "data": {"resultType": "streams", "result": []}}
    loki.answer = lambda _: (200, partial)
    assert "only in part: a store is away" in collector(loki).collect(AT_1400).problems[0].cause


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, b"no org id\n"), "401 Unauthorized: no org id"),
        ((400, b"parse error at line 1, col 5: syntax error"), "parse error at line 1"),
        ((404, b"404 page not found"), "check the url"),
        ((200, b"<html>"), "check the url"),
        ((200, {"data": {"resultType": "matrix", "result": []}}), "log lines"),
        ((200, {"data": {"resultType": "streams", "result": [{"values": 3}]}}), "log lines"),
    ],
)
def test_a_bad_answer_is_an_error(loki, answer, cause):
    loki.answer = lambda _: answer
    with pytest.raises(SourceError, match=cause):
        collector(loki).collect(AT_1400)


def test_diagnose_names_the_gpu_from_lokis_logs(loki, cli_env, cluster, tmp_path, capsys):
    for step in range(40):
        loki.answer.add(AT_1400 - 80 + 2 * step, STEP.format(step), filename="/s/slurm-7.out")
    loki.answer.add(AT_1400, XID.format(79), host="n2")
    (tmp_path / "sacct.txt").write_text(
        "JobID|State|Start|End|NodeList|AllocTRES\n"
        "7|FAILED|2026-09-21T13:00:00|2026-09-21T14:00:20|n[1-2]|gres/gpu=2\n"
    )
    words = ["diagnose", "--loki", loki.url, "--json", "--cluster", cluster]
    assert main([*words, "--loki-query", '{job="a"}', "--job", "7", str(tmp_path)]) == 0
    (incident,) = json.loads(capsys.readouterr().out)["incidents"]
    assert (incident["kind"], incident["root"].split("/")[1]) == ("gpu_failure", "n2")
    assert main([*words, "--loki-query", '{job="a"}', "--at", "2026-01-01T00:00Z"]) == 2
    assert "has no line for the query" in capsys.readouterr().err


def test_the_service_follows_a_job_that_slows_in_loki(loki, database, cluster, tmp_path):
    loki.answer.most, time = 5000, AT_1400 - 1200
    for step in range(450):
        time += (seconds := 2 if step < 300 else 4)
        line = STEP.format(step).replace("2000.0", f"{seconds}000.0")
        loki.answer.add(time, line, slurm_job_id="7")
    source = {"name": "logs", "kind": "loki", "url": loki.url, "query": '{job="a"}'}
    live = LiveService(Config(cluster=cluster, sources=[source]), database, folder=tmp_path)
    states = [live.tick(now).report.jobs[0].state for now in (AT_1400 - 600, AT_1400)]
    live.stop()
    assert states == ["healthy", "slow"]
