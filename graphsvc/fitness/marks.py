"""The values that fitness is judged from."""

from dataclasses import dataclass
from typing import Literal

from graphsvc.model.fitness import Fitness

INCIDENT = "incident/"
# Counters are judged over some minutes, so what a repair stirred up shows a little past its end.
_SETTLES_S = 180.0


@dataclass(frozen=True, slots=True)
class Mark:
    """One fault on a part's record. It stays after its findings close, until it is cleared."""

    part: str
    sign: str  # a finding's signal, or an incident's name
    kind: str
    fitness: Fitness
    text: str
    since: float
    last: float  # its newest sign
    on_cable: bool = False  # the part is only the end that shows it
    reading: str = ""  # the signal whose return to normal clears it
    work_clears: bool = True
    device: str = ""  # the UUID or GUID that sat in the part's place
    counts: bool = True  # toward making it a repeat offender
    until: float | None = None
    cleared_by: str = ""
    fault: str = ""  # its name in the catalogue, which says what test covers it

    @property
    def owner(self) -> str:
        return self.device or self.part

    @property
    def key(self) -> tuple[str, str]:
        return "" if self.sign.startswith(INCIDENT) else self.owner, self.sign

    @property
    def name(self) -> str:
        return f"mark/{self.owner}/{self.sign}/{self.since:.0f}"


@dataclass(frozen=True, slots=True)
class Place:
    """Where a part is now."""

    part: str
    hosts: tuple[str, ...] = ()  # whose jobs cannot avoid it
    above: frozenset[str] = frozenset()  # itself, what holds it, and what its cable leads to
    cable: str = ""
    device: str = ""
    installed: float = 0.0


@dataclass(frozen=True, slots=True)
class Order:
    """What a person has said of a part and of all that is beneath it."""

    verb: Literal["maintenance", "clear", "forgive"]
    part: str
    since: float
    until: float
    who: str = ""
    note: str = ""

    @property
    def name(self) -> str:
        return f"order/{self.verb}/{self.part}/{self.since:.3f}"

    def spans(self, sign: Mark) -> bool:
        """Whether it is a maintenance window at the time of the sign, wherever that is."""
        end = self.until + (_SETTLES_S if self.since <= sign.since <= self.until else 0.0)
        return self.verb == "maintenance" and self.since <= sign.last <= end

    def excuses(self, sign: Mark, place: Place) -> bool:
        return self.spans(sign) and self.part in place.above
