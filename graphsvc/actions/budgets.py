"""How much may be done, and how often. A person can override these."""

from collections.abc import Iterator
from math import floor

from graphsvc.actions.model import MOVES_A_JOB, TAKES_HOSTS, Action
from graphsvc.actions.settings import Budgets
from graphsvc.actions.store import DAY_S, Ledger
from graphsvc.model.times import duration

HOUR_S = 3600.0


def over_budget(action: Action, ledger: Ledger, budgets: Budgets, now: float, dry: bool) -> str:
    """The budgets that it would break, or "". A dry run counts its last hour as real."""
    if not action.disruptive:
        return ""
    spent = [
        each
        for each in ledger.actions
        if each.disruptive
        and each.id != action.id
        and (each.took_effect or (dry and each.state == "rehearsed" and _age(each, now) < HOUR_S))
    ]
    broken = [*_too_often(action, spent, budgets, now), *_too_many(action, spent, ledger, budgets)]
    return "; ".join(broken)


def _age(action: Action, now: float) -> float:
    return now - (action.started or action.proposed)


def _targets(action: Action) -> set[str]:
    if action.verb in TAKES_HOSTS:
        return set(action.hosts)
    return {f"job {action.job}" if action.verb in MOVES_A_JOB else action.root}


def _too_often(action: Action, spent: list[Action], budgets: Budgets, now: float) -> Iterator[str]:
    if sum(_age(each, now) < HOUR_S for each in spent) >= budgets.per_hour:
        yield f"the budget of {budgets.per_hour} actions an hour is spent"
    for target in sorted(_targets(action)):
        ages = [
            _age(each, now)
            for each in spent
            if (each.verb, each.hook) == (action.verb, action.hook)
            and target in _targets(each)
            # A second fault on a host that is still out costs nothing more.
            and not (each.holding and each.verb in TAKES_HOSTS)
        ]
        if any(age < budgets.cooldown_s for age in ages):
            yield f"{target} had the same action less than {duration(budgets.cooldown_s)} ago"
        # A large job meets many faults a day, and that says nothing against restarting it.
        if action.verb not in MOVES_A_JOB and sum(a < DAY_S for a in ages) >= budgets.tries_per_day:
            yield f"{target} has had the same action {budgets.tries_per_day} times in a day"


def _too_many(
    action: Action, spent: list[Action], ledger: Ledger, budgets: Budgets
) -> Iterator[str]:
    if action.verb not in TAKES_HOSTS:
        return
    out = [each for each in spent if each.verb in TAKES_HOSTS and not each.released] + [action]
    hosts = {host for each in out for host in each.hosts}
    share = max(1, floor(budgets.fleet_share * ledger.fleet)) if budgets.fleet_share else 0
    allowed = min(budgets.fleet_hosts, share)
    if len(hosts) > allowed:
        yield f"{len(hosts)} hosts would be out of service, and the fleet's budget is {allowed}"
    for domain in action.blast.domains:
        lost = {host for each in out for host in each.blast.domains.get(domain, ())}
        if len(lost) > budgets.domain_hosts:
            yield f"{domain} would lose {len(lost)} hosts, and its budget is {budgets.domain_hosts}"
