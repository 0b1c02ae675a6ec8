"""An httpx transport whose time-out is for the whole exchange.

httpx times each read, which an answer that trickles never exceeds. Only its asynchronous client
can be interrupted, so every exchange runs on one event loop in the background.
"""

import asyncio
import io
import ssl
import threading
from collections.abc import Coroutine
from concurrent.futures import CancelledError
from functools import cache
from typing import Any, TypeVar

import httpcore
import httpx

from graphsvc.ingest import limits

T = TypeVar("T")

# Each read costs a turn of the event loop, and a large cluster answers with 500 MB an interval.
httpcore.AsyncHTTP11Connection.READ_NUM_BYTES = 1 << 20


class TooLargeError(httpx.TransportError):
    pass


class BrokenOffError(httpx.RemoteProtocolError):
    pass


class WholeDeadline(httpx.BaseTransport):
    """With `most_bytes=0`, an answer's body is not waited for."""

    def __init__(
        self,
        verify: ssl.SSLContext | bool = True,
        *,
        trust_env: bool = True,
        most_bytes: int = limits.MAX_DOCUMENT_BYTES,
    ) -> None:
        self._client = httpx.AsyncClient(verify=verify, trust_env=trust_env)
        self._most_bytes = most_bytes

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        try:
            return _in_background(self._exchange(request))
        except (RuntimeError, CancelledError) as error:
            raise httpx.ReadError("the client was closed") from error

    def close(self) -> None:
        _in_background(self._client.aclose())

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        was_sent = False

        async def trace(event: str, _: object) -> None:
            nonlocal was_sent
            was_sent |= "send_request" in event

        seconds = request.extensions["timeout"]["read"]
        # The one deadline makes a timer for each read needless.
        request.extensions = {**request.extensions, "trace": trace, "timeout": {}}
        try:
            async with asyncio.timeout(seconds):
                response = await self._client.send(request, stream=True)
                try:
                    body = await self._body(response) if self._most_bytes else b""
                finally:
                    await response.aclose()
        except TimeoutError:
            raise (httpx.ReadTimeout if was_sent else httpx.ConnectTimeout)("timed out") from None
        response.headers.pop("Content-Encoding", None)
        # As an iterator, the body is let go of once it has been read.
        return httpx.Response(response.status_code, headers=response.headers, content=iter([body]))

    async def _body(self, response: httpx.Response) -> bytes:
        body = io.BytesIO()
        try:
            async for chunk in response.aiter_bytes():
                body.write(chunk)
                if body.tell() > self._most_bytes:
                    most = limits.size_text(self._most_bytes)
                    raise TooLargeError(f"answered with more than {most}")
        except httpx.RemoteProtocolError as error:
            raise BrokenOffError("answered only in part: its answer breaks off") from error
        return body.getvalue()


def _in_background(work: Coroutine[Any, Any, T]) -> T:
    with _STARTING:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


_STARTING = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="graphsvc-http", daemon=True).start()
    return loop
