"""A possible cause, with all that speaks for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from graphsvc.diagnosis.walks import Cable, Exposure
from graphsvc.faults.spec import Fault
from graphsvc.model.findings import Finding

SURE = 0.8  # the score from which a host's sign stands by itself


@dataclass(frozen=True)
class Candidate:
    root: str  # "" for the whole fleet
    fault: Fault
    findings: Sequence[Finding]
    members: Sequence[str] = ()  # the smaller parts that it was lifted from
    stands_for: Sequence[str] = ()  # other hosts, with which it shares a rack that is not known
    jobs: Mapping[str, Exposure] = field(default_factory=dict)
    # For a part of the fabric: the cables in doubt, each seen from the end that sends into it.
    cables: Sequence[Cable] = ()
    uncabled: bool = False  # it is a NIC's cable, and the other end is not known
    blocked: Sequence[Finding] = ()  # the back-pressure that ends here, or the resending
    pattern: float = 0.8  # how well that matches the traffic that crosses here, 0 to 1
    symptoms: Sequence[Finding] = ()  # the late, starved or stopped ranks that run here
    nearby: Sequence[Finding] = ()  # the stopped ranks elsewhere in its host, or in no known place
    asides: Sequence[Finding] = ()  # worth showing, and proof of nothing
    accounts_for: Sequence[Finding] = ()  # what follows from it, and adds nothing to its evidence
    corroboration: int = 0  # the number of independent signs that the part is unwell
    inferred: bool = False  # nothing about the part itself is anomalous
    note: str = ""  # what else the evidence should say

    @property
    def explains(self) -> list[Finding]:
        shown = (*self.findings, *self.symptoms, *self.nearby, *self.blocked, *self.asides)
        return [*shown, *self.accounts_for]

    @cached_property
    def onset_seen(self) -> bool:
        return any(finding.onset_seen for finding in self._dating)

    @cached_property
    def since(self) -> float:
        """The first sign. Among many siblings an early quartile counts: one may be noisy."""
        dated = [finding for finding in self._dating if finding.onset_seen] or self._dating
        return sorted(finding.since for finding in dated)[len(dated) // 4]

    @property
    def last_sign(self) -> float:
        return max(finding.last_sign for finding in self._dating)

    @cached_property
    def fatal(self) -> bool:
        return any(finding.facts.fatal for finding in self.findings)

    @cached_property
    def testified(self) -> bool:
        return any(finding.facts.testified for finding in self.findings)

    @cached_property
    def tied(self) -> bool:
        return any(finding.facts.tied for finding in self.findings)

    @cached_property
    def can_stop(self) -> bool:
        return "stops" in self.fault.harms or any(
            finding.facts.stops or finding.facts.fatal for finding in self.findings
        )

    @cached_property
    def _dating(self) -> Sequence[Finding]:
        own = self.findings or self.blocked
        timed = [finding for finding in self.symptoms if finding.onset_seen]
        # Late in all of its telemetry, but not in all of its steps: the telemetry began afterwards.
        unseen = not any(finding.onset_seen for finding in own)
        late_throughout = any(not f.onset_seen and f.facts.leads is not None for f in self.symptoms)
        return timed if timed and unseen and late_throughout else own


def together(candidates: Sequence[Candidate], within: float) -> list[Candidate]:
    """The largest set of candidates that began together, or that all predate the data."""
    best = [each for each in candidates if not each.findings[0].onset_seen]
    dated = [each for each in candidates if each.findings[0].onset_seen]
    dated.sort(key=lambda each: each.findings[0].since)
    times, end = [each.findings[0].since for each in dated], 0
    for start, first in enumerate(times):
        while end < len(dated) and times[end] - first <= within:
            end += 1
        if end - start >= len(best):
            best = dated[start:end]
    return best
