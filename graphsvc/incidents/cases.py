"""What the diagnosis saw when it made each verdict, kept so that a judged one can be replayed."""

import glob
import logging
from collections.abc import Sequence

from graphsvc.diagnosis.recording import Judged, Recorder, TrueCause, labelled
from graphsvc.graph.database import Database
from graphsvc.incidents.history import Change
from graphsvc.incidents.judging import stored_incident
from graphsvc.incidents.stored import incident_from
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.report import Incident

log = logging.getLogger(__name__)

# Compressed. A judged incident's case stays as long as the incident; the rest share a budget.
LARGEST_CASE_BYTES = 4 << 20
UNJUDGED_BYTES = 64 << 20
MOST_UNJUDGED = 1000


def keep_case(
    database: Database,
    cluster: str,
    recorder: Recorder,
    diagnosed: Sequence[Incident],
    changes: Sequence[Change],
) -> None:
    """The verdicts that one diagnosis made share its case."""
    ids = [each.id for transition, each in changes if transition in ("opened", "revised")]
    if not ids:
        return
    try:
        packed = recorder.packed([_cause(each.root, each.kind, each.jobs) for each in diagnosed])
    except (TypeError, ValueError):  # a page must not be lost for the sake of its recording
        log.exception("the case of incident %s could not be recorded", ids[0])
        packed = b""
    database.write(
        "write/keep_case",
        cluster=cluster,
        ids=ids,
        at=recorder.case.now,
        packed=packed if 0 < len(packed) <= LARGEST_CASE_BYTES else None,
        bytes=len(packed),
    )
    database.write("write/trim_cases", cluster=cluster, bytes=UNJUDGED_BYTES, most=MOST_UNJUDGED)


def judged_case(database: Database, cluster: str, incident_id: str) -> bytes:
    """The content of a file that the refit takes."""
    stored = stored_incident(database, cluster, incident_id)
    incident = incident_from(stored)
    if not (said := incident.judgement):
        raise InputError(f"incident {incident_id} has not been judged, so its case has no label")
    rows = database.read("read/kept_case", cluster=cluster, name=stored.get("case", ""))
    if not rows:
        raise NotFoundError(
            f"no case is kept of incident {incident_id}: it was too large, made way for newer "
            "ones before it was judged, or dates from a version that kept none"
        )
    jobs = stored["case_jobs"]
    true = _cause(incident.root, incident.kind, jobs) if said.outcome != "rejected" else None
    wrong = _cause(said.root, said.kind, jobs) if said.overrules else None
    return labelled(bytes(rows[0]["packed"]), Judged(true, wrong))


def _cause(root: str, kind: str, jobs: Sequence[str]) -> TrueCause:
    return TrueCause([glob.escape(root)], kind, jobs)
