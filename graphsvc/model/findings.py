"""What scoring concludes, before anything is blamed."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from graphsvc.model.kinds import JobState
from graphsvc.model.records import EventKind, Facts

Role: TypeAlias = Literal["cause", "symptom", "harm", "trend"]


@dataclass(slots=True)
class Finding:
    """One anomaly of one part. While it is open, its baseline is frozen."""

    part: str
    signal: str
    role: Role
    since: float
    text: str  # with its numbers, such as "receive errors rose from 0 to 1.1/s"
    score: float  # 0 to 1
    kind: str = ""  # the kind of fault that it suggests; for harm, the job's state
    value: float | None = None
    baseline: float | None = None
    onset_seen: bool = True  # False if it was already so when the data began
    until: float | None = None
    facts: Facts = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str]:
        return self.part, self.signal


@dataclass(slots=True, frozen=True)
class Event:
    """An `EventRecord` whose part has been joined."""

    kind: EventKind
    part: str
    time: float | None
    code: int | None = None
    step: int | None = None
    count: int = 1
    text: str = ""
    line: int = 0
    facts: Facts = field(default_factory=dict, hash=False)


@dataclass(slots=True, frozen=True)
class Alert:
    """An `AlertRecord` whose part has been joined; `part` is "" if it could not be."""

    fingerprint: str
    name: str
    part: str
    start: float | None
    end: float | None = None
    firing: bool = True
    summary: str = ""


@dataclass(slots=True)
class JobHealth:
    id: str
    state: JobState
    slowdown: float | None = None  # the time now over the time expected
    since: float | None = None
    step_time_s: float | None = None
    expected_step_time_s: float | None = None
    gpus: int = 0
    running: bool = True
    basis: str = ""  # what the state was judged from, or why it is unknown
