"""Servers that end with the test, even if the test is killed."""

import ipaddress
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil


def free_ports(count):
    with ExitStack() as sockets:
        servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [sockets.enter_context(each).getsockname()[1] for each in servers]


def eventually(condition, what, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Daemons:
    """They share a folder with a short path, as sockets need, which other users can read."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="graphsvc-"))
        self.folder.chmod(0o755)
        self._started = {}
        return self

    def __exit__(self, *_):
        for process in reversed(self._started.values()):
            with suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, name, words, environment=None, *, as_nobody=False):
        assert shutil.which(words[0]), f"{words[0]} is not on PATH"
        user = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"] if as_nobody else []
        with (self.folder / f"{name}.log").open("w") as log:
            self._started[name] = psutil.Popen(
                ["setpriv", *user, "--pdeathsig=KILL", *words],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_for(self, condition, what):
        """Fails at once, with its log, if a server dies or listens beyond loopback."""

        def ready():
            met = condition()
            for name, process in self._started.items():
                log = self.folder / f"{name}.log"
                assert process.poll() is None, f"{name} stopped: {log.read_text()[-2000:]}"
                for each in process.net_connections():
                    if each.status == psutil.CONN_LISTEN:
                        assert is_loopback(each.laddr.ip), f"{name} listens on {each.laddr.ip}"
            return met

        return eventually(ready, what)


def is_loopback(host):
    found = socket.getaddrinfo(host, None)
    return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)
