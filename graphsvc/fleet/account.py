"""What the ledger remembers of a job from one diagnosis to the next, and what it books."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(slots=True)
class Account:
    """The job as it stood at `settled`. What was booked before then never changes."""

    settled: float
    attempt: float | None = None  # the start of the attempt that it was in
    started: bool = False  # that attempt's start-up is over
    time: float | None = None  # of that attempt's newest step
    step: int = 0
    reached: int = -1  # the highest step of any attempt; up to it, work is being redone
    pace_s: float | None = None  # the clock's seconds a step
    stride: float = 1.0  # steps from one record to the next
    expected_s: float | None = None
    checkpoint_s: float | None = None  # what one usually costs
    ranks: int = 0  # the most that have reported in this attempt
    reporting: int = 0
    dropped: int = 0  # the ranks of the replicas that it carries on without
    gave_up: float | None = None  # when a rank first failed since the newest step
    stopped_by: str = ""  # the incident behind the newest restart
    dropped_by: str = ""


@dataclass(frozen=True, slots=True)
class Attempt:
    start: float  # 0 where nothing says
    end: float | None
    status: str
    number: int
    gpus: int


class Line(NamedTuple):
    """So many GPUs' time between two moments or, if those are equal, a count."""

    start: float
    end: float
    column: str  # a category, `inferred`, `checkpoints`, `restarts` or `replica_drops`
    incident: str
    amount: float
