"""Turns exceptions into GraphQL errors that have a code and show nothing of our insides."""

import logging
import secrets

from graphql import GraphQLError
from strawberry.exceptions import MissingQueryError
from strawberry.schema.exceptions import CannotGetOperationTypeError, InvalidOperationTypeError

from graphsvc.model.errors import (
    BusyError,
    DatabaseError,
    GraphsvcError,
    LimitError,
    NotFoundError,
)

log = logging.getLogger(__name__)

_MOST_ERRORS = 20
_LONGEST_MESSAGE = 1000
_NO_DATABASE = "Neo4j is not answering, so the graph cannot be used now; the service's log says why"


class ForbiddenError(GraphsvcError):
    pass


_QUERY_ERRORS = (
    GraphQLError,
    MissingQueryError,
    CannotGetOperationTypeError,
    InvalidOperationTypeError,
)
_CODES = {
    LimitError: "LIMIT_EXCEEDED",
    NotFoundError: "NOT_FOUND",
    ForbiddenError: "FORBIDDEN",
    BusyError: "UNAVAILABLE",
    GraphsvcError: "BAD_INPUT",
}


def public_errors(errors: list[GraphQLError]) -> list[GraphQLError]:
    return [_public(error) for error in errors[:_MOST_ERRORS]]


def _public(error: GraphQLError) -> GraphQLError:
    cause: Exception = error
    while isinstance(cause, GraphQLError) and cause.original_error:
        cause = cause.original_error
    message, code = error.message, "BAD_QUERY"
    if isinstance(cause, DatabaseError):
        log.warning("%s", cause)
        message, code = _NO_DATABASE, "UNAVAILABLE"
    elif isinstance(cause, GraphsvcError):
        code = next(code for kind, code in _CODES.items() if isinstance(cause, kind))
    elif error.path or not isinstance(cause, _QUERY_ERRORS):
        reference = secrets.token_hex(4)
        log.error("GraphQL error %s at %s", reference, error.path, exc_info=cause)
        message, code = f"internal error; the service's log has it as {reference}", "INTERNAL"
    return GraphQLError(
        message[:_LONGEST_MESSAGE],
        source=error.source,
        positions=error.positions,
        path=error.path,
        extensions={"code": code},
    )
