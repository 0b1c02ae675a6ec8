"""The live cluster's incidents, as they change."""

import asyncio
from collections.abc import AsyncGenerator
from typing import get_args

import strawberry

from graphsvc.api.graphql.context import Info
from graphsvc.api.types.incidents import Incident
from graphsvc.api.types.scalars import enum_of
from graphsvc.incidents import story
from graphsvc.model import report
from graphsvc.model.errors import BusyError
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import StoredIncident, Views

_MOST_WAITING = 1000

Transition = enum_of(
    "Transition",
    ("already_open", *get_args(story.Transition)),
    "`revised` is a new root or kind for the same harm. `judged` is a person's word on it.",
)


@strawberry.type
class IncidentChange:
    transition: str = strawberry.field(graphql_type=Transition)
    incident: StoredIncident = strawberry.field(graphql_type=Incident)


@strawberry.type
class IncidentSubscriptions:
    @strawberry.subscription(
        description="What the live diagnosis does to incidents. With `includeOpen`, those open "
        "now come first, so a client that connects again misses none."
    )
    async def incident_changed(
        self, info: Info, job: str | None = None, include_open: bool = False
    ) -> AsyncGenerator[IncidentChange, None]:
        context, loop = info.context, asyncio.get_running_loop()
        waiting: asyncio.Queue[tuple[str, str]] = asyncio.Queue()

        def heard(transition: story.Transition, incident: report.Incident) -> None:
            if (job is None or job in incident.jobs) and waiting.qsize() <= _MOST_WAITING:
                loop.call_soon_threadsafe(waiting.put_nowait, (transition, incident.id))

        stop_listening = context.live.listen(heard)
        try:
            if include_open:
                page = await context.read(
                    None, Views.incidents, status="open", job=job, first=LARGEST_PAGE
                )
                for each in page.items:
                    yield IncidentChange(transition="already_open", incident=each)
            while waiting.qsize() < _MOST_WAITING:
                transition, incident_id = await waiting.get()
                incident = await context.read(None, Views.incident, incident_id)
                yield IncidentChange(transition=transition, incident=incident)
            raise BusyError("this subscriber fell too far behind; subscribe again")
        finally:
            stop_listening()
