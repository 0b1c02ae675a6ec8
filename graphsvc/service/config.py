"""The service's one configuration file. `config.toml`, beside this module, is its template."""

import logging
import socket
import tomllib
from collections import Counter
from dataclasses import fields
from datetime import UTC, tzinfo
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)

from graphsvc.actions.settings import ActionSettings
from graphsvc.faults.catalogue import Catalogue
from graphsvc.fleet.settings import FleetSettings
from graphsvc.ingest.collect.settings import (
    Credentials,
    Name,
    Place,
    Seconds,
    Section,
    SourceSettings,
    Url,
)
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import signals_with
from graphsvc.ingest.text import UTF8, decode, encoding_of, encoding_remark
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import ConfigError, GraphsvcError
from graphsvc.service.fault_settings import FaultSettings, site_catalogue
from graphsvc.service.notification_settings import Notification
from graphsvc.service.runtime.dask_workers import checked_address

DAY_S = 86_400.0
_FEWEST_SLOTS, _MOST_SLOTS = 10, 2880
_METRIC_KEYS = [each.name for each in fields(Metric)]
_Positive = Annotated[float, Field(gt=0, le=1e6, strict=True)]
_PLAIN_WORDS = {
    "missing": "is missing",
    "extra_forbidden": "is not a setting; docs/configuration.md lists them",
    "union_tag_not_found": "needs a kind",
    "model_type": "must be a table",
    "dict_type": "must be a table",
}


class Server(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8400, ge=0, le=65_535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    public_url: Url | None = None

    @field_validator("public_url")
    @classmethod
    def _takes_a_path(cls, url: str | None) -> str | None:
        if url and ("?" in url or "#" in url):
            raise ValueError("must be an address such as https://graphsvc.example.org")
        return url

    @property
    def url(self) -> str:
        """Where people's browsers reach the service."""
        host = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        own = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        return (self.public_url or own).rstrip("/")


class Token(Section):
    name: Name
    rights: Annotated[list[Literal["read", "ingest", "act"]], Field(min_length=1)]
    token_file: Place | None = None
    token_env: str = ""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if bool(self.token_file) == bool(self.token_env):
            raise ValueError("set one of token_file and token_env")
        if "act" in self.rights and "read" not in self.rights:
            raise ValueError("the right to act needs the right to read")
        return self


class QueryLimits(Section):
    max_depth: int = Field(default=12, ge=1, le=100, strict=True)
    max_aliases: int = Field(default=30, ge=0, strict=True)
    max_values: int = Field(default=100_000, ge=1, strict=True)
    timeout_s: Seconds = 30


class Retention(Section):
    graph_days: _Positive = 90
    incident_days: _Positive = 365
    host_days: _Positive = 7
    sample_days: _Positive = 7
    series_mb: _Positive = 4096
    steps_mb: _Positive = 1024


class Pushes(Section):
    max_body_mb: _Positive = 32
    max_held_mb: _Positive = 128
    timeout_s: Seconds = 30
    max_waiting_mb: _Positive = 1024
    min_free_mb: float = Field(default=256, ge=0, le=1e9, strict=True)


class LanguageModel(Credentials):
    url: Url
    model: str = Field(min_length=1)
    timeout_s: Seconds = 60
    max_tool_calls: int = Field(default=8, ge=1, le=50, strict=True)


def _metric(given: Any) -> Metric:
    if isinstance(given, Metric):
        return given
    if not isinstance(given, dict):
        raise ValueError("must be a table")
    for key in sorted(given.keys() - _METRIC_KEYS):
        near = get_close_matches(key, _METRIC_KEYS, 1)
        raise ValueError(f"{key} is not a setting" + (f"; is it {near[0]}?" if near else ""))
    if missing := [key for key in ("name", "part", "signal") if key not in given]:
        raise ValueError(f"{missing[0]} is missing")
    try:
        return Metric(**given)
    except ConfigError as error:
        raise ValueError(str(error)) from None


class Config(Section):
    cluster: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")] = "main"
    interval_s: Seconds = 30
    window_s: Seconds = 1800
    timezone: str = "UTC"
    job_labels: tuple[Annotated[str, Field(pattern=r"^[\w./-]+$")], ...] = ()
    dask_scheduler: Annotated[str, AfterValidator(checked_address)] | None = None
    server: Server = Server()
    tokens: list[Token] = []
    graphql: QueryLimits = QueryLimits()
    retention: Retention = Retention()
    pushes: Pushes = Pushes()
    sources: list[SourceSettings] = []
    metrics: list[Annotated[Metric, PlainValidator(_metric)]] = []
    faults: dict[str, FaultSettings] = {}
    notifications: list[Notification] = []
    assistant: LanguageModel | None = None
    fleet: FleetSettings = FleetSettings()
    actions: ActionSettings = ActionSettings()

    @property
    def zone(self) -> tzinfo:
        return parse_timezone(self.timezone) if "timezone" in self.model_fields_set else UTC

    @property
    def catalogue(self) -> Catalogue:
        return site_catalogue(self.faults)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            parse_timezone(name)
        except GraphsvcError as error:
            raise ValueError(str(error)) from None
        return name

    @field_validator("metrics")
    @classmethod
    def _agreeing(cls, metrics: list[Metric]) -> list[Metric]:
        try:
            signals_with(metrics)
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return metrics

    @field_validator("tokens", "sources", "notifications")
    @classmethod
    def _named_once(cls, entries: list[Any]) -> list[Any]:
        for name, count in Counter(each.name for each in entries).items():
            if count > 1:
                raise ValueError(f"the name {name!r} is used {count} times")
        return entries

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if not _FEWEST_SLOTS <= self.window_s / self.interval_s <= _MOST_SLOTS:
            raise ValueError(f"window_s: must be {_FEWEST_SLOTS} to {_MOST_SLOTS} times interval_s")
        return self

    @model_validator(mode="after")
    def _faults_are_declared(self) -> Self:
        site_catalogue(self.faults)
        return self


def load_config(path: Path | str | None = None) -> Config:
    """Paths in the file are relative to its folder."""
    if path is None:
        return Config()
    try:
        data = Path(path).read_bytes()
        if (encoding := encoding_of(data)) != UTF8:
            logging.getLogger(__name__).warning("%s %s", path, encoding_remark(encoding))
        document = tomllib.loads(decode(data, encoding))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from error
    try:
        return Config.model_validate(document, context={"folder": Path(path).absolute().parent})
    except ValidationError as error:
        raise ConfigError(f"{path}: {_first_mistake(error)}") from None


def template() -> str:
    return files("graphsvc.service").joinpath("config.toml").read_text("utf-8")


def _first_mistake(error: ValidationError) -> str:
    # A misspelt key is both unknown and missing, and the first says more.
    mistake = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = list(mistake["loc"])
    if place[:1] == ["sources"]:
        del place[2:3]  # the kind
    key = "".join(f"[{at + 1}]" if isinstance(at, int) else f".{at}" for at in place).lstrip(".")
    cause = _PLAIN_WORDS.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
    if mistake["type"] == "union_tag_invalid":
        key, cause = f"{key}.kind", f"must be one of {mistake['ctx']['expected_tags']}"
    cause = cause.replace("Input should", "must").replace("String should", "must")
    return f"{key}: {cause}" if key else cause
