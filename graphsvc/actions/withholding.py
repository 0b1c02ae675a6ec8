"""Keeps jobs off unfit hosts, with no incident. Such an action answers the host itself."""

from collections.abc import Callable
from contextlib import suppress

from graphsvc.actions import breaker
from graphsvc.actions.model import SERVICE, Action, RefusedError
from graphsvc.actions.planning import digest
from graphsvc.actions.proposing import propose_resume, stored
from graphsvc.actions.runner import Runner
from graphsvc.actions.store import Ledger
from graphsvc.fitness.store import host_from
from graphsvc.model import names
from graphsvc.model.fitness import UNFIT, HostFitness


def withhold_unfit_hosts(runner: Runner, stopping: Callable[[], bool]) -> dict[str, str]:
    """Gives the hosts that the health check must refuse, each with the reason."""
    store, level = runner.store, runner.settings.withhold
    ledger = store.ledger(runner.clock())
    ours = [each for each in ledger.actions if each.verb == "withhold"]
    if not (level or any(each.waiting or each.holding for each in ours)):
        return {}
    wanted = UNFIT[: UNFIT.index(level) + 1] if level else ()
    unfit = {row["name"]: row for row in store.read("unfit_hosts", fitness=[*wanted])}
    due = []
    for action in ours:
        with suppress(RefusedError):
            if action.incident not in unfit and action.holding:
                due.append(propose_resume(runner, action, SERVICE, ledger))
            elif action.incident not in unfit and action.waiting:
                runner.finish(action, SERVICE, "expired", "the host is no longer to be withheld")
    under_way = {each.incident: each for each in ours if each.waiting or each.holding}
    for name, row in unfit.items():
        host, node = host_from(row), row["node"]
        due.append(under_way.get(name) or _proposed(runner, host, node, ledger))
    ledger = store.ledger(runner.clock())
    with suppress(RefusedError):
        breaker.watch(store, ledger, runner.settings.breaker, runner.clock())
    for action in due:
        if action.waiting and not stopping():
            with suppress(RefusedError):
                ledger = runner.run_unasked(action, store.case(action.incident), ledger)
    held = (each for each in ledger.actions if each.verb == "withhold" and each.holding)
    return {} if runner.is_dry(ledger) else {each.hosts[0]: each.summary for each in held}


def _proposed(runner: Runner, host: HostFitness, node: str | None, ledger: Ledger) -> Action:
    name, reason = names.id_of(host.name), host.reasons[0]
    action = Action(
        host.name,
        reason.root,
        reason.kind,
        "withhold",
        f"Keep jobs off {name}: {reason.kind} on {reason.root}",
        hosts=[name],
        nodes={name: node} if node else {},
        key=digest("withhold", host.name, host.since),
    )
    return stored(runner, action, runner.store.answers([host.name]), SERVICE, ledger)
