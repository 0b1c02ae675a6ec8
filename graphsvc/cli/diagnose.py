"""`graphsvc diagnose`: from files to the faulty part."""

import argparse
from pathlib import Path

from graphsvc.cli.options import file_progress, print_json
from graphsvc.graph.connection import starting
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a folder, an archive, or files"
    )
    parser.add_argument("--job", metavar="ID", help="report on this job; the others are evidence")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--cluster", metavar="NAME", help="the snapshot's name (default: the folder's)"
    )
    parser.add_argument(
        "--timezone", default="UTC", metavar="ZONE", help="of times that have none (default: UTC)"
    )


def run(arguments: argparse.Namespace) -> int:
    timezone = parse_timezone(arguments.timezone)
    for path in arguments.paths:
        if not path.exists():
            raise InputError("no such file or folder", str(path))
    with starting() as pending:
        # pandas takes a second to import, and Neo4j can be starting meanwhile.
        from graphsvc.cli.terminal import print_report
        from graphsvc.service.snapshot import diagnose_paths

        with file_progress() as progress:
            diagnosed = diagnose_paths(
                arguments.paths,
                pending.wait,
                cluster=arguments.cluster,
                job=arguments.job,
                timezone=timezone,
                progress=progress,
            )
        if arguments.json:
            print_json(diagnosed.report.to_json())
        else:
            print_report(diagnosed.report)
    return 0
