"""Gives a command its database: the user's own Neo4j, or else the local one."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode, urlsplit

from platformdirs import user_data_path

from graphsvc.graph.address import Address
from graphsvc.graph.local import archive
from graphsvc.graph.local.server import LocalServer
from graphsvc.model.errors import ConfigError

# The driver imports pandas, which takes half a second. Neo4j can be starting meanwhile.
if TYPE_CHECKING:
    from graphsvc.graph.database import Database

# Unless logging is set up, the driver would print a paragraph for each retry that it makes.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


def home() -> Path:
    chosen = os.environ.get("GRAPHSVC_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("graphsvc")


def writable_home(*within: str) -> Path:
    """The home or a folder in it, which is made if need be."""
    folder = home().joinpath(*within)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"cannot be written ({error.strerror}); set GRAPHSVC_HOME to a folder that can"
        raise ConfigError(f"{home()} {cause}") from error
    return folder


def own_server() -> Address | None:
    """The server that the user's environment names."""
    uri = os.environ.get("GRAPHSVC_NEO4J_URI", "").strip()
    if not uri:
        return None
    if "@" in uri:
        raise ConfigError(
            "GRAPHSVC_NEO4J_URI holds a user: set GRAPHSVC_NEO4J_USER and _PASSWORD instead"
        )
    try:
        host = urlsplit(uri).hostname
    except ValueError:
        host = None
    if not host:
        raise ConfigError(f"GRAPHSVC_NEO4J_URI is {uri!r}; give one such as bolt://host:7687")
    usual_browser = f"http://[{host}]:7474" if ":" in host else f"http://{host}:7474"
    return Address(
        uri,
        user=os.environ.get("GRAPHSVC_NEO4J_USER") or "neo4j",
        password=os.environ.get("GRAPHSVC_NEO4J_PASSWORD", ""),
        browser=os.environ.get("GRAPHSVC_NEO4J_BROWSER") or f"{usual_browser}/browser/",
        database=os.environ.get("GRAPHSVC_NEO4J_DATABASE") or "neo4j",
    )


@contextmanager
def verified(address: Address) -> Iterator[Database]:
    """A connection that is known to work, and that has changed nothing."""
    from neo4j.exceptions import DriverError, Neo4jError

    from graphsvc.graph.database import Database

    database = Database(address)
    try:
        try:
            database.driver.verify_connectivity()
        except (Neo4jError, DriverError) as error:
            raise database.explain(error) from error
        except ValueError as error:
            raise database.explain(DriverError()) from error  # The name does not resolve.
        yield database
    finally:
        database.close()


class Pending:
    """A database that may still be starting."""

    def __init__(
        self,
        address: Callable[[], Address],
        cleanup: ExitStack,
        is_starting: Callable[[], bool] = lambda: False,
    ) -> None:
        self.is_starting = is_starting
        self._address = address
        self._cleanup = cleanup
        self._database: Database | None = None

    def wait(self) -> Database:
        from graphsvc.graph.migrations import migrate

        if self._database is None:
            database = self._cleanup.enter_context(verified(self._address()))
            migrate(database)
            self._database = database
        return self._database


@contextmanager
def starting(*, brief: bool = False) -> Iterator[Pending]:
    """Begins the start-up, so that the caller can work in the meantime.

    `brief` says that the caller has only seconds of work for the database.
    """
    with ExitStack() as cleanup:
        if address := own_server():
            yield Pending(lambda: address, cleanup)
        else:
            server = LocalServer(writable_home(), brief=brief)
            cleanup.enter_context(server.held())
            yield Pending(server.wait, cleanup, lambda: not server.has_started())


@contextmanager
def connect() -> Iterator[Database]:
    with starting() as pending:
        yield pending.wait()


def ensure_running() -> bool:
    """Inside `connect()`: restarts a dead local server on its ports, and says whether it did."""
    if own_server():
        return False
    server = LocalServer(home())
    restarted = server.launch(same_ports=True)
    server.wait(same_ports=True)
    return restarted


def dump(path: Path) -> None:
    """Writes the stopped local store to one file."""
    archive.dump(_local_only(), path)


def load(path: Path) -> None:
    """Replaces the stopped local store with a dump."""
    archive.load(_local_only(), path)


def _local_only() -> LocalServer:
    if own_server():
        raise ConfigError("GRAPHSVC_NEO4J_URI is set: dump and load that server with neo4j-admin")
    return LocalServer(home())


def browser_link(address: Address, cypher: str) -> str:
    """Opens Neo4j Browser with the statement in its editor. The password is left to the user."""
    server = address.uri.replace("://", f"://{quote(address.user, safe='')}@", 1)
    query = urlencode({"dbms": server, "cmd": "edit", "arg": cypher}, quote_via=quote)
    return f"{address.browser}?{query}"
