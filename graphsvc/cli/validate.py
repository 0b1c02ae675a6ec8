"""`graphsvc validate [PATH...] [--hosts LIST]`. What it prints is a shell script."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict

from graphsvc.cli.fleet.options import print_lines
from graphsvc.cli.options import print_json
from graphsvc.cli.stored import add_cluster_arguments, open_cluster
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names
from graphsvc.service.validation import plan_validation
from graphsvc.validation.planning import FOLDER, Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument(
        "--hosts", metavar="LIST", help="only these, such as n[012-013], whether suspect or not"
    )


def run(arguments: argparse.Namespace) -> int:
    listed = expand_hostlist((arguments.hosts or "").replace("host/", ""))
    with open_cluster(arguments) as opened:
        only = set(map(names.short_host, listed))
        plan = plan_validation(opened.database, opened.cluster, only, opened.events)
    plan.notes.extend(opened.notes)
    if arguments.json:
        print_json(asdict(plan))
    else:
        print_lines(_script(plan, opened.cluster))
    return 0


def _script(plan: Plan, cluster: str) -> Iterator[str]:
    count = len(plan.tests)
    yield f"# {cluster}: {count or 'no'} test{'' if count == 1 else 's'} to run"
    yield from (f"# {note}" for note in plan.notes)
    for test in plan.tests:
        yield from (
            "",
            f"# {test.tool} on {' and '.join(test.hosts)}: {test.purpose}",
            test.command,
        )
    if plan.tests:
        yield ""
        yield f"# Then let the service watch {FOLDER}/, or diagnose it with the other files."
