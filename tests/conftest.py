import logging
import os
import uuid
from contextlib import ExitStack

import pytest

from graphsvc.graph.connection import verified
from graphsvc.graph.database import Address
from graphsvc.graph.local.brief import QUICK_COMPILER
from graphsvc.graph.local.server import LocalServer
from graphsvc.graph.migrations import migrate

USERS_OWN = (
    "GRAPHSVC_NEO4J_URI",
    "GRAPHSVC_NEO4J_USER",
    "GRAPHSVC_NEO4J_PASSWORD",
    "GRAPHSVC_NEO4J_DATABASE",
    "GRAPHSVC_NEO4J_BROWSER",
    "GRAPHSVC_NEO4J_BOLT_PORT",
    "GRAPHSVC_NEO4J_HTTP_PORT",
    "GRAPHSVC_TOKEN",
)


def pytest_addoption(parser):
    parser.addoption(
        "--record-cases",
        metavar="FOLDER",
        help="save the case of each test in tests/diagnosis that passes, for tests/replay",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "database" not in item.fixturenames and not marks & {"integration", "starts_neo4j"}:
            item.add_marker(pytest.mark.quick)


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for variable in USERS_OWN:
            patch.delenv(variable, raising=False)
        patch.setenv("GRAPHSVC_HOME", str(tmp_path_factory.mktemp("home")))
        # A Neo4j that lives for minutes never earns back Java's optimising compiler.
        patch.setenv("JDK_JAVA_OPTIONS", " ".join(QUICK_COMPILER))
        yield


class _Raiser(logging.Handler):
    def emit(self, record):
        raise record.exc_info[1]


@pytest.fixture(scope="session", autouse=True)
def detectors_fail_loudly():
    """The product goes on without a detector or a parser that raises. A test should not."""
    logging.getLogger("graphsvc.ingest.read").setLevel(logging.DEBUG)
    logging.getLogger("graphsvc.ingest.read").addHandler(_Raiser())
    logging.getLogger("graphsvc.scoring.isolation").addHandler(_Raiser())


@pytest.fixture
def detectors_fail_alone(monkeypatch):
    for name in ("graphsvc.scoring.isolation", "graphsvc.ingest.read"):
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    monkeypatch.setattr("graphsvc.scoring.isolation._logged", set())


@pytest.fixture(scope="session")
def database(away_from_the_users_data, tmp_path_factory):
    """The server at GRAPHSVC_TEST_NEO4J_URI, or else one that is started for this run."""
    with ExitStack() as cleanup:
        if uri := os.environ.get("GRAPHSVC_TEST_NEO4J_URI"):
            address = Address(uri, password=os.environ.get("GRAPHSVC_TEST_NEO4J_PASSWORD", ""))
        else:
            server = LocalServer(tmp_path_factory.mktemp("database"))
            cleanup.enter_context(server.held())
            address = server.wait()
        database = cleanup.enter_context(verified(address))
        migrate(database)
        yield database


@pytest.fixture
def cluster():
    """A name of its own, so that tests can share one server."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def cli_env(database, monkeypatch, tmp_path_factory):
    """Points commands at the test database and at an empty home, which it returns."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GRAPHSVC_HOME", str(home))
    monkeypatch.setenv("GRAPHSVC_NEO4J_URI", database.address.uri)
    monkeypatch.setenv("GRAPHSVC_NEO4J_USER", database.address.user)
    monkeypatch.setenv("GRAPHSVC_NEO4J_PASSWORD", database.address.password)
    return home
