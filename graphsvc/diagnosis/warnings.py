"""Parts that look bad and harm no job yet, the fastest worsening first."""

from typing import Literal

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.selection import Selection
from graphsvc.model.findings import Finding
from graphsvc.model.report import PartWarning

Trend = Literal["rising", "new", "steady", "past"]
_ORDER: tuple[Trend, ...] = ("rising", "new", "steady", "past")
_QUIET_S = 600.0


def warnings(case: Case, selection: Selection) -> list[PartWarning]:
    causes = [choice.candidate for choice in selection.choices]
    blamed = {part for cause in causes for part in (cause.root, *cause.members)}
    signs = [
        (each.root, each.fault.kind, each.findings[0])
        for each in (ranked.candidate for ranked in selection.rest)
        if selection.explained.fresh(each.findings) and _worth_a_warning(each)
    ]
    trends = [each for each in case.findings if each.role == "trend" and each.part not in blamed]
    cables = case.walks.cables_of(finding.part for finding in trends)
    for finding in trends:
        # A user's own metric has no declaration, and its kind is its name.
        fault, cable = case.catalogue.get(finding.kind), cables.get(finding.part)
        kind = fault.kind if fault else finding.kind
        signs.append((cable.link if cable else finding.part, kind, finding))

    def urgency(sign: tuple[str, str, Finding]) -> tuple[int, float, float, str]:
        root, _, finding = sign
        return _ORDER.index(_trend(finding, case.now)), -finding.facts.growth, -finding.score, root

    found: dict[tuple[str, str], PartWarning] = {}
    for root, kind, finding in sorted(signs, key=urgency):
        since = finding.since if finding.onset_seen and finding.since else None
        warning = PartWarning(root, kind, finding.text, _trend(finding, case.now), since)
        found.setdefault((root, kind), warning)
    return [warning for warning in found.values() if warning.root not in blamed]


def _worth_a_warning(candidate: Candidate) -> bool:
    least = candidate.fault.warns_from
    if least is None or candidate.inferred or not candidate.root:
        return False
    return candidate.findings[0].score >= least


def _trend(finding: Finding, now: float) -> Trend:
    if now - (finding.facts.last or now) > _QUIET_S or finding.facts.recovered:
        return "past"
    if finding.facts.growth >= 1.3:
        return "rising"
    return "new" if finding.onset_seen else "steady"
