"""Which findings and incidents count against a host, as the catalogue declares."""

from collections.abc import Iterable, Iterator

from graphsvc.faults.catalogue import Catalogue
from graphsvc.faults.checks import graded_by_diag
from graphsvc.faults.spec import Fault, Unfit
from graphsvc.fitness.marks import INCIDENT, Mark
from graphsvc.fitness.readings import XID_GAUGE, Readings
from graphsvc.model import names
from graphsvc.model.findings import Finding, JobHealth
from graphsvc.model.fitness import Fitness
from graphsvc.model.report import Incident

SURE, LIKELY = 0.8, 0.5  # an incident's confidence, for a faulty host and for a suspect one
_SHARED = ("rack", "switch", "nvlink", "building")


def finding_signs(
    findings: Iterable[Finding], catalogue: Catalogue, readings: Readings
) -> Iterator[Mark]:
    for finding in findings:
        fault = catalogue.get(finding.kind)
        if not (fault and fault.unfit) or names.job_of(finding.part):
            continue
        if fitness := _grade(finding, fault.unfit):
            is_state = finding.signal in fault.unfit.states
            in_gauge = readings.gauge_showed(finding.part, finding.signal)
            yield Mark(
                finding.part,
                finding.signal,
                fault.kind,
                fitness,
                finding.text,
                float(finding.since),
                readings.now if is_state else _last_sign(finding, readings.now),
                on_cable="link" in fault.sits_on,
                reading=finding.signal if is_state else XID_GAUGE if in_gauge else "",
                work_clears=not (is_state or graded_by_diag(finding.signal)) and _work_tells(fault),
                fault=fault.name,
            )


def incident_signs(
    incidents: Iterable[Incident], jobs: Iterable[JobHealth], catalogue: Catalogue, now: float
) -> Iterator[Mark]:
    """One for each incident. It is `fit` if the verdict, which may have changed, blames no host."""
    suffering = {job.id for job in jobs if job.running and job.state in ("slow", "corrupt")}
    for incident in incidents:
        fault, part = catalogue.get(incident.fault or incident.kind), incident.root
        hosts = incident.recovery.exclude_hosts if incident.recovery else []
        if names.kind_of(part) == "rank" and len(hosts) == 1:
            part = names.host(hosts[0])
        fitness: Fitness = "fit"
        if fault and fault.unfit and incident.confidence >= LIKELY and not names.job_of(part):
            is_its_own = incident.blame == "hardware" and names.kind_of(part) not in _SHARED
            fitness = "faulty" if is_its_own and incident.confidence >= SURE else "suspect"
        since = float(incident.since or now)
        yield Mark(
            part,
            INCIDENT + incident.id,
            incident.kind,
            fitness,
            incident.summary,
            since,
            since if suffering.isdisjoint(incident.jobs) else now,
            work_clears=fault is not None and _work_tells(fault),
            fault=fault.name if fault else "",
        )


def _grade(finding: Finding, unfit: Unfit) -> Fitness | None:
    if finding.role == "symptom" or finding.facts.could_cost == 0:
        return None
    if graded := graded_by_diag(finding.signal):
        return graded
    if finding.signal in unfit.suspect:
        return "suspect"
    if finding.signal in unfit.faulty or finding.facts.fatal:
        return "faulty"
    return "suspect" if finding.signal in unfit.states else None


def _last_sign(finding: Finding, now: float) -> float:
    """A fatal line with no time is from before the data. Any other undated sign is current."""
    facts = finding.facts
    return float(facts.last or (finding.since if facts.untimed and facts.fatal else now))


def _work_tells(fault: Fault) -> bool:
    return not (fault.corrupts or fault.spares_some_jobs)
