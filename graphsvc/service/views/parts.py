"""Parts: what they are, what they touch, and what has been seen of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from graphsvc.graph.database import Row
from graphsvc.graph.findings import finding_from
from graphsvc.model import names
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.findings import Finding
from graphsvc.model.readings import READ_AT, READINGS
from graphsvc.service.paging import LARGEST_PAGE, PAGE, Page, bounds, checked_size, page_of
from graphsvc.service.views.scope import Scope
from graphsvc.service.views.spellings import guid_in, ids_for

_OWN = (
    "cluster",
    "name",
    "caption",
    "anomaly_score",
    "anomaly_signal",
    "anomaly_since",
    "fitness_reasons",
    "fitness_since",
    "messages",
    READ_AT,
)


@dataclass(frozen=True, slots=True)
class Part:
    cluster: str
    name: str
    kind: str  # a key of `names.LABELS`
    caption: str
    anomalous: bool  # a finding about it is open
    anomaly_score: float | None  # None is unknown
    anomaly_signal: str | None
    anomaly_since: float | None
    properties: dict[str, Any]
    readings: dict[str, float] = field(default_factory=dict)  # by name; one left out is unknown
    readings_at: float | None = None  # when they were last written


@dataclass(frozen=True, slots=True)
class Neighbour:
    part: Part
    relationship: str
    outgoing: bool
    since: float | None
    until: float | None


@dataclass(frozen=True, slots=True)
class Device:
    """One stay of a device in a place."""

    id: str
    serial: str | None
    since: float | None
    until: float | None


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    part: str
    kind: str
    time: float | None
    code: int | None
    count: int
    text: str


@dataclass(frozen=True, slots=True)
class Hit:
    name: str
    kind: str  # of a part, or "incident"
    caption: str
    anomaly_score: float | None


class PartViews(Scope):
    """Functions that take many names run one statement, and answer by name."""

    def part(self, name: str) -> Part:
        found = self.parts_named([name])
        if name not in found:
            raise NotFoundError(f"there is no part named {name!r} in {self.cluster}")
        return found[name]

    def parts_named(self, wanted: Iterable[str]) -> dict[str, Part]:
        rows = self._read("parts_named", keys=list(wanted))
        return {part.name: part for part in map(part_from, rows)}

    def parts(
        self,
        *,
        kind: str | None = None,
        anomalous: bool = False,
        first: int = PAGE,
        after: str | None = None,
    ) -> Page[Part]:
        """By name."""
        statement = "anomalous_parts" if anomalous else "parts"
        (row,) = self._read(statement, prefix=prefix_of(kind), **bounds(first, after, str))
        return page_of(list(map(part_from, row["page"])), row["total"], first, lambda p: [p.name])

    def neighbours(
        self, parts: Iterable[str], at: float | None = None, first: int = 200
    ) -> dict[str, list[Neighbour]]:
        """Anomalous ones first."""

        def build(row: Row) -> Neighbour:
            since = row["since"] or None
            return Neighbour(part_from(row), row["type"], row["outgoing"], since, row["until"])

        return self._read_each("neighbours", parts, build, at=at, limit=checked_size(first))

    def members(
        self, parts: Iterable[str], kind: str, first: int = LARGEST_PAGE
    ) -> dict[str, list[Part]]:
        """What each holds itself: a rack's hosts, a host's GPUs or NICs, a switch's ports."""
        page = {"prefix": prefix_of(kind), "limit": checked_size(first)}
        return self._read_each("members", parts, part_from, **page)

    def plugged(self, parts: Iterable[str]) -> dict[str, list[Part]]:
        """The cables of a NIC or port, or the ends of a cable."""
        return self._read_each("plugged", parts, part_from)

    def findings(
        self, parts: Iterable[str], at: float | None = None, first: int = PAGE
    ) -> dict[str, list[Finding]]:
        """Newest first; with `at`, those open then. A cable has the findings of its ends too."""
        return self._read_each(
            "findings", parts, lambda row: finding_from(row["f"]), at=at, limit=checked_size(first)
        )

    def events(self, parts: Iterable[str], first: int = PAGE) -> dict[str, list[LoggedEvent]]:
        return self._read_each(
            "events", parts, lambda row: LoggedEvent(**row), limit=checked_size(first)
        )

    def recent_events(
        self,
        *,
        kind: str | None = None,
        code: int | None = None,
        since: float | None = None,
        until: float | None = None,
        first: int = PAGE,
    ) -> list[LoggedEvent]:
        """Of all parts, newest first."""
        filters = {"kind": kind, "code": code, "since": since, "until": until}
        rows = self._read("recent_events", **filters, limit=checked_size(first))
        return [LoggedEvent(**row) for row in rows]

    def devices(self, parts: Iterable[str]) -> dict[str, list[Device]]:
        return self._read_each("devices", parts, lambda row: Device(**row))

    def search(self, text: str, first: int = 20) -> list[Hit]:
        """By name, UUID, GUID, serial or alias; jobs by title or user too; incidents by id."""
        text, limit = text.strip(), checked_size(first)
        if not text:
            return []

        def starting_with(ids: list[str]) -> list[Row]:
            starts = [f"{kind}/{each}" for kind in names.LABELS for each in ids]
            starts += [text] * ("/" in text)
            return self._read("search_starts", text=text, starts=starts, limit=limit)

        guid = guid_in(text)
        rows = (
            (self._read("search_within", text=guid[2:], limit=limit) if guid else [])
            or starting_with(ids_for(text))
            or starting_with([names.short_host(text) or text])
            or self._read("search_within", text=text.lower(), limit=limit)
        )
        return [Hit(kind=names.kind_of(row["name"]), **row) for row in rows]


def prefix_of(kind: str | None) -> str:
    if kind and kind not in names.LABELS:
        raise InputError(f"{kind!r} is no kind of part; they are {', '.join(names.LABELS)}")
    return f"{kind}/" if kind else ""


def part_from(row: Row) -> Part:
    stored = row["part"]
    kind = names.kind_of(stored["name"])
    declared = READINGS.get(kind, {}) if READ_AT in stored else {}
    readings = {name: stored[name] for name in declared if name in stored}
    return Part(
        stored["cluster"],
        stored["name"],
        kind,
        stored.get("caption", stored["name"]),
        row["anomalous"],
        stored.get("anomaly_score"),
        stored.get("anomaly_signal"),
        stored.get("anomaly_since"),
        {key: value for key, value in sorted(stored.items()) if key not in (*_OWN, *readings)},
        readings,
        stored.get(READ_AT),
    )
