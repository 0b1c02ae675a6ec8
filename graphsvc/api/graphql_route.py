"""`/graphql`, over HTTP and WebSocket."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from json import JSONDecodeError
from typing import Any

import orjson
from fastapi import WebSocket
from fastapi.responses import PlainTextResponse
from starlette.requests import HTTPConnection
from strawberry.fastapi import GraphQLRouter
from strawberry.types import ExecutionResult

from graphsvc.api.graphql.context import READS_AT_ONCE, Context
from graphsvc.api.graphql.sharing import SharedAnswers
from graphsvc.api.schema import schema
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
        self._shared = SharedAnswers(live.tick_cache)
        readers = ThreadPoolExecutor(_OPERATIONS_AT_ONCE * READS_AT_ONCE, "graphql-read")

        async def context(connection: HTTPConnection) -> Context:
            return Context(live, connection.state.caller, readers)

        super().__init__(
            schema,
            "/graphql",
            graphql_ide=None,  # each of strawberry's loads its scripts from the internet
            context_getter=context,
            max_subscriptions_per_connection=_MOST_SUBSCRIPTIONS,
        )

    async def run(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.scope.get("method") == "GET" and not request.query_params:
            return PlainTextResponse(_USAGE)
        return await super().run(request, *args, **kwargs)

    async def pick_websocket_subprotocol(self, request: WebSocket) -> str | None:
        """The newer one wherever it is offered, since the older carries only subscriptions."""
        offered = request.scope["subprotocols"]
        return next((each for each in self.websocket_subprotocols if each in offered), None)

    def decode_json(self, data: str | bytes) -> object:
        """Strawberry expects no other error than JSON's own, and no other value than an object."""
        decoded = orjson.loads(data)
        if not isinstance(decoded, dict | None):
            raise JSONDecodeError("not an object", "", 0)
        return decoded or {}

    async def execute_single(self, *args: Any, **kwargs: Any) -> ExecutionResult:
        """Building a large result would hold up the server, so each has a loop of its own."""
        execute = super().execute_single
        asked, caller = kwargs["request_data"], kwargs["context"].caller
        key = caller, kwargs["request_adapter"].method, repr(asked.variables), asked.operation_name
        return await self._shared.answer(
            asked.query or "",
            (*key, repr(asked.extensions)),
            lambda: self._operations.submit(lambda: asyncio.run(execute(*args, **kwargs))),
        )
