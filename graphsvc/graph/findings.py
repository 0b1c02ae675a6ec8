"""Keeps findings, events and the scores on parts in the graph. It writes only what changed."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from graphsvc.graph.database import Database, Row
from graphsvc.graph.messages import messages_property, restored
from graphsvc.model.findings import Event, Finding, FindingFacts

Key = tuple[str, str]

# A finding that flickers keeps its onset and its frozen baseline.
GRACE_S = 100.0
# So does one whose telemetry is away, since unknown is not healthy.
UNSEEN_GRACE_S = 3600.0
_BATCH = 10_000


@dataclass(slots=True)
class _Open:
    name: str
    finding: Finding
    last_found: float
    written: tuple[float, float, str, str]


class FindingStore:
    def __init__(self, database: Database, cluster: str, now: float) -> None:
        self._database, self._cluster = database, cluster
        self._open: dict[Key, _Open] = {}
        for row in database.read("read/open_findings", cluster=cluster):
            finding = finding_from(row["finding"])
            self._open[finding.key] = _Open(row["finding"]["name"], finding, now, _gist(finding))
        self._scored = frozenset(database.read("read/scored_parts", cluster=cluster)[0]["names"])
        self._flags: dict[str, Row] = {finding.part: {} for finding in self.open.values()}

    @property
    def open(self) -> dict[Key, Finding]:
        return {key: each.finding for key, each in self._open.items()}

    def names_of(self, keys: Iterable[Key]) -> list[str]:
        return [self._open[key].name for key in keys if key in self._open]

    def save(
        self,
        findings: Collection[Finding],
        seen_parts: Set[str],
        now: float,
        *,
        blind: bool = False,
    ) -> None:
        """While we are `blind`, that a finding is not found again does not end it."""
        rows = []
        for finding in findings:
            each = self._open.get(finding.key)
            if each is None:
                name = f"finding/{finding.part}/{finding.signal}/{now:.0f}"
                each = self._open[finding.key] = _Open(name, finding, now, (0, 0, "", ""))
            each.finding, each.last_found = finding, now
            if each.written != _gist(finding):
                each.written = _gist(finding)
                rows.append(_properties(each.name, finding))
        found = {finding.part for finding in findings}
        for key, each in list(self._open.items()):
            dark = key[0] not in seen_parts and each.finding.facts.reference is not None
            if now - each.last_found > (UNSEEN_GRACE_S if dark or blind else GRACE_S):
                closed = replace(self._open.pop(key).finding, until=each.last_found)
                rows.append(_properties(each.name, closed))
        self._write("write/save_findings", "findings", rows)
        self._show_on_parts(frozenset(seen_parts), found)

    def _show_on_parts(self, seen_parts: frozenset[str], found: set[str]) -> None:
        flags: dict[str, Row] = {}
        for finding in sorted(self.open.values(), key=lambda each: each.score):
            known = finding.part in found or finding.part in seen_parts
            flags[finding.part] = {
                "name": finding.part,
                "score": finding.score if known else None,
                "signal": finding.signal,
                "since": finding.since,
            }
        changed = [row for part, row in flags.items() if self._flags.get(part) != row]
        self._write("write/flag_parts", "parts", changed)
        differing = set(self._flags)
        if seen_parts is not self._scored and seen_parts != self._scored:
            differing |= seen_parts ^ self._scored
        differing -= flags.keys()
        healthy, unknown = differing & seen_parts, differing - seen_parts
        self._write("write/clear_parts", "names", sorted(healthy), score=0.0)
        self._write("write/clear_parts", "names", sorted(unknown), score=None)
        self._flags, self._scored = flags, seen_parts

    def _write(self, statement: str, parameter: str, rows: list[Any], **more: Any) -> None:
        for start in range(0, len(rows), _BATCH):
            batch = {parameter: rows[start : start + _BATCH]}
            self._database.write(statement, cluster=self._cluster, **batch, **more)


def save_events(database: Database, cluster: str, events: Collection[Event], now: float) -> None:
    rows = [
        {
            "name": event_name(event),
            "caption": f"{event.kind} {event.code or ''}".strip(),
            "part": event.part,
            "kind": event.kind,
            "time": event.time,
            "arrived": now,
            "code": event.code,
            "step": event.step,
            "count": event.count,
            "text": event.text,
        }
        for event in events
    ]
    for start in range(0, len(rows), _BATCH):
        database.write("write/save_events", cluster=cluster, events=rows[start : start + _BATCH])


def event_name(event: Event) -> str:
    content = repr((event.kind, event.part, event.time, event.code, event.step, event.text))
    return f"event/{hashlib.sha256(content.encode()).hexdigest()[:20]}"


def finding_from(stored: Mapping[str, Any]) -> Finding:
    finding = Finding(
        stored["part"],
        stored["signal"],
        stored["role"],
        stored["from"],
        stored["text"],
        stored["score"],
        kind=stored["kind"],
        value=stored.get("value"),
        baseline=stored.get("baseline"),
        onset_seen=stored["onset_seen"],
        until=stored.get("until"),
        facts=FindingFacts.of(json.loads(stored["facts"])),
    )
    return restored(finding, stored)


def _properties(name: str, finding: Finding) -> Row:
    return {
        "name": name,
        "part": finding.part,
        "signal": finding.signal,
        "role": finding.role,
        "kind": finding.kind,
        "from": float(finding.since),
        "until": finding.until,
        "text": finding.text,
        "score": float(finding.score),
        "value": None if finding.value is None else float(finding.value),
        "baseline": None if finding.baseline is None else float(finding.baseline),
        "onset_seen": bool(finding.onset_seen),
        "facts": json.dumps(finding.facts.given(), default=lambda scalar: scalar.item()),
        **messages_property(finding),
    }


def _gist(finding: Finding) -> tuple[float, float, str, str]:
    """What has to change for a finding to be worth writing again."""
    return round(finding.score, 1), finding.since, finding.kind, finding.role
