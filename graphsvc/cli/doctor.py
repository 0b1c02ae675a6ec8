"""`graphsvc doctor [PATH...]`."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from graphsvc.cli.options import print_json
from graphsvc.graph.clusters import only_cluster
from graphsvc.graph.connection import starting
from graphsvc.service.doctor import Checkup, examine
from graphsvc.service.snapshot import diagnose_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files to load first, as diagnose does"
    )
    parser.add_argument("--cluster", metavar="NAME", help="needed only if several are stored")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    cluster, problems = arguments.cluster, []
    with starting() as pending:
        if arguments.paths:
            report = diagnose_paths(arguments.paths, pending.wait, cluster=cluster).report
            cluster, problems = report.cluster, report.problems
        database = pending.wait()
        checkup = examine(database, cluster or only_cluster(database))
    if arguments.json:
        print_json(asdict(checkup) | {"problems": problems})
    else:
        print("\n".join(_lines(checkup, problems)))
    return 0


def _lines(checkup: Checkup, problems: list[str]) -> Iterator[str]:
    yield f"Cluster {checkup.cluster}"
    fixes = defaultdict(list)
    for layer in checkup.layers:
        extent = f"{layer.seen:,} of {layer.of:,} {layer.unit}" if layer.of else ""
        misses = f"may miss {', '.join(layer.misses)}" if layer.misses else ""
        yield f"  {layer.state:<8}{layer.name:<25}{extent:<26}{misses}".rstrip()
        if layer.fix:
            fixes[layer.fix].append(layer.name)
    for title, lines in (
        ("Not joined", checkup.unjoined),
        ("Not read", problems),
        ("To close the gaps", [f"{', '.join(names)}: {fix}" for fix, names in fixes.items()]),
    ):
        if lines:
            yield f"\n{title}"
            yield from (f"  {line}" for line in lines)
