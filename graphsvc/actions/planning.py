"""From an incident to the smallest actions that answer it. Only the root is ever a target."""

import hashlib
from collections.abc import Iterator
from typing import Any

from graphsvc.actions.model import Action, Blast, Proposal, Verb
from graphsvc.actions.settings import PLACEHOLDER, Hook
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.graph.database import Row
from graphsvc.incidents.recovery import moving_pays
from graphsvc.model import names
from graphsvc.model.report import Incident

_NAMED = 4
_CORRUPTING = CATALOGUE.kinds(lambda fault: "corrupts" in fault.harms)
_RESTARTABLE = {"slurm": ("running", "failed", "node_fail"), "kubernetes": ("running",)}


def plan(incident: Incident, context: Row, hooks: list[Hook]) -> Proposal:
    """`context` is the incident's row of `actions/context`."""
    if incident.judgement and incident.judgement.outcome == "rejected":
        return Proposal(incident.id, [], f"{incident.judgement.by} rejected the verdict.")
    hosts = _faulty_hosts(incident, context)
    schedulers = {job["scheduler"] for job in context["jobs"]}
    removals = []
    if incident.blame == "hardware" and hosts:
        if "slurm" in schedulers:
            removals.append(_action(incident, "drain", f"Drain {listed(hosts)}", hosts=hosts))
        if "kubernetes" in schedulers:
            nodes = {names.id_of(host): node for host, node in context["hosts"] if node}
            summary = f"Cordon {listed(hosts)}"
            removals.append(_action(incident, "cordon", summary, hosts=hosts, nodes=nodes))
    moves = [move for job in context["jobs"] for move in _moves(incident, job, hosts, removals)]
    own = [each for hook in hooks for each in _hooked(incident, context, hook, hosts, removals)]
    actions = removals + moves + own
    return Proposal(incident.id, actions, _note(incident, hosts, actions))


def resume_of(held: Action) -> Action:
    what = held.root if held.hook else listed(held.hosts)
    return Action(
        held.incident,
        held.root,
        held.kind,
        "resume",
        f"Return {what} to service",
        hosts=held.hosts,
        disruptive=False,
        key=digest("resume", held.id),
        undoes=held.id,
        blast=Blast(f"Jobs may use {what} again."),
    )


def listed(items: list[str]) -> str:
    more = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more


def digest(*words: object) -> str:
    return hashlib.sha256(repr(words).encode()).hexdigest()[:10]


def _faulty_hosts(incident: Incident, context: Row) -> list[str]:
    if incident.blame == "workload":
        return []
    if names.kind_of(incident.root) == "rank":
        return incident.recovery.exclude_hosts if incident.recovery else []
    return sorted(names.id_of(host) for host, _ in context["hosts"])


def _action(
    incident: Incident, verb: Verb, summary: str, once_per: object = "", **more: Any
) -> Action:
    action = Action(incident.id, incident.root, incident.kind, verb, summary, **more)
    action.key = digest(incident.id, incident.root, incident.kind, summary, action.hosts, once_per)
    return action


def _moves(
    incident: Incident, job: Row, hosts: list[str], removals: list[Action]
) -> Iterator[Action]:
    # A person's correction names the part, and leaves no advice on the job.
    recovery = incident.recovery
    pays_back = recovery.advice == "restart" if recovery else moving_pays(job["slowdown"])
    worth_it = job["state"] in ("hung", "failed") or (job["state"] == "slow" and pays_back)
    # Its newest checkpoint may hold the wrong numbers, and only its owner can roll it back.
    tainted = incident.kind in _CORRUPTING
    on_the_fault = set(hosts) & set(job["hosts"] or ())
    restartable = job["status"] in _RESTARTABLE.get(job["scheduler"], ())
    if tainted or not (worth_it and on_the_fault and restartable):
        return
    shared = {"hosts": hosts, "job": job["id"], "after": [each.key for each in removals]}
    if job["scheduler"] == "slurm":
        summary = f"Requeue job {job['id']} away from {listed(hosts)}"
        yield _action(incident, "requeue", summary, job["start"], **shared)
        return
    seats = (seat.partition("=") for seat in (job["pods"] or "").split(","))
    pods = [pod for pod, _, host in seats if host in hosts]
    # Without a cordon, a pod could come back to the same node.
    if pods and removals:
        summary = f"Evict {listed(pods)} of job {job['id']}"
        yield _action(incident, "evict", summary, job["start"], pods=pods, **shared)


def _hooked(
    incident: Incident, context: Row, hook: Hook, hosts: list[str], removals: list[Action]
) -> Iterator[Action]:
    values = _values(incident, context, hosts)
    needed = set(PLACEHOLDER.findall(" ".join(hook.command + hook.undo))) - {"action"}
    if incident.kind in hook.kinds and needed <= values.keys():
        yield _action(
            incident,
            "hook",
            f"Run {hook.name} on {incident.root}",
            hosts=hosts,
            hook=hook.name,
            values=values,
            disruptive=hook.disruptive,
            after=[each.key for each in removals if hook.disruptive],
        )


def _values(incident: Incident, context: Row, hosts: list[str]) -> dict[str, str]:
    root = incident.root
    values = {"incident": incident.id, "kind": incident.kind, "root": root, "job": incident.jobs[0]}
    if len(hosts) == 1:
        values["host"] = hosts[0]
    if names.kind_of(root) in ("gpu", "nic", "disk"):
        values["device"] = names.local_of(root)
    if names.kind_of(root) == "switch":
        values["switch"] = names.id_of(root)
    for port in sorted(context["ports"])[:1]:
        values |= {"switch": names.owner_of(port), "port": names.local_of(port)}
    return values


def _note(incident: Incident, hosts: list[str], actions: list[Action]) -> str:
    if incident.kind in _CORRUPTING and actions:
        return "The job is not restarted: its owner must choose a checkpoint from before the fault."
    if actions:
        recovery = incident.recovery
        if recovery and recovery.advice == "wait":
            return f"The job is left running: {recovery.reason}."
        return ""
    if incident.blame != "hardware":
        return f"No hardware is blamed, so nothing is drained. {incident.action}"
    if hosts:
        return f"No scheduler is known for the harmed jobs. {incident.action}"
    return f"No hook in [actions] fits {incident.kind} on {incident.root}. {incident.action}"
