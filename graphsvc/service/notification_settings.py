"""The `[[notifications]]` of the configuration: where to send, and what."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from graphsvc.faults.catalogue import BLAME
from graphsvc.ingest.collect.settings import Credentials, Name, Place, Seconds, Section, Url
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names
from graphsvc.model.errors import GraphsvcError
from graphsvc.model.kinds import Blame

Labels = Mapping[str, Sequence[str]]  # an incident may have several hosts, jobs and owners


def _listed(given: Any) -> list[str]:
    values = given if isinstance(given, list) else [given]
    if not values or not all(type(each) in (str, int) and each != "" for each in values):
        raise ValueError("must be a name or a list of names")
    return list(map(str, values))


_Patterns = Annotated[list[str], BeforeValidator(_listed), Field(default_factory=list)]


class Filter(Section):
    cluster: _Patterns
    kind: _Patterns
    blame: _Patterns
    host: _Patterns
    job: _Patterns
    owner: _Patterns

    @field_validator("kind", "blame")
    @classmethod
    def _can_match(cls, patterns: list[str], info: Any) -> list[str]:
        """A misspelt one would page nobody, and nobody would notice."""
        known = sorted(BLAME) if info.field_name == "kind" else get_args(Blame)
        for pattern in patterns:
            if not any(fnmatchcase(each, pattern) for each in known):
                raise ValueError(f"{pattern!r} matches none of {', '.join(known)}")
        return patterns

    @field_validator("host")
    @classmethod
    def _expanded(cls, patterns: list[str]) -> list[str]:
        try:
            hosts = [host for each in patterns for host in expand_hostlist(each)]
        except GraphsvcError as error:
            raise ValueError(str(error)) from None
        return [names.short_host(host.removeprefix("host/")) for host in hosts]

    def hits(self, labels: Labels) -> list[list[bool]]:
        """For each label that the filter names, which of its values match."""
        return [_hits(labels[name], patterns) for name, patterns in self if patterns]


def _hits(values: Sequence[str], patterns: list[str]) -> list[bool]:
    exact, wild = set(patterns), [each for each in patterns if "*" in each or "?" in each]
    return [value in exact or any(fnmatchcase(value, each) for each in wild) for value in values]


class Notification(Credentials):
    name: Name
    kind: Literal["webhook", "slack", "alertmanager", "pagerduty"]
    url: Url | None = None
    url_file: Place | None = None
    url_env: str = ""
    urls: list[Url] = Field(default_factory=list)  # Alertmanager's replicas
    routing_key_file: Place | None = None
    routing_key_env: str = ""
    severity: Literal["critical", "error", "warning", "info"] | None = None
    timeout_s: Seconds = 10
    user_crashes: bool = False
    match: Filter = Filter.model_construct()
    exclude: Filter = Filter.model_construct()

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.urls and self.kind != "alertmanager":
            raise ValueError("urls is for the replicas of an alertmanager; set url")
        addresses = sum(map(bool, (self.url, self.url_file, self.url_env, self.urls)))
        if addresses > 1 or not (addresses or self.kind == "pagerduty"):
            either = ", or else urls" if self.kind == "alertmanager" else ""
            raise ValueError(f"set one of url, url_file and url_env{either}")
        keys = sum(map(bool, (self.routing_key_file, self.routing_key_env)))
        if self.kind == "pagerduty" and keys != 1:
            raise ValueError("set one of routing_key_file and routing_key_env")
        if self.kind != "pagerduty" and keys:
            raise ValueError("a routing key is for the kind pagerduty")
        if self.severity and self.kind not in ("alertmanager", "pagerduty"):
            raise ValueError("severity is for the kinds alertmanager and pagerduty")
        return self

    def wants(self, labels: Labels) -> bool:
        """An excluded job does not hide an incident that harms another job too."""
        is_excluded = any(hits and all(hits) for hits in self.exclude.hits(labels))
        return all(map(any, self.match.hits(labels))) and not is_excluded
