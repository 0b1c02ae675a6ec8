"""A cluster as a whole: how it stands, what changed, and why a job is as it is."""

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.causes import Cause, PartWarning
from graphsvc.api.types.incidents import Incident
from graphsvc.api.types.jobs import Job, JobHealth
from graphsvc.api.types.paging import First
from graphsvc.api.types.scalars import ChangeKind, Time
from graphsvc.service.views import Views


@strawberry.type(name="Cluster")
class ClusterInfo:
    name: str
    mode: str = strawberry.field(description="`live` or `snapshot`.")
    at: Time | None = strawberry.field(description="Of its newest diagnosis.")
    hosts: int
    gpus: int
    switches: int
    jobs: int


@strawberry.type(description="One of the config's `[[sources]]`.")
class Source:
    name: str
    kind: str
    healthy: bool
    last_success: Time | None
    last_attempt: Time | None
    error: str | None = strawberry.field(description="Of the last attempt.")
    failures: int = strawberry.field(description="In a row.")
    problems: list[str] = strawberry.field(description="What could not be used of its last answer.")


@strawberry.type
class Overview:
    cluster: str
    mode: str = strawberry.field(description="`live` or `snapshot`.")
    at: Time | None = strawberry.field(description="Of the newest diagnosis; null before any.")
    incidents: list[Incident] = strawberry.field(description="The open ones, costliest first.")
    jobs: list[Job] = strawberry.field(description="Those running or harmed, the worst first.")
    warnings: list[PartWarning]
    blind_spots: list[str] = strawberry.field(description="What cannot be seen.")
    sources: list[Source]


@strawberry.type
class Diagnosis:
    cluster: str
    at: Time | None
    jobs: list[JobHealth]
    incidents: list[Cause] = strawberry.field(description="Most harmful first.")
    warnings: list[PartWarning]
    blind_spots: list[str]


@strawberry.type
class Change:
    time: Time
    kind: ChangeKind
    subject: str = strawberry.field(description="The name of a part, or `incident/<id>`.")
    text: str


@strawberry.type
class OverviewQueries:
    @strawberry.field(graphql_type=Overview, description="How a cluster stands now.")
    async def overview(self, info: Info, cluster: Cluster = None) -> object:
        return await info.context.read(cluster, Views.overview)

    @strawberry.field(graphql_type=list[ClusterInfo], description="All in the database.")
    async def clusters(self, info: Info) -> object:
        return await info.context.read(None, Views.clusters)

    @strawberry.field(
        graphql_type=Diagnosis,
        description="The newest verdict on a job or, with `at`, a diagnosis of that moment, on "
        "the placement and cabling of that time.",
    )
    async def diagnosis(
        self, info: Info, job: str, at: Time | None = None, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, Views.diagnose, job, at)

    @strawberry.field(graphql_type=list[Change], description="Newest first.")
    async def changes(
        self,
        info: Info,
        since: Time,
        until: Time | None = None,
        kinds: list[ChangeKind] | None = None,
        first: First = 200,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(cluster, Views.changes, since, until, kinds, first)
