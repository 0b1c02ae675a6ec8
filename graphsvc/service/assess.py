"""Scores, diagnoses and folds one moment. It reads the graph and writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.graph.database import Database
from graphsvc.incidents.folding import fold_alerts
from graphsvc.incidents.history import harm_order
from graphsvc.incidents.losses import advise_recovery, charge_losses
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
    incumbents: frozenset[tuple[str, str]] = frozenset(),
    scorer: Callable[[Observations], Scores] = score,
) -> Assessment:
    scores = scorer(seen)
    diagnosis = diagnose(database, cluster, seen, scores, incumbents)
    incidents, standings = diagnosis.report.incidents, scores.standings
    for incident, reach in zip(incidents, diagnosis.reach, strict=True):
        incident.recovery = advise_recovery(incident, reach, standings[incident.jobs[0]])
    fold_alerts(incidents, diagnosis.reach, {job.id: job for job in seen.jobs}, alerts)
    charge_losses(incidents, standings, seen.now)
    incidents.sort(key=harm_order)
    return Assessment(seen, scores, diagnosis.findings, diagnosis.report)
