"""Scores, diagnoses and folds one moment. It reads the graph and writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphsvc.diagnosis.case import case_of
from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.graph.database import Database
from graphsvc.incidents.folding import with_alerts
from graphsvc.incidents.history import harm_order
from graphsvc.incidents.losses import with_losses
from graphsvc.incidents.recovery import with_recovery
from graphsvc.model.findings import Alert, Finding
from graphsvc.model.report import Report
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import Scores, score


@dataclass
class Assessment:
    seen: Observations
    scores: Scores
    findings: list[Finding]
    report: Report


def assess(
    database: Database,
    cluster: str,
    seen: Observations,
    alerts: Sequence[Alert] = (),
    held: frozenset[tuple[str, str]] = frozenset(),
    scorer: Callable[[Observations], Scores] = score,
) -> Assessment:
    scores = scorer(seen)
    diagnosis = diagnose(case_of(database, cluster, seen, scores), held)
    standings, reach = diagnosis.standings, diagnosis.reach
    incidents = [
        with_recovery(incident, seen.catalogue[incident.fault], parts, standings[incident.jobs[0]])
        for incident, parts in zip(diagnosis.report.incidents, reach, strict=True)
    ]
    jobs = {job.id: job for job in seen.jobs}
    incidents = with_alerts(incidents, reach, jobs, alerts, seen.catalogue)
    incidents = sorted(with_losses(incidents, standings, seen.now), key=harm_order)
    report = replace(diagnosis.report, incidents=incidents)
    return Assessment(seen, replace(scores, standings=standings), diagnosis.findings, report)
