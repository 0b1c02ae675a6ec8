"""Calls into what a Dask worker keeps, from the service or from another worker.

They go straight to the worker, over Dask's own connections, and not by way of the scheduler. Dask's
actors would do but for two things: two that call each other deadlock, and a dead one never says so.
"""

import asyncio
import logging
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from graphsvc import __version__
from graphsvc.model.errors import GraphsvcError
from graphsvc.series.split import ShardLostError

log = logging.getLogger(__name__)

T = TypeVar("T")

_HANDLER = "graphsvc"
_LOOK_EVERY_S = 1.0
_BUSY_S = 60.0  # a process that is busy may take this long to answer at all
_MOST_CALLS = 512  # at once. A call may wait for another worker's, so none must ever queue.


class WorkerLostError(Exception):
    pass


@dataclass
class Resident:
    """What a call finds on a worker: what earlier calls left there, and a way to other workers."""

    call: Callable[[str, Callable[["Resident"], Any]], Any]
    kept: dict[str, Any] = field(default_factory=dict)


def move_in(version: str, dask_worker: Any) -> None:
    """On a worker. Another version might score differently."""
    if version != __version__:
        raise RuntimeError(f"a worker has graphsvc {__version__}, not {version}")
    from distributed.protocol import to_serialize

    threads = ThreadPoolExecutor(_MOST_CALLS, "graphsvc-call")
    resident = Resident(partial(call, dask_worker))

    async def serve(work: bytes) -> dict[str, Any]:
        reply = await asyncio.get_running_loop().run_in_executor(threads, _answer, resident, work)
        return {"reply": to_serialize(reply)}

    dask_worker.handlers.setdefault(_HANDLER, serve)


def call(node: Any, address: str, work: Callable[[Resident], T], connect_s: float = _BUSY_S) -> T:
    """`node` is a Dask client or worker. It waits for as long as the scheduler lists the other."""
    request = _request(node, address, pickle.dumps(work, pickle.HIGHEST_PROTOCOL), connect_s)
    try:
        answer = asyncio.run_coroutine_threadsafe(request, node.loop.asyncio_loop)
        while not wait([answer], _LOOK_EVERY_S).done and node.status != "closed":
            pass
        reply = answer.result(0)
    except Exception as error:
        raise WorkerLostError(" ".join(str(error).split())[:200] or type(error).__name__) from None
    result: T
    result, raised = pickle.loads(reply)
    if raised:
        raise raised
    return result


async def _request(node: Any, address: str, request: bytes, connect_s: float) -> Any:
    from distributed.protocol import to_serialize

    async def send() -> Any:
        node.rpc.reuse(address, await node.rpc.connect(address, connect_s))
        return await getattr(node.rpc(address), _HANDLER)(work=to_serialize(request))

    sent = asyncio.ensure_future(send())
    try:
        while not (await asyncio.wait([sent], timeout=_LOOK_EVERY_S))[0]:
            if address not in await asyncio.wait_for(node.scheduler.ncores(), _BUSY_S):
                raise ConnectionError("it has left the cluster")
        return sent.result()["reply"]
    finally:
        sent.cancel()


def _answer(resident: Resident, work: bytes) -> bytes:
    raised: Exception
    try:
        return pickle.dumps((pickle.loads(work)(resident), None), pickle.HIGHEST_PROTOCOL)
    except ShardLostError as error:
        raised = error
    except GraphsvcError as error:
        raised = GraphsvcError(str(error))
    except Exception as error:
        log.exception("a call of graphsvc failed")
        raised = RuntimeError(f"{type(error).__name__} on a Dask worker; see its log")
    return pickle.dumps((None, raised))
