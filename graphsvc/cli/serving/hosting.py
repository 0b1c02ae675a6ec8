"""What `serve` and `demo` share: the port, the HTTP server, and a clean end on a signal."""

import argparse
import errno
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from graphsvc.model.errors import ConfigError

if TYPE_CHECKING:
    from graphsvc.service.config import Config
    from graphsvc.service.live import LiveService

_LAST_REQUESTS_S = 5


def add_address_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", metavar="ADDRESS", help="default: 127.0.0.1; any other needs a token"
    )
    parser.add_argument("--port", type=int, metavar="N", help="default: 8400; 0 takes a free one")


def at_address(config: "Config", arguments: argparse.Namespace) -> "Config":
    """Refuses an address that needs a token and has none, before anything is started."""
    from graphsvc.api.tokens import Tokens

    if not 0 <= (arguments.port or 0) <= 65_535:
        raise ConfigError("--port must be 0 to 65535")
    given = {
        key: value for key in ("host", "port") if (value := getattr(arguments, key)) is not None
    }
    config = config.model_copy(update={"server": config.server.model_copy(update=given)})
    Tokens(config)
    return config


@contextmanager
def until_signalled() -> Iterator[Callable[[float], None]]:
    """Ctrl-C, SIGTERM and a closed terminal all leave the block, which then cleans up.

    An interrupt inside Neo4j's driver spoils its connection. So once the block has first called
    the `pause` that this gives, a signal waits for the next call. A second Ctrl-C does not wait.
    """
    signals, pauses = 0, False

    def interrupt(number: int, _frame: object) -> None:
        nonlocal signals
        signals += 1
        if number == signal.SIGINT if signals > 1 else not pauses:
            raise KeyboardInterrupt

    def pause(seconds: float) -> None:
        nonlocal pauses
        pauses, end = True, time.monotonic() + seconds
        while not signals and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        if signals:
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = [signal.signal(number, interrupt) for number in numbers]
    try:
        yield pause
    except (KeyboardInterrupt, Exception):
        if not signals:  # a library may have turned the interrupt into an error of its own
            raise
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def bound(host: str, port: int) -> Iterator[socket.socket]:
    """Not yet listening, so clients are refused, and not kept waiting, while Neo4j starts."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with _explaining(host, port):
            listener.bind((host, port))
        yield listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(live: "LiveService", listener: socket.socket) -> Iterator[threading.Thread]:
    """Answers requests on a thread of its own."""
    import uvicorn

    from graphsvc.web.app import create_app

    settings = uvicorn.Config(
        create_app(live),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    server = uvicorn.Server(settings)
    with _explaining(*listener.getsockname()[:2]):
        listener.listen(settings.backlog)
    thread = threading.Thread(target=server.run, args=[[listener.dup()]], name="http", daemon=True)
    try:
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise ConfigError("the HTTP server did not start; the log above says why")
            time.sleep(0.02)
        yield thread
    finally:
        server.should_exit = True
        listener.close()
        thread.join(2 * _LAST_REQUESTS_S)


@contextmanager
def _explaining(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ConfigError(f"port {port} is in use; choose another with --port") from None
        cause = getattr(error, "strerror", error)
        raise ConfigError(f"cannot listen on {host} port {port}: {cause}") from None
