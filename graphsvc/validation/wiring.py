"""The cables as they are plugged in, and what can be wrong with one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from graphsvc.graph.database import Database
from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.model import names

T = TypeVar("T", bound=Hashable)


class End(NamedTuple):
    owner: str
    local: str  # a switch's port or a NIC; the second port of a NIC is `mlx5_0/2`
    tier: int | None = None  # 0 for a NIC

    def __str__(self) -> str:
        return f"{self.owner}:{self.local}"


@dataclass(frozen=True, slots=True)
class Wire:
    name: str
    low: End  # the end that is nearer to the hosts
    high: End
    gbps: float | None = None
    width: int | None = None
    missing_since: float | None = None


@dataclass(frozen=True, slots=True)
class Miswiring:
    kind: Literal["missing", "swapped", "misplaced", "slow"]
    parts: tuple[str, ...]  # the cables or, where there is none, the places that lack one
    text: str


class Stray(NamedTuple):
    """A cable whose end is at one place, and belongs at another."""

    wire: Wire
    end: str
    at: str
    belongs: str


def read_wires(database: Database, cluster: str) -> list[Wire]:
    wires = []
    for row in database.read("validation/cables", cluster=cluster):
        ends = sorted(
            (_end(*each) for each in row.pop("ends")),
            key=lambda e: (e.tier != 0, e.tier or 0, e[:2]),
        )
        wires.append(Wire(low=ends[0], high=ends[1], **row))
    return wires


def _end(name: str, port: int, tier: int | None) -> End:
    local = names.local_of(name) + (f"/{port}" if port > 1 else "")
    return End(names.owner_of(name), local, 0 if names.kind_of(name) == "nic" else tier)


def by_host(wires: Iterable[Wire]) -> dict[str, dict[str, Wire]]:
    """The cable from each NIC of each named host to a switch."""
    found: dict[str, dict[str, Wire]] = defaultdict(dict)
    for wire in wires:
        if wire.low.tier == 0 and wire.high.tier != 0 and wire.low.owner != NO_HOST:
            found[wire.low.owner][wire.low.local] = wire
    return dict(found)


def majority(values: Iterable[T], fewest: int = 3) -> T | None:
    """What more than half of them are, and at least `fewest`."""
    counts = Counter(values)
    return next((v for v, n in counts.items() if n >= fewest and 2 * n > counts.total()), None)


def paired(strays: Iterable[Stray]) -> Iterator[Miswiring]:
    """Two cables that are each in the other's place are one mistake."""
    waiting: dict[tuple[str, str], list[Stray]] = defaultdict(list)
    for one in strays:
        if others := waiting[one.belongs, one.at]:
            two = others.pop()
            text = f"{two.end} goes to {two.at} and {one.end} to {one.at}; exchange them"
            yield Miswiring("swapped", (two.wire.name, one.wire.name), text)
        else:
            waiting[one.at, one.belongs].append(one)
    for one in (each for left in waiting.values() for each in left):
        text = f"{one.end} goes to {one.at}, and belongs on {one.belongs}"
        yield Miswiring("misplaced", (one.wire.name,), text)
