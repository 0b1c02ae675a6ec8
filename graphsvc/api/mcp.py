"""The MCP tools at /mcp, behind the access layer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI
from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Receive, Scope, Send

from graphsvc.assistant.answer import Asker
from graphsvc.assistant.mcp.server import mcp_server
from graphsvc.assistant.mcp.tools import Tools
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views

_LARGEST_REQUEST = 1 << 16


class _Endpoint:
    def __init__(self, live: LiveService) -> None:
        self._tools = Tools(
            lambda cluster: Views(live.database, cluster or live.cluster, live), live.config, _asker
        )

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        server = mcp_server(self._tools)
        self._app = server.streamable_http_app(
            # With no sessions, each call is judged by its own token and survives a restart.
            stateless_http=True,
            json_response=True,
            max_request_body_size=_LARGEST_REQUEST,
            # The access layer has checked the host and the origin.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with server.session_manager.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def mcp_routes(live: LiveService) -> APIRouter:
    endpoint = _Endpoint(live)
    router = APIRouter(lifespan=endpoint.lifespan)
    router.add_route("/mcp", endpoint, methods=["POST"])  # type: ignore[arg-type]
    return router


def _asker(context: Context) -> Asker:
    request = context.request_context.request
    assert request is not None
    return Asker(request.state.caller.name, "act" in request.state.caller.rights)
