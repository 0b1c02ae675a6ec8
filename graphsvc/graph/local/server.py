"""Starts, shares and stops the Neo4j that keeps its store in one folder."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphsvc.graph.address import Address
from graphsvc.graph.local import settings
from graphsvc.graph.local.java import java_command
from graphsvc.graph.local.state import KEEPER, STARTED, State
from graphsvc.model.errors import DatabaseError

_START_SECONDS = 600
_PORT_TRIES = 3
_PORT_TAKEN = "already in use"


class LocalServer:
    """A `brief` one starts and answers sooner, but is slower at long work."""

    def __init__(self, home: Path, *, brief: bool = False) -> None:
        self._is_brief = brief
        self.folder = home.resolve() / "neo4j"
        self.state = State(self.folder)
        with self.explaining_os_errors():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename or self.folder
            raise DatabaseError(f"the local Neo4j cannot use {place}: {error.strerror}") from error

    @contextmanager
    def held(self) -> Iterator[None]:
        """Begins the start-up if need be. The last holder to leave stops an unpinned server."""
        with self.explaining_os_errors(), self.state.control():
            if not self.state.process():  # A pin ends with the server that it was put on.
                self.state.pin.unlink(missing_ok=True)
        try:
            with self.state.lease():
                self.launch()
                yield
        finally:
            if self.folder.exists():
                self.state.stop_if_unwanted()

    def launch(self, *, same_ports: bool = False) -> bool:
        """Returns at once, and says whether it had to start the server."""
        with self.explaining_os_errors(), self.state.control() as control:
            if self.state.process():
                return False
            settings.ensure_password(self.folder)
            command = [
                *java_command(settings.heap_size(), brief=self._is_brief),
                "org.neo4j.server.CommunityEntryPoint",
                self.state.home_argument,
                f"--config-dir={self.folder / 'conf'}",
                "--console-mode",
            ]
            settings.write_configuration(self.folder, self._ports(same_ports))
            self._spawn(command, control.fileno())
        return True

    def _ports(self, same: bool) -> settings.Ports:
        previous = settings.saved_ports(self.folder)
        if not (same and previous):
            return settings.choose_ports(previous)
        for port in previous:
            if not settings.is_free(port):
                raise DatabaseError(f"the local Neo4j cannot restart: its port {port} is in use")
        return previous

    def _spawn(self, command: list[str], control: int) -> None:
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        with self.state.log.open("wb") as log:
            # The keeper inherits the control lock and holds it until the pid file is written.
            # In a session of its own, it does not get this terminal's Ctrl-C.
            process = subprocess.Popen(
                [sys.executable, "-m", KEEPER, str(self.folder), str(control), *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": search_path},
                pass_fds=[control],
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()

    def wait(self, *, same_ports: bool = False) -> Address:
        """Reads the log rather than probe a port, which might be another server's."""
        deadline = time.monotonic() + _START_SECONDS
        tries_left = _PORT_TRIES
        while time.monotonic() < deadline:
            with self.explaining_os_errors(), self.state.control():
                alive = self.state.process() is not None
                log = self.state.log.read_text(encoding="utf-8", errors="replace")
                if alive and STARTED in log and (address := self.address()):
                    return address
            if not alive:
                tries_left -= 1
                if _PORT_TAKEN not in log or not tries_left:
                    raise DatabaseError(
                        f"the local Neo4j did not start: {last_cause(log)} (see {self.state.log})"
                    )
                self.launch(same_ports=same_ports)
            time.sleep(0.03)
        raise DatabaseError(
            f"the local Neo4j did not start in {_START_SECONDS} s (see {self.state.log})"
        )

    def has_started(self) -> bool:
        with self.explaining_os_errors():
            return self.state.has_started()

    def address(self) -> Address | None:
        """None unless the server is running."""
        ports = settings.saved_ports(self.folder)
        if not (ports and self.state.process()):
            return None
        with self.explaining_os_errors():
            password = settings.read_password(self.folder)
        return Address(
            f"bolt://127.0.0.1:{ports.bolt}",
            password=password,
            browser=f"http://127.0.0.1:{ports.http}/browser/",
        )

    def pin(self) -> None:
        with self.explaining_os_errors(), self.state.control():
            self.state.pin.touch()

    def unpin(self) -> None:
        """Stops the server too, unless a command is using it."""
        with self.explaining_os_errors():
            self.state.pin.unlink(missing_ok=True)
            self.state.stop_if_unwanted()


def last_cause(log: str) -> str:
    """Java puts the root cause last."""
    lines = [line for line in log.splitlines() if line.strip() and not line[0].isspace()]
    causes = [line for line in lines if line.startswith("Caused by:")]
    errors = [line for line in lines if " ERROR " in line]
    return (causes or errors or lines or ["it left no message"])[-1].removeprefix("Caused by: ")
