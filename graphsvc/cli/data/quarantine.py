"""`graphsvc quarantine`. It needs the service's `GRAPHSVC_HOME`, and no Neo4j."""

import argparse
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from graphsvc.cli.options import print_json
from graphsvc.model.errors import InputError
from graphsvc.model.times import iso
from graphsvc.service.intake.quarantine import Quarantine
from graphsvc.service.stores.sqlite import live_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    listing = verbs.add_parser("list", help="show the entries, the newest first")
    listing.add_argument("--json", action="store_true", help="print JSON")
    retry = verbs.add_parser("retry", help="have the service's next diagnosis try them again")
    retry.add_argument("id", nargs="?", help="default: every entry")
    drop = verbs.add_parser("drop", help="delete an entry and its records")
    drop.add_argument("id")
    for each in (listing, retry, drop):
        each.add_argument("--cluster", metavar="NAME", help="default: the only live one")


def run(arguments: argparse.Namespace) -> int:
    with closing(Quarantine(_folder(arguments.cluster))) as quarantine:
        if arguments.verb == "drop":
            quarantine.drop(arguments.id)
            print(f"Dropped {arguments.id}.")
        elif arguments.verb == "retry":
            ids = ", ".join(each.id for each in quarantine.retry(arguments.id))
            print(f"The next diagnosis will try again: {ids}." if ids else "There is no entry.")
        else:
            _list(quarantine, as_json=arguments.json)
    return 0


def _list(quarantine: Quarantine, *, as_json: bool) -> None:
    rows = [asdict(e) | {"first": iso(e.first), "last": iso(e.last)} for e in quarantine.entries()]
    if as_json:
        print_json(rows)
    else:
        entry = "{id}  {last}  {source}: {what} ({count} in all)\n          {cause}"
        print("\n".join(map(entry.format_map, rows)) or "Nothing is in quarantine.")


def _folder(cluster: str | None) -> Path:
    served = {path.parent.name: path.parent for path in live_folder().glob("*/inbox.sqlite")}
    if cluster is None and len(served) == 1:
        return served.popitem()[1]
    if cluster not in served:
        listed = ", ".join(sorted(served)) or "none"
        raise InputError(f"choose a live cluster with --cluster; {live_folder()} holds {listed}")
    return served[cluster]
