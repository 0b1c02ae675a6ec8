"""For commands that read a stored cluster, or first load one from files."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from graphsvc.graph.clusters import list_clusters, only_cluster
from graphsvc.graph.connection import starting
from graphsvc.graph.database import Database
from graphsvc.model.errors import NotFoundError
from graphsvc.model.findings import Event
from graphsvc.service.snapshot import diagnose_paths


class Opened(NamedTuple):
    database: Database
    cluster: str
    notes: Sequence[str] = ()
    events: Sequence[Event] = ()  # of the files


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files to load first, as diagnose does"
    )
    parser.add_argument("--cluster", metavar="NAME", help="needed only if several are stored")
    parser.add_argument("--json", action="store_true", help="print JSON")


@contextmanager
def open_cluster(arguments: argparse.Namespace) -> Iterator[Opened]:
    with starting() as pending:
        if arguments.paths:
            loaded = diagnose_paths(arguments.paths, pending.wait, cluster=arguments.cluster)
            notes = [f"Not read: {problem}" for problem in loaded.report.problems]
            yield Opened(pending.wait(), loaded.report.cluster, notes, loaded.flow.journal.events)
            return
        database = pending.wait()
        cluster = arguments.cluster or only_cluster(database)
        if all(each.name != cluster for each in list_clusters(database)):
            raise NotFoundError(f"there is no cluster named {cluster!r}")
        yield Opened(database, cluster)
