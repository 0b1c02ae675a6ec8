"""The HTTP side of pushes. A 200 means that the body is on disk. `push` unpacks gzip."""

from typing import cast, get_args

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from graphsvc.api.access import refuse
from graphsvc.ingest.collect.pushed import PushKind
from graphsvc.ingest.limits import MIB
from graphsvc.model.errors import BusyError, InputError, LimitError
from graphsvc.service.live import LiveService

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
        self._limit = int(live.config.pushes.max_body_mb * MIB)
        self._threads = CapacityLimiter(_THREADS)
        self._bytes_held = 0

    async def take(self, kind: str, request: Request) -> Response:
        if kind not in get_args(PushKind):
            return refuse(404, "pushes go to /ingest/alerts, /ingest/steps or /ingest/agent")
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            return refuse(415, "send the body plain or gzipped", {"Accept-Encoding": "gzip"})
        try:
            await self._keep(cast(PushKind, kind), await self._body(request))
        except LimitError as error:
            return refuse(413, str(error))
        except InputError as error:
            return refuse(400, str(error))
        except BusyError as error:
            # Alertmanager's webhook tries again only after a 5xx.
            return refuse(503 if kind == "alerts" else 429, str(error), _RETRY)
        except ClientDisconnect:
            return refuse(400, "the body was cut short")
        return JSONResponse({"stored": True})

    async def _body(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._limit:
                raise LimitError(f"the body is larger than {self._limit / MIB:g} MB")
        return bytes(body)

    async def _keep(self, kind: PushKind, body: bytes) -> None:
        if self._bytes_held + len(body) > _MOST_BODIES_HELD * self._limit:
            raise BusyError("too many pushes are waiting for the disk")
        self._bytes_held += len(body)
        try:
            await to_thread.run_sync(self._live.push, kind, body, limiter=self._threads)
        finally:
            self._bytes_held -= len(body)
