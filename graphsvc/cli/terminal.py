"""The report as text. It fits one screen; `--json` has the rest."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphsvc.model import names
from graphsvc.model.findings import JobHealth
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.report import Incident, Report
from graphsvc.model.times import iso

_IN_FULL = 2
_COLOURS = {"hardware": "red", "workload": "yellow", "unknown": "magenta"}
# Names and log lines come from files, and must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PADDING = re.compile(r" +$", re.MULTILINE)


def print_report(report: Report) -> None:
    with _screen() as console:
        _print(console, report)


def print_first_finding(text: str) -> None:
    """On standard error, since the report may yet say otherwise."""
    line = _CONTROL.sub("?", " ".join(text.split()))
    print(f"While Neo4j starts, a first finding (no verdict yet): {line}", file=sys.stderr)


def print_sections(lead: str, sections: list[tuple[str, str]]) -> None:
    with _screen() as console:
        console.print(_text(f"{lead}\n", "bold"))
        console.print(_rows(sections))


@contextmanager
def _screen() -> Iterator[Console]:
    console = Console(highlight=False)
    console.width = min(console.width, 130) if console.is_terminal else 130
    with console.capture() as captured:
        yield console
    print(_PADDING.sub("", captured.get()), end="", flush=True)


def _print(console: Console, report: Report) -> None:
    when = f" at {iso(report.at)}" if report.at else ""
    console.print(_text(f"{report.cluster}{when}: {_job_counts(report.jobs)}", "dim"))
    if not report.incidents:
        console.print(_text("\n" + _no_incident(report), "bold"))
    for position, incident in enumerate(report.incidents[:6]):
        console.print(_text(f"\n{incident.summary}", f"bold {_COLOURS[incident.blame]}"))
        console.print(_rows(_details(incident)[: None if position < _IN_FULL else 1]))
    if len(report.incidents) > 6:
        console.print(f"\n{len(report.incidents) - 6} more incidents: see --json.")
    warnings = [f"{each.root}: {each.text} ({each.trend})" for each in report.warnings]
    hosts = [
        f"{each.name} is {each.fitness}: {each.reasons[0].root}: {each.reasons[0].text}"
        for each in report.hosts
    ]
    rest = [
        ("Keep off", _some(hosts, 3)),
        ("Warnings", _some(warnings, 2)),
        ("Cannot see", _some(report.blind_spots, 3)),
        ("Corrected", _some(report.corrections, 4)),
        ("Not read", _some(report.problems, 3)),
    ]
    if any(text for _, text in rest):
        console.print()
        console.print(_rows(rest))


def _details(incident: Incident) -> list[tuple[str, str]]:
    since = f", since {iso(incident.since)}" if incident.since else ""
    said = incident.judgement
    sure = f"{said.outcome} by {said.by}" if said else f"confidence {incident.confidence:.0%}"
    verdict = f"{incident.kind}, {incident.blame}, {sure}{since}"
    evidence = [f"{each.part}: {each.text}" for each in incident.evidence]
    ruled_out = [f"{each.root}: {each.why_not}" for each in incident.alternatives]
    cost = [f"{incident.gpu_hours_lost:,.1f} GPU-hours so far"] if incident.gpu_hours_lost else []
    if rate := incident.gpu_hours_lost_per_hour:
        cost.append(f"{rate:,.1f} {'more' if cost else 'GPU-hours'} each hour")
    if incident.alerts:
        cost.append(f"{len(incident.alerts):,} alerts folded in")
    return [
        ("Cause", f"{incident.root}\n{verdict}"),
        ("Path", " → ".join(_landmarks(incident.path)) if len(incident.path) > 1 else ""),
        ("Evidence", _some(evidence, 5)),
        ("Ruled out", _some(ruled_out, 2)),
        ("Cost", "; ".join(cost)),
        ("Do now", incident.action),
        ("The job", _recovery(incident)),
        ("Confirm", incident.confirm),
    ]


def _landmarks(path: list[str]) -> list[str]:
    """The path without the ports and cables that lie between its devices."""
    between = [part for part in path[:-1] if names.kind_of(part) not in ("port", "link")]
    return [*between, path[-1]]


def _recovery(incident: Incident) -> str:
    recovery, step = incident.recovery, incident.next_step
    if recovery is None:
        return ""
    if step and step.command:
        return f"Collect more before you restart it: `{step.command}`."
    if step and step.do == "fix" and recovery.advice == "restart":
        return f"Fix it, then restart: {recovery.reason}."
    hosts = recovery.exclude_hosts if recovery.advice == "restart" else []
    more = f" and {len(hosts) - 8} more" if len(hosts) > 8 else ""
    without = f" without {','.join(hosts[:8])}{more}" if hosts else ""
    return f"{recovery.advice.capitalize()}{without}: {recovery.reason}."


def _job_counts(jobs: list[JobHealth]) -> str:
    states = [job.state for job in jobs]
    order = (*HARMED_STATES, "healthy", "unknown")
    counts = ", ".join(f"{states.count(state)} {state}" for state in order if state in states)
    return f"{len(jobs)} job{'s' * (len(jobs) != 1)}" + (f" ({counts})" if jobs else "")


def _no_incident(report: Report) -> str:
    """It never clears the cluster: what was not read may hold the cause."""
    unread = " Some input was not read: see below." if report.problems else ""
    if failed := [job.id for job in report.jobs if job.state == "failed"]:
        return f"Job {', '.join(failed[:5])} failed, and what was read does not say why.{unread}"
    step = report.jobs[0].next_step if len(report.jobs) == 1 else None
    if step and step.do == "restart":
        return f"Job {report.jobs[0].id} can be restarted as it is: {step.what}.{unread}"
    if any(job.state == "healthy" for job in report.jobs):
        if unread:
            return f"What was read shows no harm to a job.{unread}"
        if len(report.jobs) == 1:  # with --job, the others may well be
            return f"Job {report.jobs[0].id} is not harmed."
        return "No job that can be judged is harmed."
    return f"There is too little data to judge any job.{unread}"


def _some(lines: list[str], most: int) -> str:
    more = f" (+{len(lines) - most} more)" if len(lines) > most else ""
    return "\n".join(lines[:most]) + more


def _rows(rows: list[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True, width=10)
    table.add_column(overflow="fold")
    for heading, text in rows:
        if text:
            table.add_row(heading, _text(text, "bold" if heading == "Do now" else ""))
    return table


def _text(text: str, style: str) -> Text:
    return Text(_CONTROL.sub("?", text), style=style)
