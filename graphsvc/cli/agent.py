"""`graphsvc agent`."""

import argparse
import logging
import os
import re
import signal
import socket
import sys
from pathlib import Path

import httpx

from graphsvc.agent.endpoint import Endpoint
from graphsvc.agent.node import Node
from graphsvc.agent.push import Pusher
from graphsvc.model.errors import ConfigError, InputError

log = logging.getLogger("graphsvc.agent")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--service",
        metavar="URL",
        default=os.environ.get("GRAPHSVC_SERVICE"),
        help="push to this service (default: GRAPHSVC_SERVICE; else only serve /metrics)",
    )
    add("--token-file", type=Path, metavar="FILE", help="the token (default: GRAPHSVC_TOKEN)")
    add("--name", default=socket.gethostname(), help="this host, as the scheduler calls it")
    add("--interval", type=float, default=15, metavar="SECONDS", help="default: %(default)s")
    add("--buffer", type=int, default=240, metavar="N", help="reports kept (default: %(default)s)")
    add("--host", default="127.0.0.1", metavar="ADDR", help="of /metrics (default: %(default)s)")
    add("--port", type=int, default=8401, metavar="N", help="of /metrics (default: %(default)s)")
    add("--sysfs", type=Path, default=Path("/sys"), metavar="DIR", help="default: %(default)s")
    add("--no-gpus", action="store_true", help="report only the NICs")
    add("--once", action="store_true", help="print the metrics once, and exit")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    node = Node(arguments.name, arguments.sysfs, gpus=not arguments.no_gpus)
    if arguments.once:
        print(node.report()["metrics"], end="")
        node.stopping.set()
        return 0
    pusher = _pusher(arguments) if arguments.service else None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Endpoint(arguments.host, arguments.port) as endpoint:
        log.info("serving /metrics on %s port %d", *endpoint.server_address[:2])
        node.run(arguments.interval, endpoint, pusher)
    return 0


def _check(arguments: argparse.Namespace) -> None:
    if not 0.1 <= arguments.interval <= 3600:
        raise ConfigError("--interval must be from 0.1 to 3600 seconds")
    if arguments.buffer < 1:
        raise ConfigError("--buffer must be at least 1")
    if not arguments.name.strip():
        raise ConfigError("--name must not be empty")
    if not arguments.sysfs.is_dir():
        raise InputError("no such folder", str(arguments.sysfs))


def _pusher(arguments: argparse.Namespace) -> Pusher:
    try:
        url = httpx.URL(arguments.service)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError("--service must be an address such as http://graphsvc:8400")
    return Pusher(arguments.service, _token(arguments.token_file), arguments.buffer)


def _token(file: Path | None) -> str:
    if file is None:
        token = os.environ.get("GRAPHSVC_TOKEN", "").strip()
    else:
        try:
            token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise InputError(error.strerror or "cannot be read", str(file)) from error
    # An HTTP library would refuse it later, and quote it in the error.
    if (file or token) and not re.fullmatch(r"[!-~]+", token):
        raise ConfigError(f"{file or 'GRAPHSVC_TOKEN'} must hold one word of printable ASCII")
    return token
