"""Which incidents lie beneath a maintenance window."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from graphsvc.fitness.marks import INCIDENT, Mark, Order
from graphsvc.fitness.store import FitnessStore
from graphsvc.model import names
from graphsvc.model.placement import PlacedJob
from graphsvc.model.report import Incident, Report
from graphsvc.scoring.observations import Observations


def excused_incidents(
    store: FitnessStore,
    signs: Iterable[Mark],
    orders: list[Order],
    report: Report,
    opened: Mapping[str, float],
    seen: Observations,
) -> dict[str, bool]:
    """By each open incident's name."""
    incidents = {INCIDENT + each.id: each for each in report.incidents}
    hung = {job.id for job in report.jobs if job.running and job.state == "hung"}

    def is_excused(sign: Mark, incident: Incident) -> bool:
        if not hung.isdisjoint(incident.jobs):  # it holds its GPUs after the window too
            sign = replace(sign, last=seen.now)
        # Its cause may be older than the window, which was then opened to mend it.
        at_opening = replace(sign, last=max(sign.last, opened[incident.id]))
        worked_on = {each.part for each in orders if each.spans(sign) or each.spans(at_opening)}
        if not worked_on:
            return False
        hosts = _hosts_of(sign.part, seen.jobs)
        places = store.places([sign.part, *hosts])
        beneath = {part for part, place in places.items() if worked_on & place.above}
        # Work on one host can stall a whole job, but it makes no mistake in the job's code.
        enough = len(hosts) if incident.blame == "workload" else 1
        return sign.part in beneath or len(hosts & beneath) >= enough > 0

    return {
        sign.sign: is_excused(sign, incidents[sign.sign])
        for sign in signs
        if orders and sign.sign in incidents
    }


def _hosts_of(part: str, jobs: Iterable[PlacedJob]) -> set[str]:
    """Those of a job or a rank. Any other part has none."""
    return {
        names.host(host)
        for job in jobs
        if job.id == names.job_of(part)
        for rank, host in zip(job.ranks, job.hosts, strict=True)
        if host and part in (names.job(job.id), names.rank(job.id, rank))
    }
