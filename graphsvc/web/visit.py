"""One request for a page: whose it is, which cluster it is about, and how it is answered."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from graphsvc.api.access import COOKIE
from graphsvc.api.tokens import Caller
from graphsvc.model.errors import DatabaseError, NotFoundError
from graphsvc.service.live import LiveService
from graphsvc.service.remediation import Breaker, RefusedError, Remediation
from graphsvc.service.views import Views
from graphsvc.web.links import Links
from graphsvc.web.templating import render

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class PageVisit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.live: LiveService = request.app.state.live
        cluster = request.query_params.get("cluster") or self.live.cluster
        self.views = Views(self.live.database, cluster, self.live)
        self.links = Links(None if self.views.live else cluster)
        self.caller: Caller | None = request.state.caller

    @property
    def may_act(self) -> bool:
        return self.caller is not None and "act" in self.caller.rights

    def actor(self) -> str:
        """The name that a deed is recorded under."""
        if self.caller is None or not self.may_act:
            raise RefusedError("this needs a token with the act right")
        return self.caller.name

    def remediation(self) -> Remediation:
        if self.views.live is None:
            raise RefusedError(f"this service acts only on its own cluster, {self.live.cluster}")
        return self.live.remediation

    @property
    def pulse(self) -> str:
        """Changes when there is a new diagnosis to show."""
        tick = self.live.latest
        return f"{tick and tick.report.at} {self.live.not_ready() is None}"

    def show(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        tick = self.live.latest
        page = render(
            template,
            visit=self,
            links=self.links,
            cluster=self.views.cluster,
            diagnosed=tick.report.at if tick and self.views.live else None,
            trouble=self.live.not_ready() if self.views.live and self.caller else None,
            breaker=self._breaker() if status == 200 else None,
            signed_in=self.caller is not None and COOKIE in self.request.cookies,
            **context,
        )
        return HTMLResponse(page, status, _HEADERS)

    def _breaker(self) -> Breaker | None:
        if self.views.live and self.caller and "read" in self.caller.rights:
            # The page that waits for the first diagnosis needs no database.
            with suppress(DatabaseError, NotFoundError):
                return self.live.remediation.breaker()
        return None


Visit = Annotated[PageVisit, Depends(PageVisit)]


def go_to(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)
