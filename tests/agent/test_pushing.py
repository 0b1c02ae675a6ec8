import json
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from graphsvc.agent.push import Pusher
from graphsvc.cli.main import main
from support.agent_host import write_sysfs

NO_ANSWER = None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        report = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 202
        if status == 202:
            self.server.taken.put((self.path, self.headers["Authorization"], report))
        if status is not NO_ANSWER:
            self.send_response(status)
            self.send_header(
                "Content-Length", "9"
            )  # of a body that never comes, and is not awaited
            self.end_headers()


@pytest.fixture
def service():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.taken = [], queue.Queue()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def pusher_with(service, times, capacity=10):
    pusher = Pusher(service.url, "token", capacity)
    for time in times:
        pusher.add({"host": "n012", "time": time, "metrics": "", "events": [{"code": time}]})
    return pusher


def taken(service):
    return [report for _, _, report in service.taken.queue]


@pytest.mark.parametrize("status", [429, 500, 503, NO_ANSWER])
def test_reports_wait_in_order_while_the_service_is_away(service, status):
    service.statuses += [202, status]
    pusher = pusher_with(service, [1, 2, 3])
    assert (pusher.flush(), pusher.flush()) == (False, True)
    assert [report["time"] for report in taken(service)] == [1, 2, 3]


@pytest.mark.parametrize("status", [400, 401, 413])
def test_a_refused_report_is_dropped_with_a_log_line(service, status, caplog):
    service.statuses.append(status)
    assert pusher_with(service, [1, 2]).flush()
    assert [report["time"] for report in taken(service)] == [2]
    assert f"answers {status}" in caplog.text


def test_a_full_buffer_loses_old_samples_but_not_their_events(service):
    pusher_with(service, [1, 2, 3, 4], capacity=2).flush()
    assert [(one["time"], [e["code"] for e in one["events"]]) for one in taken(service)] == [
        (3, [1, 2, 3]),
        (4, [4]),
    ]


def test_the_command_serves_retries_and_ends_cleanly(service, tmp_path):
    service.statuses.append(503)
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    options = [
        *("--no-gpus", "--port=0", "--interval=0.1", "--name=n012"),
        f"--service={service.url}/behind/a/proxy",
        f"--token-file={tmp_path / 'token'}",
        f"--sysfs={write_sysfs(tmp_path)}",
    ]
    command = [sys.executable, "-m", "graphsvc", "agent", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
        try:
            port = agent.stderr.readline().split()[-1]
            path, authorization, report = service.taken.get(timeout=60)
            scraped = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        finally:
            agent.terminate()
        assert "s3cret" not in agent.stderr.read()
    assert agent.returncode == 0
    assert (path, authorization) == ("/behind/a/proxy/ingest/agent", "Bearer s3cret")
    assert report["host"] == "n012"
    assert "graphsvc_nic_info" in scraped
    assert scraped == report["metrics"]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--interval=nan", "--interval"),
        ("--buffer=0", "--buffer"),
        ("--port=70000", "cannot listen on 127.0.0.1 port 70000"),
        ("--service=graphsvc:8400", "--service"),
        ("--token-file=absent", "absent: No such file"),
        ("--sysfs=absent", "absent: no such folder"),
    ],
)
def test_a_wrong_option_is_named(service, option, cause, capsys):
    assert main(["agent", "--no-gpus", "--sysfs=.", f"--service={service.url}", option]) == 2
    assert cause in capsys.readouterr().err
