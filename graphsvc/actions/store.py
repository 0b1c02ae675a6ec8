"""Actions and the breaker in the graph. Several processes may write, so writes compare first."""

from dataclasses import dataclass
from uuid import uuid4

from pydantic import TypeAdapter

from graphsvc.actions.model import Action, Breaker, RefusedError
from graphsvc.graph.database import Database, Row
from graphsvc.incidents.stored import incident_from
from graphsvc.model.errors import NotFoundError
from graphsvc.model.fitness import UNFIT
from graphsvc.model.report import Incident

DAY_S = 86_400.0
_ACTION = TypeAdapter(Action)
_BREAKER = TypeAdapter(Breaker)


class OvertakenError(RefusedError):
    """Another thread or process wrote first."""


@dataclass(slots=True)
class Case:
    """An incident, with what the graph says of its age."""

    incident: Incident
    open: bool
    opened: float
    last_seen: float
    maintenance: bool = False


@dataclass(slots=True)
class Ledger:
    """What budgets and the breaker are judged on. It holds until the cluster's `turn` moves on."""

    turn: int
    live: bool
    at: float
    fleet: int
    breaker: Breaker
    actions: list[Action]  # of the last day, and those that still hold something or are watched


class Store:
    def __init__(self, database: Database, cluster: str) -> None:
        self.database, self.cluster = database, cluster

    def read(self, name: str, /, **parameters: object) -> list[Row]:
        return self.database.read(f"actions/{name}", cluster=self.cluster, **parameters)

    def case(self, incident: str) -> Case:
        """A host that is faulty or suspect stands in for an incident."""
        if incident.startswith("host/"):
            for row in self.read("host", name=incident):
                unfit = Incident(incident, "", "hardware", 1.0, row["since"], [], id=incident)
                return Case(unfit, row["fitness"] in UNFIT, row["since"], row["at"])
        rows = self.read("incident", name=f"incident/{incident.removeprefix('incident/')}")
        if not rows:
            raise NotFoundError(f"there is no incident {incident!r} in {self.cluster}")
        return _case(rows[0])

    def open_cases(self) -> list[Case]:
        return [_case(row) for row in self.read("open_incidents")]

    def action(self, action: str) -> Action:
        rows = self.read("action", name=f"action/{action.removeprefix('action/')}")
        if not rows:
            raise NotFoundError(f"there is no action {action!r} in {self.cluster}")
        return _actions(rows)[0]

    def answers(self, incidents: list[str]) -> list[Action]:
        """Oldest first."""
        return _actions(self.read("answers", incidents=incidents))

    def listed(self, **selection: object) -> tuple[list[Action], int]:
        """One page, and how many there are on all pages."""
        (row,) = self.read("list", **selection)
        return _actions(row["page"]), row["total"]

    def ledger(self, now: float) -> Ledger:
        breaker, standing = self._standing()
        # Read after the turn, so that no action of that turn is missed.
        actions = _actions(self.read("unsettled", since=now - DAY_S))
        return Ledger(**standing, breaker=breaker, actions=actions)

    def breaker(self) -> Breaker:
        """Cheaper than the whole ledger."""
        return self._standing()[0]

    def add(self, action: Action) -> Action:
        """Gives the stored action, which is another's if they proposed the same first."""
        rows = self._write("add", incident=action.incident, properties=_properties(action))
        if not rows:
            raise NotFoundError(f"there is no incident {action.incident!r} in {self.cluster}")
        return _actions(rows)[0]

    def save(self, action: Action, turn: int | None = None) -> None:
        """With a `turn`, it is saved only if nothing has started or tripped since that ledger."""
        action.revision += 1
        if not self._write("save", properties=_properties(action), turn=turn, writer=uuid4().hex):
            raise OvertakenError(f"action {action.id} was changed meanwhile; look at it again")

    def save_breaker(self, ledger: Ledger) -> None:
        breaker = _BREAKER.dump_json(ledger.breaker).decode()
        if not self._write("save_breaker", breaker=breaker, turn=ledger.turn):
            raise OvertakenError("the breaker was changed meanwhile; look at it again")
        ledger.turn += 1

    def _standing(self) -> tuple[Breaker, Row]:
        rows = self.read("ledger")
        if not rows:
            raise NotFoundError(f"there is no cluster named {self.cluster!r}")
        return _BREAKER.validate_json(rows[0].pop("breaker")), rows[0]

    def _write(self, name: str, /, **parameters: object) -> list[Row]:
        return self.database.write(f"actions/{name}", cluster=self.cluster, **parameters)


def _case(row: Row) -> Case:
    return Case(
        incident_from(row), row["open"], row["opened"], row["last_seen"], row["maintenance"]
    )


def _actions(rows: list[Row]) -> list[Action]:
    return [_ACTION.validate_json(row["detail"]) for row in rows]


def _properties(action: Action) -> Row:
    shown = (
        "id round incident verb summary hosts job state recovery holding proposed started finished"
    )
    return {name: getattr(action, name) for name in shown.split()} | {
        "name": f"action/{action.id}",
        "caption": action.hook or action.verb,
        "step": len(action.after),
        "revision": action.revision,
        "detail": _ACTION.dump_json(action).decode(),
    }
