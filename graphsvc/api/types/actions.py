"""Remediation. Whoever holds a token with the act right counts as a person."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import strawberry

from graphsvc.actions import model
from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.paging import After, Connection, First, connection
from graphsvc.api.types.scalars import Time, enum_of
from graphsvc.service.paging import PAGE
from graphsvc.service.remediation import Remediation
from graphsvc.service.views import Views

T = TypeVar("T")

ActionVerb: Any = enum_of("ActionVerb", get_args(model.Verb), "What an action does.")
ActionState: Any = enum_of(
    "ActionState",
    get_args(model.State),
    "`rehearsed` passed a dry run. `failed` changed nothing; `interrupted` may have.",
)


@strawberry.type(description="One line of an audit log.")
class AuditEntry:
    at: Time
    who: str
    channel: str = strawberry.field(description="person, policy, assistant or mcp")
    event: str
    text: str


@strawberry.type(description="What an action touches besides the faulty part.")
class ActionBlast:
    summary: str
    gpus: int = strawberry.field(description="Taken out of service.")
    interrupted_jobs: list[str]
    exposed_jobs: list[str] = strawberry.field(description="They use the part, and keep running.")


@strawberry.type
class Action:
    id: str
    incident: str = strawberry.field(description="Its id, or the name of a withheld host.")
    root: str
    kind: str
    verb: ActionVerb
    summary: str
    hosts: list[str]
    job: str
    hook: str
    blast: ActionBlast
    commands: list[str] = strawberry.field(description="For reading; no shell ever sees them.")
    state: ActionState
    blocked: str = strawberry.field(
        description="Why the last attempt to run it was refused, while that cause lasts."
    )
    limits: str = strawberry.field(description="What an override would pass.")
    terms: str = strawberry.field(
        description="Stands for the action as it is shown here, and for whether this is a dry run. "
        "Give it to `approveAction` or, if the action is holding, to `returnToService`."
    )
    undo_commands: list[str] = strawberry.field(description="What `returnToService` would run.")
    result: str
    recovery: str = strawberry.field(
        description="Empty, or watching, recovered, not_recovered or unknown."
    )
    holding: bool = strawberry.field(description="It keeps something out of service.")
    proposed: Time
    started: Time | None
    finished: Time | None
    log: list[AuditEntry]


@strawberry.type
class Proposal:
    incident: str
    actions: list[Action] = strawberry.field(description="In the order that they run.")
    note: str = strawberry.field(description="Why there is no action, or no more.")


@strawberry.type(description="While it is tripped, only a person's override runs an action.")
class Breaker:
    tripped: Time | None
    reason: str
    reset: Time | None
    log: list[AuditEntry]


async def _call(info: Info, cluster: str | None, work: Callable[[Remediation], T]) -> T:
    def with_views(views: Views) -> T:
        config, clock = info.context.live.config, views.live.clock if views.live else time.time
        return work(Remediation.configured(config, views.database, views.cluster, clock))

    return await info.context.read(cluster, with_views)


def _caller(info: Info) -> model.Caller:
    return model.Caller(info.context.caller.name)


@strawberry.type
class ActionQueries:
    @strawberry.field(graphql_type=Action)
    async def action(self, info: Info, id: str, cluster: Cluster = None) -> object:
        return await _call(info, cluster, lambda each: each.action(id))

    @strawberry.field(description="Newest first.")
    async def actions(
        self,
        info: Info,
        incident: str | None = None,
        states: list[ActionState] | None = None,
        first: First = PAGE,
        after: After = None,
        cluster: Cluster = None,
    ) -> Connection[Action]:
        return connection(
            await _call(info, cluster, lambda each: each.page(incident, states or (), first, after))
        )

    @strawberry.field(graphql_type=Breaker)
    async def breaker(self, info: Info, cluster: Cluster = None) -> object:
        return await _call(info, cluster, Remediation.breaker)

    @strawberry.field(description="Whether an approval only rehearses. Always so for a snapshot.")
    async def dry_run(self, info: Info, cluster: Cluster = None) -> bool:
        return await _call(info, cluster, lambda each: each.dry_run)


@strawberry.type
class ActionMutations:
    @strawberry.mutation(graphql_type=Proposal, description="Runs nothing.")
    async def propose_actions(self, info: Info, incident: str, cluster: Cluster = None) -> object:
        return await _call(info, cluster, lambda each: each.propose(incident, _caller(info)))

    @strawberry.mutation(
        graphql_type=Action,
        description="Checks it and runs it; see `state` and `blocked`. `override` passes the "
        "budgets and the breaker, and nothing else. With `terms`, it runs only as it was shown.",
    )
    async def approve_action(
        self,
        info: Info,
        id: str,
        override: bool = False,
        cluster: Cluster = None,
        terms: str | None = None,
    ) -> object:
        caller = _caller(info)
        return await _call(
            info, cluster, lambda each: each.approve(id, caller, override=override, terms=terms)
        )

    @strawberry.mutation(graphql_type=Action)
    async def reject_action(
        self, info: Info, id: str, reason: str = "", cluster: Cluster = None
    ) -> object:
        return await _call(info, cluster, lambda each: each.reject(id, _caller(info), reason))

    @strawberry.mutation(
        graphql_type=list[Action],
        description="Undoes our own actions on a host or a part, or one action by its id. "
        "The breaker stops it too.",
    )
    async def return_to_service(
        self, info: Info, target: str, cluster: Cluster = None, terms: str | None = None
    ) -> object:
        return await _call(info, cluster, lambda each: each.resume(target, _caller(info), terms))

    @strawberry.mutation(graphql_type=Breaker)
    async def trip_breaker(self, info: Info, reason: str = "", cluster: Cluster = None) -> object:
        return await _call(info, cluster, lambda each: each.trip_breaker(_caller(info), reason))

    @strawberry.mutation(
        graphql_type=Breaker, description="Faults from before the reset are left to people."
    )
    async def reset_breaker(self, info: Info, reason: str = "", cluster: Cluster = None) -> object:
        return await _call(info, cluster, lambda each: each.reset_breaker(_caller(info), reason))
