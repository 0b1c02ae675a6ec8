"""`graphsvc compare JOB JOB`."""

import argparse
from dataclasses import asdict

from graphsvc.cli.fleet.options import print_lines
from graphsvc.cli.options import print_json
from graphsvc.fleet.comparison import compare_jobs
from graphsvc.fleet.runs import read_run
from graphsvc.graph.clusters import only_cluster
from graphsvc.graph.connection import connect
from graphsvc.model.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", nargs=2, metavar="JOB", help="the ids of two jobs, in any order")
    parser.add_argument(
        "--cluster",
        action="append",
        metavar="NAME",
        help="needed only if several are stored; give it twice if each job is in its own",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.cluster or ()) > 2:
        raise InputError("give --cluster once, or once for each job")
    with connect() as database:
        clusters = arguments.cluster or [only_cluster(database)]
        first = read_run(database, clusters[0], arguments.jobs[0])
        report = compare_jobs(first, read_run(database, clusters[-1], arguments.jobs[1]))
    if arguments.json:
        print_json(asdict(report))
        return 0
    title = "What differs, the likeliest reason first" if report.slower else "What differs"
    print_lines(
        [
            report.verdict,
            "",
            title if report.differences else "Nothing that is kept of them differs.",
            *(f"  {each.topic:<11}{each.text}" for each in report.differences),
            "",
            *([f"The same:  {'; '.join(report.same)}"] if report.same else []),
            f"Not known: {'; '.join(report.unknown)}",
        ]
    )
    return 0
