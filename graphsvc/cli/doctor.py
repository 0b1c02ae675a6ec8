"""`graphsvc doctor [PATH...]`."""

import argparse
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from graphsvc.cli.from_store import diagnose_from_store
from graphsvc.cli.options import add_prometheus, print_json
from graphsvc.graph.clusters import only_cluster
from graphsvc.graph.connection import starting
from graphsvc.service.config import load_config
from graphsvc.service.doctor import Checkup, examine
from graphsvc.service.snapshot import diagnose_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files to load first, as diagnose does"
    )
    add_prometheus(parser, "load this server's last hour first")
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="with --prometheus, its token, labels and metrics",
    )
    parser.set_defaults(at=None, loki=None)
    parser.add_argument("--cluster", metavar="NAME", help="needed only if several are stored")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    cluster, problems = arguments.cluster, []
    more: dict[str, Any] = {}
    with starting() as pending:
        if arguments.prometheus is not None:
            config = load_config(arguments.config)
            keywords: dict[str, Any] = {"cluster": cluster, "job_labels": config.job_labels}
            keywords["extra_metrics"] = config.metrics
            diagnosed, more["fetched"] = diagnose_from_store(arguments, pending.wait, keywords)
            cluster, problems = diagnosed.report.cluster, diagnosed.report.problems
        elif arguments.paths:
            report = diagnose_paths(arguments.paths, pending.wait, cluster=cluster).report
            cluster, problems = report.cluster, report.problems
        database = pending.wait()
        checkup = examine(database, cluster or only_cluster(database))
    if arguments.json:
        print_json(asdict(checkup) | {"problems": problems} | more)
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
    told = (kind + " (not every case)" * (kind in checkup.misses) for kind in checkup.can_tell)
    for title, lines in (
        ("Not joined", checkup.unjoined),
        ("Not read", problems),
        ("To close the gaps", [f"{', '.join(names)}: {fix}" for fix, names in fixes.items()]),
        ("Can be told", _wrapped(", ".join(told))),
        ("Cannot be told for sure", _wrapped(", ".join(checkup.cannot_tell))),
        ("The one addition that would help most", _wrapped(checkup.best_addition)),
    ):
        if lines:
            yield f"\n{title}"
            yield from (f"  {line}" for line in lines)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 110, break_on_hyphens=False)
