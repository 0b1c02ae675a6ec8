"""Reads each request's body within a size, a time, and one budget of memory that all share."""

import asyncio
from collections import deque
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphsvc.api.access import PUSHES, refuse
from graphsvc.api.pushes import come_back
from graphsvc.ingest.limits import MIB
from graphsvc.service.config import Pushes

# The server buffers as much for any connection, so a small request is never turned away.
_FREE_BYTES = 64 << 10


class Uploads:
    """`not_kept` is told of each push that goes no further, with its kind and its outcome."""

    def __init__(self, app: ASGIApp, limits: Pushes, not_kept: Callable[[str, str], None]) -> None:
        self._app, self._limits, self._not_kept = app, limits, not_kept
        self._left = int(max(limits.max_held_mb, limits.max_body_mb) * MIB)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        kind = scope["path"].removeprefix(PUSHES) if scope["path"].startswith(PUSHES) else None
        most = MIB if kind is None else int(self._limits.max_body_mb * MIB)
        messages, held = deque[Message](), 0

        async def read() -> Response | None:
            nonlocal held
            stated = Headers(scope=scope).get("content-length", "")
            size, has_more = 0, True
            while has_more and max(size, float(stated) if stated.isdecimal() else 0) <= most:
                messages.append(message := await receive())
                size += len(message.get("body", b""))
                has_more = message.get("more_body", False)
                if (more := max(0, size - _FREE_BYTES) - held) > self._left:
                    return come_back(kind, "too many uploads are under way (pushes.max_held_mb)")
                held, self._left = held + more, self._left - more
            if has_more or size > most:
                return refuse(413, f"the body is larger than {most / MIB:g} MB")
            return None

        async def replay() -> Message:
            return messages.popleft() if messages else await receive()

        try:
            try:
                async with asyncio.timeout(self._limits.timeout_s):
                    refusal = await read()
            except TimeoutError:
                # Senders of pushes try again after a 503, and take any 4xx but 429 as final.
                cause = f"the body did not arrive within {self._limits.timeout_s:g} s"
                refusal = refuse(408 if kind is None else 503, cause, {"Connection": "close"})
            if refusal is None:
                await self._app(scope, replay, send)
                return
        finally:
            messages.clear()
            self._left += held
        if kind:
            self._not_kept(kind, "refused" if refusal.status_code == 413 else "busy")
        await refusal(scope, receive, send)
