"""What the live service would have paged for one simulated incident, scrape by scrape."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from graphsvc.model.records import Records
from graphsvc.model.report import Incident
from graphsvc.service.flow import Flow
from graphsvc.sim import Truth
from graphsvc.sim.truth import Cause

# The service is taken to have run for this long before it is first judged.
WARM_UP_S = 300


@dataclass(frozen=True)
class Page:
    """An incident as it opened, or as it was revised."""

    time: float
    incident: Incident
    right: bool
    wrong: bool  # a page that says "I do not know why" of a job that is harmed is neither


def names(incident: Incident, cause: Cause) -> bool:
    if not set(incident.jobs) & set(cause.jobs):
        return False
    if cause.unsolvable and incident.kind == "unexplained":
        return True
    named = any(fnmatchcase(incident.root, root) for root in cause.roots)
    return named and incident.kind == cause.kind


def pages_of(snapshot: Flow, records: Records, truth: Truth) -> list[Page]:
    """`snapshot` has ingested the records. A live flow then sees them up to each scrape in turn."""
    assert snapshot.window is not None
    flow = Flow(snapshot.database, snapshot.cluster, snapshot.window)
    times, pages = snapshot.window.times.tolist(), []
    # What has no time would be seen before it happened, so it comes with the last scrape.
    timed = [event for event in records.events if event.time is not None]
    untimed = [event for event in records.events if event.time is None]
    flow.feed("files", replace(records, series=[], events=timed, collectives=[]))
    flow.ingest(times[-1])
    for now in (time for time in times if time >= times[0] + WARM_UP_S):
        if now == times[-1]:
            flow.feed("last", Records(events=untimed, collectives=records.collectives))
            flow.ingest(now)
        flow._placed = None  # it is kept until the graph changes, and this one holds the future
        begun = [cause for cause in truth.causes if cause.since <= now]
        harmed = {job for cause in begun for job in cause.jobs}
        for transition, incident in flow.judge(now).changes:
            if transition in ("opened", "revised"):
                # A cause lists the jobs that it harms in the end, and others may have ended before.
                right = any(
                    names(replace(incident, jobs=c.jobs), c)
                    if incident.blame != "unknown"
                    else names(incident, c)
                    for c in begun
                )
                vague = incident.blame == "unknown" and harmed.issuperset(incident.jobs)
                pages.append(Page(now, incident, right, not (right or vague)))
    return pages
