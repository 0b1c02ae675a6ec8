"""The `[actions]` section of the configuration."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from graphsvc.actions.model import Action, Channel, Verb
from graphsvc.faults.catalogue import BLAME
from graphsvc.ingest.collect.settings import Name, Place, Seconds, Section, Tls, Url

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = ("action", "incident", "kind", "root", "job", "host", "device", "switch", "port")
_SHELL_SCRIPT = re.compile(r"(^|[ /])(ba|da|z|k|c|tc|fi)?sh( -\S+)* -[a-z]*c\b")


def _known_kind(kind: str) -> str:
    if kind not in BLAME:
        raise ValueError(f"{kind!r} is not a kind of fault; they are {', '.join(BLAME)}")
    return kind


def _template(words: list[str]) -> list[str]:
    for name in PLACEHOLDER.findall(" ".join(words)):
        if name not in _PLACEHOLDERS:
            raise ValueError(f"{{{name}}} is not one of {', '.join(_PLACEHOLDERS)}")
    if words and PLACEHOLDER.search(words[0]):
        raise ValueError("the program cannot be a placeholder")
    if _SHELL_SCRIPT.search(" ".join(words)):
        raise ValueError("arguments are never given to a shell; put the commands in a script")
    return words


Kinds = Annotated[list[Annotated[str, AfterValidator(_known_kind)]], Field(min_length=1)]
Template = Annotated[list[str], AfterValidator(_template)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]


class Rule(Section):
    """Lets actions run with no person's approval."""

    kinds: Kinds
    verbs: list[Verb] = Field(default=["drain", "cordon"])
    min_confidence: Share = 0.9
    channels: list[Literal["policy", "assistant", "mcp"]] = Field(default=["policy"])


class Hook(Section):
    """A site's own command or webhook."""

    name: Name
    kinds: Kinds
    command: Template = Field(default=[])
    undo: Template = Field(default=[])
    url: Url | None = None
    secret_file: Place | None = None
    disruptive: bool = True
    repeatable: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a hook needs either a command or a url")
        if self.url and not self.secret_file:
            raise ValueError("a webhook needs a secret_file to sign with")
        if self.disruptive and any(BLAME[kind] != "hardware" for kind in self.kinds):
            raise ValueError("only a hook with disruptive = false may answer a healthy part")
        return self


class Budgets(Section):
    per_hour: Count = 10
    fleet_share: Share = 0.02
    fleet_hosts: Count = 50
    domain_hosts: Count = 2
    cooldown_s: float = Field(default=1800, ge=0, le=86_400, strict=True)
    tries_per_day: Count = Field(default=2, ge=1)


class BreakerSettings(Section):
    faults: Count = Field(default=10, ge=2)
    window_s: Seconds = 300
    failures_per_hour: Count = Field(default=3, ge=1)


class SlurmSettings(Section):
    scontrol: Template = Field(default=["scontrol"], min_length=1)
    conf: Place | None = None


class KubernetesSettings(Tls):
    url: Url | None = None
    token_file: Place | None = None
    taint: bool = Field(default=False, strict=True)


class ActionSettings(Section):
    dry_run: bool = Field(default=True, strict=True)
    timeout_s: Seconds = 60
    evidence_age_s: Seconds = 180
    recovery_s: Seconds = 1800
    withhold: Literal["faulty", "suspect"] | None = None  # from this fitness on
    policy: list[Rule] = Field(default=[])
    hooks: list[Hook] = Field(default=[])
    budgets: Budgets = Budgets()
    breaker: BreakerSettings = BreakerSettings()
    slurm: SlurmSettings = SlurmSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()

    @model_validator(mode="after")
    def _distinct_hooks(self) -> Self:
        if len({hook.name for hook in self.hooks}) < len(self.hooks):
            raise ValueError("two hooks have the same name")
        return self

    def hook(self, name: str) -> Hook | None:
        return next((hook for hook in self.hooks if hook.name == name), None)

    def grants(self, channel: Channel, action: Action, confidence: float) -> bool:
        if action.answers_a_host:
            return channel in ("person", "policy")
        return channel == "person" or any(
            channel in rule.channels
            and action.kind in rule.kinds
            and action.verb in rule.verbs
            and confidence >= rule.min_confidence
            for rule in self.policy
        )
