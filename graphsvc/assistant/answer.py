"""Who asks, what was said before, and what the assistant answers."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import psutil

from graphsvc.model.report import Incident, Report
from graphsvc.service.views import StoredIncident


class Turn(NamedTuple):
    question: str
    answer: str


@dataclass(frozen=True, slots=True)
class Asker:
    name: str = "anonymous"
    may_act: bool = False

    @classmethod
    def local(cls) -> "Asker":
        """Whoever runs a command can reach the database, so only the site's policy limits them."""
        return cls(psutil.Process().username(), may_act=True)


@dataclass(slots=True)
class Answer:
    """All of it is plain text, and may quote names and log lines."""

    answer: str
    steps: list[str] = field(default_factory=list)
    incidents: list[StoredIncident] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    blind_spots: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how the question was read and answered
    topic: str = ""
    cluster: str = ""
    language: Literal["en", "zh"] = "en"
    answered_by: Literal["built-in", "model"] = "built-in"

    @property
    def understood(self) -> bool:
        return bool(self.topic)

    def to_json(self) -> dict[str, Any]:
        """Incidents are as in `diagnose --json`, with their status."""
        plain = ("answer", "understood", "steps", "parts", "blind_spots", "notes", "topic")
        document = {name: getattr(self, name) for name in (*plain, "cluster", "language")}
        listed = Report(self.cluster, None, incidents=list(self.incidents)).to_json()["incidents"]
        kept = {*Incident.__dataclass_fields__, "status"}
        incidents = [{key: each[key] for key in each if key in kept} for each in listed]
        return document | {"answered_by": self.answered_by, "incidents": incidents}
