"""`graphsvc spares`."""

import argparse
from collections.abc import Iterator

from graphsvc.cli.fleet.options import add_fleet_arguments, open_fleet, show, table
from graphsvc.fleet.spares import Spares

_COUNTS = ("gpus", "healthy", "faulty", "unknown", "active", "spare")
_STATUSES = {
    "lost": "cannot field its slice",
    "at_risk": "one failure from losing its slice",
    "unknown": "unknown: too few GPUs report",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fleet_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with open_fleet(arguments) as fleet:
        report = fleet.spares()
    show(report, _lines(report), as_json=arguments.json)
    return 0


def _lines(report: Spares) -> Iterator[str]:
    able = sum(bool(domain.can_field_slice) for domain in report.domains)
    yield (
        f"{report.cluster}: {able:,} of {len(report.domains):,} NVLink domains can field a slice "
        f"of {report.slice_gpus} GPUs ({len(report.at_risk):,} at risk, "
        f"{len(report.reserve):,} in reserve)"
    )
    yield from table(
        ("domain", "GPUs", *_COUNTS[1:], ""),
        [
            (d.name, *(getattr(d, count) for count in _COUNTS), _STATUSES.get(d.status, d.status))
            for d in report.domains
        ],
    )
    yield from table(("faulty", "do"), [(each.part, each.text) for each in report.replacements])
