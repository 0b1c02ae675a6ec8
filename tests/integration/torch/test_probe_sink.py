"""Delivery of the probe's records to a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from graphsvc.probe import sink

pytestmark = pytest.mark.integration


@pytest.fixture
def server(monkeypatch):
    """Answers with its `statuses` in turn and then with 200, but only while `open` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            served.asked.set()
            served.open.wait()
            status = served.statuses.pop(0) if served.statuses else 200
            if status == 200:
                served.rows += map(json.loads, body.splitlines())
                served.request = self.path, self.headers["Authorization"]
            self.send_response(status)
            self.end_headers()
            served.answered.release()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sink, "FLUSH_S", 0.01)
    monkeypatch.setattr(sink, "RETRY_WAITS_S", (0.0, 0.0))
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.statuses, served.rows = [], []
        served.asked, served.open = threading.Event(), threading.Event()
        served.answered = threading.Semaphore(0)
        served.url = f"http://127.0.0.1:{served.server_port}/"
        served.open.set()
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.open.set()
        served.shutdown()


def deliver(server, records, answers):
    out = sink.Sink(server.url, "j", 0)
    for record in records:
        out.put(record)
    assert all(server.answered.acquire(timeout=30) for _ in range(answers))
    out.close()
    return out.dropped


def test_a_busy_service_is_tried_again_with_the_token(server, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "test-token")
    server.statuses += [429, 503]
    assert deliver(server, [{"step": 1, "loss": float("nan")}], answers=3) == 0
    assert server.rows == [{"step": 1, "loss": "nan"}]
    assert server.request == ("/ingest/steps", "Bearer test-token")


def test_a_refusal_is_not_tried_again(server, caplog):
    server.statuses += [401]
    assert deliver(server, [{"step": 1}], answers=1) == 1
    assert server.rows == []
    assert "401" in caplog.text


def test_events_outlast_an_outage(server):
    server.statuses += [503] * 4
    assert deliver(server, [{"event": "replay_mismatch"}], answers=5) == 0
    assert server.rows == [{"event": "replay_mismatch"}]


def test_a_stalled_service_costs_only_the_oldest_steps(server, monkeypatch):
    monkeypatch.setattr(sink, "MAX_QUEUED", 10)
    server.open.clear()
    out = sink.Sink(server.url, "j", 0)
    out.put({"step": 0})
    assert server.asked.wait(30)
    for step in range(1, 101):
        out.put({"step": step})
    server.open.set()
    out.close()
    assert [row["step"] for row in server.rows] == [0, *range(91, 101)]
    assert out.dropped == 90


def test_a_folder_that_cannot_be_written_is_a_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    out = sink.Sink(str(tmp_path / "file"), "j", 0)
    out.put({"step": 1})
    out.close()
    assert out.dropped == 1
    assert "cannot write" in caplog.text
