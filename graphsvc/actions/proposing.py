"""Stores plans as proposals, once each, and withdraws those that no longer fit."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from graphsvc.actions import guards
from graphsvc.actions.blast import blast_radius
from graphsvc.actions.model import SERVICE, Action, Caller, Proposal, RefusedError
from graphsvc.actions.planning import digest, plan, resume_of
from graphsvc.actions.runner import Runner
from graphsvc.actions.store import Case, Ledger, OvertakenError


def propose(
    runner: Runner, cases: list[Case], caller: Caller, ledger: Ledger
) -> Iterator[Proposal]:
    if not cases:
        return
    store, ids = runner.store, [case.incident.id for case in cases]
    contexts = {row["incident"]: row for row in store.read("context", incidents=ids)}
    answers = defaultdict(list)
    for action in store.answers(ids):
        answers[action.incident].append(action)
    for case in cases:
        earlier = answers[case.incident.id]
        proposal = plan(case.incident, contexts[case.incident.id], runner.settings.hooks)
        _withdraw(runner, case, proposal.actions, earlier)
        if case.open:
            proposal.actions = [
                stored(runner, action, earlier, caller, ledger) for action in proposal.actions
            ]
        else:
            proposal.actions = [each for each in earlier if each.waiting]
            proposal.note = "The incident has resolved."
        yield proposal


def propose_resume(runner: Runner, held: Action, caller: Caller, ledger: Ledger) -> Action:
    return stored(runner, resume_of(held), runner.store.answers([held.incident]), caller, ledger)


def propose_again(runner: Runner, ended: Action, caller: Caller, ledger: Ledger) -> Action:
    """This one alone: the incident's other actions stay as they are."""
    if not ended.can_be_retried:
        raise RefusedError(f"action {ended.id} is {ended.state}, and cannot be tried again")
    case, answers = runner.store.case(ended.incident), runner.store.answers([ended.incident])
    if reason := runner.obsolete(ended, case, answers):
        raise RefusedError(f"action {ended.id} cannot be tried again: {reason}")
    fresh = replace(
        ended, state="proposed", result="", released=False, started=None, finished=None, log=[]
    )
    return stored(runner, fresh, answers, caller, ledger)


def _withdraw(runner: Runner, case: Case, planned: list[Action], answers: list[Action]) -> None:
    hooks = runner.settings.hooks
    for action in answers:
        if action.waiting and (reason := guards.obsolete(action, case, planned, answers, hooks)):
            with suppress(OvertakenError):
                runner.finish(action, SERVICE, "expired", reason)


def stored(
    runner: Runner, planned: Action, answers: list[Action], caller: Caller, ledger: Ledger
) -> Action:
    rounds = [each for each in answers if each.key == planned.key]
    if rounds and not _comes_again(rounds[-1], caller):
        return rounds[-1]
    # Two processes that propose the same thing arrive at the same id.
    action = replace(planned, id=digest(planned.key, len(rounds)), round=len(rounds))
    action.proposed = runner.clock()
    if not action.undoes:
        action.blast = blast_radius(runner.store, action, ledger.at)
    action.blocked = runner.describe(action)
    action.note(action.proposed, caller, "proposed", action.blast.summary)
    return runner.store.add(action)


def _comes_again(last: Action, caller: Caller) -> bool:
    """Only a person reopens what was rejected, went wrong, or was put back into service."""
    ended = last.can_be_retried or last.released
    return last.state == "expired" or (ended and caller.channel == "person")
