"""`graphsvc cluster list|drop`."""

import argparse
from dataclasses import asdict

from graphsvc.cli.options import print_json
from graphsvc.graph.clusters import ClusterInfo, drop_cluster, list_clusters
from graphsvc.graph.connection import connect
from graphsvc.model.times import iso

_COUNTS = ("hosts", "gpus", "switches", "jobs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="list the stored clusters")
    drop = actions.add_parser("drop", help="delete a cluster and its history from the graph")
    drop.add_argument("name")
    for action in (listing, drop):
        action.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    with connect() as database:
        if arguments.action == "drop":
            drop_cluster(database, arguments.name)
            if arguments.json:
                print_json({"dropped": arguments.name})
            else:
                print(f"Dropped {arguments.name}.")
            return 0
        clusters = list_clusters(database)
    if arguments.json:
        print_json([asdict(c) | {"at": iso(c.at) if c.at else None} for c in clusters])
    else:
        print(_table(clusters) if clusters else "No cluster is stored yet.")
    return 0


def _table(clusters: list[ClusterInfo]) -> str:
    rows = [["name", "mode", "diagnosed", *_COUNTS]]
    for each in clusters:
        counts = (f"{getattr(each, count):,}" for count in _COUNTS)
        rows.append([each.name, each.mode, iso(each.at) if each.at else "-", *counts])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
