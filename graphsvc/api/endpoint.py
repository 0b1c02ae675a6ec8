"""`/graphql`, over HTTP and WebSocket."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import HTTPConnection
from strawberry.fastapi import GraphQLRouter
from strawberry.types import ExecutionResult

from graphsvc.api.access import refuse
from graphsvc.api.bodies import MEGABYTE, read_body
from graphsvc.api.context import READS_AT_ONCE, Context
from graphsvc.api.schema import schema
from graphsvc.model.errors import LimitError
from graphsvc.service.live import LiveService

_OPERATIONS_AT_ONCE = 16
_MOST_SUBSCRIPTIONS = 10  # on one WebSocket
_USAGE = """This is graphsvc's GraphQL API. POST a query to it, as JSON:

  {"query": "{ overview { incidents { summary root action } blindSpots } }"}

Any GraphQL client can read the schema from this address.
"""


class GraphqlEndpoint(GraphQLRouter[Context, None]):
    def __init__(self, live: LiveService) -> None:
        self._operations = ThreadPoolExecutor(_OPERATIONS_AT_ONCE, "graphql")
        readers = ThreadPoolExecutor(_OPERATIONS_AT_ONCE * READS_AT_ONCE, "graphql-read")

        async def context(connection: HTTPConnection) -> Context:
            return Context(live, connection.state.caller, readers)

        super().__init__(
            schema,
            "/graphql",
            graphql_ide=None,  # each of strawberry's loads its scripts from the internet
            context_getter=context,  # type: ignore[arg-type]
            max_subscriptions_per_connection=_MOST_SUBSCRIPTIONS,
        )

    async def run(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(request, Request):
            return await self._over_http(request, *args, **kwargs)
        return await super().run(request, *args, **kwargs)

    async def _over_http(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if request.method == "GET" and not request.query_params:
            return PlainTextResponse(_USAGE)
        try:
            body = await read_body(request, MEGABYTE)
        except LimitError as error:
            return refuse(413, str(error))

        async def replay() -> dict[str, Any]:
            return {"type": "http.request", "body": body}

        return await super().run(Request(request.scope, replay), *args, **kwargs)

    async def execute_single(self, *args: Any, **kwargs: Any) -> ExecutionResult:
        """Building a large result would hold up the server, so each has a loop of its own."""
        execute = super().execute_single
        return await asyncio.wrap_future(
            self._operations.submit(lambda: asyncio.run(execute(*args, **kwargs)))
        )
