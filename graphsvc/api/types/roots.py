"""Incidents, added up by the part that each was blamed on."""

from typing import Any

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.paging import First
from graphsvc.api.types.parts import Part, load_part
from graphsvc.api.types.scalars import Blame, Time, enum_of
from graphsvc.service.paging import PAGE
from graphsvc.service.views import Views, roots

RootOrder: Any = enum_of("RootOrder", roots.ROOT_ORDERS, "The highest comes first.")


@strawberry.type(description="`incidents(root:)` lists the incidents themselves.")
class RootRecord:
    root: str
    count: int
    open: int = strawberry.field(description="How many of them are still open.")
    kinds: list[str] = strawberry.field(description="The newest first.")
    gpu_hours_lost: float
    last_seen: Time

    @strawberry.field(graphql_type=Part | None)
    @staticmethod
    async def root_part(record: strawberry.Parent[roots.RootRecord], info: Info) -> object:
        return await load_part(info, record.cluster, record.root)


@strawberry.type
class RootQueries:
    @strawberry.field(
        graphql_type=list[RootRecord],
        description="An incident that was open at any time in the period counts whole.",
    )
    async def incidents_by_root(
        self,
        info: Info,
        kind: str | None = None,
        blame: Blame | None = None,
        since: Time | None = None,
        until: Time | None = None,
        order_by: RootOrder = RootOrder.gpu_hours_lost,
        first: First = PAGE,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(
            cluster,
            Views.incidents_by_root,
            kind=kind,
            blame=blame,
            since=since,
            until=until,
            order_by=order_by,
            first=first,
        )
