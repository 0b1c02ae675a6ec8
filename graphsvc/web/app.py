"""The service's HTTP application: the API, and the pages behind the same access layer."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Scope

from graphsvc.api.app import create_api
from graphsvc.model.errors import NotFoundError
from graphsvc.service.live import LiveService
from graphsvc.web import (
    action_page,
    ask_page,
    fleet_page,
    incident_page,
    login,
    pages,
    part_page,
    quarantine_page,
)
from graphsvc.web.routing import error_page


def create_app(live: LiveService) -> FastAPI:
    """It neither starts nor stops `live`. Raises ConfigError if the tokens will not do."""
    app = create_api(live)
    app.state.live, app.state.answers = live, ask_page.Answers()
    reading = (pages, part_page, fleet_page, quarantine_page)
    for module in (*reading, incident_page, action_page, ask_page, login):
        app.include_router(module.router)
    app.mount("/static", _Assets(directory=Path(__file__).with_name("static")))
    app.exception_handler(404)(_no_such_page)
    return app


async def _no_such_page(request: Request, error: HTTPException) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return await http_exception_handler(request, error)
    return error_page(request, NotFoundError(f"there is no page at {request.url.path}"))


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Browsers then check with us, so that an upgrade never mixes old scripts and new pages.
        response.headers["Cache-Control"] = "no-cache"
        return response
