"""Hosts' fitness, and maintenance windows."""

from collections.abc import Callable
from typing import Annotated, Any

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.scalars import Time, enum_of
from graphsvc.model.fitness import WORST_FIRST
from graphsvc.service.hosts import Hosts

Fitness: Any = enum_of("Fitness", WORST_FIRST, "Jobs should avoid `faulty` and `suspect` hosts.")
Target = Annotated[str, strawberry.argument(description="A part's name, or a Slurm host list.")]


@strawberry.type
class FitnessReason:
    root: str
    kind: str
    text: str
    fitness: Fitness = strawberry.field(description="What it makes the host.")
    since: Time | None
    clears: str = strawberry.field(description="What ends it.")


@strawberry.type
class HostFitness:
    name: str
    fitness: Fitness
    since: Time | None
    reasons: list[FitnessReason]


@strawberry.type(
    description="What happens beneath its part pages nobody, and is held against none."
)
class MaintenanceWindow:
    part: str
    since: Time
    until: Time
    who: str
    note: str


async def _call(info: Info, cluster: str | None, work: Callable[[Hosts], object]) -> object:
    return await info.context.read(cluster, lambda views: work(Hosts(views)))


@strawberry.type
class FitnessQueries:
    @strawberry.field(graphql_type=list[HostFitness], description="The worst first.")
    async def host_fitness(
        self, info: Info, fitness: list[Fitness] | None = None, cluster: Cluster = None
    ) -> object:
        return await _call(info, cluster, lambda hosts: hosts.fitness(fitness or ()))

    @strawberry.field(graphql_type=list[MaintenanceWindow], description="Those not yet ended.")
    async def maintenance_windows(self, info: Info, cluster: Cluster = None) -> object:
        return await _call(info, cluster, Hosts.windows)


@strawberry.type
class FitnessMutations:
    @strawberry.mutation(
        graphql_type=list[str],
        description="Says that parts are repaired, and gives their names. The next diagnosis "
        "clears what they no longer show. With `forgive`, their past faults stop counting too.",
    )
    async def clear_part(
        self, info: Info, part: Target, forgive: bool = False, cluster: Cluster = None
    ) -> object:
        who = info.context.caller.name
        return await _call(
            info, cluster, lambda hosts: [o.part for o in hosts.clear(part, who, forgive=forgive)]
        )

    @strawberry.mutation(graphql_type=list[MaintenanceWindow])
    async def start_maintenance(
        self,
        info: Info,
        part: Target,
        until: Time,
        since: Time | None = None,
        note: str = "",
        cluster: Cluster = None,
    ) -> object:
        who = info.context.caller.name
        return await _call(
            info, cluster, lambda hosts: hosts.start_maintenance(part, who, until, since, note)
        )

    @strawberry.mutation(graphql_type=list[MaintenanceWindow])
    async def end_maintenance(self, info: Info, part: Target, cluster: Cluster = None) -> object:
        return await _call(info, cluster, lambda hosts: hosts.end_maintenance(part))
