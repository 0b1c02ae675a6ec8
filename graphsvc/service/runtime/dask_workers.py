"""A Dask distributed cluster, for tasks and for shards. What it fails to do is done here."""

import logging
import pickle
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from graphsvc import __version__
from graphsvc.model.errors import ConfigError, GraphsvcError
from graphsvc.service.runtime import dask_calls
from graphsvc.service.runtime.dask_calls import Resident, WorkerLostError

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_S = 5.0
PATIENCE_S = 120.0  # for one task, once those before it are done
REST_S = 60.0  # after a failure, before the cluster is tried again
_LOOK_EVERY_S = 1.0
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:\w[\w.-]*|\[[0-9a-fA-F:]+\]):(\d{1,5})")


class _ClusterError(Exception):
    """Its text goes on from "the Dask scheduler at ..."."""


def checked_address(text: str) -> str:
    if not ((found := _ADDRESS.fullmatch(text)) and 0 < int(found[1]) < 65_536):
        raise ValueError("must be an address such as tcp://host:8786")
    return text


class Workers:
    """A `Spread`, for any thread. Raises `ConfigError` if the cluster cannot be used at first."""

    def __init__(self, address: str) -> None:
        try:
            self.address = checked_address(address)
            import dask.config
            import distributed
        except ValueError as error:
            raise ConfigError(f"the Dask scheduler {error}") from None
        except ImportError:
            raise ConfigError(
                "a Dask scheduler is set, but graphsvc was installed without its `dask` extra"
            ) from None
        # Tasks carry their data on purpose: the scheduler can then run any of them again.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        # It would log a traceback for each failure that is reported here in one line.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self.trouble: str | None = None  # why the work is being done here
        self._client_type: Any = distributed.Client
        self._client: Any = None
        self._lock = threading.RLock()
        self._next_try = 0.0
        self._at_once = 1
        self._ready: set[str] = set()
        self._refused: dict[str, float] = {}
        try:
            self._connect()
        except _ClusterError as error:
            self.close()
            raise ConfigError(self._in_words(error)) from None

    def __call__(self, tasks: Iterable[Callable[[], T]], /) -> Iterator[T]:
        client = self._usable_client()
        # Only so many are under way, since each is a copy of its data.
        waiting: deque[tuple[Callable[[], T], Any]] = deque()
        for task in tasks:
            waiting.append((task, self._submit(client, task)))
            if len(waiting) > self._at_once:
                yield self._result(client, *waiting.popleft())
        while waiting:
            yield self._result(client, *waiting.popleft())

    def addresses(self) -> list[str]:
        """Of the workers, each ready for `call`. None while the cluster cannot be used."""
        if (client := self._usable_client()) is None:
            return []
        try:
            listed, now = _threads_of(client).keys(), time.monotonic()
            self._refused = {each: at for each, at in self._refused.items() if now < at + REST_S}
            self._ready &= listed
            for address in listed - self._ready - self._refused.keys():
                if refusal := _move_in(client, address):
                    log.warning("the Dask worker %s is not used: %s", address, refusal)
                    self._refused[address] = now
                else:
                    self._ready.add(address)
            if not self._ready:
                raise _ClusterError("has no workers that answer us")
        except _ClusterError as error:
            self._give_up(client, error)
            return []
        return sorted(self._ready)

    def call(self, address: str, work: Callable[[Resident], T]) -> T:
        """Raises `WorkerLostError`."""
        try:
            if (client := self._client) is None:
                raise WorkerLostError("the scheduler is lost")
            return dask_calls.call(client, address, work)
        except WorkerLostError as error:
            log.info("the Dask worker %s does not answer: %s", address, error)
            self._ready = self._ready - {address}  # another worker may start at its address
            raise

    def close(self) -> None:
        with self._lock:
            self._next_try = float("inf")
            self._disconnect()

    def _usable_client(self) -> Any:
        with self._lock:
            if self._client is None and time.monotonic() >= self._next_try:
                try:
                    self._connect()
                    log.info("the Dask cluster is in use again")
                except _ClusterError as error:
                    self._give_up(self._client, error)
            return self._client

    def _connect(self) -> None:
        try:
            self._client = self._client_type(self.address, timeout=CONNECT_S, set_as_default=False)
        except Exception as error:
            raise _ClusterError(f"cannot be reached ({_one_line(error)})") from None
        self._at_once = 2 * sum(_threads_of(self._client).values())
        _wait(self._client, _send(self._client, int))  # shows that a worker can run ours
        self.trouble = None

    def _submit(self, client: Any, task: Callable[[], T]) -> Any:
        if client is not None and client is self._client:
            try:
                return _send(client, task)
            except _ClusterError as error:
                self._give_up(client, error)
        return None

    def _result(self, client: Any, task: Callable[[], T], future: Any) -> T:
        if future is not None and client is self._client:
            try:
                result: T = pickle.loads(_wait(client, future))
                return result
            except _ClusterError as error:
                self._give_up(client, error)
        return task()

    def _give_up(self, client: Any, error: _ClusterError) -> None:
        with self._lock:
            if client is self._client:
                trouble = f"{self._in_words(error)}, so its work is done in this process"
                if trouble != self.trouble:
                    log.warning("%s", trouble)
                self.trouble, self._next_try = trouble, time.monotonic() + REST_S
                self._disconnect()

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):  # it may be past closing in good order
                client.close(timeout=CONNECT_S)

    def _in_words(self, error: _ClusterError) -> str:
        return f"the Dask scheduler at {self.address} {error}"


def _send(client: Any, task: Callable[[], object]) -> Any:
    """As bytes, which Dask neither searches for keys nor hashes."""
    pickled = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
    try:
        return client.submit(_run, __version__, pickled, key=f"graphsvc-{uuid.uuid4().hex}")
    except Exception as error:
        raise _ClusterError(f"cannot be reached ({_one_line(error)})") from None


def _wait(client: Any, future: Any) -> bytes:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            return bytes(future.result(timeout=_LOOK_EVERY_S))
        except TimeoutError:
            _threads_of(client)  # with no worker left, a task would wait for ever
        except CancelledError:
            raise _ClusterError("has dropped a task or the connection") from None
        except GraphsvcError:
            raise
        except Exception as error:
            raise _ClusterError(f"could not run a task ({_one_line(error)})") from None
    raise _ClusterError(f"did not finish a task within {PATIENCE_S:g} s")


def _threads_of(client: Any) -> dict[str, int]:
    try:
        threads = dict(client.nthreads(callback_timeout=PATIENCE_S))
    except Exception as error:
        raise _ClusterError(f"cannot be reached ({_one_line(error)})") from None
    if not threads:
        raise _ClusterError("has no workers")
    return threads


def _move_in(client: Any, worker: str) -> str:
    """Why it cannot hold a shard, if it cannot."""
    try:
        client.run(dask_calls.move_in, __version__, workers=[worker], callback_timeout=PATIENCE_S)
        dask_calls.call(client, worker, bool, CONNECT_S)
    except Exception as error:
        return _one_line(error)
    return ""


def _run(version: str, task: bytes) -> bytes:
    """On a worker. Another version might score differently."""
    if version != __version__:
        raise RuntimeError(f"a worker has graphsvc {__version__}, not {version}")
    return pickle.dumps(pickle.loads(task)(), pickle.HIGHEST_PROTOCOL)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
