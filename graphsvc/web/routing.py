"""A route whose errors are pages too."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from graphsvc.model.errors import DatabaseError, GraphsvcError, NotFoundError
from graphsvc.service.remediation import RefusedError
from graphsvc.web.visit import PageVisit

_ERRORS: tuple[tuple[type[GraphsvcError], int, str], ...] = (
    (NotFoundError, 404, "Not found"),
    (DatabaseError, 503, "Neo4j cannot be reached"),
    (RefusedError, 403, "Not allowed"),
    (GraphsvcError, 400, "That cannot be done"),
)


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as invalid:
                first = invalid.errors()[0]
                error = GraphsvcError(f"{first['loc'][-1]}: {first['msg']}")
            except GraphsvcError as raised:
                error = raised
            return error_page(request, error)

        return handle_as_page


def error_page(request: Request, error: GraphsvcError) -> Response:
    status, title = next(row[1:] for row in _ERRORS if isinstance(error, row[0]))
    return PageVisit(request).show("error.html", status, code=status, title=title, cause=str(error))
