"""Checks a person's judgement against the graph, and stores it."""

import json
from dataclasses import replace
from typing import cast, get_args

from graphsvc.diagnosis.explanation import ticket_for
from graphsvc.diagnosis.walks import Walks
from graphsvc.faults.catalogue import BLAME, CATALOGUE
from graphsvc.faults.spec import Fault
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.graph.database import Database, Row
from graphsvc.incidents.deeds import Deed, checked_note
from graphsvc.incidents.judgement import TruePart, judged, reworded
from graphsvc.incidents.stored import incident_from, own_verdict, tracked_from, verdict_properties
from graphsvc.model import names
from graphsvc.model.errors import BusyError, InputError, NotFoundError
from graphsvc.model.report import Incident, Judgement, Outcome

_TRIES = 3  # a diagnosis may save the incident between our read and our write


def judge(
    database: Database,
    cluster: str,
    incident_id: str,
    by: str,
    outcome: str,
    now: float,
    *,
    root: str = "",
    kind: str = "",
    note: str = "",
    shown: tuple[str, str] | None = None,
) -> None:
    """`root` and `kind` are a correction's. `shown` are those that the person was looking at."""
    if outcome not in get_args(Outcome):
        raise InputError(f"a verdict is {', '.join(get_args(Outcome))}, not {outcome!r}")
    root, kind, note = root.strip(), kind.strip(), checked_note(note, least=0)
    if (outcome == "corrected") != bool(root or kind):
        raise InputError("a correction, and nothing else, names the true part or kind of fault")
    for _ in range(_TRIES):
        stored = stored_incident(database, cluster, incident_id)
        tracked = tracked_from(stored, now)
        current = tracked.incident
        diagnosed = incident_from(json.loads(stored["diagnosed"])) if current.judgement else current
        cause = diagnosed.root, diagnosed.kind
        if shown not in (None, cause):
            raise InputError(f"the verdict has changed to {cause[1]} on {cause[0]}; look again")
        true = None
        if outcome == "corrected":
            true = _true_part(database, cluster, diagnosed, root, kind, stored["last_seen"])
        agrees = true is not None and (true.name, true.fault.kind) == cause
        said = cast(Outcome, "confirmed" if agrees else outcome)
        judgement = Judgement(said, by, now, *cause, diagnosed.confidence, diagnosed.summary, note)
        tracked.incident = incident = judged(current, diagnosed, judgement, true)
        if (incident.root, incident.kind) != (current.root, current.kind):
            summary = tracked.worst.summary and reworded(tracked.worst.summary, incident)
            tracked.worst = replace(tracked.worst, summary=summary, evidence=[])
        properties = verdict_properties(tracked) | {
            "judgement": said,
            "judged_root": diagnosed.root,
            "judged_kind": diagnosed.kind,
            "diagnosed": own_verdict(diagnosed),
        }
        deed = Deed(now, by, said, _told(incident, judgement)).parameters()
        scope = {"cluster": cluster, "id": incident_id, "was": stored["detail"]}
        if database.write("write/judge_incident", **scope, properties=properties, **deed):
            return
    raise BusyError(f"incident {incident_id} kept changing; try again")


def kinds_on(kind_of_part: str) -> dict[str, Fault]:
    """What a correction may say of such a part, each with the fault that words it."""
    fitting = [
        fault
        for fault in CATALOGUE.values()
        if fault is not UNEXPLAINED
        and (kind_of_part in fault.sits_on or fault.lift_to(kind_of_part) == fault.name)
    ]
    found: dict[str, Fault] = {}
    for fault in sorted(fitting, key=lambda fault: (fault.kind, fault.name != fault.kind)):
        found.setdefault(fault.kind, fault)
    return found


def stored_incident(database: Database, cluster: str, incident_id: str) -> Row:
    rows = database.read("read/whole_incident", cluster=cluster, id=incident_id)
    if not rows:
        raise NotFoundError(f"there is no incident {incident_id!r} in {cluster}")
    return dict(rows[0]["incident"])


def _true_part(
    database: Database, cluster: str, diagnosed: Incident, root: str, kind: str, at: float
) -> TruePart:
    if kind and kind not in BLAME:
        raise InputError(f"{kind!r} is no kind of fault; they are {', '.join(BLAME)}")
    root = root.encode(errors="replace").decode() or diagnosed.root
    root = root if "/" in root else names.host(names.short_host(root))
    job = names.job(diagnosed.jobs[0])
    rows = database.read("read/true_part", cluster=cluster, part=root, job=job, at=at)
    if not rows:
        raise NotFoundError(f"there is no part {root!r} in {cluster}")
    (found,), fitting = rows, kinds_on(names.kind_of(root))
    wanted = kind or (next(iter(fitting)) if len(fitting) == 1 else diagnosed.kind)
    if wanted not in fitting:
        of_cable = kinds_on("link") if found["cable"] else {}
        if wanted in of_cable:  # people know a cable by one end
            return _true_part(database, cluster, diagnosed, found["cable"], wanted, at)
        choices = ", ".join(fitting | of_cable) or "none"
        raise InputError(f"give a kind of fault that {root} can have: {choices}")
    ends = sorted(found["ends"])
    held = (each for each in (root, *ends) if names.kind_of(each) in names.IN_A_HOST)
    return TruePart(
        root,
        fitting[wanted],
        next(map(names.owner_of, held), ""),
        ends,
        found["path"] or list(dict.fromkeys((job, root))),
        ticket_for(root, ends, Walks(database, cluster, at, {})),
    )


def _told(incident: Incident, judgement: Judgement) -> str:
    told = f"{judgement.kind} on {judgement.root}"
    if judgement.outcome == "corrected":
        told += f" to {incident.kind} on {incident.root}"
    return f"{told}: {judgement.note}" if judgement.note else told
