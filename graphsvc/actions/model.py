"""An action, who asked for it, and what became of it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from graphsvc.model.errors import GraphsvcError
from graphsvc.model.times import iso

Channel: TypeAlias = Literal["person", "policy", "assistant", "mcp"]
Verb: TypeAlias = Literal["drain", "requeue", "cordon", "evict", "hook", "resume", "withhold"]
State: TypeAlias = Literal[
    "proposed",
    "rehearsed",  # passed every check in a dry run
    "running",
    "done",
    "failed",  # nothing was changed
    "interrupted",  # it may or may not have taken effect
    "rejected",
    "expired",
]
Outcome: TypeAlias = Literal["", "watching", "recovered", "not_recovered", "unknown"]

TAKES_HOSTS = ("drain", "cordon", "withhold")
MOVES_A_JOB = ("requeue", "evict")


class RefusedError(GraphsvcError):
    """The caller may not do this, or the action is past the point where it could be done."""


@dataclass(frozen=True, slots=True)
class Caller:
    who: str
    channel: Channel = "person"


SERVICE = Caller("graphsvc", "policy")


@dataclass(frozen=True, slots=True)
class Entry:
    at: float
    who: str
    channel: Channel
    event: str
    text: str = ""


@dataclass(slots=True)
class Blast:
    """What an action touches besides the faulty part."""

    summary: str = ""
    gpus: int = 0  # taken out of service
    domains: dict[str, list[str]] = field(default_factory=dict)  # the hosts that each one loses
    interrupted_jobs: list[str] = field(default_factory=list)
    exposed_jobs: list[str] = field(default_factory=list)  # they use the part, and keep running


@dataclass(slots=True)
class Action:
    incident: str  # its id, or the name of a host that is withheld for its fitness
    root: str
    kind: str
    verb: Verb
    summary: str
    hosts: list[str] = field(default_factory=list)  # to take out, to leave, or to return
    job: str = ""
    pods: list[str] = field(default_factory=list)
    nodes: dict[str, str] = field(default_factory=dict)  # Kubernetes' names for the hosts
    hook: str = ""
    values: dict[str, str] = field(default_factory=dict)  # for a hook's placeholders
    disruptive: bool = True
    id: str = ""
    key: str = ""  # the same for every proposal of the same deed
    round: int = 0  # how many such proposals came before
    after: list[str] = field(default_factory=list)  # the keys of what must be done first
    undoes: str = ""
    blast: Blast = field(default_factory=Blast)
    commands: list[str] = field(default_factory=list)  # for reading; no shell ever sees them
    state: State = "proposed"
    blocked: str = ""  # why the last attempt to run it was refused
    result: str = ""
    recovery: Outcome = ""
    released: bool = False  # what it took out of service is back
    proposed: float = 0.0
    started: float | None = None
    finished: float | None = None
    log: list[Entry] = field(default_factory=list)
    revision: int = 0
    # These depend on the moment and on the configuration, so they are filled in when it is read.
    terms: str = ""  # of approving it or, if it is holding, of returning its part to service
    limits: str = ""  # the breaker and the budgets that stand in its way
    undo_commands: list[str] = field(default_factory=list)

    @property
    def waiting(self) -> bool:
        return self.state in ("proposed", "rehearsed")

    @property
    def can_be_retried(self) -> bool:
        return self.state in ("rejected", "failed", "interrupted")

    @property
    def answers_a_host(self) -> bool:
        return self.incident.startswith("host/")

    @property
    def took_effect(self) -> bool:
        """Or may have."""
        return self.state in ("running", "done", "interrupted")

    @property
    def cuts_fabric(self) -> bool:
        in_fabric = self.root.startswith(("link/", "port/", "nic/", "switch/"))
        return self.verb == "hook" and self.disruptive and in_fabric

    @property
    def holding(self) -> bool:
        """Whether it keeps something out of service until it is resumed."""
        removes = self.verb in TAKES_HOSTS or self.cuts_fabric
        return removes and self.took_effect and not self.released

    def note(self, at: float, caller: Caller, event: str, text: str = "") -> None:
        self.log.append(Entry(at, caller.who, caller.channel, event, text))

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_for_people) | {"holding": self.holding}


@dataclass(slots=True)
class Proposal:
    incident: str
    actions: list[Action]  # in the order that they run
    note: str = ""  # why there is no action, or no more

    def to_json(self) -> dict[str, Any]:
        actions = [each.to_json() for each in self.actions]
        return {"incident": self.incident, "actions": actions, "note": self.note}


@dataclass(slots=True)
class Breaker:
    tripped: float | None = None
    reason: str = ""
    reset: float | None = None
    log: list[Entry] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_for_people)


def _for_people(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    times = ("at", "proposed", "started", "finished", "tripped", "reset")
    return {
        name: iso(value) if name in times and value is not None else value
        for name, value in fields
        if name not in ("key", "round", "after", "revision")
    }
