"""`graphsvc db start|stop|status`."""

import argparse
import json

from graphsvc.graph.connection import connect, home, own_server, verified
from graphsvc.graph.database import Address
from graphsvc.graph.local.server import LocalServer
from graphsvc.model.errors import ConfigError, DatabaseError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("start", "stop", "status"),
        help="start keeps the local Neo4j running between commands, until stop",
    )
    parser.add_argument("--json", action="store_true", help="print the status as JSON")


def run(arguments: argparse.Namespace) -> int:
    if own := own_server():
        if arguments.action != "status":
            raise ConfigError(
                "GRAPHSVC_NEO4J_URI is set, so no local Neo4j is used: unset it first"
            )
        running = _answers(own)
        _show(
            own,
            running,
            f"Your own Neo4j {'answers' if running else 'does not answer'}.",
            arguments,
        )
        return 0
    server = LocalServer(home())
    if arguments.action == "start":
        with connect():
            server.pin()
    elif arguments.action == "stop":
        server.unpin()
    address = server.address()
    _show(address, address is not None, _summary(server, address), arguments)
    return 0


def _answers(address: Address) -> bool:
    try:
        with verified(address):
            return True
    except DatabaseError:
        return False


def _summary(server: LocalServer, address: Address | None) -> str:
    if address is None:
        return f"The local Neo4j is stopped. Its data is in {server.folder}."
    if server.state.pin.exists():
        return "The local Neo4j runs until `graphsvc db stop`."
    return "The local Neo4j is in use, and stops when the last command that uses it ends."


def _show(
    address: Address | None, running: bool, summary: str, arguments: argparse.Namespace
) -> None:
    details = {key: getattr(address, key, None) for key in ("uri", "user", "password", "browser")}
    if arguments.json:
        print(json.dumps({"running": running, **details}))
        return
    print(summary)
    if own_server():
        details["password"] = "as in GRAPHSVC_NEO4J_PASSWORD"
    if address:
        for key, value in details.items():
            print(f"  {key:<9}{value}")
