"""Actions as they stand now, under this process's configuration. Nothing is stored."""

from collections import defaultdict
from dataclasses import replace

from graphsvc.actions.model import Action, Caller
from graphsvc.actions.planning import resume_of
from graphsvc.actions.runner import Runner
from graphsvc.actions.store import Case, Ledger
from graphsvc.actions.terms import LOOK_AGAIN, terms_of

_READER = Caller("reader")
# Each costs a walk, and a storm leaves a thousand waiting. The rest show the blast radius as it was
# stored, so their terms are still those of what is shown.
_MOST_MEASURED = 50


def reviewed(runner: Runner, actions: list[Action]) -> list[Action]:
    """Copies that have their terms. A refusal whose cause has gone is dropped."""
    incidents = {each.incident for each in actions if each.waiting or each.holding}
    if not incidents:
        return actions
    store = runner.store
    ledger = store.ledger(runner.clock())
    cases = {each.incident.id: each for each in store.open_cases()} if len(incidents) > 1 else {}
    answers = defaultdict(list)
    for each in store.answers(sorted(incidents)):
        answers[each.incident].append(each)
    copies = [replace(each) for each in actions]
    for action in [each for each in copies if each.waiting][:_MOST_MEASURED]:
        runner.measure_blast(action, ledger)
    for action in copies:
        if action.waiting:
            case = cases.get(action.incident) or store.case(action.incident)
            _review(runner, action, case, answers[action.incident], ledger)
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
        limit = runner.limit(action, case, ledger, refused)
        reasons = runner.ungranted(action, case, refused), danger, limit
        if action.blocked not in reasons:
            action.blocked = next(filter(None, reasons), "")
    else:
        runner.describe(action)
    action.limits = runner.limit(action, case, ledger, _READER)
    action.terms = terms_of(action, runner.is_dry(ledger), action.limits)
