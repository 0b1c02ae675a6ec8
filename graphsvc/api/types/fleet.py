"""Goodput, reliability, spares and power."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Concatenate, ParamSpec, cast, get_args, get_origin

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.scalars import Time, enum_of
from graphsvc.fleet.goodput import PERIODS
from graphsvc.service.fleet import TIME_FIELDS, Fleet, Goodput, Power, Reliability, Spares

P = ParamSpec("P")

Period: Any = enum_of("Period", PERIODS, "In UTC. A week begins on Monday.")
# One schema holds every type, so the short names of the reports' classes say what they are of.
_NAMES = {
    "Cause": "FailureCause",
    "Domain": "DomainSpares",
    "Draw": "PowerDraw",
    "Loss": "IncidentLoss",
    "Rate": "FailureRate",
    "Share": "GoodputShare",
    "Split": "GoodputSplit",
}


@cache
def _mirror(report: Any) -> Any:
    """The GraphQL type with a dataclass's fields, so that it never drifts from `--json`."""
    annotations = {each.name: _type_of(each.name, each.type) for each in fields(report)}
    name = _NAMES.get(report.__name__, report.__name__)
    described = None if report.__doc__.startswith(f"{report.__name__}(") else report.__doc__
    return strawberry.type(type(name, (), {"__annotations__": annotations}), description=described)


def _type_of(field: str, annotation: Any) -> Any:
    if isinstance(annotation, UnionType):
        return _type_of(field, get_args(annotation)[0]) | None
    if get_origin(annotation) is list:
        return list[_type_of(field, get_args(annotation)[0])]  # type: ignore[misc]
    if isinstance(annotation, type) and is_dataclass(annotation):
        return _mirror(cast("Any", annotation))
    return Time if field in TIME_FIELDS else annotation


async def _read(
    info: Info,
    cluster: str | None,
    report: Callable[Concatenate[Fleet, P], object],
    *args: P.args,
    **kwargs: P.kwargs,
) -> object:
    settings = info.context.live.config.fleet
    return await info.context.read(
        cluster, lambda views: report(Fleet(views, settings), *args, **kwargs)
    )


@strawberry.type
class FleetQueries:
    @strawberry.field(
        graphql_type=_mirror(Goodput),
        description="Where the allocated GPU-hours went. The times widen to whole hours.",
    )
    async def goodput(
        self,
        info: Info,
        job: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        period: Period = Period.day,
        cluster: Cluster = None,
    ) -> object:
        return await _read(info, cluster, Fleet.goodput, job, since, until, period)

    @strawberry.field(
        graphql_type=_mirror(Reliability),
        description="Failure rates, their causes, repeat offenders and cohorts that fail more.",
    )
    async def reliability(
        self,
        info: Info,
        since: Time | None = None,
        until: Time | None = None,
        cluster: Cluster = None,
    ) -> object:
        return await _read(info, cluster, Fleet.reliability, since, until)

    @strawberry.field(
        graphql_type=_mirror(Spares), description="Which NVLink domains can field their slice."
    )
    async def spares(self, info: Info, cluster: Cluster = None) -> object:
        return await _read(info, cluster, Fleet.spares)

    @strawberry.field(
        graphql_type=_mirror(Power), description="Draw by job, rack and building, against budgets."
    )
    async def power(self, info: Info, cluster: Cluster = None) -> object:
        return await _read(info, cluster, Fleet.power)
