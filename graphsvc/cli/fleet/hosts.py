"""`graphsvc hosts`."""

import argparse
import getpass
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from operator import attrgetter

from graphsvc.cli.fleet.options import add_cluster_arguments, open_views, print_lines
from graphsvc.cli.options import print_json
from graphsvc.ingest.hostlist import compress_hostlist
from graphsvc.model import names
from graphsvc.model.fitness import UNFIT, WORST_FIRST, HostFitness
from graphsvc.model.report import public_fields
from graphsvc.model.times import iso
from graphsvc.service.hosts import Hosts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--json", action="store_true", help="print JSON, with every host")
    choice.add_argument(
        "--exclude", action="store_true", help="print the faulty and suspect as a Slurm host list"
    )
    choice.add_argument("--clear", metavar="PART", help="say that a part or host list is repaired")
    choice.add_argument("--forgive", metavar="PART", help="clear it, and forget its past faults")


def run(arguments: argparse.Namespace) -> int:
    with open_views(arguments) as views:
        source = Hosts(views)
        if (target := arguments.clear or arguments.forgive) is not None:
            orders = source.clear(target, getpass.getuser(), forgive=bool(arguments.forgive))
            print_lines(
                f"The next diagnosis clears {each.part}, unless it still shows a fault."
                for each in orders
            )
            return 0
        hosts = source.fitness()
    at = iso(source.at) if source.at else None
    if arguments.exclude:
        print_lines([_listed([host for host in hosts if host.fitness in UNFIT])])
        if unknown := sum(host.fitness == "unknown" for host in hosts):
            print(f"graphsvc: hosts of unknown fitness, not listed: {unknown}", file=sys.stderr)
    elif arguments.json:
        listed = [asdict(host, dict_factory=public_fields) for host in hosts]
        print_json({"cluster": views.cluster, "at": at, "hosts": listed})
    else:
        print_lines(_lines(f"{views.cluster} at {at}" if at else views.cluster, hosts))
    return 0


def _listed(hosts: list[HostFitness]) -> str:
    return compress_hostlist(names.id_of(host.name) for host in hosts)


def _lines(title: str, hosts: list[HostFitness]) -> Iterator[str]:
    counts = Counter(host.fitness for host in hosts)
    yield f"{title}: " + ", ".join(f"{counts[each]:,} {each}" for each in WORST_FIRST)
    for host in (host for host in hosts if host.reasons):
        yield ""
        yield f"{host.name} is {host.fitness}" + (f" since {iso(host.since)}" if host.since else "")
        for clears, reasons in groupby(host.reasons, attrgetter("clears")):
            yield from (f"  {each.root} ({each.kind}): {each.text}" for each in reasons)
            yield f"  It clears when {clears}."
    if unseen := [host for host in hosts if host.fitness == "unknown" and not host.reasons]:
        yield from ("", f"Unknown, since not all their GPUs report: {_listed(unseen)}")
