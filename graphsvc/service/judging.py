"""People's judgements of verdicts, and how often graphsvc was right, for every surface."""

from dataclasses import dataclass

from graphsvc.actions.model import SERVICE
from graphsvc.diagnosis.recording import Judged, unpacked
from graphsvc.faults.catalogue import BLAME
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.fitness.recorder import FitnessRecorder
from graphsvc.incidents import judging
from graphsvc.incidents.cases import judged_case
from graphsvc.model import names
from graphsvc.service.remediation import Remediation
from graphsvc.service.views import StoredIncident, Views

# What a correction may name, by blame.
KINDS = {
    blame: sorted(kind for kind in BLAME if BLAME[kind] == blame and kind != UNEXPLAINED.kind)
    for blame in dict.fromkeys(BLAME.values())
}


@dataclass(frozen=True, slots=True)
class KindRecord:
    kind: str  # as graphsvc diagnosed it
    confirmed: int
    corrected: int
    rejected: int
    unjudged: int

    @property
    def judged(self) -> int:
        return self.confirmed + self.corrected + self.rejected

    @property
    def right(self) -> float | None:
        return self.confirmed / self.judged if self.judged else None


@dataclass(frozen=True, slots=True)
class Exported:
    content: bytes
    caveats: list[str]


def judge(
    views: Views,
    incident_id: str,
    by: str,
    outcome: str,
    *,
    root: str = "",
    kind: str = "",
    note: str = "",
    shown: tuple[str, str] | None = None,
) -> StoredIncident:
    """A live cluster's hosts, listeners and notifications follow at its next diagnosis."""
    database, cluster, now = views.database, views.cluster, views.clock()
    judging.judge(
        database,
        cluster,
        incident_id,
        by,
        outcome,
        now,
        root=root,
        kind=kind,
        note=note,
        shown=shown,
    )
    incident = views.incident(incident_id)
    remediation = views.live.remediation if views.live else Remediation(database, cluster)
    waiting = remediation.actions(incident_id, ("proposed", "rehearsed"))
    if any((each.root, each.kind) != (incident.root, incident.kind) for each in waiting):
        remediation.propose(incident_id, SERVICE)  # which withdraws those
    if views.is_snapshot():
        at = views.now()
        FitnessRecorder(database, cluster, at).rejudge_snapshot(incident, at)
    return incident


def acquitted_part(incident: StoredIncident) -> str:
    """The hardware that graphsvc blamed and a person does not; "" if there is none."""
    said = incident.judgement
    return said.root if said and said.root != incident.root and not names.job_of(said.root) else ""


def export(views: Views, incident_id: str) -> Exported:
    """The case is replayed first, so that one which the refit cannot read is never written."""
    from graphsvc.diagnosis import refit  # scikit-learn is slow to import

    content = judged_case(views.database, views.cluster, incident_id)
    case, labels = unpacked(incident_id, content)
    assert isinstance(labels, Judged)
    caveats, true = [], labels.true
    if true and true.kind != UNEXPLAINED.kind and not refit.is_candidate(case, true):
        caveats.append("No finding pointed to the true cause, so no weights could have found it.")
    if not refit.pairs_of(case, labels):
        caveats.append("The ranker had no such choice to make, so the case changes no weight.")
    return Exported(content, caveats)


def track_record(views: Views, since: float | None = None) -> list[KindRecord]:
    """The most judged kind first."""
    rows = views.database.read("read/track_record", cluster=views.cluster, since=since)
    return [KindRecord(**row) for row in rows]
