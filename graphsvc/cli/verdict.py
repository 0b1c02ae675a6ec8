"""`graphsvc verdict`: say whether a verdict was right, and see how often they are."""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from graphsvc.cli.fleet.options import add_cluster_arguments, moment, open_views, print_lines, table
from graphsvc.cli.options import print_json, user_name
from graphsvc.diagnosis.recording import SUFFIX
from graphsvc.model.errors import InputError
from graphsvc.model.report import public_fields
from graphsvc.model.times import iso
from graphsvc.service import judging
from graphsvc.service.views import StoredIncident, Views

Work = Callable[[Views, argparse.Namespace], tuple[object, list[str]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(
        work: Work, name: str, summary: str, *, of_one: bool = True
    ) -> argparse.ArgumentParser:
        own = verbs.add_parser(name, help=summary, description=summary)
        if of_one:
            own.add_argument("incident", help="its id, which `graphsvc verdict list` shows")
        add_cluster_arguments(own)
        own.add_argument("--json", action="store_true", help="print JSON")
        own.set_defaults(work=work)
        return own

    listing = verb(_list, "list", "list incidents and their judgements, newest first", of_one=False)
    listing.add_argument("--job", metavar="ID", help="only those that harmed it")
    listing.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
    for name, summary in (
        ("confirm", "say that a verdict is right"),
        ("reject", "say that a verdict is wrong"),
        ("correct", "name the true part, the true kind of fault, or both"),
    ):
        own = verb(_judge, name, summary)
        own.add_argument("--note", default="", metavar="TEXT", help="how it is known")
        own.set_defaults(outcome=f"{name}ed", root="", kind="")
    own.add_argument("--root", default="", metavar="PART", help="such as gpu/n012/3, or n012")
    own.add_argument("--kind", default="", metavar="KIND", help="such as gpu_thermal")
    verb(_history, "history", "show who did what to an incident")
    record = verb(_record, "record", "show how often the verdicts were right", of_one=False)
    record.add_argument("--since", metavar="TIME", help="such as 2026-09-21 or 2026-09-21T14:00Z")
    export = verb(_export, "export", "save a judged incident as a case for the ranker's refit")
    export.add_argument(
        "--output", type=Path, default=Path(), metavar="FOLDER", help="default: this one"
    )


def run(arguments: argparse.Namespace) -> int:
    with open_views(arguments) as views:
        views.now()  # a misspelt cluster must not look like one without incidents
        document, lines = arguments.work(views, arguments)
    if arguments.json:
        print_json(document)
    else:
        print_lines(lines)
    return 0


def _list(views: Views, arguments: argparse.Namespace) -> tuple[object, list[str]]:
    page = views.incidents(job=arguments.job, first=arguments.limit)
    lines = [line for each in page.items for line in _lines(each)] or ["There is no incident."]
    if more := page.total - len(page.items):
        lines.append(f"and {more:,} more: see --limit")
    return [_document(each) for each in page.items], lines


def _judge(views: Views, arguments: argparse.Namespace) -> tuple[object, list[str]]:
    said = {name: getattr(arguments, name) for name in ("root", "kind", "note")}
    incident = judging.judge(views, arguments.incident, user_name(), arguments.outcome, **said)
    lines = [*_lines(incident), f"  {incident.action}"]
    if not views.is_snapshot():
        lines.append("Hosts' fitness and notifications follow at the service's next diagnosis.")
    if part := judging.acquitted_part(incident):
        lines.append(f"Any fault in the readings of {part} still counts: see `graphsvc hosts`.")
    return _document(incident), lines


def _history(views: Views, arguments: argparse.Namespace) -> tuple[object, list[str]]:
    incident = views.incident(arguments.incident)
    deeds = views.histories([incident.id])[incident.id]
    lines = [
        f"{iso(each.time)}  {each.event.replace('_', ' ')} by {each.by}"
        + (each.text and f": {' '.join(each.text.split())}")
        for each in deeds
    ]
    return [asdict(each) | {"time": iso(each.time)} for each in deeds], lines


def _record(views: Views, arguments: argparse.Namespace) -> tuple[object, list[str]]:
    kinds = judging.track_record(views, moment(arguments.since))
    right, judged = sum(each.confirmed for each in kinds), sum(each.judged for each in kinds)
    rows = [
        (*asdict(each).values(), "-" if each.right is None else f"{each.right:.0%}")
        for each in kinds
    ]
    lead = f"{right:,} of {judged:,} judged verdicts were right" if judged else "nothing is judged"
    heading = ("kind", "confirmed", "corrected", "rejected", "unjudged", "right")
    lines = [f"{views.cluster}: {lead}.", *table(heading, rows)]
    return [asdict(each) | {"right": each.right} for each in kinds], lines


def _export(views: Views, arguments: argparse.Namespace) -> tuple[object, list[str]]:
    case = judging.export(views, arguments.incident)
    name = re.sub(r"[^\w.-]", "_", f"{views.cluster}-{arguments.incident}")
    path = arguments.output / f"{name}{SUFFIX}"
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
        path.write_bytes(case.content)
    except OSError as error:
        raise InputError(error.strerror or str(error), str(error.filename or path)) from error
    lines = [f"Saved {path}, for `python -m graphsvc.diagnosis.refit`.", *case.caveats]
    return {"path": str(path), "caveats": case.caveats}, lines


def _lines(incident: StoredIncident) -> Iterator[str]:
    said = incident.judgement
    standing = f"{said.outcome} by {said.by}" if said else "not judged"
    yield f"{incident.id}  {incident.kind} on {incident.root} ({incident.status}, {standing})"
    yield f"  {incident.summary}"


def _document(incident: StoredIncident) -> dict[str, object]:
    shown = ("id", "status", "root", "kind", "blame", "confidence", "jobs", "summary", "action")
    said = incident.judgement and asdict(incident.judgement, dict_factory=public_fields)
    return {name: getattr(incident, name) for name in shown} | {"judgement": said}
