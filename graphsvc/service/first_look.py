"""What a job's logs say by themselves. It needs no database, so it is known while that starts."""

from collections.abc import Iterator

from graphsvc.faults.catalogue import Catalogue
from graphsvc.model import names
from graphsvc.model.findings import Event
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import Records
from graphsvc.scoring.job.health import harm_finding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import score_job
from graphsvc.series.steps import Steps
from graphsvc.series.window import DEFAULT_STEP_S, Window

_MOST_JOBS = 3


def first_finding(
    records: Records, now: float, job: str | None, catalogue: Catalogue
) -> str | None:
    """Of a harmed job. None where series or a scheduler would have a say, or jobs are many."""
    events = list(_of_jobs(records))
    jobs = [job] if job else sorted(records.job_ids | {names.job_of(e.part) for e in events})
    if records.series or records.jobs or len(jobs) > _MOST_JOBS:
        return None
    steps, window = Steps(), Window(DEFAULT_STEP_S, DEFAULT_STEP_S)
    window.advance(now)
    for each in {table.job for table in records.steps}.intersection(jobs):
        steps.add(each, [table for table in records.steps if table.job == each])
    placed = [PlacedJob(each, "running", None, None, now) for each in jobs]
    seen = Observations(now, window, placed, steps, events, catalogue=catalogue)
    for standing, findings in (score_job(seen, each) for each in placed):
        if standing.health.state in HARMED_STATES:
            causes = (each for each in findings if each.role == "cause")
            surest = max(causes, key=lambda each: each.score, default=harm_finding(standing, now))
            return f"{surest.part}: {surest.text}"
    return None


def _of_jobs(records: Records) -> Iterator[Event]:
    for e in records.events:
        if e.part.kind in ("job", "rank"):
            part = "/".join(filter(None, e.part[:3]))
            yield Event(e.kind, part, e.time, e.code, e.step, e.count, e.text, e.line, e.facts)
