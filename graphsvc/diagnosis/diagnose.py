"""From a case to incidents, warnings and blind spots. It changes nothing that it is given."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from graphsvc.diagnosis.blind_spots import blind_spots, shortfalls
from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.find import find_candidates
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.explanation import explain
from graphsvc.diagnosis.features.symptom import shows_its_fault
from graphsvc.diagnosis.harm import settled_standings
from graphsvc.diagnosis.ranker import RANKER, Ranker
from graphsvc.diagnosis.selection import Verdicts, select
from graphsvc.diagnosis.unexplained import unexplained
from graphsvc.diagnosis.warnings import warnings
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Evidence, Incident, Report
from graphsvc.scoring.job.health import JobStanding, harm_finding

_SHOWN_JOBS = 3
_AT_PART = Phrase("sign_at_part", "{sign} at {part}", "{sign}（{part}）")


@dataclass(frozen=True)
class Diagnosis:
    report: Report
    standings: dict[str, JobStanding]
    findings: list[Finding]  # the case's own, and those about harmed jobs and blamed parts
    # For each incident, in the report's order, the parts that its fault directly affects.
    reach: list[set[str]]


def diagnose(case: Case, held: Verdicts = frozenset(), ranker: Ranker = RANKER) -> Diagnosis:
    """`held` are the roots and kinds of the open incidents, which do not flap for little."""
    layout, pressure = Layout(case.standings), Pressure(case)
    selection = select(case, find_candidates(case, layout, pressure), ranker, held)
    chosen = [choice.candidate for choice in selection.choices]
    standings = settled_standings(case, selection)
    harms = {
        job: harm_finding(standing, case.data_start)
        for job, standing in standings.items()
        if standing.health.state in HARMED_STATES
    }
    symptoms: dict[str, list[Finding]] = defaultdict(list)
    for finding in case.findings:
        if finding.role == "symptom" and finding.part.startswith("job/"):
            symptoms[names.job_of(finding.part)].append(finding)

    incidents = [explain(choice, standings, case.walks, layout) for choice in selection.choices]
    for job in harms:
        if job not in selection.explained.onsets and (
            incident := unexplained(case, standings[job], symptoms[job], selection.rest, pressure)
        ):
            incidents.append(incident)
    report = Report(
        case.cluster,
        case.now or None,
        [standing.health for standing in standings.values()],
        [_with_harm(case, incident, harms, symptoms) for incident in incidents],
        warnings(case, selection),
        shortfalls(standings, selection.explained.costs) + blind_spots(case, standings, incidents),
    )
    rest = (each.candidate for each in selection.rest)
    lifted = _about_roots(
        [*(each for each in rest if each.cables and shows_its_fault(each)), *chosen]
    )
    reach = [_reach(cause, layout) for cause in chosen]
    reach += [set() for _ in incidents[len(chosen) :]]
    return Diagnosis(report, standings, [*case.findings, *harms.values(), *lifted], reach)


def _about_roots(candidates: Iterable[Candidate]) -> list[Finding]:
    """Cables, switches and racks have no telemetry. Their findings follow from their parts'."""
    lifted = {}
    for candidate in candidates:
        root, signs = candidate.root, candidate.findings or candidate.blocked
        if root and all(sign.part != root for sign in signs) and not names.job_of(root):
            lifted[root] = replace(
                signs[0],
                part=root,
                role="cause",
                kind=candidate.fault.name,
                text=candidate.note or _AT_PART(sign=signs[0].text, part=signs[0].part),
                facts=FindingFacts(),
            )
    return list(lifted.values())


def _with_harm(
    case: Case,
    incident: Incident,
    harms: Mapping[str, Finding],
    symptoms: Mapping[str, Sequence[Finding]],
) -> Incident:
    own = [harms[job] for job in incident.jobs]
    # Of wrong numbers, the harm and the cause are one finding.
    shown = [] if case.catalogue[incident.fault].corrupts else own[:_SHOWN_JOBS]
    followed = [*own, *(finding for job in incident.jobs for finding in symptoms[job])]
    return replace(
        incident,
        evidence=incident.evidence
        + [Evidence(each.part, each.text, each.signal) for each in shown],
        explains=incident.explains + [finding.key for finding in followed],
    )


def _reach(cause: Candidate, layout: Layout) -> set[str]:
    parts = {cause.root, *cause.members} - {""}
    parts.update(finding.part for finding in (*cause.findings, *cause.symptoms))
    parts.update(part for cable in cause.cables for part in cable)
    if cause.root.startswith("rack/"):  # also its GPUs that happen not to show the fault
        ranks = (names.rank(job, rank) for job, own in cause.jobs.items() for rank in own.ranks)
        parts.update(map(layout.gpu_of, ranks))
    return parts
