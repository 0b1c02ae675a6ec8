"""`graphsvc action`: see, approve and undo what is proposed for incidents."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from graphsvc.actions.model import State
from graphsvc.cli import action_text as text
from graphsvc.cli.options import print_json, user_name
from graphsvc.graph.clusters import list_clusters
from graphsvc.graph.connection import connect
from graphsvc.model.errors import InputError
from graphsvc.service.config import load_config
from graphsvc.service.remediation import Action, Caller, Remediation

_DID_NOT_RUN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(work: object, name: str, summary: str) -> argparse.ArgumentParser:
        own = verbs.add_parser(name, help=summary, description=summary)
        own.add_argument(
            "--config", type=Path, metavar="FILE", help="the service's; without it, a dry run"
        )
        own.add_argument("--cluster", metavar="NAME", help="default: the configuration's")
        own.add_argument("--json", action="store_true", help="print JSON")
        own.set_defaults(work=work)
        return own

    listing = verb(_list, "list", "list actions, newest first")
    listing.add_argument("--incident", metavar="ID")
    listing.add_argument("--state", action="append", default=[], choices=get_args(State))
    listing.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    verb(_show, "show", "show an action, its blast radius and its audit log").add_argument("id")
    propose = verb(_propose, "propose", "propose actions; this runs nothing")
    propose.add_argument("incident", nargs="?", help="its id (default: every open incident)")
    approve = verb(_approve, "approve", "check an action again, and run it")
    approve.add_argument("id")
    approve.add_argument("--override", action="store_true", help="pass the budgets and breaker")
    approve.add_argument("--yes", action="store_true", help="do not ask first, on a terminal")
    reject = verb(_reject, "reject", "reject an action")
    reject.add_argument("id")
    resume = verb(_resume, "resume", "return to service what an action took out")
    resume.add_argument("target", help="a host, a part, or the action's id")
    for each in (approve, resume):
        each.add_argument("--terms", help="those that `show` printed: run only what was shown")
    breaker = verb(_breaker, "breaker", "show, trip or reset the breaker that stops all action")
    breaker.add_argument("change", nargs="?", choices=("trip", "reset"))
    for each in (reject, breaker):
        each.add_argument("--reason", default="", metavar="TEXT", help="for the audit log")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    with connect() as database:
        cluster = arguments.cluster
        if not (cluster or arguments.config):
            stored = list_clusters(database)
            if len(stored) == 1:
                cluster = stored[0].name
            elif all(each.name != config.cluster for each in stored):
                raise InputError("give --config or --cluster; see `graphsvc cluster list`")
        return int(arguments.work(Remediation.configured(config, database, cluster), arguments))


def _list(remediation: Remediation, arguments: argparse.Namespace) -> int:
    page = remediation.page(arguments.incident, arguments.state, arguments.limit)
    listing = text.listing(page, remediation.breaker())
    return _print(arguments, [each.to_json() for each in page.items], listing)


def _show(remediation: Remediation, arguments: argparse.Namespace) -> int:
    action = remediation.action(arguments.id)
    return _print(arguments, action.to_json(), [*text.details(action), *text.audit(action.log)])


def _propose(remediation: Remediation, arguments: argparse.Namespace) -> int:
    incident = arguments.incident
    found = [remediation.propose(incident, _caller())] if incident else remediation.proposals()
    return _print(arguments, [each.to_json() for each in found], text.proposals(found))


def _approve(remediation: Remediation, arguments: argparse.Namespace) -> int:
    dry_run, action = remediation.dry_run, remediation.action(arguments.id)
    asks = action.waiting and sys.stdin.isatty() and not (arguments.yes or dry_run)
    if asks and not _confirmed(action):
        return _DID_NOT_RUN
    terms = action.terms if asks and arguments.terms is None else arguments.terms
    action = remediation.approve(action.id, _caller(), override=arguments.override, terms=terms)
    lines = text.details(action)
    if dry_run and action.state == "rehearsed":
        lines.append("To act, give --config a live cluster's file with [actions] dry_run = false.")
    return _print(arguments, action.to_json(), lines) or _status([action])


def _reject(remediation: Remediation, arguments: argparse.Namespace) -> int:
    action = remediation.reject(arguments.id, _caller(), arguments.reason)
    return _print(arguments, action.to_json(), text.details(action))


def _resume(remediation: Remediation, arguments: argparse.Namespace) -> int:
    actions = remediation.resume(arguments.target, _caller(), arguments.terms)
    lines = [line for action in actions for line in text.details(action)]
    return _print(arguments, [each.to_json() for each in actions], lines) or _status(actions)


def _breaker(remediation: Remediation, arguments: argparse.Namespace) -> int:
    if arguments.change == "trip":
        remediation.trip_breaker(_caller(), arguments.reason)
    elif arguments.change == "reset":
        remediation.reset_breaker(_caller(), arguments.reason)
    breaker = remediation.breaker()
    return _print(arguments, breaker.to_json(), [text.standing(breaker), *text.audit(breaker.log)])


def _confirmed(action: Action) -> bool:
    question = text.joined([*text.details(action), "Run it? [y/N] "])
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _status(actions: list[Action]) -> int:
    ran = all(each.state in ("done", "rehearsed") and not each.blocked for each in actions)
    return 0 if ran else _DID_NOT_RUN


def _print(arguments: argparse.Namespace, document: object, lines: list[str]) -> int:
    if arguments.json:
        print_json(document)
    else:
        print(text.joined(lines))
    return 0


def _caller() -> Caller:
    return Caller(user_name())
