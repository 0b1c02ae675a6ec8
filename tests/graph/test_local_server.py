"""The life of a real local server. A start is slow, so one test follows one store throughout."""

import json
import signal
import socket
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from graphsvc.cli.main import main
from graphsvc.graph import connection
from graphsvc.graph.local import settings
from graphsvc.graph.local.server import LocalServer
from graphsvc.model.errors import DatabaseError, InputError

pytestmark = pytest.mark.starts_neo4j

HOLDER = """
import signal, sys
from graphsvc.graph.connection import starting
signal.signal(signal.SIGINT, signal.default_int_handler)
with starting():
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "a home"))
    server = LocalServer(connection.home())
    yield server
    server.unpin()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_of(server):
    """The server and its keeper."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if server.state.home_argument in (process.info["cmdline"] or ())
    ]


def holder():
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", HOLDER], stdin=pipe, stdout=pipe, stderr=pipe)


def db(action, capsys):
    capsys.readouterr()
    assert main(["db", action, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_command_that_is_ended_leaves_no_process(server, ending):
    with holder() as command:
        assert command.stdout.readline() == b"holding\n"
        eventually(server.state.process)
        command.send_signal(ending)
        command.wait()
    eventually(lambda: not processes_of(server))


def test_two_commands_share_one_server_until_the_last_leaves(server):
    with holder() as first, holder() as second:
        assert first.stdout.readline() == second.stdout.readline() == b"holding\n"
        first.communicate()
        assert len(processes_of(server)) == 2
        second.communicate()
        assert not processes_of(server)


def test_a_server_that_cannot_start_says_why(server, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_NEO4J_HEAP", "1m")
    with pytest.raises(DatabaseError, match=r"did not start: .*heap"), connection.connect():
        pass


def test_the_life_of_a_store(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")  # No Java of the user's.
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with connection.starting() as pending:
        ports = settings.saved_ports(server.folder)
        with socket.create_server(("127.0.0.1", ports.bolt)):  # Taken after it was chosen.
            database = pending.wait()
        assert settings.saved_ports(server.folder).bolt != ports.bolt
        check_private(server, database)
        database.run("CREATE (:Note {text: 'kept'})", write=True)
        check_restart_after_a_kill(server, database)
        pinned = db("start", capsys)
    assert db("status", capsys) == pinned
    assert (pinned["running"], pinned["uri"]) == (True, database.address.uri)
    with pytest.raises(DatabaseError, match="is running"):
        connection.dump(tmp_path / "backup")
    assert db("stop", capsys)["running"] is False
    assert not processes_of(server)
    check_dump_and_load(tmp_path, monkeypatch)


def check_private(server, database):
    assert (server.folder / "password").stat().st_mode & 0o777 == 0o600
    sockets = server.state.process().net_connections()
    listening = {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    page = httpx.get(database.address.browser, trust_env=False, timeout=60)
    assert "Neo4j Browser" in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]


def check_restart_after_a_kill(server, database):
    assert connection.ensure_running() is False
    server.state.process().kill()
    eventually(lambda: not processes_of(server))
    assert connection.ensure_running() is True
    assert database.run("MATCH (n:Note) RETURN n.text AS text") == [{"text": "kept"}]


def check_dump_and_load(tmp_path, monkeypatch):
    backup, torn = tmp_path / "backup", tmp_path / "torn"
    connection.dump(backup)
    torn.write_bytes(backup.read_bytes()[:2000])
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "another home"))
    connection.load(backup)
    with pytest.raises(InputError, match="torn: not a usable Neo4j dump"):
        connection.load(torn)
    with connection.connect() as database:
        assert database.run("MATCH (n:Note) RETURN n.text AS text") == [{"text": "kept"}]
