"""Who runs and who uses a local server. The kernel holds the locks, so none outlives its owner."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from weakref import WeakSet

import psutil

KEEPER = "graphsvc.graph.local.keeper"
STARTED = " Started.\n"
_STOP_SECONDS = 60
_open_locks: WeakSet[IO[bytes]] = WeakSet()


def _close_inherited_locks() -> None:
    """A forked worker that outlived its command would otherwise keep the server up."""
    for lock in list(_open_locks):
        lock.close()


os.register_at_fork(after_in_child=_close_inherited_locks)


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pid_file = folder / "server.pid"
        self.pin = folder / "pinned"
        self.log = folder / "server.log"
        self.home_argument = f"--home-dir={folder}"

    @contextmanager
    def _locked(self, name: str, mode: int) -> Iterator[IO[bytes]]:
        with (self.folder / name).open("a+b") as lock:
            _open_locks.add(lock)
            fcntl.flock(lock, mode)
            yield lock

    @contextmanager
    def control(self) -> Iterator[IO[bytes]]:
        """Held to start, stop or pin the server."""
        with self._locked("control.lock", fcntl.LOCK_EX) as lock:
            yield lock

    @contextmanager
    def lease(self) -> Iterator[None]:
        """Held by each command for as long as it needs the server."""
        with self._locked("users.lock", fcntl.LOCK_SH):
            yield

    def in_use(self) -> bool:
        try:
            with self._locked("users.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def process(self) -> psutil.Process | None:
        """The server, unless the pid file is stale or its number now belongs to another program."""
        try:
            process = psutil.Process(int(self.pid_file.read_text()))
            return process if self.home_argument in process.cmdline() else None
        except (OSError, ValueError, OverflowError, psutil.Error):
            return None

    def has_started(self) -> bool:
        return STARTED.encode() in self.log.read_bytes()

    def stop_if_unwanted(self) -> None:
        with self.control():
            if not self.pin.exists() and not self.in_use() and (process := self.process()):
                _stop(process)


def _stop(server: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        parent = server.parent()
        server.terminate()
        if not _ends(server, _STOP_SECONDS):
            server.kill()
            _ends(server, _STOP_SECONDS)
        if parent and parent.pid != os.getpid() and KEEPER in parent.cmdline():
            _ends(parent, 5)


def _ends(process: psutil.Process, seconds: float) -> bool:
    """A zombie has ended: a container may have no init that reaps it."""
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True
