"""What scoring concludes, before anything is blamed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

from graphsvc.model.kinds import JobState, Step
from graphsvc.model.records import EventKind, Facts

Role: TypeAlias = Literal["cause", "symptom", "harm", "trend"]
FindingKey: TypeAlias = tuple[str, str]  # the part and the signal


@dataclass(frozen=True, slots=True)
class FindingFacts:
    """What some detectors know besides a finding's part, time and score."""

    # Frozen while the finding is open, so that a baseline never learns the fault.
    reference: float | None = None
    usual: float | None = None  # what a busy, healthy peer counts
    basis: str = ""  # what a job's pace was judged from

    last: float | None = None  # the time of the newest sign, where signs come one by one
    idle_from: float | None = None  # its part was idle until its onset, so it may have begun here
    count: int | None = None
    untimed: bool = False  # its log gives no time
    growth: float = 1.0  # its level now over its level since the onset
    recovered: bool = False

    stops: bool = False  # it is enough to stop a job
    fatal: bool = False  # no job on the part outlives it
    reported: bool = False  # the device says so itself
    # The job's own logs, dumps or numbers name it. The score is the chance that they are right.
    testified: bool = False
    # A host's own files show it, and it fits the stop of `job`. The score is the chance that it
    # was the cause, were nothing else known.
    tied: bool = False
    job: str = ""  # the job that testifies or that it is tied to, if the part is not its rank
    costs: float | None = None  # the share of the job's time that it is measured to waste
    leads: float | None = None  # the same, estimated from how much busier its GPU is than the rest
    could_cost: float | None = None  # the most of that time that a fault of this size can waste
    by_activity: bool = False  # only how busy the GPUs are shows it, in a job that logs no steps
    whole_job: bool = False  # all its peers share it, so no rank is late
    rank: int | None = None  # for a finding about a pipeline stage, one of the stage's ranks

    temperature: float | None = None  # of a GPU that is slowed by heat
    remarks: tuple[str, ...] = ()  # more lines of evidence, such as a log's, with file and line
    advice: str = ""  # what to do about this one, besides what its fault's declaration says

    # Of wrong numbers.
    fingerprint: str = ""
    first_bad_step: int | None = None
    last_bad_step: int | None = None
    last_checkpoint_step: int | None = None
    bad_steps: str = ""  # with commas between them
    period_steps: int | None = None
    period_s: float | None = None
    layer: str = ""
    distance: float | None = None

    def given(self) -> dict[str, Any]:
        """The facts that differ from their defaults."""
        values = ((each.name, getattr(self, each.name), each.default) for each in _FACTS)
        return {name: value for name, value, default in values if value != default}

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "FindingFacts":
        known: dict[str, Any] = {
            each.name: stored[each.name] for each in _FACTS if each.name in stored
        }
        known["remarks"] = tuple(known.get("remarks", ()))
        return cls(**known)


_FACTS = fields(FindingFacts)


@dataclass(frozen=True, slots=True)
class Finding:
    """One anomaly of one part. While it is open, its baseline is frozen."""

    part: str
    signal: str
    role: Role
    since: float
    text: str  # with its numbers, such as "receive errors rose from 0 to 1.1/s"
    score: float  # 0 to 1
    kind: str = ""  # the name of the fault that it suggests; for harm, the job's state
    value: float | None = None
    baseline: float | None = None
    onset_seen: bool = True  # False if it was already so when the data began
    until: float | None = None
    facts: FindingFacts = field(default_factory=FindingFacts)

    @property
    def key(self) -> FindingKey:
        return self.part, self.signal

    @property
    def last_sign(self) -> float:
        return self.since if self.facts.last is None else self.facts.last

    def knowing(self, **facts: Any) -> "Finding":
        return replace(self, facts=replace(self.facts, **facts))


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


@dataclass(frozen=True, slots=True)
class NextStep:
    do: Step
    what: str
    exclude_hosts: list[str] = field(default_factory=list)
    command: str = ""  # that collects more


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
    next_step: NextStep | None = None
