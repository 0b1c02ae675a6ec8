"""Checks an action, stores the intent, acts, and stores what happened."""

from collections.abc import Callable
from contextlib import suppress

from graphsvc.actions import breaker, guards
from graphsvc.actions.blast import blast_radius
from graphsvc.actions.budgets import over_budget
from graphsvc.actions.effects import Deadline, EffectError, Effector
from graphsvc.actions.hooks import SiteHook
from graphsvc.actions.kubernetes import Kubernetes
from graphsvc.actions.model import SERVICE, Action, Caller, RefusedError, State
from graphsvc.actions.planning import plan
from graphsvc.actions.settings import ActionSettings
from graphsvc.actions.slurm import HealthCheck, Slurm
from graphsvc.actions.store import Case, Ledger, OvertakenError, Store
from graphsvc.actions.terms import changed, grown

_CLAIM_TRIES = 20


class Runner:
    def __init__(self, store: Store, settings: ActionSettings, clock: Callable[[], float]) -> None:
        self.store, self.settings, self.clock = store, settings, clock

    def is_dry(self, ledger: Ledger) -> bool:
        """A snapshot is the past, so nothing is ever done about it."""
        return self.settings.dry_run or not ledger.live

    def effector(self, action: Action, deadline: Deadline | None = None) -> Effector:
        deadline = deadline or Deadline(self.settings.timeout_s)
        if action.verb in ("drain", "requeue"):
            return Slurm(self.settings.slurm, deadline)
        if action.verb == "withhold" and not action.nodes:
            return HealthCheck()
        if action.verb in ("cordon", "evict", "withhold"):
            return Kubernetes(self.settings.kubernetes, deadline)
        if hook := self.settings.hook(action.hook):
            return SiteHook(hook, deadline)
        raise EffectError(f"there is no hook called {action.hook} in the configuration")

    def describe(self, action: Action) -> str:
        """Fills in its commands, or says why it can have none."""
        subject = self._subject(action)
        try:
            action.commands = self.effector(subject).describe(subject, undo=bool(action.undoes))
        except EffectError as error:
            return str(error)
        return ""

    def measure_blast(self, action: Action, ledger: Ledger) -> None:
        if action.verb != "resume":
            action.blast = blast_radius(self.store, action, ledger.at)

    def run(
        self, action_id: str, caller: Caller, *, override: bool = False, terms: str | None = None
    ) -> Action:
        for _ in range(_CLAIM_TRIES):
            with suppress(OvertakenError):
                action, claimed = self._claim(action_id, caller, override, terms)
                break
        else:
            raise RefusedError("too many actions are starting at once; try again")
        return self._carry_out(action, caller) if claimed else action

    def run_unasked(self, action: Action, case: Case, ledger: Ledger) -> Ledger:
        """As the service, if it is due and within the limits. Gives the ledger that follows."""
        if not (action.state == "proposed" or (action.waiting and not self.is_dry(ledger))):
            return ledger
        if reason := self.limit(action, case, ledger, SERVICE):
            self.block(action, SERVICE, reason)
            return ledger
        return ledger if self.run(action.id, SERVICE).blocked else self.store.ledger(self.clock())

    def take_over(self, action: Action, ledger: Ledger) -> None:
        """Finishes an action whose process died, if it is safe to repeat and still called for."""
        hook = self.settings.hook(self._subject(action).hook)
        case, answers = self.store.case(action.incident), self.store.answers([action.incident])
        blast, commands = action.blast, action.commands
        self.measure_blast(action, ledger)
        doubt = (
            ("its hook is not repeatable" if hook and not hook.repeatable else "")
            or ("this is a dry run" if self.is_dry(ledger) else "")
            or ("the breaker is tripped" if ledger.breaker.tripped is not None else "")
            or self.obsolete(action, case, answers)
            or self.danger(action, case, answers, ledger)
            or grown(blast, action.blast)
            or ("its commands have changed since" if action.commands != commands else "")
        )
        if doubt:
            action.commands = commands
            self.finish(action, SERVICE, "interrupted", f"its process died, and {doubt}")
            return
        action.started = self.clock()
        action.note(action.started, SERVICE, "repeated", "its process died before it finished")
        self.store.save(action, ledger.turn)
        self._carry_out(action, SERVICE)

    def limit(self, action: Action, case: Case, ledger: Ledger, caller: Caller) -> str:
        """All the limits in its way, since a person's override passes them all."""
        stop = ""
        if ledger.breaker.tripped is not None:
            stop = f"the breaker is tripped: {ledger.breaker.reason}"
        elif caller.channel != "person" and breaker.is_backlog(case, ledger):
            stop = "the fault is from before the breaker was reset, so a person must approve"
        if stop and caller.channel != "person":
            return stop
        spent = over_budget(
            action, ledger, self.settings.budgets, self.clock(), self.is_dry(ledger)
        )
        return "; ".join(filter(None, (stop, spent)))

    def block(self, action: Action, caller: Caller, reason: str) -> None:
        """The policy tries on every tick, and is logged only when its reason is new."""
        if reason != action.blocked or caller != SERVICE:
            action.blocked = reason
            if caller != SERVICE or all(entry.text != reason for entry in action.log):
                action.note(self.clock(), caller, "blocked", reason)
            self.store.save(action)

    def finish(
        self, action: Action, caller: Caller, state: State, result: str, turn: int | None = None
    ) -> None:
        action.state, action.result, action.blocked = state, result, ""
        action.finished = self.clock()
        action.note(action.finished, caller, state, result)
        self.store.save(action, turn)

    def release(self, action: Action, caller: Caller, how: str) -> None:
        action.released = True
        action.note(self.clock(), caller, "released", how)
        self.store.save(action)

    def _claim(
        self, action_id: str, caller: Caller, override: bool, terms: str | None
    ) -> tuple[Action, bool]:
        now = self.clock()
        ledger, action = self.store.ledger(now), self.store.action(action_id)
        if action.state in ("rejected", "expired", "failed", "interrupted"):
            raise RefusedError(f"action {action.id} is {action.state}; propose it again if need be")
        if not action.waiting:
            return action, False
        case, answers = self.store.case(action.incident), self.store.answers([action.incident])
        if reason := self.obsolete(action, case, answers):
            self.finish(action, caller, "expired", reason)
            return action, False
        breaker.watch(self.store, ledger, self.settings.breaker, now)
        stored_blast = action.blast
        self.measure_blast(action, ledger)
        danger = self.danger(action, case, answers, ledger)
        limit = self.limit(action, case, ledger, caller)
        if terms is None:
            unseen = grown(stored_blast, action.blast)
        else:
            unseen = changed(terms, action, self.is_dry(ledger), limit if override else "")
        reason = self.ungranted(action, case, caller) or unseen or danger
        if reason := reason or ("" if override else limit):
            self.block(action, caller, reason)
            return action, False
        action.note(now, caller, "approved", limit and f"overriding that {limit}")
        action.started, action.blocked = now, ""
        if self.is_dry(ledger):
            self.finish(action, caller, "rehearsed", "dry run: nothing was changed", ledger.turn)
            return action, False
        action.state, action.result, action.finished = "running", "", None
        self.store.save(action, ledger.turn)
        return action, True

    def ungranted(self, action: Action, case: Case, caller: Caller) -> str:
        if self.settings.grants(caller.channel, action, case.incident.confidence):
            return ""
        return f"no policy lets the {caller.channel} channel do this, so a person must approve"

    def obsolete(self, action: Action, case: Case, answers: list[Action]) -> str:
        if action.answers_a_host:
            return guards.obsolete_for_host(action, case, answers)
        context = self.store.read("context", incidents=[action.incident])[0]
        hooks = self.settings.hooks
        planned = plan(case.incident, context, hooks).actions
        return guards.obsolete(action, case, planned, answers, hooks)

    def danger(self, action: Action, case: Case, answers: list[Action], ledger: Ledger) -> str:
        """The checks that nobody can override. It fills in the commands first."""
        indescribable, dry = self.describe(action), self.is_dry(ledger)
        needs_evidence = action.verb != "resume" and not guards.is_repair(action, answers)
        return (
            guards.stale(
                case if needs_evidence else None, ledger, self.settings.evidence_age_s, self.clock()
            )
            or indescribable
            or guards.out_of_order(action, answers, dry)
            or guards.unsafe(self.store, action, ledger, dry)
        )

    def _carry_out(self, action: Action, caller: Caller) -> Action:
        subject = self._subject(action)
        try:
            effector = self.effector(subject)
            result = effector.undo(subject) if action.undoes else effector.apply(action)
        except EffectError as error:
            # What was begun before a crash may have taken effect.
            uncertain = error.uncertain or any(entry.event == "repeated" for entry in action.log)
            self.finish(action, caller, "interrupted" if uncertain else "failed", str(error))
            return action
        if action.undoes:
            self.release(self._subject(action), caller, f"by action {action.id}")
        action.recovery = "watching" if action.disruptive and not action.answers_a_host else ""
        self.finish(action, caller, "done", result)
        return action

    def _subject(self, action: Action) -> Action:
        return self.store.action(action.undoes) if action.undoes else action
