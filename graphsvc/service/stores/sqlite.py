"""The SQLite files in a live cluster's folder. A commit is on disk when it returns."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphsvc.graph.connection import home
from graphsvc.model.errors import BusyError, ConfigError

LOCK = "lock"  # held by the service that owns the folder
HIBERNATION = "hibernation"  # a pickle, which no backup may carry: loading one runs code


def live_folder(cluster: str = "") -> Path:
    return home() / "live" / cluster


class Storage:
    """A file of an older `version` has the same tables, and is marked as this one."""

    def __init__(self, path: Path, schema: str, version: int = 1) -> None:
        self.path, self._lock = path, threading.Lock()
        try:
            self._connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
            (found,) = self._connection.execute("PRAGMA user_version").fetchone()
            if found > version:
                self._connection.close()
                raise ConfigError(f"{path}: written by a newer graphsvc; upgrade to use it")
            if not found:
                self._connection.executescript(
                    "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                    f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT"
                )
            elif found < version:
                self._connection.execute(f"PRAGMA user_version = {version}")
            self._connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608"
            )
        except sqlite3.Error as error:
            raise ConfigError(f"{path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise BusyError(f"{self.path.name} cannot be used: {error}") from error

    def size(self) -> int:
        """Bytes, with the pages that are still only in the write-ahead log."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with self.transaction() as sql:
            return int(sql.execute(query).fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._connection.close()
