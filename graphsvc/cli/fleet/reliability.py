"""`graphsvc reliability [--import FILE]`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graphsvc.cli.fleet.options import add_fleet_arguments, moment, number, open_fleet, show, table
from graphsvc.fleet.reliability import Durations, Rate, Reliability
from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.past_faults import PastFault, parse_past_faults
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import InputError
from graphsvc.model.times import duration

_NAMED_PROBLEMS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fleet_arguments(parser, with_times=True)
    past = parser.add_argument_group("importing past faults")
    past.add_argument(
        "--import",
        dest="file",
        type=Path,
        metavar="FILE",
        help="a CSV with host and start, or a JSON trace; by default into a cluster named after it",
    )
    past.add_argument("--hosts", type=int, metavar="N", help="in the fleet, with or without faults")
    past.add_argument("--gpus-per-host", type=int, metavar="N")
    past.add_argument("--day-zero", metavar="TIME", help="of a trace that counts days")
    past.add_argument("--timezone", default="UTC", metavar="ZONE", help="of times that have none")


def run(arguments: argparse.Namespace) -> int:
    since, until = moment(arguments.since), moment(arguments.until)
    sizes = arguments.hosts, arguments.gpus_per_host
    if not arguments.file and (arguments.day_zero or sizes != (None, None)):
        raise InputError("--hosts, --gpus-per-host and --day-zero go with --import")
    faults, notes = _read(arguments) if arguments.file else ([], [])
    unnamed = faults and not (arguments.cluster or arguments.config)
    with open_fleet(arguments, arguments.file.stem if unnamed else None) as fleet:
        if faults:
            new = fleet.import_faults(faults, *sizes)
            notes.insert(0, f"Imported {len(faults):,} faults, of which {new:,} are new.")
        report = fleet.reliability(since, until)
    show(replace(report, notes=notes + report.notes), _lines(report), as_json=arguments.json)
    return 0


def _read(arguments: argparse.Namespace) -> tuple[list[PastFault], list[str]]:
    origin = Origin(str(arguments.file), timezone=parse_timezone(arguments.timezone))
    document = document_from_path(arguments.file, origin)
    faults, problems = parse_past_faults(document, moment(arguments.day_zero) or 0.0)
    notes = [f"Not read: {problem}" for problem in (*document.problems, *problems)]
    if len(notes) > _NAMED_PROBLEMS:
        notes[_NAMED_PROBLEMS:] = [f"Not read: {len(notes) - _NAMED_PROBLEMS:,} more"]
    return faults, notes


def _lines(report: Reliability) -> Iterator[str]:
    span = (report.until or 0) - (report.since or 0)
    yield f"{report.cluster}: {report.hosts:,} hosts over {duration(span)}"
    if report.interruptions.gpu_hours:
        yield from _rate("Job interruptions", report.interruptions, "allocated")
        yield f"  against {report.target_gpu_hours:,.0f}: {report.verdict}"
        yield from _causes(report.interruptions)
    hosts = f"{report.hosts_with_faults:,} host{'s' * (report.hosts_with_faults != 1)}"
    yield from _rate(f"Faults, on {hosts}", report.faults, "installed")
    yield from _durations("repair", report.repair)
    yield from _durations("resolve", report.resolution)
    yield from _causes(report.faults)
    yield from table(
        ("repeat offender", "mostly", "faults", "episodes", "score", "p", ""),
        [
            (
                each.part,
                each.kinds[0],
                each.faults,
                each.episodes,
                f"{each.score:.1f}",
                f"{each.p_value:.2g}",
                "retire early" if each.retire else "",
            )
            for each in sorted(report.offenders, key=lambda each: not each.retire)
        ],
        words=2,
    )
    yield from table(
        ("cohort", "hosts", "failed", "times the rest's rate", "p", "verdict"),
        [
            (
                f"{each.factor} {each.value}",
                f"{each.hosts:,}",
                f"{each.failed_hosts:,}",
                f"{number(each.rate_ratio)} ({_interval(each.low, each.high)})",
                f"{each.p_value:.2g}",
                each.verdict,
            )
            for each in report.cohorts
        ],
    )


def _rate(title: str, rate: Rate, basis: str) -> Iterator[str]:
    yield ""
    yield f"{title}: {rate.count:,} in {number(rate.gpu_hours)} {basis} GPU-hours"
    if rate.low is not None:
        mean = number(rate.gpu_hours_between) if rate.count else "unknown"
        yield f"  mean GPU-hours between them: {mean} (95%: {_interval(rate.low, rate.high)})"
    if rate.per_day_per_8192_gpus:
        yield f"  a day per 8,192 GPUs: {number(rate.per_day_per_8192_gpus)}"
    if rate.blames:
        yield "  " + ", ".join(f"{each.blame} {each.share:.2%}" for each in rate.blames)


def _causes(rate: Rate) -> list[str]:
    rows = [(c.kind, f"{c.count:,}", f"{c.share:.2%}", c.blame) for c in rate.causes]
    return table(("cause", "count", "share", "blame"), rows)


def _durations(verb: str, durations: Durations) -> Iterator[str]:
    if durations.count:
        yield (
            f"  hours to {verb}: median {number(durations.median_hours)}, "
            f"mean {number(durations.mean_hours)}, nine in ten within {number(durations.p90_hours)}"
            + (f"; {durations.unfinished:,} still open" if durations.unfinished else "")
        )


def _interval(low: float, high: float | None) -> str:
    return f"{number(low)} or more" if high is None else f"{number(low)} to {number(high)}"
