"""What a diagnosis says. `Report.to_json` is the documented output of `diagnose --json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from graphsvc.model.findings import JobHealth, NextStep
from graphsvc.model.fitness import HostFitness
from graphsvc.model.kinds import Blame
from graphsvc.model.times import iso

Outcome: TypeAlias = Literal["confirmed", "rejected", "corrected"]


@dataclass(slots=True)
class Evidence:
    part: str
    text: str
    signal: str = ""  # set where a series shows it


@dataclass(slots=True)
class Alternative:
    root: str
    confidence: float
    why_not: str


@dataclass(slots=True)
class Recovery:
    advice: Literal["restart", "wait"]
    reason: str
    exclude_hosts: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Judgement:
    """What a person said of a verdict. `root` to `summary` are that verdict, as it was made."""

    outcome: Outcome
    by: str
    at: float
    root: str
    kind: str
    confidence: float
    summary: str
    note: str = ""

    @property
    def overrules(self) -> bool:
        return self.outcome != "confirmed"


@dataclass(slots=True)
class Incident:
    root: str
    kind: str
    blame: Blame
    confidence: float
    since: float | None  # None where no source has a clock
    jobs: list[str]
    id: str = ""
    summary: str = ""
    ranks: list[int] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)  # fingerprints
    alert_counts: dict[str, int] = field(default_factory=dict)  # by the alert's name
    action: str = ""
    confirm: str = ""  # a check that would confirm it, or what to collect next
    recovery: Recovery | None = None
    ticket: dict[str, str] = field(default_factory=dict)
    gpu_hours_lost: float = 0.0
    gpu_hours_lost_per_hour: float = 0.0
    fault: str = ""  # its name in the catalogue, which is finer than its kind
    next_step: NextStep | None = None
    explains: list[tuple[str, str]] = field(default_factory=list)  # `Finding.key`s
    judgement: Judgement | None = None  # with one, the verdict above is the person's


@dataclass(slots=True)
class PartWarning:
    root: str
    kind: str
    text: str
    trend: Literal["rising", "new", "steady", "past"]
    since: float | None = None


@dataclass(slots=True)
class Report:
    cluster: str
    at: float | None
    jobs: list[JobHealth] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    warnings: list[PartWarning] = field(default_factory=list)
    blind_spots: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # input that could not be used
    corrections: list[str] = field(default_factory=list)  # times corrected, or data set aside
    hosts: list[HostFitness] = field(default_factory=list)  # the faulty and suspect, worst first

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=public_fields)


def public_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: iso(value) if name in ("since", "at") and value is not None else value
        for name, value in fields
        if name != "explains" and (name != "judgement" or value)
    }
