import json
import sys
import threading

import psutil
import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.model.errors import GraphsvcError, SourceError
from graphsvc.service.config import Config
from graphsvc.service.intake.polling import Poller
from support import FIXTURES
from support.components.daemons import eventually
from support.http_server import http_server

NOW = 1_790_000_015.0
SQUEUE = FIXTURES / "jobs" / "squeue.json"
CLOCK = "DCGM_FI_DEV_SM_CLOCK"


def source(**settings):
    return Config(sources=[{"name": "it", **settings}]).sources[0]


def collector(site=None, **settings):
    return collector_for(source(**settings), site or Site())


def python(code):
    return [sys.executable, "-c", code]


def prometheus(request):
    if request.path.endswith("/values"):
        return 200, {"data": [CLOCK, "go_goroutines"]}
    start, end, step = (int(float(request.query[key])) for key in ("start", "end", "step"))
    values = [[time, "1980"] for time in range(start, end + 1, step)]
    series = {"metric": {"__name__": CLOCK, "Hostname": "n1", "gpu": "0"}, "values": values}
    return 200, {"status": "success", "data": {"resultType": "matrix", "result": [series]}}


def times_of(records):
    return [time for batch in records.series for time in batch.times]


def test_prometheus_fills_the_window_once_and_then_the_gap_that_a_failure_left():
    with http_server(prometheus) as server:
        store = collector(kind="prometheus", url=server.url, labels={"site": 'a"} or up{'})
        assert times_of(store.collect(NOW)) == list(range(int(NOW) - 1805, int(NOW), 30))
        server.answer = lambda _: (503, {"error": "still\nstarting"})
        with pytest.raises(SourceError, match="503 Service Unavailable: still starting"):
            store.collect(NOW + 30)
        server.answer = prometheus
        assert times_of(store.collect(NOW + 60)) == [NOW + 25, NOW + 55]
    assert {each.query["query"] for each in server.requests if "query" in each.query} == {
        f'last_over_time({{site="a\\"}} or up{{",__name__="{CLOCK}"}}[90000ms])'
    }


def test_one_dead_exporter_is_a_problem_and_all_dead_is_a_failure():
    def exporter(request):
        return 200, f'{CLOCK}{{Hostname="{request.path[1:]}",gpu="0"}} 1980\n'.encode()

    with http_server(exporter) as server:
        scraper = collector(kind="exporters", urls=[f"{server.url}/n1", f"{server.url}/n2"])
        (first,), (second,) = scraper.collect(NOW).series, scraper.collect(NOW + 30).series
        assert ([key.part.owner for key in first.keys], first.times) == (["n1", "n2"], [NOW])
        assert second.keys is first.keys
        server.answer = lambda request: (500, b"") if request.path == "/n2" else exporter(request)
        records = scraper.collect(NOW + 60)
        assert (len(records.series[0].keys), len(records.gpus), len(records.problems)) == (1, 2, 1)
        server.answer = lambda _: (200, b"<html>a login page</html>")
        with pytest.raises(SourceError):
            scraper.collect(NOW + 90)


def test_slurmrestd_is_asked_for_the_versions_that_it_may_serve(tmp_path):
    def slurmrestd(request):
        return (200, SQUEUE.read_bytes()) if "v0.0.40" in request.path else (404, b"")

    (tmp_path / "jwt").write_text("first\n")
    with http_server(slurmrestd) as server:
        slurm = collector(kind="slurmrestd", url=server.url, user="me", token_file=tmp_path / "jwt")
        jobs = slurm.collect(NOW).jobs
        (tmp_path / "jwt").write_text("second\n")
        server.requests.clear()
        assert jobs and slurm.collect(NOW).jobs is jobs
    assert [each.headers["X-SLURM-USER-TOKEN"] for each in server.requests] == ["second"]


def test_kubernetes_pods_are_used_only_if_every_page_came():
    pods = json.loads((FIXTURES / "jobs" / "pods.json").read_text())["items"]

    def api(request):
        if request.path.endswith("nodes"):
            return 403, {}
        page = int(request.query.get("continue", 0))
        more = {"continue": str(page + 1)} if page + 1 < len(pods) else {}
        return 200, {"kind": "PodList", "metadata": more, "items": [pods[page]]}

    with http_server(api) as server:
        cluster = collector(kind="kubernetes", url=server.url, page_size=1)
        records = cluster.collect(NOW)
        assert max(len(job.allocations) for job in records.jobs) > 1
        assert [problem.file for problem in records.problems] == ["nodes"]
        server.answer = lambda request: (410, {}) if "continue" in request.query else api(request)
        with pytest.raises(SourceError, match="410"):
            cluster.collect(NOW)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-squeue"], "no-such-squeue cannot be run"),
        (python("exit('Unable to contact slurm controller')"), "status 1: Unable to contact"),
        (python("print('host,rack\\nn1,r1')"), "not a list of jobs"),
        (python("""print('{"meta":{},"jobs":[],"errors":[{"error":"down"}]}')"""), "reports: down"),
    ],
)
def test_a_failing_squeue_is_never_an_empty_queue(command, cause):
    with pytest.raises(GraphsvcError, match=cause):
        collector(kind="slurm", command=command).collect(NOW)


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    script = 'sleep 600 & echo $! > "$0"; wait'
    hanging = collector(
        kind="command", command=["sh", "-c", script, str(tmp_path / "pid")], timeout_s=2
    )
    with pytest.raises(SourceError, match="did not end within 2 s"):
        hanging.collect(NOW)

    def has_ended():
        try:
            return psutil.Process(int((tmp_path / "pid").read_text())).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended, "the child to end")


def test_a_server_that_hangs_times_out():
    released = threading.Event()
    with http_server(lambda _: (released.wait(60) and 200, b"")) as server:
        with pytest.raises(SourceError, match=r"did not answer within 0\.2 s"):
            collector(kind="prometheus", url=server.url, timeout_s=0.2).collect(NOW)
        released.set()


def test_a_failing_source_is_asked_ever_less_often_and_names_its_last_success():
    with http_server(prometheus) as server:
        poller = Poller(source(kind="prometheus", url=server.url), Site(), lambda *_: None)
        poller.poll(NOW)
        assert poller.status.blind_spot is None
        server.answer, attempts = lambda _: (500, b""), set()
        for elapsed in range(30, 1200, 30):
            poller.poll(NOW + elapsed)
            attempts.add(poller.status.last_attempt - NOW)
        assert sorted(attempts) == [30, 60, 120, 240, 480, 780, 1080]
        assert "(last success: 2026-09-21T14:13:35Z)" in poller.status.blind_spot
        server.answer = prometheus
        poller.poll(NOW + 1380)
        assert poller.status.healthy
