"""What the local server reads as it starts: its configuration, ports and password."""

import hashlib
import json
import os
import random
import re
import secrets
import socket
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from graphsvc.model.errors import ConfigError, DatabaseError

# Below the ports that the kernel gives to outgoing connections.
_PORT_RANGE = range(20000, 32000)
_PORT_VARIABLES = ("GRAPHSVC_NEO4J_BOLT_PORT", "GRAPHSVC_NEO4J_HTTP_PORT")
_HASH_ROUNDS = 1024


class Ports(NamedTuple):
    bolt: int
    http: int


def heap_size() -> str:
    return _size("GRAPHSVC_NEO4J_HEAP", "1536m")


def _size(variable: str, default: str) -> str:
    size = os.environ.get(variable) or default
    if not re.fullmatch(r"[1-9][0-9]*[mMgG]", size):
        raise ConfigError(f"{variable} is {size!r}; give a size such as 512m or 2g")
    return size


def saved_ports(folder: Path) -> Ports | None:
    try:
        text = (folder / "conf" / "neo4j.conf").read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None
    found = re.findall(r"^server\.\w+\.listen_address=127\.0\.0\.1:(\d+)$", text, re.MULTILINE)
    return Ports(*map(int, found)) if len(found) == 2 else None


def choose_ports(previous: Ports | None) -> Ports:
    """Those that the user asks for; else the previous ones, so that links last; else any."""
    chosen: list[int] = []
    for variable, before in zip(_PORT_VARIABLES, previous or (None, None), strict=True):
        candidates = ([before] if before else []) + random.sample(_PORT_RANGE, 200)
        free = (port for port in candidates if port not in chosen and is_free(port))
        port = _requested_port(variable) or next(free, None)
        if port is None:
            raise DatabaseError("the local Neo4j cannot listen on any port of 127.0.0.1")
        chosen.append(port)
    return Ports(*chosen)


def _requested_port(variable: str) -> int | None:
    text = os.environ.get(variable)
    if not text:
        return None
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise ConfigError(f"{variable} is {text!r}; give a port from 1 to 65535")
    if not is_free(int(text)):
        raise DatabaseError(f"port {text}, which {variable} asks for, is in use")
    return int(text)


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def write_configuration(folder: Path, ports: Ports) -> None:
    style = json.loads(files("graphsvc.cypher").joinpath("explore/style.json").read_bytes())
    bolt, http = (f"127.0.0.1:{port}" for port in ports)
    settings = {
        "server.default_listen_address": "127.0.0.1",
        "server.bolt.listen_address": bolt,
        "server.bolt.advertised_address": bolt,
        "server.http.listen_address": http,
        "server.http.advertised_address": http,
        "server.memory.pagecache.size": _size("GRAPHSVC_NEO4J_PAGECACHE", "512m"),
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        "server.bolt.telemetry.enabled": "false",
        "dbms.security.allow_csv_import_from_file_urls": "false",
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "256M size",
        # Otherwise stopping takes ten seconds.
        "internal.dbms.bolt.netty_server_shutdown_quiet_period": "0",
        # Otherwise Browser asks outside hosts for scripts and fonts.
        "dbms.security.http_static_content_security_policy_header": (
            "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
            f"frame-ancestors 'none'; connect-src 'self' ws://{bolt} ws://localhost:{ports.bolt}"
        ),
        "browser.post_connect_cmd": f"style {json.dumps(style, separators=(',', ':'))}",
    }
    text = "".join(f"{key}={value}\n" for key, value in settings.items())
    _write_private(folder / "conf" / "neo4j.conf", text)


def read_password(folder: Path) -> str:
    return (folder / "password").read_text(encoding="utf-8").strip()


def ensure_password(folder: Path) -> None:
    if (folder / "password").exists():
        return
    if (folder / "data" / "databases" / "system").exists():
        raise DatabaseError(
            f"{folder / 'password'} is gone: put it back, or back the store up and restore it "
            "into a new GRAPHSVC_HOME"
        )
    password = secrets.token_hex(16)
    # This is the file that `neo4j-admin dbms set-initial-password` writes, without its JVM start.
    salt = secrets.token_bytes(32)
    digest = salt + password.encode()
    for _ in range(_HASH_ROUNDS):
        digest = hashlib.sha256(digest).digest()
    credential = f"neo4j:SHA-256,{digest.hex()},{salt.hex()},{_HASH_ROUNDS}:\n"
    _write_private(folder / "data" / "dbms" / "auth.ini", credential)
    _write_private(folder / "password", password + "\n")


def _write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
