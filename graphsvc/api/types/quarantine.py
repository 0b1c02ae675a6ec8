"""What the live cluster accepted and then could not use."""

import strawberry

from graphsvc.api.graphql.context import Info
from graphsvc.api.types.scalars import Time


@strawberry.type(description="The records of one source that fail for one cause.")
class Quarantined:
    id: str
    source: str
    what: str = strawberry.field(description="The newest of its records.")
    cause: str
    count: int
    first: Time
    last: Time
    retrying: bool = strawberry.field(description="The next diagnosis will try it again.")


@strawberry.type
class QuarantineQueries:
    @strawberry.field(graphql_type=list[Quarantined], description="The newest first.")
    async def quarantine(self, info: Info) -> object:
        return await info.context.run(info.context.live.quarantine.entries)


@strawberry.type
class QuarantineMutations:
    @strawberry.mutation(
        graphql_type=list[Quarantined],
        description="Has the next diagnosis try an entry again or, without `id`, all of them.",
    )
    async def retry_quarantined(self, info: Info, id: str | None = None) -> object:
        return await info.context.run(info.context.live.quarantine.retry, id)

    @strawberry.mutation(description="Deletes an entry and its records, and gives its id.")
    async def drop_quarantined(self, info: Info, id: str) -> str:
        await info.context.run(info.context.live.quarantine.drop, id)
        return id
