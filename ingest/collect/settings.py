"""The `[[sources]]` of the configuration, and what every section of it shares."""

import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from graphsvc.model.errors import ConfigError


def _beside_the_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / os.path.expanduser(path)  # noqa: PTH111 - this one never raises


def checked_url(text: str) -> str:
    """The message never quotes the address, which may hold a secret."""
    try:
        parts = urlsplit(text)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or re.search(r"[\x00-\x20]", text):
        raise ValueError("must be an address such as http://host:9090")
    if "@" in parts.netloc:
        raise ValueError("must not hold a password; set user, and token_file or token_env")
    return text


Place = Annotated[Path, AfterValidator(_beside_the_config)]
Url = Annotated[str, AfterValidator(checked_url)]
Seconds = Annotated[float, Field(gt=0, le=366 * 86_400, strict=True)]
Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
MetricName = Annotated[str, Field(pattern=r"^[\w:.]*$")]
Words = Annotated[list[str], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


def read_secret(file: Path | None, variable: str) -> str:
    """Read at each use, since tokens rotate. Gives "" if neither is set."""
    if not (file or variable):
        return ""
    try:
        text = file.read_text("utf-8-sig", "replace") if file else os.environ.get(variable, "")
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from error
    # An HTTP library would refuse it later, and quote it in the error.
    if not re.fullmatch(r"[ -~]+", text.strip()):
        raise ConfigError(f"{file or variable} must hold one line of printable ASCII")
    return text.strip()


class Tls(Section):
    ca_file: Place | None = None
    cert_file: Place | None = None  # a client certificate
    key_file: Place | None = None

    @model_validator(mode="after")
    def _key_has_its_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    def tls_context(self) -> ssl.SSLContext:
        file = self.ca_file
        try:
            context = ssl.create_default_context(cafile=file)
            if file := self.cert_file:
                # An empty password, since OpenSSL would ask the terminal for one.
                context.load_cert_chain(file, self.key_file, password="")
        except OSError as error:
            raise ConfigError(f"{file}: {error.strerror}") from error
        if self.ca_file:
            # Python 3.13 refuses an authority without a key identifier, as older EKS clusters have.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


class Credentials(Tls):
    user: str = ""  # with a user, the token is the password
    token_file: Place | None = None
    token_env: str = ""
    headers: dict[Name, Annotated[str, Field(pattern=r"^[!-~][ -~]*$")]] = {}

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.token_file and self.token_env:
            raise ValueError("set token_file or token_env, not both")
        return self

    def token(self) -> str:
        return read_secret(self.token_file, self.token_env)


class _Source(Section):
    name: Name
    interval_s: Seconds = 30
    timeout_s: Seconds = 20


class ApiSource(_Source, Credentials):
    """Paths are added to its address, so what follows a `?` there goes with every request."""

    url: Url
    parameters: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _split_parameters(cls, given: Any) -> Any:
        if isinstance(given, dict) and "?" in str(given.get("url")):
            url, _, query = str(given["url"]).partition("?")
            if isinstance(listed := given.get("parameters", {}), dict):
                return given | {"url": url, "parameters": dict(parse_qsl(query)) | listed}
        return given


class PrometheusSource(ApiSource):
    kind: Literal["prometheus"]
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = {}
    stale_after_s: Seconds = 90
    allow_partial: bool = Field(default=False, strict=True)
    step_metric: MetricName = ""  # a gauge of a job's step, and one of that step's seconds
    step_time_metric: MetricName = ""

    @model_validator(mode="after")
    def _both_gauges(self) -> Self:
        if bool(self.step_metric) != bool(self.step_time_metric):
            raise ValueError("set step_metric and step_time_metric together")
        return self


class LokiSource(ApiSource):
    kind: Literal["loki"]
    query: str
    page_size: int = Field(default=5000, ge=2)
    late_s: Seconds = 60

    @model_validator(mode="after")
    def _selects_lines(self) -> Self:
        if not self.query.lstrip().startswith("{"):
            raise ValueError('query must select log lines, as {job="slurm"} does')
        return self


class ExportersSource(_Source, Credentials):
    kind: Literal["exporters"]
    urls: Annotated[list[Url], Field(min_length=1)]


class SlurmSource(_Source):
    kind: Literal["slurm"]
    # Since Slurm 24.05 the JSON leaves out ended jobs and hidden partitions, unless it is told.
    command: Words = Field(default=["squeue", "--json", "--all", "--states=all"])
    environment: dict[str, str] = {}


class SlurmrestdSource(ApiSource):
    kind: Literal["slurmrestd"]
    version: Annotated[str, Field(pattern=r"^v\d+\.\d+\.\d+$")] | None = None


class KubernetesSource(ApiSource):
    kind: Literal["kubernetes"]
    namespace: Annotated[str, Field(pattern=r"^[a-z0-9-]*$")] = ""
    page_size: int = Field(default=500, ge=1)


class CommandSource(_Source):
    kind: Literal["command"]
    command: Words
    environment: dict[str, str] = {}
    host: str = ""
    switch: str = ""
    interval_s: Seconds = 600
    timeout_s: Seconds = 120


class FilesSource(_Source):
    kind: Literal["files"]
    paths: Annotated[list[Place], Field(min_length=1)]
    host: str = ""
    job: str = ""


SourceSettings = Annotated[
    PrometheusSource
    | LokiSource
    | ExportersSource
    | SlurmSource
    | SlurmrestdSource
    | KubernetesSource
    | CommandSource
    | FilesSource,
    Field(discriminator="kind"),
]
