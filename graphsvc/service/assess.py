"""Scores, diagnoses and folds one moment. It reads the graph and writes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphsvc.diagnosis.case import case_of
from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.diagnosis.recording import Recorder
from graphsvc.graph.database import Database
from graphsvc.incidents.folding import with_alerts
from graphsvc.incidents.history import harm_order
from graphsvc.incidents.losses import with_losses
from graphsvc.incidents.next_step import job_with_next_step, with_next_step
from graphsvc.incidents.recovery import with_recovery
from graphsvc.model.findings import Alert, Finding, FindingKey
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Report
from graphsvc.scoring.isolation import failure
from graphsvc.scoring.job.succession import with_ended_jobs
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import Scores, leaving_out, score
from graphsvc.service.culprits import without_culprits

_NAMED_FAILURES = 10
_REBUILDING = Phrase(
    "shard_rebuilding",
    "a shard is being rebuilt; until then no metric is judged, and what only metrics show is "
    "unknown",
    "正在重建一个分片；在此之前不判断任何指标，只能由指标得知的状况均为未知",
)


@dataclass
class Assessment:
    seen: Observations
    scores: Scores
    findings: list[Finding]
    report: Report
    recorder: Recorder


def assess(
    database: Database,
    cluster: str,
    seen: Observations,
    alerts: Sequence[Alert] = (),
    held: frozenset[tuple[str, str]] = frozenset(),
) -> Assessment:
    seen, was_blind = with_ended_jobs(seen), seen.is_blind
    scores = score(seen)
    harmed = [job for job, each in scores.standings.items() if each.health.state in HARMED_STATES]
    pieces: list[FindingKey | str] = [*(each.key for each in scores.findings), *harmed]
    tried: list[Assessment] = []

    def conclude(kept: list[FindingKey | str], failures: Sequence[Finding] = ()) -> None:
        rest = leaving_out(scores, set(pieces).difference(kept), failures)
        tried[:] = [_concluded(database, cluster, seen, rest, alerts, held)]

    if culprits := without_culprits(pieces, conclude):
        failed = {piece: _failure(piece, error) for group, error in culprits for piece in group}
        conclude([piece for piece in pieces if piece not in failed], list(failed.values()))
    if seen.is_blind and not was_blind:  # what was judged of half the signals is no verdict
        return assess(database, cluster, replace(seen, steady={}), alerts, held)
    return tried[0]


def _failure(piece: FindingKey | str, error: Exception) -> Finding:
    if isinstance(piece, str):
        return failure("diagnosis", error, piece)
    return failure(f"diagnosis of {' '.join(piece)}", error)


def _concluded(
    database: Database,
    cluster: str,
    seen: Observations,
    scores: Scores,
    alerts: Sequence[Alert],
    held: frozenset[tuple[str, str]],
) -> Assessment:
    recorder = Recorder(case_of(database, cluster, seen, scores))
    diagnosis = diagnose(recorder.case, held)
    standings, incidents = diagnosis.standings, []
    for incident, reach in zip(diagnosis.report.incidents, diagnosis.reach, strict=True):
        fault, standing = seen.catalogue[incident.fault], standings[incident.jobs[0]]
        incidents.append(
            with_next_step(with_recovery(incident, fault, reach, standing), fault, standing)
        )
    placed = {job.id: job for job in seen.jobs}
    incidents = with_alerts(incidents, diagnosis.reach, placed, alerts, seen.catalogue)
    incidents = sorted(with_losses(incidents, standings, seen.now), key=harm_order)
    harming = defaultdict(list)
    for incident in incidents:
        for job in incident.jobs:
            harming[job].append(incident)
    jobs = [job_with_next_step(each, harming[job]) for job, each in standings.items()]
    report = replace(diagnosis.report, jobs=jobs, incidents=incidents, corrections=seen.corrections)
    failures = dict.fromkeys(each.text for each in sorted(scores.failures, key=lambda f: f.part))
    told = {job.basis for job in jobs}  # a job that cannot be judged is a blind spot already
    report.blind_spots[:0] = [text for text in failures if text not in told][:_NAMED_FAILURES]
    report.blind_spots[:0] = [_REBUILDING()] if seen.is_blind else []
    scores = replace(scores, standings=standings)
    return Assessment(seen, scores, diagnosis.findings, report, recorder)
