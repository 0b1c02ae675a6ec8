"""The checks made just before acting that nobody can override. Each gives a reason, or ""."""

from graphsvc.actions.model import MOVES_A_JOB, Action
from graphsvc.actions.paths import last_path
from graphsvc.actions.planning import listed
from graphsvc.actions.settings import Hook
from graphsvc.actions.store import Case, Ledger, Store
from graphsvc.model import names
from graphsvc.model.report import Incident
from graphsvc.model.times import duration


def obsolete(
    action: Action, case: Case, planned: list[Action], answers: list[Action], hooks: list[Hook]
) -> str:
    """Why the action will never be fitting again. `planned` is what would be proposed now."""
    incident = case.incident
    if action.verb == "resume":
        undone = next(each for each in answers if each.id == action.undoes)
        return "" if undone.holding else "it is back in service already"
    if (incident.root, incident.kind) != (action.root, action.kind):
        return f"the verdict is now {incident.kind} on {incident.root}"
    if is_repair(action, answers):
        return ""
    if not case.open:
        return "the incident has resolved"
    # A command that was given no configuration must not withdraw what the service proposed.
    if action.hook and all(hook.name != action.hook for hook in hooks):
        return ""
    if all(each.key != action.key for each in planned):
        return "the job has moved on" if action.verb in MOVES_A_JOB else "it no longer fits"
    return ""


def obsolete_for_host(action: Action, case: Case, answers: list[Action]) -> str:
    if action.verb == "resume":
        return obsolete(action, case, [], answers, [])
    return "" if case.open else "the host has been cleared"


def is_repair(action: Action, answers: list[Action]) -> bool:
    """A part that we took out of service harms nobody, and is still faulty."""
    held = any(each.holding and each.key in action.after for each in answers)
    return action.verb == "hook" and held


def stale(case: Case | None, ledger: Ledger, most_s: float, now: float) -> str:
    if not ledger.live:
        return ""
    if now - ledger.at > most_s:
        return f"the newest diagnosis is more than {duration(most_s)} old"
    if case and case.last_seen < ledger.at:
        return "the newest diagnosis did not see the fault"
    return ""


def out_of_order(action: Action, answers: list[Action], dry: bool) -> str:
    finished = ("done", "rehearsed") if dry else ("done",)
    for key in action.after:
        earlier = [each for each in answers if each.key == key]
        if not any(each.state in finished and not each.released for each in earlier):
            which = f" {earlier[-1].id} ({earlier[-1].summary})" if earlier else ""
            return f"the action{which} that takes the host out must be done first"
    return ""


def unsafe(store: Store, action: Action, ledger: Ledger, dry: bool) -> str:
    if action.verb == "resume":
        return _still_faulty(store, action, ledger)
    if action.verb != "hook" or not action.disruptive:
        return ""
    if action.hosts:
        # A host's cable is its GPU's only path, and a reset ends whatever runs on the GPU.
        jobs = action.blast.exposed_jobs
        return f"job {listed(jobs)} still runs on {listed(action.hosts)}" if jobs else ""
    if not action.cuts_fabric:
        return ""
    cut = {
        each.root
        for each in ledger.actions
        if each.cuts_fabric and (each.holding or (dry and each.state == "rehearsed"))
    }
    return last_path(store.read("trunks"), action.root, cut - {action.root})


def _still_faulty(store: Store, action: Action, ledger: Ledger) -> str:
    open_now = {case.incident.id: case.incident for case in store.open_cases()}
    for each in ledger.actions:
        related = each.id == action.undoes or set(each.hosts) & set(action.hosts)
        incident = open_now.get(each.incident)
        if related and each.holding and incident and not _acquits(incident, each):
            root = incident.root if incident.judgement else each.root
            return f"incident {each.incident} on {root} is still open"
    return ""


def _acquits(incident: Incident, held: Action) -> bool:
    """Whether a person has put the blame outside what the action holds."""
    root, step = incident.root, incident.next_step
    blamed = {names.owner_of(root)} if names.kind_of(root) in names.IN_A_HOST else set()
    blamed.update(step.exclude_hosts if step else ())
    return bool(incident.judgement) and root != held.root and blamed.isdisjoint(held.hosts)
