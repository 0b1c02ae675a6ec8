"""What the service does about incidents after each diagnosis."""

import logging
from collections.abc import Callable
from contextlib import suppress

from graphsvc.actions import breaker
from graphsvc.actions.effects import Deadline, EffectError
from graphsvc.actions.model import SERVICE, TAKES_HOSTS, Action, RefusedError
from graphsvc.actions.proposing import propose
from graphsvc.actions.recovery import judge
from graphsvc.actions.runner import Runner
from graphsvc.actions.store import Case, Ledger

_ASK_SCHEDULERS_EVERY_S = 300.0
# An action is taken over only once its own process must have given up on it.
_GRACE_S = 30.0

log = logging.getLogger(__name__)


class Rounds:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._store, self._settings = runner, runner.store, runner.settings
        self._asked = 0.0

    def make(self, stopping: Callable[[], bool]) -> None:
        if stopping():
            return
        self._settle()
        ledger = self._ledger()
        with suppress(RefusedError):
            breaker.watch(self._store, ledger, self._settings.breaker, self._runner.clock())
        cases = {case.incident.id: case for case in self._store.open_cases()}
        for action in ledger.actions:
            if action.waiting and action.incident not in cases and not action.answers_a_host:
                cases[action.incident] = self._store.case(action.incident)
        actions = []
        for proposal in propose(self._runner, list(cases.values()), SERVICE, ledger):
            if stopping():
                return
            actions += proposal.actions
        # Every faulty host is out before any job is moved, or a job could land on one.
        for action in sorted(actions, key=lambda action: action.verb not in TAKES_HOSTS):
            if stopping():
                return
            with suppress(RefusedError):
                ledger = self._apply_policy(action, cases[action.incident], ledger)

    def _ledger(self) -> Ledger:
        return self._store.ledger(self._runner.clock())

    def _apply_policy(self, action: Action, case: Case, ledger: Ledger) -> Ledger:
        granted = self._settings.grants("policy", action, case.incident.confidence)
        # A fault that harms nobody is not thereby repaired, so nothing is resumed unasked.
        if not granted or action.verb == "resume" or case.maintenance:
            return ledger
        return self._runner.run_unasked(action, case, ledger)

    def _settle(self) -> None:
        now, ledger = self._runner.clock(), self._ledger()
        ask = not self._runner.is_dry(ledger) and now - self._asked >= _ASK_SCHEDULERS_EVERY_S
        self._asked = now if ask else self._asked
        deadline = Deadline(self._settings.timeout_s)
        for action in ledger.actions:
            with suppress(RefusedError):
                if action.state == "running":
                    if now - (action.started or now) > self._settings.timeout_s + _GRACE_S:
                        self._runner.take_over(action, self._ledger())
                    continue
                if action.recovery == "watching":
                    self._verify(action, ledger.at)
                if ask and action.holding:
                    self._notice_return(action, deadline)

    def _verify(self, action: Action, at: float) -> None:
        jobs = self._store.read("context", incidents=[action.incident])[0]["jobs"]
        action.recovery, said = judge(action, jobs, at, self._settings.recovery_s)
        if action.recovery != "watching":
            action.note(self._runner.clock(), SERVICE, action.recovery, said)
            self._store.save(action)

    def _notice_return(self, action: Action, deadline: Deadline) -> None:
        """People resume hosts with the scheduler's own tools."""
        try:
            if not self._runner.effector(action, deadline).still_holds(action):
                self._runner.release(action, SERVICE, "it was returned to service elsewhere")
        except EffectError as error:
            log.warning("cannot tell whether action %s still holds: %s", action.id, error)
