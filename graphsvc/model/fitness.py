"""Whether a host should get jobs, and why not."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

Fitness: TypeAlias = Literal["faulty", "suspect", "unknown", "fit"]
WORST_FIRST: tuple[Fitness, ...] = get_args(Fitness)
UNFIT: tuple[Fitness, ...] = ("faulty", "suspect")


@dataclass(frozen=True, slots=True)
class Reason:
    root: str  # the host, one of its parts, its cable, or what it shares with others
    kind: str
    text: str
    fitness: Fitness  # what it makes the host
    since: float | None = None
    clears: str = ""  # what ends it


@dataclass(frozen=True, slots=True)
class HostFitness:
    name: str
    fitness: Fitness
    since: float | None = None
    reasons: list[Reason] = field(default_factory=list)  # the worst first

    @property
    def order(self) -> tuple[int, int, str]:
        return WORST_FIRST.index(self.fitness), -len(self.reasons), self.name
