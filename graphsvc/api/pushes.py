"""The HTTP side of pushes. A 200 means that the body is on disk. `push` unpacks gzip."""

from typing import cast, get_args

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from graphsvc.api.access import refuse
from graphsvc.ingest.collect.pushed import PushKind
from graphsvc.model.errors import BusyError, InputError, LimitError
from graphsvc.service.live import LiveService

# Pushes have threads of their own, so a flood of them cannot starve the reads.
_THREADS = 4


def push_routes(live: LiveService) -> APIRouter:
    router, pushes = APIRouter(), _Pushes(live)
    router.add_api_route("/ingest/{kind}", pushes.take, methods=["POST"])
    return router


def come_back(kind: str | None, cause: str) -> Response:
    # Alertmanager's webhook tries again only after a 5xx.
    return refuse(503 if kind == "alerts" else 429, cause, {"Retry-After": "10"})


class _Pushes:
    def __init__(self, live: LiveService) -> None:
        self._live = live
        self._threads = CapacityLimiter(_THREADS)

    async def take(self, kind: str, request: Request) -> Response:
        if kind not in get_args(PushKind):
            return refuse(404, "pushes go to /ingest/alerts, /ingest/steps or /ingest/agent")
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            return refuse(415, "send the body plain or gzipped", {"Accept-Encoding": "gzip"})
        try:
            push = cast(PushKind, kind), await request.body()
            await to_thread.run_sync(self._live.push, *push, limiter=self._threads)
        except LimitError as error:
            return refuse(413, str(error))
        except InputError as error:
            return refuse(400, str(error))
        except BusyError as error:
            return come_back(kind, str(error))
        except ClientDisconnect:
            return refuse(400, "the body was cut short")
        return JSONResponse({"stored": True})
