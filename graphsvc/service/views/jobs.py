"""Jobs, their attempts and their ranks."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from graphsvc.graph.database import Row
from graphsvc.graph.messages import restored
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.kinds import JobState
from graphsvc.service.paging import PAGE, Page, bounds, page_of
from graphsvc.service.views.scope import Scope

JOB_ORDERS: dict[str, type] = {"gpus": int, "slowdown": float, "start": float, "end": float}


@dataclass(frozen=True, slots=True)
class Job:
    """`status` is the scheduler's word; `state` is the newest verdict."""

    cluster: str
    name: str
    id: str
    title: str | None = None
    user: str | None = None
    scheduler: str | None = None
    status: str = "running"
    start: float | None = None
    end: float | None = None
    gpus: int = 0
    state: JobState = "unknown"
    slowdown: float | None = None
    since: float | None = None
    step_time_s: float | None = None
    expected_step_time_s: float | None = None
    basis: str = ""


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int
    status: str
    start: float | None
    end: float | None
    gpus: int
    hosts: list[str]


@dataclass(frozen=True, slots=True)
class Rank:
    cluster: str
    name: str
    job: str
    rank: int
    stage: int | None
    transport: str | None
    inferred: bool  # numbered from the allocation, not from a log
    host: str | None  # the names of parts
    gpu: str | None
    anomaly_score: float | None  # its own or its GPU's, whichever is higher


class JobViews(Scope):
    def job(self, job_id: str) -> Job:
        found = self.jobs_by_id([job_id])
        if job_id not in found:
            raise NotFoundError(f"there is no job {job_id!r} in {self.cluster}")
        return found[job_id]

    def jobs_by_id(self, ids: Iterable[str]) -> dict[str, Job]:
        rows = self._read("jobs_by_id", keys=list(ids))
        return {row["job"]["id"]: _job(row["job"]) for row in rows}

    def jobs_since(self, since: float | None) -> dict[str, Job]:
        """Those that had not ended by then, by id."""
        return {row["job"]["id"]: _job(row["job"]) for row in self._read("jobs_since", since=since)}

    def jobs(
        self,
        *,
        state: str | None = None,
        status: str | None = None,
        user: str | None = None,
        at: float | None = None,
        min_gpus: int = 0,
        order_by: str = "gpus",
        first: int = PAGE,
        after: str | None = None,
    ) -> Page[Job]:
        """The highest first, and the unknown last; with `at`, those that ran then."""
        if order_by not in JOB_ORDERS:
            raise InputError(f"jobs are ordered by {', '.join(JOB_ORDERS)}, not {order_by!r}")
        number = JOB_ORDERS[order_by]
        filters = {"state": state, "status": status, "user": user, "at": at, "min_gpus": min_gpus}
        (row,) = self._read("jobs", **filters, order=order_by, **bounds(first, after, number, str))

        def key(job: Job) -> list[object]:
            return [number(getattr(job, order_by) or 0), job.id]

        return page_of(list(map(_job, row["page"])), row["total"], first, key)

    def jobs_on(self, parts: Iterable[str], at: float | None = None) -> dict[str, list[Job]]:
        """Those with a rank on each host or GPU, largest first."""
        return self._read_each("jobs_on", parts, lambda row: _job(row["job"]), at=at)

    def attempts(self, ids: Iterable[str]) -> dict[str, list[Attempt]]:
        """Oldest first, by job."""
        return self._read_each("attempts", ids, lambda row: Attempt(**row))

    def ranks(
        self, job_id: str, at: float | None = None, first: int = PAGE, after: str | None = None
    ) -> Page[Rank]:
        return self.ranks_of([job_id], at, first, after)[job_id]

    def ranks_of(
        self,
        ids: Iterable[str],
        at: float | None = None,
        first: int = PAGE,
        after: str | None = None,
    ) -> dict[str, Page[Rank]]:
        """Placed as at a time; without one, as in each job's newest attempt."""

        def build(row: Row) -> Page[Rank]:
            ranks = [Rank(self.cluster, **each) for each in row["page"]]
            return page_of(ranks, row["total"], first, lambda rank: [rank.rank])

        wanted, page = tuple(ids), bounds(first, after, int)
        found = self._until_next_diagnosis(
            ("ranks", wanted, at, first, after),
            lambda: self._read_each("ranks", wanted, build, at=at, **page),
        )
        return {job: pages[0] if pages else Page([], [], 0, False) for job, pages in found.items()}


def _job(stored: Row) -> Job:
    known = {each.name: stored[each.name] for each in fields(Job) if each.name in stored}
    return Job(**known | {"basis": restored(stored.get("basis", ""), stored)})
