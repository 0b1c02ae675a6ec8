"""Whatever trickles, stalls or has no end is cut off, and what is too large is refused early."""

import asyncio
import gzip
import io
import itertools
import socket
import threading
import tracemalloc
from contextlib import closing, contextmanager, suppress

import pytest
from starlette.requests import Request
from starlette.responses import Response

from graphsvc.api.uploads import Uploads
from graphsvc.cli.main import main
from graphsvc.ingest import limits
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.http import Http
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.ingest.collect.settings import Credentials
from graphsvc.ingest.document import StoredDocument
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.ingest.source import Origin
from graphsvc.model.errors import LimitError, SourceError
from graphsvc.service.config import Config, Pushes
from support.http_server import http_server
from support.pushed_service import NOW, step


def collector(**settings):
    (source,) = Config(sources=[{"name": "outside", **settings}]).sources
    return closing(collector_for(source, Site()))


@contextmanager
def trickling(first):
    """Gives its address, and an event that is set once the client has hung up."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(first)
            while not hung_up.wait(0.02):
                connection.sendall(b"a")
        hung_up.set()

    hung_up = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", hung_up
        finally:
            hung_up.set()


@pytest.mark.parametrize("first", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_an_answer_that_trickles_is_cut_off(first):
    with (
        trickling(first) as (url, hung_up),
        collector(kind="exporters", urls=[url], timeout_s=0.5) as exporters,
    ):
        with pytest.raises(SourceError, match=r"did not answer within 0\.5 s"):
            exporters.collect(NOW)
        assert hung_up.wait(60)


def test_an_answer_is_freed_without_the_cycle_collector():
    size = 4 * limits.MIB
    answer = b"1" * size
    with (
        http_server(lambda _: (200, answer)) as server,
        closing(Http(Credentials(), 60)) as http,
        collector_paused(),
    ):
        http.get(server.url)
        tracemalloc.start()
        lengths = [len(http.get(server.url)) for _ in range(8)]
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert lengths == [size] * 8
    assert held < 3 * size


def test_pages_without_end_are_cut_off(monkeypatch):
    monkeypatch.setattr("graphsvc.ingest.collect.schedulers.MAX_TIMEOUTS", 0.01)
    pages = ({"kind": "PodList", "metadata": {"continue": n}} for n in itertools.count(1))
    with (
        http_server(lambda _: (200, next(pages))) as server,
        collector(kind="kubernetes", url=server.url) as kubernetes,
        pytest.raises(SourceError, match="did not give all its pages"),
    ):
        kubernetes.collect(NOW)


def test_uploads_share_one_budget_and_those_that_stall_time_out():
    async def echo(scope, receive, send):
        await Response(await Request(scope, receive).body())(scope, receive, send)

    async def upload(path, *sizes, stalls=False, stated=None):
        async def receive():
            if not left:
                await asyncio.Event().wait()
            await asyncio.sleep(0)
            body = b"1" * left.pop(0)
            return {"type": "http.request", "body": body, "more_body": stalls or bool(left)}

        async def send(message):
            answers.append(message)

        left, answers = list(sizes), []
        headers = [(b"content-length", b"%d" % stated)] if stated else []
        await uploads({"type": "http", "path": path, "headers": headers}, receive, send)
        return answers[0]["status"]

    async def crowd():
        return await asyncio.gather(
            *(upload("/ingest/steps", 900_000, stalls=True) for _ in range(3)),
            upload("/ingest/alerts", 900_000),
            upload("/ingest/agent", 30_000, 30_000),
            upload("/graphql", 10, stalls=True),
            upload("/ingest/steps", stated=1 << 21),
        )

    async def at_once():
        return await asyncio.gather(*(upload("/ingest/steps", *[100_000] * 9) for _ in range(8)))

    told = []
    settings = Pushes(max_body_mb=1, max_held_mb=2, timeout_s=0.2)
    uploads = Uploads(echo, settings, lambda *push: told.append(push))
    assert asyncio.run(crowd()) == [503, 503, 429, 503, 200, 408, 413]
    assert sorted(told) == [("alerts", "busy"), *[("steps", "busy")] * 3, ("steps", "refused")]
    assert sorted(asyncio.run(at_once())) == [200] * 2 + [429] * 6


@pytest.mark.parametrize(
    "row", [b"1,1,1\n", b"".join(b"%d,1,1\n" % n for n in range(3000))], ids=len
)
def test_what_unpacks_past_a_limit_is_refused_long_before_its_end(row, monkeypatch):
    class Counting(io.BytesIO):
        def close(self):
            pass

    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 4 * limits.MIB)
    packed = Counting(gzip.compress(row * (2 * limits.MIB // len(row))) * 1800)
    size = len(packed.getvalue())
    with pytest.raises(LimitError, match="more than the limit"):
        StoredDocument(lambda: packed, size, Origin("steps.csv.gz")).raw()
    assert packed.tell() < size / 10


@pytest.mark.parametrize("command", ["diagnose", "serve", "backup"])
def test_a_home_that_cannot_be_written_gives_one_line(
    command, cli_env, tmp_path, monkeypatch, capsys
):
    (steps := tmp_path / "steps.jsonl").write_bytes(step())
    monkeypatch.setenv("GRAPHSVC_HOME", str(steps / "home"))
    monkeypatch.setattr("graphsvc.service.runtime.logs.start_logging", lambda *_, **__: None)
    words = {"diagnose": [steps], "serve": ["--port", 0], "backup": [tmp_path / "backup.tar"]}
    assert main([command, *map(str, words[command])]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert str(steps / "home") in line and "set GRAPHSVC_HOME" in line
