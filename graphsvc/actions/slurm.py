"""Drains, resumes and requeues. Each looks before it acts, so doing it twice is harmless."""

import re
import shlex
import time
from contextlib import suppress
from typing import NamedTuple

from graphsvc.actions.effects import Deadline, EffectError, plain, run
from graphsvc.actions.model import Action
from graphsvc.actions.settings import SlurmSettings
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names

# Slurm's own, which it clears when the node answers again.
_PASSING_REASONS = ("", "Not responding")
_REQUEUED_FROM = ("RUNNING", "FAILED", "NODE_FAIL")


class _Node(NamedTuple):
    name: str
    reason: str


class HealthCheck:
    """Nothing is sent. `slurm-health.sh` asks which hosts are withheld, and drains its own."""

    def describe(self, action: Action, undo: bool) -> list[str]:
        return [f"GET /admission/{plain(action.hosts[0])} answers {'admit' if undo else 'refuse'}"]

    def apply(self, action: Action) -> str:
        return f"the health check refuses {action.hosts[0]}"

    def undo(self, action: Action) -> str:
        return f"the health check admits {action.hosts[0]}"

    def still_holds(self, action: Action) -> bool:
        return True


class Slurm:
    def __init__(self, settings: SlurmSettings, deadline: Deadline) -> None:
        self._settings, self._deadline = settings, deadline

    def describe(self, action: Action, undo: bool) -> list[str]:
        if action.verb == "requeue":
            job = _job_id(action)
            commands = [["requeue", job], _exclude(job, action.hosts), _start_soon(job)]
        else:
            commands = [_resume(action.hosts) if undo else _drain(action, action.hosts)]
        return [shlex.join([*self._settings.scontrol, *words]) for words in commands]

    def apply(self, action: Action) -> str:
        if action.verb == "requeue":
            return self._requeue(action)
        nodes = self._nodes(action.hosts)
        free = [node.name for node in nodes if node.reason in _PASSING_REASONS]
        if free:
            self._scontrol(_drain(action, free))
        return _report("drained", nodes, [n for n in nodes if n.name in free or _ours(action, n)])

    def undo(self, action: Action) -> str:
        nodes = self._nodes(action.hosts)
        if ours := [node for node in nodes if _ours(action, node)]:
            self._scontrol(_resume([node.name for node in ours]))
        return _report("resumed", nodes, ours)

    def still_holds(self, action: Action) -> bool:
        return any(node.reason for node in self._nodes(action.hosts))

    def _requeue(self, action: Action) -> str:
        """No hold is used, so that a crash midway cannot leave the job held."""
        job, faulty = self._job(_job_id(action)), [n.name for n in self._nodes(action.hosts)]
        # The bare id of an array's last task would mean the whole array.
        task = job.get("ArrayTaskId", "")
        name = f"{job['ArrayJobId']}_{task}" if task else action.job
        if not re.fullmatch(r"[0-9]+(_[0-9]+)?", name):
            raise EffectError(f"job {action.job} is now an array of waiting tasks")
        if set(faulty) & set(_hosts(job, "ReqNodeList")):
            raise EffectError(f"job {name} asks for the faulty node by name, so it cannot move")
        state, moving = job["JobState"], job["JobState"] in _REQUEUED_FROM
        if moving and not set(faulty) & set(_hosts(job, "NodeList")):
            return f"job {name} has already moved"
        if moving:
            if job.get("Requeue") == "0":
                raise EffectError(f"job {name} was submitted with --no-requeue")
            self._scontrol(["requeue", name])
        elif state != "PENDING" and not (state == "COMPLETING" and job.get("Restarts") != "0"):
            raise EffectError(f"job {name} is {state.lower()}, and is left so")
        try:
            self._scontrol(_exclude(name, sorted({*faulty, *_hosts(job, "ExcNodeList")})))
        except EffectError as error:
            raise EffectError(str(error), uncertain=True) from error
        with suppress(EffectError):
            self._hasten(action.job, name)
        return f"job {name} is queued again, without {', '.join(faulty)}"

    def _hasten(self, job_id: str, name: str) -> None:
        """Slurm delays a requeued job by two minutes, counted from when its old processes end."""
        give_up = time.monotonic() + self._deadline.left() / 2
        while (state := self._job(job_id)["JobState"]) == "COMPLETING":
            if time.monotonic() > give_up:
                return
            time.sleep(0.5)
        if state == "PENDING":
            self._scontrol(_start_soon(name))

    def _job(self, job_id: str) -> dict[str, str]:
        """Each component of a heterogeneous job is a record, and its host lists are joined."""
        records = [
            _fields(text) for text in re.split(r"(?m)^(?=JobId=)", self._show("job", job_id))
        ]
        job = next((r for r in records if r.get("JobId") == job_id and "JobState" in r), None)
        if job is None:
            raise EffectError(f"Slurm does not list job {job_id}")
        components = [each for each in records if each is job or each.get("HetJobId") == job_id]
        return job | {
            field: ",".join(host for each in components for host in _hosts(each, field))
            for field in ("NodeList", "ReqNodeList", "ExcNodeList")
        }

    def _nodes(self, hosts: list[str]) -> list[_Node]:
        """By Slurm's own spelling, which may have capitals or a domain."""
        found: dict[str, list[_Node]] = {host: [] for host in hosts}
        for name, text in re.findall(r"(?m)^NodeName=(\S+)(.*(?:\n .*)*)", self._show("nodes")):
            reason = re.search(r"(?m)^\s+Reason=(.*?)(?: \[[^\[\]]*\])?$", text)
            if names.short_host(name) in found:
                found[names.short_host(name)].append(_Node(name, reason[1] if reason else ""))
        for host, nodes in found.items():
            if len(nodes) != 1:
                raise EffectError(f"Slurm has {len(nodes) or 'no'} nodes called {host}")
        return [nodes[0] for nodes in found.values()]

    def _show(self, *words: str) -> str:
        return self._scontrol(["--all", "show", *words], changes=False)

    def _scontrol(self, words: list[str], *, changes: bool = True) -> str:
        conf = {"SLURM_CONF": str(self._settings.conf)} if self._settings.conf else {}
        return run([*self._settings.scontrol, *words], self._deadline, conf, changes=changes)


def _job_id(action: Action) -> str:
    if not re.fullmatch(r"[1-9][0-9]*", action.job):
        raise EffectError(f"{action.job[:80]!r} is not the id of one Slurm job")
    return action.job


def _fields(record: str) -> dict[str, str]:
    """A job's name is its owner's text, and so is all that follows its command."""
    head, _, rest = record.partition("\n")
    own = f"{head.partition('JobName=')[0]} {rest.partition('Command=')[0]}"
    return dict(re.findall(r"(?<!\S)(\w+)=(\S*)", own))


def _hosts(job: dict[str, str], field: str) -> list[str]:
    text = job.get(field, "")
    return [] if text in ("", "(null)") else list(expand_hostlist(text, "scontrol"))


def _node_list(nodes: list[str]) -> str:
    return ",".join(map(plain, nodes))


def _reason(action: Action) -> str:
    return f"graphsvc action {action.id}: {action.kind} in incident {action.incident}"


def _ours(action: Action, node: _Node) -> bool:
    """Whoever rewrites or adds to the reason has made the drain theirs."""
    return node.reason.removesuffix(" : Not responding") == _reason(action)


def _drain(action: Action, nodes: list[str]) -> list[str]:
    return ["update", f"nodename={_node_list(nodes)}", "state=drain", f"reason={_reason(action)}"]


def _resume(nodes: list[str]) -> list[str]:
    return ["update", f"nodename={_node_list(nodes)}", "state=resume"]


def _exclude(job: str, nodes: list[str]) -> list[str]:
    return ["update", f"jobid={job}", f"excnodelist={_node_list(nodes)}"]


def _start_soon(job: str) -> list[str]:
    # Not at once: a node refuses a launch in the second that it revoked the job's credential.
    return ["update", f"jobid={job}", "starttime=now+2"]


def _report(deed: str, nodes: list[_Node], changed: list[_Node]) -> str:
    return "; ".join(
        f"{node.name} is {deed}"
        if node in changed
        else f"{node.name} is left as it is ({node.reason or 'in service'})"
        for node in nodes
    )
