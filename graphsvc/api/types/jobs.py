"""Jobs and their ranks."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.paging import After, Connection, First, connection
from graphsvc.api.types.parts import LaterIncident, load_part
from graphsvc.api.types.scalars import JobState, Time, enum_of
from graphsvc.api.types.series import Series
from graphsvc.service import views
from graphsvc.service.paging import PAGE
from graphsvc.service.views import Views
from graphsvc.service.views.jobs import JOB_ORDERS

if TYPE_CHECKING:
    from graphsvc.api.types.part_kinds import Gpu, Host

_Job: TypeAlias = strawberry.Parent[views.Job]
_Rank: TypeAlias = strawberry.Parent[views.Rank]
_KINDS = strawberry.lazy("graphsvc.api.types.part_kinds")

JobOrder: Any = enum_of("JobOrder", JOB_ORDERS, "A job for which it is unknown comes last.")


async def load_job(info: Info, cluster: str, job_id: str) -> Any:
    return await info.context.load(cluster, Views.jobs_by_id, job_id)


@strawberry.type(description="A requeue keeps the job's id and is a new attempt.")
class Attempt:
    number: int
    status: str
    start: Time | None
    end: Time | None
    gpus: int
    hosts: list[str]


@strawberry.type
class Rank:
    name: str
    rank: int
    stage: int | None = strawberry.field(description="Its pipeline stage.")
    transport: str | None = strawberry.field(description="`rdma` or `tcp`.")
    inferred: bool = strawberry.field(description="Numbered from the allocation, not from a log.")
    anomaly_score: float | None = strawberry.field(description="Its own or its GPU's, if higher.")

    @strawberry.field(graphql_type=Annotated["Gpu", _KINDS] | None)
    @staticmethod
    async def gpu(rank: _Rank, info: Info) -> object:
        return await load_part(info, rank.cluster, rank.gpu)

    @strawberry.field(graphql_type=Annotated["Host", _KINDS] | None)
    @staticmethod
    async def host(rank: _Rank, info: Info) -> object:
        return await load_part(info, rank.cluster, rank.host)


@strawberry.type(description="One number a rank. The last four lists are parallel.")
class RankMap:
    measure: str
    title: str
    unit: str
    measures: list[str] = strawberry.field(description="All that the job has data for.")
    hosts: list[str]
    ranks: list[int]
    host_indexes: list[int] = strawberry.field(description="Into `hosts`; -1 where not known.")
    values: list[float | None]
    ratios: list[float | None] | None = strawberry.field(description="Over its stage's median.")


@strawberry.type(description="An anomalous part that a job depends on.")
class Suspect:
    part: str
    score: float
    since: Time
    slow_jobs: list[str] = strawberry.field(description="The harmed jobs that depend on it.")
    healthy_jobs: list[str]
    findings: list[str]


@strawberry.type(description="How a job is doing.")
class JobHealth:
    id: str
    gpus: int
    state: JobState
    slowdown: float | None = strawberry.field(description="The time now over the time expected.")
    since: Time | None = strawberry.field(description="When the harm began.")
    step_time_s: float | None
    expected_step_time_s: float | None
    basis: str = strawberry.field(description="What `state` rests on, or why it is unknown.")


@strawberry.type(description="A job, with the newest verdict on it.")
class Job(JobHealth):
    cluster: str
    name: str = strawberry.field(description="Its name as a part, such as `job/4096`.")
    title: str | None
    user: str | None
    scheduler: str | None
    status: str = strawberry.field(description="The scheduler's word, such as `running`.")
    start: Time | None
    end: Time | None

    @strawberry.field(graphql_type=list[Attempt], description="Oldest first.")
    @staticmethod
    async def attempts(job: _Job, info: Info) -> object:
        return await info.context.load(job.cluster, Views.attempts, job.id)

    @strawberry.field(
        graphql_type=list[Suspect],
        description="At most 20. Those that harmed jobs share and healthy jobs avoid come first.",
    )
    @staticmethod
    async def suspects(job: _Job, info: Info) -> object:
        return await info.context.read(job.cluster, Views.suspects, job.id)

    @strawberry.field(description="Placed as at `at`, or else as they last were.")
    @staticmethod
    async def ranks(
        job: _Job, info: Info, at: Time | None = None, first: First = PAGE, after: After = None
    ) -> Connection[Rank]:
        page = await info.context.load(job.cluster, Views.ranks_of, job.id, at, first, after)
        return connection(page)

    @strawberry.field(
        graphql_type=list[LaterIncident], description="Those that harmed it, newest first."
    )
    @staticmethod
    async def incidents(job: _Job, info: Info, first: First = PAGE) -> object:
        return await info.context.load(job.cluster, Views.incidents_of, job.name, first)

    @strawberry.field(
        graphql_type=list[Series], description="Its step records, as the median of its ranks."
    )
    @staticmethod
    async def series(
        job: _Job,
        info: Info,
        signals: list[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> object:
        return await info.context.read(job.cluster, Views.series, job.name, signals, since, until)


@strawberry.type
class JobQueries:
    @strawberry.field(graphql_type=Job | None)
    async def job(self, info: Info, id: str, cluster: Cluster = None) -> object:
        return (await info.context.read(cluster, Views.jobs_by_id, [id])).get(id)

    @strawberry.field(description="The highest first; with `at`, those that ran then.")
    async def jobs(
        self,
        info: Info,
        state: JobState | None = None,
        status: str | None = None,
        user: str | None = None,
        at: Time | None = None,
        first: First = PAGE,
        after: After = None,
        cluster: Cluster = None,
        min_gpus: int = 0,
        order_by: JobOrder = JobOrder.gpus,
    ) -> Connection[Job]:
        page = await info.context.read(
            cluster,
            Views.jobs,
            state=state,
            status=status,
            user=user,
            at=at,
            min_gpus=min_gpus,
            order_by=order_by,
            first=first,
            after=after,
        )
        return connection(page)

    @strawberry.field(
        graphql_type=RankMap,
        description="Each rank's recent level of a measure; by default, the one that best shows "
        "a straggler.",
    )
    async def rank_map(
        self,
        info: Info,
        job: str,
        measure: str | None = None,
        at: Time | None = None,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(cluster, Views.rank_map, job, measure, at)
