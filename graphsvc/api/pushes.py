"""The HTTP side of pushes. A 200 means that the body is on disk."""

import gzip
import io
import zlib
from typing import Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from graphsvc.api.access import refuse
from graphsvc.api.bodies import MEGABYTE, read_body
from graphsvc.model.errors import BusyError, InputError, LimitError
from graphsvc.service.live import LiveService

_Kind = Literal["alerts", "steps", "agent"]
_KINDS: tuple[_Kind, ...] = ("alerts", "steps", "agent")
_GZIP = b"\x1f\x8b"
_RETRY = {"Retry-After": "10"}
# Pushes have threads of their own, so a flood of them cannot starve the reads.
_THREADS = 4
_MOST_BODIES_HELD = 8  # of the largest size


def push_routes(live: LiveService) -> APIRouter:
    router, pushes = APIRouter(), _Pushes(live)
    router.add_api_route("/ingest/{kind}", pushes.take, methods=["POST"])
    return router


class _Pushes:
    def __init__(self, live: LiveService) -> None:
        self._live = live
        self._limit = int(live.config.pushes.max_body_mb * MEGABYTE)
        self._threads = CapacityLimiter(_THREADS)
        self._bytes_held = 0

    async def take(self, kind: str, request: Request) -> Response:
        if kind not in _KINDS:
            return refuse(404, "pushes go to /ingest/alerts, /ingest/steps or /ingest/agent")
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            return refuse(415, "send the body plain or gzipped", {"Accept-Encoding": "gzip"})
        try:
            await self._keep(kind, await read_body(request, self._limit))
        except LimitError as error:
            return refuse(413, str(error))
        except InputError as error:
            return refuse(400, str(error))
        except BusyError as error:
            return refuse(429, str(error), _RETRY)
        except ClientDisconnect:
            return refuse(400, "the body was cut short")
        return JSONResponse({"stored": True})

    async def _keep(self, kind: _Kind, body: bytes) -> None:
        if self._bytes_held + len(body) > _MOST_BODIES_HELD * self._limit:
            raise BusyError("too many pushes are waiting for the disk")
        self._bytes_held += len(body)
        try:
            await to_thread.run_sync(
                lambda: self._live.push(kind, self._unpacked(body)), limiter=self._threads
            )
        finally:
            self._bytes_held -= len(body)

    def _unpacked(self, body: bytes) -> bytes:
        if not body.startswith(_GZIP):
            return body
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(body)) as packed:
                body = packed.read(self._limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"the body is not whole gzip: {error}") from error
        if len(body) > self._limit:
            raise LimitError(f"unpacked, the body is larger than {self._limit / MEGABYTE:g} MB")
        return body
