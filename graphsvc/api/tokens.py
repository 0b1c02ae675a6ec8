"""Who may call, and with which rights."""

import hashlib
import logging
import os
import time
from dataclasses import dataclass
from ipaddress import ip_address

from graphsvc.ingest.collect.settings import read_secret
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import Config, Token

log = logging.getLogger(__name__)

ALL_RIGHTS = frozenset({"read", "ingest", "act"})
_VARIABLE = "GRAPHSVC_TOKEN"
_REREAD_S = 5.0


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    rights: frozenset[str]


class Tokens:
    """Raises ConfigError if a token cannot be read, or the address needs one and there is none."""

    def __init__(self, config: Config) -> None:
        self._entries = list(config.tokens)
        if os.environ.get(_VARIABLE, "").strip():
            admin = {"name": "admin", "rights": list(ALL_RIGHTS), "token_env": _VARIABLE}
            self._entries.append(Token.model_validate(admin))
        self.required = bool(self._entries)
        if not self.required and not is_loopback(config.server.host):
            raise ConfigError(
                f"{config.server.host or 'every address'} can be reached from other machines, so "
                f"it needs a token: set {_VARIABLE}, or add [[tokens]] to the config"
            )
        self._callers, problems = self._read()
        if problems:
            raise ConfigError(problems[0])
        self._read_at = time.monotonic()

    def caller(self, token: str) -> Caller | None:
        """None if the token is not one of ours."""
        if not self.required:
            return Caller("local", ALL_RIGHTS)
        if time.monotonic() - self._read_at > _REREAD_S:
            self._read_at = time.monotonic()
            self._callers, problems = self._read()
            for problem in problems:
                log.warning("%s", problem)
        return self._callers.get(_digest(token))

    def _read(self) -> tuple[dict[bytes, Caller], list[str]]:
        callers: dict[bytes, Caller] = {}
        problems = []
        for entry in self._entries:
            try:
                digest = _digest(read_secret(entry.token_file, entry.token_env))
            except ConfigError as error:
                problems.append(f"token {entry.name}: {error}")
                continue
            first = callers.setdefault(
                digest, caller := Caller(entry.name, frozenset(entry.rights))
            )
            if first is not caller:
                problems.append(f"tokens {first.name} and {entry.name} have the same secret")
        return callers, problems


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _digest(token: str) -> bytes:
    """Looking up a digest takes a time that says nothing about the secret."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
