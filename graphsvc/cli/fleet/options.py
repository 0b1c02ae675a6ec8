"""What the commands that report on a stored cluster's fleet share."""

import argparse
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from graphsvc.cli.options import print_json
from graphsvc.graph.clusters import only_cluster
from graphsvc.graph.connection import connect
from graphsvc.model.errors import InputError
from graphsvc.model.times import iso
from graphsvc.service.config import load_config
from graphsvc.service.fleet import TIME_FIELDS, Fleet
from graphsvc.service.views import Views

_SHOWN_ROWS = 10


def add_cluster_arguments(parser: argparse.ArgumentParser, read: str = "cluster's name") -> None:
    parser.add_argument("--cluster", metavar="NAME", help="needed only if several are stored")
    parser.add_argument("--config", type=Path, metavar="FILE", help=f"for its {read}")


def add_fleet_arguments(parser: argparse.ArgumentParser, *, with_times: bool = False) -> None:
    add_cluster_arguments(parser, "[fleet] section")
    parser.add_argument("--json", action="store_true", help="print JSON, with every row")
    for bound in ("--since", "--until") if with_times else ():
        parser.add_argument(bound, metavar="TIME", help="such as 2026-09-21 or 2026-09-21T14:00Z")


@contextmanager
def open_views(arguments: argparse.Namespace, cluster: str | None = None) -> Iterator[Views]:
    config = load_config(arguments.config)
    name = cluster or arguments.cluster or (config.cluster if arguments.config else None)
    with connect() as database:
        yield Views(database, name or only_cluster(database))


@contextmanager
def open_fleet(arguments: argparse.Namespace, cluster: str | None = None) -> Iterator[Fleet]:
    with open_views(arguments, cluster) as views:
        yield Fleet(views, load_config(arguments.config).fleet)


def moment(text: str | None) -> float | None:
    """UTC, unless the text names a zone."""
    if text is None:
        return None
    try:
        parsed = datetime.fromisoformat(text)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a time such as 2026-09-21T14:00Z") from None


def show(report: Any, lines: Iterable[str], *, as_json: bool) -> None:
    if as_json:
        print_json(asdict(report, dict_factory=_with_iso_times))
        return
    print_lines((*lines, *(["", *report.notes] if report.notes else ())))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        # Names come from files, and must not steer the terminal.
        print("".join(each if each.isprintable() else "?" for each in line))


def _with_iso_times(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {k: iso(v) if k in TIME_FIELDS and v is not None else v for k, v in fields}


def table(heading: Sequence[str], rows: Sequence[Sequence[object]], words: int = 1) -> list[str]:
    """The first `words` columns and the last are text; those between are numbers."""
    if not rows:
        return []
    cells = [list(heading), *([str(cell) for cell in row] for row in rows[:_SHOWN_ROWS])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if words <= column < len(row) - 1 else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]
    more = len(rows) - _SHOWN_ROWS
    return ["", *lines, *([f"and {more:,} more: see --json"] if more > 0 else [])]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.{0 if value >= 100 or math.isclose(value, 0) else 1 if value >= 10 else 2}f}"
