"""`graphsvc goodput`."""

import argparse
from collections.abc import Iterator

from graphsvc.cli.fleet.options import add_fleet_arguments, moment, number, open_fleet, show, table
from graphsvc.fleet.goodput import PERIODS, Goodput, Split
from graphsvc.model.times import iso

_MEANINGS = {
    "productive": "new steps, at the expected pace",
    "startup": "before the first step",
    "checkpoint": "held up by saving",
    "slowdown": "steps took longer than expected",
    "hang": "allocated, with no progress",
    "restart": "coming back, or waiting to rejoin",
    "redone": "steps that had been made before",
    "unknown": "no data says",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", metavar="ID", help="only this job")
    parser.add_argument("--period", choices=PERIODS, default="day", help="(default: day)")
    add_fleet_arguments(parser, with_times=True)


def run(arguments: argparse.Namespace) -> int:
    since, until = moment(arguments.since), moment(arguments.until)
    with open_fleet(arguments) as fleet:
        report = fleet.goodput(arguments.job, since, until, arguments.period)
    show(report, _lines(report), as_json=arguments.json)
    return 0


def _lines(report: Goodput) -> Iterator[str]:
    total, money = report.total, report.currency
    if report.since is None or report.until is None:
        yield f"{report.cluster}: the ledger is empty"
        return
    yield f"{report.cluster}, {iso(report.since)} to {iso(report.until)}"
    yield (
        f"Goodput {_goodput(total)} of {number(total.gpu_hours)} GPU-hours. Faults cost "
        f"{number(total.lost_gpu_hours)} GPU-hours: {number(total.lost_cost)} {money} "
        f"at {report.gpu_hour_price:g} an hour."
    )
    yield from table(
        ("", "share", "GPU-hours", money, ""),
        [
            (
                p.category,
                f"{p.share:.1%}",
                number(p.gpu_hours),
                number(p.cost),
                _MEANINGS[p.category],
            )
            for p in total.parts
        ],
    )
    yield from table(
        ("lost to", "kind", "GPU-hours", money, "incident"),
        [
            (
                loss.part or "no known cause",
                loss.kind or "",
                number(loss.gpu_hours),
                number(loss.cost),
                loss.incident or "",
            )
            for loss in report.losses
        ],
        words=2,
    )
    yield from table(
        ("job", "GPUs", "goodput", "lost", "restarts", "replica drops", "checkpoints"),
        [
            (
                job.job,
                f"{job.gpus:,}",
                _goodput(job.split),
                number(job.split.lost_gpu_hours),
                job.restarts,
                job.replica_drops,
                job.checkpoint.text,
            )
            for job in report.jobs
        ],
    )
    if len(report.periods) > 1:
        newest_first = reversed(report.periods)
        yield from table(
            ("from", "GPU-hours", "goodput", "lost"),
            [
                (
                    iso(p.since),
                    number(p.split.gpu_hours),
                    _goodput(p.split),
                    number(p.split.lost_gpu_hours),
                )
                for p in newest_first
            ],
        )


def _goodput(split: Split) -> str:
    return "unknown" if split.goodput is None else f"{split.goodput:.1%}"
