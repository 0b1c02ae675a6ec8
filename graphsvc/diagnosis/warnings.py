"""Parts that look bad and harm no job yet, the fastest worsening first."""

from collections.abc import Sequence
from typing import Literal

from graphsvc.diagnosis.suspect import Suspect
from graphsvc.diagnosis.walks import Walks
from graphsvc.faults.catalogue import BLAME
from graphsvc.model.findings import Finding
from graphsvc.model.report import PartWarning

Trend = Literal["rising", "new", "steady", "past"]
_ORDER: tuple[Trend, ...] = ("rising", "new", "steady", "past")
_QUIET_S = 600.0


def warnings(
    unchosen: Sequence[Suspect], trends: Sequence[Finding], walks: Walks, now: float
) -> list[PartWarning]:
    cables = walks.cables_of(finding.part for finding in trends)
    signs = [(s.root, s.kind, s.findings[0]) for s in unchosen if _worth_a_warning(s)]
    signs += [(cables[f.part].link if f.part in cables else f.part, f.kind, f) for f in trends]
    signs.sort(key=lambda s: (_ORDER.index(_trend(s[2], now)), -_growth(s[2]), -s[2].score, s[0]))
    found: dict[tuple[str, str], PartWarning] = {}
    for root, kind, finding in signs:
        since = finding.since if finding.onset_seen and finding.since else None
        found.setdefault(
            (root, kind), PartWarning(root, kind, finding.text, _trend(finding, now), since)
        )
    return list(found.values())


def _worth_a_warning(suspect: Suspect) -> bool:
    if suspect.inferred or not suspect.findings or not suspect.root:
        return False
    # Healthy GPUs differ in clock, and a NIC may pause for a while. Neither is news by itself.
    if suspect.kind in ("gpu_clock", "pause_storm"):
        return suspect.findings[0].score >= 0.75
    return BLAME.get(suspect.kind) == "hardware" or suspect.kind in ("divergence", "config")


def _growth(finding: Finding) -> float:
    return finding.facts.growth


def _trend(finding: Finding, now: float) -> Trend:
    if now - (finding.facts.last or now) > _QUIET_S or finding.facts.recovered:
        return "past"
    if _growth(finding) >= 1.3:
        return "rising"
    return "new" if finding.onset_seen else "steady"
