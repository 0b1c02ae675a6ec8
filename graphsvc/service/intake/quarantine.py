"""What was accepted and then could not be used. It waits here, on disk, to be tried again."""

import hashlib
import json
import logging
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphsvc.ingest.collect.pushed import Push
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.saved import dump_records, load_records
from graphsvc.ingest.storable import Refused, printable
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.messages import Phrase
from graphsvc.model.records import Records
from graphsvc.service.culprits import cause_of
from graphsvc.service.stores.sqlite import Storage

log = logging.getLogger(__name__)

FILE = "quarantine.sqlite"
_MOST_BYTES = 256 * MIB
_MOST_UNSAVED = 10_000
_NAMED = 3
# An entry is what one source said that fails for one cause. It has a row for each delivery.
_SCHEMA = """
CREATE TABLE held (
    digest BLOB UNIQUE, entry TEXT, source TEXT, what TEXT, cause TEXT, count INTEGER,
    first REAL, last REAL, retry INTEGER, push TEXT, body BLOB
)
"""
_SET_ASIDE = Phrase(
    "quarantined",
    "in quarantine, and so not seen, from {source}: {what} ({count} in all): {cause}",
    "来自 {source} 的记录已被隔离，因此看不到：{what}（共 {count} 条）：{cause}",
)
_MORE = Phrase(
    "more_quarantined", "{count} more entries are in quarantine", "隔离区中另有 {count} 项"
)


@dataclass(frozen=True, slots=True)
class Quarantined:
    id: str
    source: str
    what: str  # the newest of its records
    cause: str
    count: int
    first: float
    last: float
    retrying: bool


class Quarantine:
    """The command line opens it beside the running service."""

    def __init__(self, folder: Path) -> None:
        self._storage = Storage(folder / FILE, _SCHEMA)
        self._unsaved: dict[bytes, tuple[Any, ...]] = {}
        self._lock = threading.Lock()
        self._logged: set[str] = set()

    def add(self, source: str, refused: Refused, now: float) -> None:
        """It is on disk after the next `save`."""
        self._add(source, *refused[:3], now, "", _encoded(refused.records))

    def add_push(self, push: Push, error: Exception) -> None:
        what, cause = f"a push of {len(push.body):,} bytes", cause_of(error)
        self._add(f"push/{push.kind}", what, cause, 1, push.received, push.kind, push.body)

    def save(self) -> None:
        """Raises `BusyError` if the disk cannot take it."""
        # `retry` is 1 once asked for, and 2 while under way. What comes back has failed again.
        statement = """INSERT INTO held VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, 0, ?8, ?9)
            ON CONFLICT (digest) DO UPDATE SET last = ?7, retry = retry = 1"""
        surplus = """DELETE FROM held WHERE rowid IN (
            SELECT id FROM (
                SELECT rowid AS id, sum(length(body) + 1000) OVER (ORDER BY rowid DESC) AS newer
                FROM held
            ) WHERE newer > ?)"""
        with self._lock:
            if self._unsaved:
                with self._storage.transaction() as sql:
                    sql.executemany(statement, self._unsaved.values())
                    if self._storage.path.stat().st_size > _MOST_BYTES:
                        sql.execute(surplus, (_MOST_BYTES,))
                self._unsaved = {}

    def entries(self) -> list[Quarantined]:
        """The newest first."""
        query = """SELECT entry, source, (
                SELECT what FROM held AS each WHERE each.entry = held.entry ORDER BY rowid DESC
            ), cause, sum(count), min(first), max(last), max(retry)
            FROM held GROUP BY entry ORDER BY 7 DESC, 1"""
        with self._storage.transaction() as sql:
            rows = sql.execute(query).fetchall()
        return [replace(Quarantined(*row), retrying=bool(row[-1])) for row in rows]

    def blind_spots(self, since: float) -> list[str]:
        recent = [each for each in self.entries() if each.last >= since]
        spots: list[str] = [
            _SET_ASIDE(source=each.source, what=each.what, count=each.count, cause=each.cause)
            for each in recent[:_NAMED]
        ]
        return spots + [_MORE(count=len(recent) - _NAMED)] * (len(recent) > _NAMED)

    def retry(self, entry: str | None = None) -> list[Quarantined]:
        """Marks one entry, or all, for the service's next cycle."""
        self._change("UPDATE held SET retry = 1", entry)
        return [each for each in self.entries() if entry in (None, each.id)]

    def drop(self, entry: str) -> None:
        self._change("DELETE FROM held", entry)

    def take_retries(self) -> tuple[list[Push], list[tuple[str, Records]]]:
        """They stay until `end_retries`, and past that if they have been added again."""
        query = """UPDATE held SET retry = 2 WHERE retry
            RETURNING digest, source, push, first, body"""
        pushes, records = [], []
        with self._storage.transaction() as sql:
            for digest, source, kind, received, body in sql.execute(query).fetchall():
                try:
                    if kind:
                        pushes.append(Push(kind, received, zlib.decompress(body)))
                    else:
                        records.append((source, _decoded(zlib.decompress(body))))
                except (InputError, ValueError, zlib.error):
                    sql.execute("UPDATE held SET retry = 0 WHERE digest = ?", (digest,))
        return pushes, records

    def end_retries(self) -> None:
        with self._storage.transaction() as sql:
            sql.execute("DELETE FROM held WHERE retry = 2")

    def prune(self, before: float) -> None:
        self._logged = set()
        with self._storage.transaction() as sql:
            sql.execute("DELETE FROM held WHERE last < ?", (before,))

    def close(self) -> None:
        self._storage.close()

    def _add(
        self, source: str, what: str, cause: str, count: int, now: float, push: str, body: bytes
    ) -> None:
        source = printable(source, 300)
        entry = hashlib.sha256(f"{source} {cause}".encode()).hexdigest()[:8]
        digest = hashlib.sha256(entry.encode() + body).digest()[:16]
        row = digest, entry, source, what, cause, count, now, push, zlib.compress(body, 1)
        with self._lock:
            if len(self._unsaved) < _MOST_UNSAVED:
                self._unsaved[digest] = row
        if entry not in self._logged:
            self._logged.add(entry)
            log.warning("put in quarantine as %s, from %s: %s: %s", entry, source, what, cause)

    def _change(self, statement: str, entry: str | None) -> None:
        with self._storage.transaction() as sql:
            wanted = entry and printable(entry)
            changed = sql.execute(f"{statement} WHERE ?1 IS NULL OR entry = ?1", (wanted,)).rowcount
        if entry is not None and not changed:
            raise NotFoundError(f"there is no entry {wanted!r} in quarantine")


def _encoded(records: Records) -> bytes:
    """As JSON, which can spell what Parquet cannot."""
    with suppress(TypeError, ValueError, AttributeError):
        steps = [(table.job, table.rows.to_dict("list")) for table in records.steps]
        return dump_records(records) + b"\n" + json.dumps(steps).encode()
    return ascii(records).encode()  # for a person to read


def _decoded(body: bytes) -> Records:
    others, _, steps = body.partition(b"\n")
    records = load_records(others, FILE)
    records.steps = [step_table(job, columns) for job, columns in json.loads(steps)]
    return records
