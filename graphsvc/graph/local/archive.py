"""Dumps and loads the store of a stopped local server, in Neo4j's own archive format."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphsvc.graph.local.java import java_command
from graphsvc.graph.local.server import LocalServer, last_cause
from graphsvc.graph.local.settings import heap_size
from graphsvc.model.errors import DatabaseError, InputError

_STORE = ("data/databases/neo4j", "data/transactions/neo4j")
_ARCHIVE = "neo4j.dump"


def dump(server: LocalServer, path: Path) -> None:
    with _stopped(server) as scratch:
        if not (server.folder / _STORE[0]).is_dir():
            raise DatabaseError(f"there is no store to dump in {server.folder}")
        if cause := _admin(server.folder, "dump", f"--to-path={scratch}"):
            raise DatabaseError(f"the local store cannot be dumped: {cause}")
        shutil.move(scratch / _ARCHIVE, path)


def load(server: LocalServer, path: Path) -> None:
    """Unpacks beside the store and then swaps, so that a bad archive costs nothing."""
    if not path.is_file():
        raise InputError("no such file", str(path))
    with _stopped(server) as scratch:
        (scratch / _ARCHIVE).symlink_to(path.resolve())
        (scratch / "conf").mkdir()
        (scratch / "conf" / "neo4j.conf").touch()
        if cause := _admin(scratch, "load", f"--from-path={scratch}"):
            raise InputError(f"not a usable Neo4j dump: {cause}", str(path))
        for number, part in enumerate(_STORE):
            current = server.folder / part
            current.parent.mkdir(parents=True, exist_ok=True)
            if current.exists():
                current.rename(scratch / f"replaced-{number}")
            (scratch / part).rename(current)


@contextmanager
def _stopped(server: LocalServer) -> Iterator[Path]:
    """Keeps the server from starting, and gives a scratch folder on the store's file system."""
    with server.explaining_os_errors(), server.state.control():
        if server.state.process():
            raise DatabaseError(
                "the local Neo4j is running: stop the service, run `graphsvc db stop`, and retry"
            )
        with tempfile.TemporaryDirectory(dir=server.folder) as scratch:
            yield Path(scratch)


def _admin(home: Path, action: str, option: str) -> str | None:
    """Why it failed, if it did."""
    result = subprocess.run(
        [
            *java_command(heap_size()),
            "org.neo4j.cli.AdminTool",
            "database",
            action,
            "neo4j",
            option,
        ],
        env={**os.environ, "NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    output = result.stdout.partition("Run with '--verbose'")[0]
    return last_cause(output) if result.returncode else None
