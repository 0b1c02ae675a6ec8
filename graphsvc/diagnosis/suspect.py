"""A possible cause, with all that speaks for it."""

from dataclasses import dataclass, field

from graphsvc.diagnosis.walks import Cable, Exposure
from graphsvc.model.findings import Finding

# Parts fail "together" when their onsets are this close.
TOGETHER_S = 240.0
# A fault that creeps in may do harm only this long after its first sign.
CREEPING_S = 600.0


@dataclass(eq=False)
class Suspect:
    root: str
    kind: str
    findings: list[Finding]
    members: list[str] = field(default_factory=list)  # the smaller parts it was lifted from
    jobs: dict[str, Exposure] = field(default_factory=dict)
    # For a part of the fabric: the cables in doubt, each seen from the end that sends into it.
    cables: list[Cable] = field(default_factory=list)
    blocked: list[Finding] = field(default_factory=list)  # the back-pressure that ends here
    pattern: float = 0.8  # how well that matches the traffic that crosses here, 0 to 1
    stragglers: list[Finding] = field(default_factory=list)  # the late ranks that run here
    inferred: bool = False  # nothing about the part itself is anomalous
    note: str = ""  # what else the evidence should say

    @property
    def onset_seen(self) -> bool:
        return any(finding.onset_seen for finding in self._dating)

    @property
    def since(self) -> float:
        """The first sign. Among many siblings the median counts: one may be noisy by itself."""
        dated = [finding for finding in self._dating if finding.onset_seen] or self._dating
        times = sorted(finding.since for finding in dated)
        return times[len(times) // 4]

    @property
    def last_sign(self) -> float:
        return max(finding.last_sign for finding in self._dating)

    @property
    def _dating(self) -> list[Finding]:
        own = self.findings or self.blocked
        timed = [finding for finding in self.stragglers if finding.onset_seen]
        # Late in all of its telemetry, but not in all of its steps: the telemetry began afterwards.
        unseen = not any(finding.onset_seen for finding in own)
        late_throughout = any(
            not f.onset_seen and f.facts.leads is not None for f in self.stragglers
        )
        return timed if timed and unseen and late_throughout else own

    def has(self, fact: str) -> bool:
        return any(getattr(finding.facts, fact) for finding in self.findings)


def together(findings: list[Finding]) -> list[Finding]:
    """The largest set of findings that began together, or that all predate the data."""
    dated = sorted((f for f in findings if f.onset_seen), key=lambda finding: finding.since)
    best = [finding for finding in findings if not finding.onset_seen]
    end = 0
    for start, first in enumerate(dated):
        while end < len(dated) and dated[end].since - first.since <= TOGETHER_S:
            end += 1
        if end - start >= len(best):
            best = dated[start:end]
    return best
