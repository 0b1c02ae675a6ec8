"""On disk, by recipient: the newest notice of each incident, and the notices not yet taken."""

from collections.abc import Collection, Iterable
from pathlib import Path

import orjson

from graphsvc.service.notify.notices import Notice
from graphsvc.service.stores.sqlite import Storage

_SCHEMA = """
CREATE TABLE heard (
  recipient TEXT, incident TEXT, is_open INTEGER, time REAL, notice BLOB,
  PRIMARY KEY (recipient, incident)
);
CREATE INDEX heard_open ON heard (recipient, is_open);
CREATE TABLE waiting (
  position INTEGER PRIMARY KEY AUTOINCREMENT, recipient TEXT, time REAL, notice BLOB
)
"""


class Outbox:
    """Raises `BusyError` while the disk cannot be used."""

    def __init__(self, folder: Path) -> None:
        self._storage = Storage(folder / "outbox.sqlite", _SCHEMA)

    def still_open(self, recipient: str) -> dict[str, Notice]:
        """By incident."""
        return self._heard("is_open = 1", recipient)

    def heard(self, recipient: str, ids: Collection[str]) -> dict[str, Notice]:
        listed = orjson.dumps(list(ids)).decode()
        return self._heard("incident IN (SELECT value FROM json_each(?))", recipient, listed)

    def put(self, recipient: str, news: Collection[Notice], known: Iterable[Notice]) -> None:
        """`known` is recorded as heard, and not sent."""
        with self._storage.transaction() as connection:
            connection.executemany(
                "REPLACE INTO heard VALUES (?, ?, ?, ?, ?)",
                [(recipient, n.id, n.is_open, n.time, _packed(n)) for n in (*known, *news)],
            )
            connection.executemany(
                "INSERT INTO waiting VALUES (NULL, ?, ?, ?)",
                [(recipient, each.time, _packed(each)) for each in news],
            )

    def waiting(self, recipient: str) -> dict[int, Notice]:
        """By position, the oldest first."""
        with self._storage.transaction() as connection:
            rows = connection.execute(
                "SELECT position, notice FROM waiting WHERE recipient = ? ORDER BY position",
                [recipient],
            ).fetchall()
        return {position: Notice(**orjson.loads(packed)) for position, packed in rows}

    def count(self, recipient: str) -> int:
        with self._storage.transaction() as connection:
            query = "SELECT count(*) FROM waiting WHERE recipient = ?"
            return int(connection.execute(query, [recipient]).fetchone()[0])

    def remove(self, position: int) -> None:
        with self._storage.transaction() as connection:
            connection.execute("DELETE FROM waiting WHERE position = ?", [position])

    def prune(self, before: float) -> None:
        with self._storage.transaction() as connection:
            connection.execute("DELETE FROM heard WHERE NOT is_open AND time < ?", [before])
            connection.execute("DELETE FROM waiting WHERE time < ?", [before])

    def close(self) -> None:
        self._storage.close()

    def _heard(self, condition: str, *values: str) -> dict[str, Notice]:
        query = f"SELECT incident, notice FROM heard WHERE recipient = ? AND {condition}"
        with self._storage.transaction() as connection:
            rows = connection.execute(query, values).fetchall()
        return {incident: Notice(**orjson.loads(packed)) for incident, packed in rows}


def _packed(notice: Notice) -> bytes:
    return orjson.dumps(notice, option=orjson.OPT_SERIALIZE_NUMPY)
