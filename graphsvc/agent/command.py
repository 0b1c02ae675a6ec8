"""The command line of `graphsvc agent` and `graphsvc-agent`."""

import argparse
import logging
import os
import re
import signal
import socket
import sys
from pathlib import Path

import httpx
from prometheus_client import start_http_server

from graphsvc.agent.errors import StartError
from graphsvc.agent.node import Node
from graphsvc.agent.push import Pusher

log = logging.getLogger("graphsvc.agent")


def main() -> int:
    parser = argparse.ArgumentParser(description="Reports this host's GPUs and NICs.")
    add_arguments(parser)
    return run(parser.parse_args())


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
    try:
        _report(arguments)
    except StartError as error:
        print(f"graphsvc: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _report(arguments: argparse.Namespace) -> None:
    _check(arguments)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    node = Node(arguments.name, arguments.sysfs, gpus=not arguments.no_gpus)
    if arguments.once:
        print(node.report()["metrics"], end="")
        node.stopping.set()
        return
    pusher = _pusher(arguments) if arguments.service else None
    host, port = arguments.host, arguments.port
    try:
        server, _ = start_http_server(port, host, node.exposition.registry)
    except (OSError, OverflowError) as error:
        raise StartError(f"cannot listen on {host} port {port}: {error}") from error
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    log.info("serving /metrics on %s port %d", *server.server_address[:2])
    node.run(arguments.interval, pusher)


def _check(arguments: argparse.Namespace) -> None:
    if not 0.1 <= arguments.interval <= 3600:
        raise StartError("--interval must be from 0.1 to 3600 seconds")
    if arguments.buffer < 1:
        raise StartError("--buffer must be at least 1")
    if not arguments.name.strip():
        raise StartError("--name must not be empty")
    if not arguments.sysfs.is_dir():
        raise StartError(f"{arguments.sysfs}: no such folder")


def _pusher(arguments: argparse.Namespace) -> Pusher:
    try:
        url = httpx.URL(arguments.service)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise StartError("--service must be an address such as http://graphsvc:8400")
    return Pusher(arguments.service, _token(arguments.token_file), arguments.buffer)


def _token(file: Path | None) -> str:
    if file is None:
        token = os.environ.get("GRAPHSVC_TOKEN", "").strip()
    else:
        try:
            token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise StartError(f"{file}: {error.strerror}") from error
    # An HTTP library would refuse it later, and quote it in the error.
    if (file or token) and not re.fullmatch(r"[!-~]+", token):
        raise StartError(f"{file or 'GRAPHSVC_TOKEN'} must hold one word of printable ASCII")
    return token
