"""Pushes wait here, on disk, from their acknowledgement until the graph has taken them in."""

import hashlib
import shutil
from pathlib import Path

from graphsvc.ingest.collect.pushed import Push
from graphsvc.ingest.limits import MIB
from graphsvc.model.errors import BusyError
from graphsvc.service.config import Pushes
from graphsvc.service.stores.sqlite import Storage

# The digest outlives the body by this long, so that a push that is sent again is known.
_REMEMBERED_S = 600.0
_MOST_TAKEN_BYTES = 256 * MIB
_SCHEMA = """
CREATE TABLE waiting (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, received REAL, body BLOB);
CREATE TABLE digests (digest BLOB PRIMARY KEY, received REAL) WITHOUT ROWID
"""


class Inbox:
    def __init__(self, folder: Path, limits: Pushes) -> None:
        self._folder, self._limits = folder, limits
        self._storage = Storage(folder / "inbox.sqlite", _SCHEMA)
        with self._storage.transaction() as sql:
            self.waiting_bytes = int(
                sql.execute("SELECT total(length(body)) FROM waiting").fetchone()[0]
            )

    def put(self, push: Push) -> None:
        size, limits = len(push.body), self._limits
        digest = hashlib.sha256(push.kind.encode() + push.body).digest()[:16]
        with self._storage.transaction() as sql:
            if sql.execute("SELECT 1 FROM digests WHERE digest = ?", (digest,)).fetchone():
                return
            if self.waiting_bytes and self.waiting_bytes + size > limits.max_waiting_mb * MIB:
                raise BusyError("too many pushes are waiting for Neo4j (pushes.max_waiting_mb)")
            if shutil.disk_usage(self._folder).free - size < limits.min_free_mb * MIB:
                raise BusyError("the disk is nearly full (pushes.min_free_mb)")
            sql.execute("INSERT INTO digests VALUES (?, ?)", (digest, push.received))
            sql.execute("INSERT INTO waiting (kind, received, body) VALUES (?, ?, ?)", push)
            sql.commit()
            self.waiting_bytes += size

    def after(self, number: int) -> tuple[list[Push], int]:
        """As many of the next pushes as memory should hold, and the number of the last."""
        pushes, size = [], 0
        query = "SELECT id, kind, received, body FROM waiting WHERE id > ? ORDER BY id"
        with self._storage.transaction() as sql:
            for row in sql.execute(query, (number,)):
                number = row[0]
                pushes.append(Push(*row[1:]))
                if (size := size + len(pushes[-1].body)) > _MOST_TAKEN_BYTES:
                    break
        return pushes, number

    def discard(self, through: int, now: float) -> None:
        with self._storage.transaction() as sql:
            query = "SELECT total(length(body)) FROM waiting WHERE id <= ?"
            (freed,) = sql.execute(query, (through,)).fetchone()
            sql.execute("DELETE FROM waiting WHERE id <= ?", (through,))
            sql.execute("DELETE FROM digests WHERE received < ?", (now - _REMEMBERED_S,))
            sql.commit()
            self.waiting_bytes -= int(freed)

    def close(self) -> None:
        self._storage.close()
