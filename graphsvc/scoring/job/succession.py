"""Jobs that no scheduler lists, and that have made way for another."""

from dataclasses import replace

from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.by_design import COMPLAINTS
from graphsvc.scoring.observations import Observations


def with_ended_jobs(seen: Observations) -> Observations:
    """Such a job ended with its last step, if another has since begun on its GPUs."""
    if all(job.start or job.end for job in seen.jobs):
        return seen
    spans = {
        job.id: (float(rows["time"].min()), float(rows["time"].max()))
        for job in seen.jobs
        if (rows := seen.job_steps(job)) is not None and rows["time"].notna().any()
    }
    newest: dict[str, float] = {}  # by place, when the latest job on it began
    for job in seen.jobs:
        if began := job.start or spans.get(job.id, (None,))[0]:
            for place in _places(job):
                newest[place] = max(began, newest.get(place, began))

    def settled(job: PlacedJob) -> PlacedJob:
        if job.start or job.end or job.id not in spans:
            return job
        last = spans[job.id][1]
        followed = any(newest[place] > last for place in _places(job))
        # One that logged an error did not simply finish, and is judged by that.
        if not followed or seen.job_events(job, COMPLAINTS):
            return job
        return replace(job, status="completed", end=last, moment=min(last, job.moment))

    return replace(seen, jobs=[settled(job) for job in seen.jobs])


def _places(job: PlacedJob) -> set[str]:
    """Its GPUs. A host is not enough, since two jobs may share one."""
    return set(job.gpus) - {""}
