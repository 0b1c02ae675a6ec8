"""The clusters that one database holds."""

from dataclasses import dataclass

from graphsvc.graph.database import Database
from graphsvc.graph.sync import BATCH
from graphsvc.model.errors import ConfigError, InputError, NotFoundError


@dataclass(frozen=True, slots=True)
class ClusterInfo:
    name: str
    mode: str  # snapshot or live
    at: float | None  # the time of its newest diagnosis
    hosts: int
    gpus: int
    switches: int
    jobs: int


def list_clusters(database: Database) -> list[ClusterInfo]:
    rows = database.read("read/list_clusters")
    # One that is dropped while it is being read has lost its properties.
    return [ClusterInfo(**row) for row in rows if row["name"] and row["mode"]]


def only_cluster(database: Database) -> str:
    """The one that a command means when it is given no name."""
    stored = list_clusters(database)
    if not stored:
        raise InputError("no cluster is stored yet; run `graphsvc diagnose` on a folder or files")
    if len(stored) > 1:
        raise InputError("choose one with --cluster; `graphsvc cluster list` shows those stored")
    return stored[0].name


def drop_cluster(database: Database, name: str) -> None:
    if _mode(database, name) is None:
        raise NotFoundError(f"there is no cluster named {name!r}")
    _empty(database, name)
    # Last, so that a drop that was interrupted can be run again.
    database.write("write/drop_cluster", cluster=name)


def begin_snapshot(database: Database, name: str) -> None:
    """Leaves an empty snapshot of that name, in place of any earlier one.

    What people added to its incidents is set aside, for the diagnosis to take up again.
    """
    if _claim(database, name, "snapshot") != "snapshot":
        raise InputError(f"{name!r} is a live cluster; choose another name with --cluster")
    database.write("write/shelve_incidents", cluster=name)
    _empty(database, name, but="shelved/")
    database.write("write/reset_snapshot", cluster=name)


def begin_live(database: Database, name: str) -> None:
    if _claim(database, name, "live") != "live":
        raise ConfigError(
            f"{name!r} is the name of a snapshot; choose another, or run `graphsvc cluster drop`"
        )


def last_diagnosis(database: Database, name: str) -> float | None:
    at: float | None = database.read("read/cluster_state", cluster=name)[0]["at"]
    return at


def prune(database: Database, cluster: str, before: float) -> None:
    """Deletes all that had ended by then, but for incidents and what they refer to."""
    kinds = ("findings", "relationships", "attempts", "jobs", "links", "hosts", "devices", "fleet")
    for statement in kinds:
        _repeat(database, f"write/prune_{statement}", cluster=cluster, before=before)


def prune_incidents(database: Database, cluster: str, before: float) -> None:
    _repeat(database, "write/prune_incidents", cluster=cluster, before=before)


def _mode(database: Database, name: str) -> str | None:
    mode: str | None = database.read("read/cluster_state", cluster=name)[0]["mode"]
    return mode


def _claim(database: Database, name: str, mode: str) -> str:
    if not name.strip():
        raise InputError("a cluster needs a name")
    return str(database.write("write/claim_cluster", cluster=name, mode=mode)[0]["mode"])


def _empty(database: Database, name: str, but: str = "") -> None:
    _repeat(database, "write/empty_cluster", cluster=name, but=but)


def _repeat(database: Database, statement: str, **parameters: str | float) -> None:
    """One transaction for a whole cluster would run out of memory."""
    while database.write(statement, limit=BATCH, **parameters)[0]["deleted"] == BATCH:
        pass
