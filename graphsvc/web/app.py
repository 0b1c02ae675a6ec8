"""Joins the web pages to the service's application."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from graphsvc.service.live import LiveService
from graphsvc.web import ask_page, fleet_page, incident_page, login, pages


def add_pages(app: FastAPI, live: LiveService) -> None:
    """The application's access layer must be in place, since the pages ask it who is calling."""
    app.state.live = live
    for module in (pages, incident_page, fleet_page, ask_page, login):
        app.include_router(module.router)
    app.mount("/static", _Assets(directory=Path(__file__).with_name("static")))


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Browsers then check with us, so that an upgrade never mixes old scripts and new pages.
        response.headers["Cache-Control"] = "no-cache"
        return response
