"""`graphsvc cabling [PATH...] [--plan FILE]`."""

import argparse
from collections import Counter
from pathlib import Path

from graphsvc.cli.fleet.options import show
from graphsvc.cli.stored import add_cluster_arguments, open_cluster
from graphsvc.validation.cabling import check_cabling, read_plan
from graphsvc.validation.wiring import read_wires


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument(
        "--plan", type=Path, metavar="FILE", help="a topology.conf, or a table of cables"
    )


def run(arguments: argparse.Namespace) -> int:
    plan = read_plan(arguments.plan) if arguments.plan else None
    with open_cluster(arguments) as opened:
        report = check_cabling(read_wires(opened.database, opened.cluster), plan)
    report.notes.extend(opened.notes)
    counts = Counter(fault.kind for fault in report.faults)
    found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no fault found"
    lines = [
        f"{opened.cluster}: {report.cables:,} cables against {report.against}: {found}",
        *(f"  {fault.kind:<10}{fault.text}" for fault in report.faults),
    ]
    show(report, lines, as_json=arguments.json)
    return 0
