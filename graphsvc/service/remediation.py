"""Actions, for every surface. Any number of processes may use one cluster's at the same time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self, get_args

from graphsvc.actions import breaker
from graphsvc.actions.model import SERVICE, Action, Breaker, Caller, Proposal, RefusedError, State
from graphsvc.actions.proposing import propose, propose_again, propose_resume
from graphsvc.actions.review import reviewed
from graphsvc.actions.rounds import Rounds
from graphsvc.actions.runner import Runner
from graphsvc.actions.settings import ActionSettings
from graphsvc.actions.store import Case, Ledger, Store
from graphsvc.actions.terms import check_form
from graphsvc.actions.withholding import withhold_unfit_hosts
from graphsvc.graph.database import Database
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.service.config import Config
from graphsvc.service.paging import PAGE, Page, bounds, page_of

__all__ = ["Action", "Breaker", "Caller", "Proposal", "RefusedError", "Remediation"]

_MOST_TEXT = 2000


class Remediation:
    """The surface checks the caller's right to act. The policy for channels is checked here."""

    def __init__(
        self,
        database: Database,
        cluster: str,
        settings: ActionSettings | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store, self._clock = Store(database, cluster), clock
        self._runner = Runner(self._store, settings or ActionSettings(), clock)
        self._rounds = Rounds(self._runner)
        self.withheld: dict[str, str] | None = None  # each host with its reason, after `attend`

    @classmethod
    def configured(
        cls,
        config: Config,
        database: Database,
        cluster: str | None = None,
        clock: Callable[[], float] = time.time,
    ) -> Self:
        """A configuration's schedulers are its own cluster's, so any other gets a dry run."""
        if cluster is None or cluster == config.cluster:
            return cls(database, config.cluster, config.actions, clock)
        return cls(database, cluster, config.actions.model_copy(update={"dry_run": True}), clock)

    @property
    def dry_run(self) -> bool:
        return self._runner.is_dry(self._ledger())

    def actions(
        self, incident: str | None = None, states: Sequence[str] = (), limit: int = PAGE
    ) -> list[Action]:
        return self.page(incident, states, limit).items

    def page(
        self, incident: str | None, states: Sequence[str], first: int, after: str | None = None
    ) -> Page[Action]:
        """Newest first."""
        if unknown := set(states) - set(get_args(State)):
            raise InputError(f"{min(unknown)!r} is not one of {', '.join(get_args(State))}")
        found, total = self._store.listed(
            incident=self._store.case(incident).incident.id if incident else None,
            states=[str(state) for state in states] or None,
            **bounds(first, after, float, int, str),
        )
        found = reviewed(self._runner, found)
        return page_of(found, total, first, lambda each: [each.proposed, len(each.after), each.id])

    def unsettled(self, most: int = PAGE) -> tuple[list[Action], int]:
        """The newest of those that wait, run or hold something, and how many there are."""
        found = [
            each
            for each in self._ledger().actions
            if each.waiting or each.holding or each.state == "running"
        ]
        return reviewed(self._runner, found[-most:]), len(found)

    def action(self, action: str) -> Action:
        return reviewed(self._runner, [self._store.action(action)])[0]

    def propose(self, incident: str, caller: Caller) -> Proposal:
        """Runs nothing. Asking again gives the same actions."""
        return self._proposals([self._store.case(incident)], caller)[0]

    def proposals(self) -> list[Proposal]:
        """For every open incident, as the service proposes: what was rejected stays so."""
        return self._proposals(self._store.open_cases(), SERVICE)

    def retry(self, action: str, caller: Caller) -> Action:
        """Proposes again an action that failed, was interrupted or was rejected."""
        _needs_a_person(caller, "try an action again")
        again = propose_again(self._runner, self._store.action(action), caller, self._ledger())
        return self._with_terms(again)

    def approve(
        self, action: str, caller: Caller, *, override: bool = False, terms: str | None = None
    ) -> Action:
        """Returns when it has run. If a check or the policy stopped it, `blocked` says why.

        With `override`, a person passes the budgets and the breaker, and nothing else.
        With the `terms` that the action had when it was shown, it runs only as it was shown.
        """
        check_form(terms)
        if override:
            _needs_a_person(caller, "override the budgets")
        return self._with_terms(self._runner.run(action, caller, override=override, terms=terms))

    def reject(self, action: str, caller: Caller, reason: str = "") -> Action:
        _needs_a_person(caller, "reject an action")
        found = self._store.action(action)
        if found.waiting:
            self._runner.finish(found, caller, "rejected", _text(reason))
        elif found.state != "rejected":
            raise RefusedError(f"action {found.id} is {found.state}, and cannot be rejected")
        return found

    def resume(self, target: str, caller: Caller, terms: str | None = None) -> list[Action]:
        """Returns to service what we took out, by an action's id, a host list or a part."""
        check_form(terms)
        ledger = self._ledger()
        hosts = set(map(names.short_host, expand_hostlist(target.removeprefix("host/"))))
        held = [
            each
            for each in ledger.actions
            if each.holding and (target in (each.id, each.root) or hosts.intersection(each.hosts))
        ]
        if not held:
            raise NotFoundError(f"no action of graphsvc's keeps {target!r} out of service")
        if terms is not None and len(held) > 1:
            raise InputError(f"terms are those of one action, and {len(held)} hold {target!r}")
        resumed: list[Action] = []
        # A host gets its port back before it gets jobs.
        for each in sorted(held, key=lambda each: not each.hook):
            action = propose_resume(self._runner, each, caller, ledger)
            resumed.append(self._with_terms(self._runner.run(action.id, caller, terms=terms)))
            if resumed[-1].state in ("failed", "interrupted"):
                break
        return resumed

    def breaker(self) -> Breaker:
        return self._store.breaker()

    def trip_breaker(self, caller: Caller, reason: str = "") -> Breaker:
        ledger = self._ledger()
        if ledger.breaker.tripped is None:
            reason = _text(reason) or f"tripped by {caller.who}"
            breaker.trip(self._store, ledger, caller, reason, self._clock())
        return ledger.breaker

    def reset_breaker(self, caller: Caller, reason: str = "", seen: float | None = None) -> Breaker:
        """`seen` is the time of the trip that the caller was shown."""
        _needs_a_person(caller, "reset the breaker")
        ledger = self._ledger()
        if ledger.breaker.tripped is not None:
            if seen not in (None, ledger.breaker.tripped):
                raise RefusedError(f"the breaker has tripped again: {ledger.breaker.reason}")
            breaker.reset(self._store, ledger, caller, _text(reason), self._clock())
        return ledger.breaker

    def attend(self, stopping: Callable[[], bool] = lambda: False) -> None:
        """After a diagnosis: verifies recoveries, proposes, and applies the policy."""
        self._rounds.make(stopping)
        if not stopping():
            self.withheld = withhold_unfit_hosts(self._runner, stopping)

    def _proposals(self, cases: list[Case], caller: Caller) -> list[Proposal]:
        found = list(propose(self._runner, cases, caller, self._ledger()))
        shown = iter(reviewed(self._runner, [each for one in found for each in one.actions]))
        return [replace(one, actions=[next(shown) for _ in one.actions]) for one in found]

    def _with_terms(self, action: Action) -> Action:
        """The outcome of an attempt stays as it was, even if its cause has just gone."""
        return replace(reviewed(self._runner, [action])[0], blocked=action.blocked)

    def _ledger(self) -> Ledger:
        return self._store.ledger(self._clock())


def _needs_a_person(caller: Caller, deed: str) -> None:
    if caller.channel != "person":
        raise RefusedError(f"only a person can {deed}")


def _text(text: str) -> str:
    if len(text) > _MOST_TEXT:
        raise InputError(f"a reason can have {_MOST_TEXT} characters at most")
    return text.encode(errors="replace").decode().strip()
