"""What every operation passes through: its right, its limits, and the cleaning of its errors."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from inspect import isawaitable
from typing import Any

from graphql import GraphQLError, GraphQLResolveInfo
from starlette.websockets import WebSocket
from strawberry.extensions import SchemaExtension
from strawberry.types.graphql import OperationType

from graphsvc.api.graphql.context import Context
from graphsvc.api.graphql.errors import ForbiddenError
from graphsvc.api.graphql.query_size import check_shape
from graphsvc.model.errors import GraphsvcError, InputError, LimitError

_MOST_TOKENS = 3000
# A value that is long text counts as one for each so many characters.
_CHARACTERS_A_VALUE = 100
# A field that waits for a read costs far more than one that is at hand, even when batched.
_VALUES_A_READ = 20


class Guards(SchemaExtension):
    _values = 0
    _timer: asyncio.Timeout | None = None

    @property
    def _context(self) -> Context:
        context: Context = self.execution_context.context
        return context

    def on_parse(self) -> Iterator[None]:
        self._limits = self._context.live.config.graphql
        self.execution_context.parse_options["max_tokens"] = _MOST_TOKENS
        yield

    def on_validate(self) -> Iterator[None]:
        try:
            self._admit()
        except GraphsvcError as error:
            # Raised from here, it would never reach a WebSocket's client.
            refusal = GraphQLError(str(error), original_error=error)
            self.execution_context.pre_execution_errors = [refusal]
        yield

    def _admit(self) -> None:
        operation, caller = self.execution_context, self._context.caller
        if operation.operation_type is OperationType.MUTATION and "act" not in caller.rights:
            raise ForbiddenError(f"the token {caller.name} lacks the act right")
        is_subscription = operation.operation_type is OperationType.SUBSCRIPTION
        if is_subscription and not isinstance(self._context.request, WebSocket):
            raise InputError("a subscription needs a WebSocket, at this same address")
        assert operation.graphql_document
        try:
            check_shape(operation.graphql_document, self._limits)
        except RecursionError:
            raise LimitError("the query is nested too deeply") from None

    async def on_execute(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._limits.timeout_s) as self._timer:
                yield
        except TimeoutError:
            self._count(0)
            cause = f"the operation took more than {self._limits.timeout_s:g} s"
            if self.execution_context.operation_type is OperationType.MUTATION:
                cause += ", and may still take effect"
            raise LimitError(cause) from None
        finally:
            self._timer = None
        self._count(0)

    def on_stream_result(self, result: Any) -> Iterator[None]:
        self._values = 0
        yield

    def resolve(  # type: ignore[override]
        self,
        _next: Callable[..., Any],
        root: Any,
        info: GraphQLResolveInfo[Any],
        /,  # a field may have an argument called `root`
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        self._count(1)
        value = _next(root, info, *args, **kwargs)
        if not isawaitable(value):
            return self._counted(value)
        self._values += _VALUES_A_READ - 1
        return self._when_done(value)

    async def _when_done(self, pending: Awaitable[Any]) -> Any:
        return self._counted(await pending)

    def _counted(self, value: Any) -> Any:
        if isinstance(value, list | dict):
            self._count(len(value))
        elif isinstance(value, str):
            self._count(len(value) // _CHARACTERS_A_VALUE)
        return value

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > self._limits.max_values:
            if self._timer and not self._timer.expired():
                self._timer.reschedule(0)  # ends the reads that are still under way
            raise LimitError(
                f"the result would hold more than {self._limits.max_values} values; "
                "ask for smaller pages or fewer fields"
            )
