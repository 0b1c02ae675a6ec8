"""The routes that programs call. `graphsvc.web.app` adds the pages."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from graphsvc.api.access import AccessLayer
from graphsvc.api.graphql_route import GraphqlEndpoint
from graphsvc.api.mcp import mcp_routes
from graphsvc.api.pushes import push_routes
from graphsvc.api.tokens import Tokens
from graphsvc.api.uploads import Uploads
from graphsvc.model import names
from graphsvc.service.live import LiveService


def create_api(live: LiveService) -> FastAPI:
    """It neither starts nor stops `live`. Raises ConfigError if the tokens will not do."""
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="graphsvc", openapi_url=None)
    app.state.tokens = Tokens(live.config)
    app.add_middleware(Uploads, limits=live.config.pushes, not_kept=live.note_not_kept)
    app.add_middleware(AccessLayer, tokens=app.state.tokens)
    app.include_router(_health_routes(live))
    app.include_router(push_routes(live))
    app.include_router(GraphqlEndpoint(live))
    app.include_router(mcp_routes(live))
    return app


def _health_routes(live: LiveService) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    @router.head("/healthz")
    async def alive() -> Response:
        return JSONResponse({"status": "ok"})

    @router.get("/readyz")
    @router.head("/readyz")
    async def ready(request: Request) -> Response:
        reason, caller = live.not_ready(), request.state.caller
        if reason is None:
            return JSONResponse({"status": "ok"})
        # The reason may name the database, and this path is open to all.
        told = {"reason": reason} if caller and "read" in caller.rights else {}
        return JSONResponse({"status": "not ready", **told}, 503)

    @router.get("/admission/{host}")
    async def admission(host: str) -> Response:
        """Every node may ask at once, so it is answered from memory."""
        withheld = live.remediation.withheld
        if withheld is None or live.not_ready():
            return PlainTextResponse("unknown\n", 503)
        reason = withheld.get(names.short_host(host))
        return PlainTextResponse(f"refuse {reason}\n" if reason else "admit\n")

    @router.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(live.registry), media_type=CONTENT_TYPE_LATEST)

    return router
