"""What depends on a part, and how two ranks reach each other."""

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.jobs import Job
from graphsvc.api.types.parts import Part, load_parts
from graphsvc.api.types.scalars import Time
from graphsvc.service import views
from graphsvc.service.views import Views


@strawberry.type
class ExposedJob:
    job: Job
    ranks: list[int] = strawberry.field(
        description="Those that run on or in the part; none if only its traffic crosses it."
    )
    route: list[str] = strawberry.field(description="From one of its ranks toward the part.")


@strawberry.type
class BlastRadius:
    part: str
    at: Time
    jobs: list[ExposedJob] = strawberry.field(description="Largest first.")
    gpus: int = strawberry.field(description="All of those jobs', as each waits for its slowest.")


@strawberry.type(description="One attempt of a job. Its times are cut to the period.")
class Dependent:
    job: Job
    attempt: int
    since: Time
    until: Time
    ranks: list[int] = strawberry.field(
        description="Those that ran on or in the part; none if only its traffic crossed it."
    )


@strawberry.type(description="Where parallel links give several routes, this is one of them.")
class Route:
    path: list[str]
    complete: bool = strawberry.field(description="False if placement or cabling is not known.")

    @strawberry.field(graphql_type=list[Part])
    @staticmethod
    async def parts(route: strawberry.Parent[views.Route], info: Info) -> object:
        return await load_parts(info, route.cluster, route.path)


@strawberry.type
class ReachQueries:
    @strawberry.field(
        graphql_type=BlastRadius,
        description="The jobs that run on a part, or whose traffic crosses it.",
    )
    async def blast_radius(
        self, info: Info, part: str, at: Time | None = None, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, Views.blast_radius, part, at)

    @strawberry.field(
        graphql_type=list[Dependent],
        description="The jobs in a part's blast radius at any time in a period, oldest first.",
    )
    async def dependents(
        self, info: Info, part: str, since: Time, until: Time | None = None, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, Views.dependents, part, since, until)

    @strawberry.field(graphql_type=Route, description="The path between two ranks of a job.")
    async def route(
        self,
        info: Info,
        job: str,
        from_rank: int,
        to_rank: int,
        at: Time | None = None,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(cluster, Views.route, job, from_rank, to_rank, at)
