"""Actions as they stand now, under this process's configuration. Nothing is stored."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

from graphsvc.actions.model import Action, Caller
from graphsvc.actions.planning import resume_of
from graphsvc.actions.runner import Runner
from graphsvc.actions.store import Case, Ledger
from graphsvc.actions.terms import LOOK_AGAIN, terms_of

_READER = Caller("reader")


def reviewed(runner: Runner, actions: list[Action]) -> list[Action]:
    """Copies that have their terms. A refusal whose cause has gone is dropped."""
    incidents = {each.incident for each in actions if each.waiting or each.holding}
    if not incidents:
        return actions
    ledger, case_of = runner.store.ledger(runner.clock()), cache(runner.store.case)
    answers = defaultdict(list)
    for each in runner.store.answers(sorted(incidents)):
        answers[each.incident].append(each)
    copies = [replace(each) for each in actions]
    for action in copies:
        if action.waiting:
            _review(runner, action, case_of(action.incident), answers[action.incident], ledger)
        elif action.holding:
            resume = resume_of(action)
            runner.describe(resume)
            action.undo_commands = resume.commands
            action.terms = terms_of(resume, runner.is_dry(ledger), "")
    return copies


def _review(
    runner: Runner, action: Action, case: Case, answers: list[Action], ledger: Ledger
) -> None:
    if action.blocked and not action.blocked.endswith(LOOK_AGAIN):
        refusals = (each for each in reversed(action.log) if each.text == action.blocked)
        refused = next((Caller(each.who, each.channel) for each in refusals), _READER)
        danger = runner.danger(action, case, answers, ledger)
        action.blocked = (
            runner.ungranted(action, case, refused)
            or danger
            or runner.limit(action, case, ledger, refused)
        )
    else:
        runner.refresh(action, ledger)
    action.limits = runner.limit(action, case, ledger, _READER)
    action.terms = terms_of(action, runner.is_dry(ledger), action.limits)
