"""Parts. Resolvers return the views' own objects; a type here only says what of them is public."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import strawberry
from strawberry.scalars import JSON

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.paging import After, Connection, First, connection
from graphsvc.api.types.readings import (
    FactFilter,
    ReadingFreshness,
    ReadingName,
    ReadingRange,
    Readings,
)
from graphsvc.api.types.scalars import PartKind, Time
from graphsvc.api.types.series import Event, Finding, Series
from graphsvc.model.errors import InputError
from graphsvc.service import views
from graphsvc.service.paging import PAGE
from graphsvc.service.views import Views

if TYPE_CHECKING:
    from graphsvc.api.types.incidents import Incident

StoredPart: TypeAlias = strawberry.Parent[views.Part]
LaterIncident: TypeAlias = Annotated["Incident", strawberry.lazy("graphsvc.api.types.incidents")]


async def load_part(info: Info, cluster: str, name: str | None) -> Any:
    return await info.context.load(cluster, Views.parts_named, name) if name else None


async def load_parts(info: Info, cluster: str, names: list[str]) -> list[Any]:
    found = await asyncio.gather(*(load_part(info, cluster, name) for name in names))
    return list(filter(None, found))


@strawberry.type(description="One stay of a device in a place.")
class Device:
    id: str = strawberry.field(description="A UUID, GUID or MAC.")
    serial: str | None
    since: Time | None
    until: Time | None


@strawberry.type
class Neighbour:
    part: "Part"
    relationship: str = strawberry.field(description="As in the graph, such as `CONTAINS`.")
    outgoing: bool
    since: Time | None
    until: Time | None


@strawberry.interface(description="Whatever can be scored or blamed. A name is a place.")
class Part:
    cluster: str
    name: str = strawberry.field(description="Such as `gpu/n012/3`.")
    kind: PartKind
    caption: str
    anomalous: bool = strawberry.field(description="A finding about it is open.")
    anomaly_score: float | None = strawberry.field(description="0 to 1. Null is unknown.")
    anomaly_signal: str | None
    anomaly_since: Time | None
    properties: JSON = strawberry.field(description="All else, such as inventory columns.")

    @strawberry.field(graphql_type=Readings)
    @staticmethod
    def readings(part: StoredPart) -> object:
        return part

    @strawberry.field(graphql_type=list[Neighbour], description="Anomalous ones first.")
    @staticmethod
    async def neighbours(
        part: StoredPart, info: Info, at: Time | None = None, first: First = 200
    ) -> object:
        return await info.context.load(part.cluster, Views.neighbours, part.name, at, first)

    @strawberry.field(
        graphql_type=list[Finding],
        description="Newest first; with `at`, those open then. A cable has its ends' too.",
    )
    @staticmethod
    async def findings(
        part: StoredPart, info: Info, at: Time | None = None, first: First = PAGE
    ) -> object:
        return await info.context.load(part.cluster, Views.findings, part.name, at, first)

    @strawberry.field(graphql_type=list[Event], description="Newest first.")
    @staticmethod
    async def events(part: StoredPart, info: Info, first: First = PAGE) -> object:
        return await info.context.load(part.cluster, Views.events, part.name, first)

    @strawberry.field(graphql_type=list[Device], description="What has sat here, newest first.")
    @staticmethod
    async def devices(part: StoredPart, info: Info) -> object:
        return await info.context.load(part.cluster, Views.devices, part.name)

    @strawberry.field(
        graphql_type=list[LaterIncident],
        description="Those blamed on it, on what it holds or on its cable. Newest first.",
    )
    @staticmethod
    async def incidents(part: StoredPart, info: Info, first: First = PAGE) -> object:
        return await info.context.load(part.cluster, Views.incidents_of, part.name, first)

    @strawberry.field(
        graphql_type=list[Series],
        description="Its samples in the live window. A stored snapshot has none.",
    )
    @staticmethod
    async def series(
        part: StoredPart,
        info: Info,
        signals: list[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> object:
        return await info.context.read(part.cluster, Views.series, part.name, signals, since, until)

    @strawberry.field(
        graphql_type=list[Series],
        description="Up to two hours of its samples, from Prometheus and the service's own store.",
    )
    @staticmethod
    async def past_series(
        part: StoredPart, info: Info, since: Time, until: Time, signals: list[str] | None = None
    ) -> object:
        read = info.context.read
        return await read(part.cluster, Views.past_series, part.name, since, until, signals)


def _by_name(facts: list[FactFilter]) -> dict[str, str]:
    named = {each.name: each.equals for each in facts}
    if len(named) < len(facts):
        raise InputError("`facts` names a property twice, and a part has only one value of it")
    return named


def _about(text: str) -> Any:
    return strawberry.argument(description=text)


@strawberry.type
class SearchHit:
    name: str
    kind: str = strawberry.field(description="A `PartKind`, or `incident`.")
    caption: str
    anomaly_score: float | None


@strawberry.type
class PartQueries:
    @strawberry.field(graphql_type=Part | None, description="By its full name.")
    async def part(self, info: Info, name: str, cluster: Cluster = None) -> object:
        return (await info.context.read(cluster, Views.parts_named, [name])).get(name)

    @strawberry.field(description="Those that pass every filter; by default, in order of name.")
    async def parts(
        self,
        info: Info,
        kind: PartKind | None = None,
        anomalous_only: bool = False,
        first: First = PAGE,
        after: After = None,
        cluster: Cluster = None,
        order_by: Annotated[ReadingName | None, _about("Highest first, unknown last.")] = None,
        ascending: bool = False,
        where: list[ReadingRange] | None = None,
        lacking: Annotated[ReadingName | None, _about("Keeps those where it is unknown.")] = None,
        facts: list[FactFilter] | None = None,
        within: Annotated[str | None, _about("What holds them, or a job that uses them.")] = None,
        allocated: Annotated[bool | None, _about("Whether a job runs on or in them.")] = None,
    ) -> Connection[Part]:
        asked: dict[str, Any] = {"anomalous": anomalous_only, "first": first, "after": after}
        if not (order_by or where or lacking or facts) and within is None and allocated is None:
            # This one reads no more than its page.
            return connection(await info.context.read(cluster, Views.parts, kind=kind, **asked))
        page = await info.context.read(
            cluster,
            Views.parts_where,
            kind,
            order_by=order_by,
            descending=not ascending,
            ranges=[views.Range(each.reading, each.min, each.max) for each in where or ()],
            lacking=lacking,
            facts=_by_name(facts or []),
            within=within,
            allocated=allocated,
            **asked,
        )
        return connection(page)

    @strawberry.field(graphql_type=ReadingFreshness, description="How old the readings are.")
    async def reading_freshness(self, info: Info, cluster: Cluster = None) -> object:
        return await info.context.read(cluster, Views.freshness)

    @strawberry.field(graphql_type=list[Event], description="Of all parts, newest first.")
    async def events(
        self,
        info: Info,
        kind: Annotated[str | None, _about("Such as `xid` or `link_down`.")] = None,
        code: int | None = None,
        since: Time | None = None,
        until: Time | None = None,
        first: First = PAGE,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(
            cluster,
            Views.recent_events,
            kind=kind,
            code=code,
            since=since,
            until=until,
            first=first,
        )

    @strawberry.field(
        graphql_type=list[SearchHit],
        description="By name, UUID, GUID, serial or alias; jobs by title or user; incidents by id.",
    )
    async def search(
        self, info: Info, text: str, first: First = 20, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, Views.search, text, first)
