"""The few features that every candidate has, whatever its fault."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.model.findings import Finding, FindingKey

# The size of a fault that is known only to be large enough. A louder error is no more proof.
LARGE_ENOUGH = 0.1


class Answer(NamedTuple):
    """Above 0 it speaks for the candidate and below 0 against it, with 1 for a plain yes."""

    value: float | None = None  # None where the data cannot tell
    doubt: str = ""

    @property
    def yes(self) -> float:
        return max(self.value or 0.0, 0.0)

    @property
    def no(self) -> float:
        return max(-(self.value or 0.0), 0.0)


UNKNOWN = Answer()


@dataclass(frozen=True, slots=True)
class Features:
    timing: Answer = UNKNOWN  # did it begin with the harm?
    symptom: Answer = UNKNOWN  # does the job show what this fault must cause?
    size: Answer = UNKNOWN  # can it account for this much harm?
    pattern: Answer = UNKNOWN  # do the symptoms lie where it would put them?
    exposure: Answer = UNKNOWN  # are the other jobs that depend on it harmed too?
    testimony: Answer = UNKNOWN  # does a log or the device name it? In log odds.
    chance: float = 0.0  # how often does a harmless part look like this? In log odds.
    impossible: str = ""  # why it cannot be the cause, whatever else speaks for it
    costs: float | None = None  # the share of the job's time that it is measured to waste

    @property
    def is_coincidence(self) -> bool:
        return not (self.symptom.yes or self.size.yes or self.testimony.yes)


@dataclass(frozen=True, slots=True)
class Explained:
    """What the causes that were already chosen account for."""

    findings: frozenset[FindingKey] = frozenset()
    onsets: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # of the causes, by job
    # By job, the share of its time that they are measured to waste; 1 if any is not measured.
    costs: Mapping[str, float] = field(default_factory=dict)

    def fresh(self, findings: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.key not in self.findings]

    def including(self, cause: Candidate, harmed: Mapping[str, Features]) -> "Explained":
        onsets = {job: (*self.onsets.get(job, ()), cause.since) for job in harmed}
        costs = {job: self.costs.get(job, 0) + (each.costs or 1) for job, each in harmed.items()}
        return Explained(
            self.findings | {finding.key for finding in cause.explains},
            {**self.onsets, **onsets},
            {**self.costs, **costs},
        )


def testimony_of(findings: Iterable[Finding]) -> float:
    """The log odds of the surest witness; 0 with none."""
    chance = max((f.score for f in findings if f.facts.testified or f.facts.tied), default=0.5)
    chance = min(max(chance, 0.01), 0.99)
    return log(chance / (1 - chance))
