"""`graphsvc power`."""

import argparse
from collections.abc import Iterator

from graphsvc.cli.fleet.options import add_fleet_arguments, number, open_fleet, show, table
from graphsvc.fleet.power import Draw, Power
from graphsvc.model.times import iso

_HEADING = ("kW", "peak", "swing", "ramp", "in step", "measured", "budget", "")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fleet_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with open_fleet(arguments) as fleet:
        report = fleet.power()
    show(report, _lines(report), as_json=arguments.json)
    return 0


def _lines(report: Power) -> Iterator[str]:
    when, total = f" at {iso(report.at)}" if report.at else "", report.total
    draw = f"{number(total.kw)} kW, peak {number(total.peak_kw)}" if total else "unknown"
    yield f"{report.cluster}{when}: {draw}"
    for cap in report.caps:
        since = f" since {iso(cap.since)}" if cap.since else ""
        yield f"A fleet-wide power cap{since} (incident {cap.incident}): {cap.summary}"
    if report.limits:
        limits = (f"{limit.watts:,.0f} W on {limit.gpus:,} GPUs" for limit in report.limits)
        yield f"Power limits: {', '.join(limits)}"
    for title, draws in (
        ("building", report.buildings),
        ("rack", report.racks),
        ("job", report.jobs),
    ):
        yield from table((title, *_HEADING), [_row(draw) for draw in draws])


def _row(draw: Draw) -> tuple[str, ...]:
    return (
        draw.part,
        *map(number, (draw.kw, draw.peak_kw, draw.swing_kw, draw.ramp_kw)),
        "-" if draw.synchrony is None else f"{draw.synchrony:.0%}",
        f"{draw.coverage:.0%} of {draw.basis}",
        number(draw.budget_kw),
        "" if draw.budget_kw is None else draw.status,
    )
