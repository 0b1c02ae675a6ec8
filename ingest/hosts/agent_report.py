"""A report of `graphsvc agent`: one host's metrics at one time, and its GPU events."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import EventRecord, HostRecord, PartRef, Problem

FORMAT = "agent-report"

_METRICS = re.compile(r'"metrics"\s*:\s*"')
_OURS = re.compile(r'"events"\s*:\s*\[|graphsvc_(?:gpu|nic)_')
_LARGEST_NUMBER = 1 << 31


class ReportParser:
    """Keep one for a stream of reports: it remembers the series that it has seen."""

    def __init__(self, extra: Sequence[Metric] = ()) -> None:
        from graphsvc.ingest.metrics.exposition import TextParser  # Loads NumPy and Arrow.

        self._text = TextParser(extra)

    def parse(self, report: Any, origin: Origin) -> Parsed:
        try:
            host, time, metrics, events = _fields(report)
        except ValueError as error:
            raise InputError(f"not an agent's report: {error}", origin.file) from None
        parsed = self._metrics(metrics, time, replace(origin, host=host))
        records = parsed.records
        records.hosts = [*records.hosts, HostRecord(host)]
        for number, event in enumerate(events, 1):
            try:
                records.events.append(_event(event, host))
            except ValueError as error:
                records.problems.append(Problem(origin.file, f"event {number}: {error}"))
        return Parsed(FORMAT, records, parsed.counts | {"hosts": 1, "events": len(records.events)})

    def _metrics(self, text: str, time: float, origin: Origin) -> Parsed:
        import numpy as np

        parsed = Parsed(FORMAT)
        try:
            parsed = self._text.parse(text.encode(errors="replace"), origin)
        except InputError as error:  # The events are still of use.
            parsed.records.problems.append(Problem(origin.file, f"metrics: {error.cause}"))
        for batch in parsed.records.series:
            batch.times = np.nan_to_num(batch.times, nan=time)
        return parsed


def _fields(report: Any) -> tuple[str, float, str, list[Any]]:
    if not isinstance(report, dict):
        raise ValueError("it must be a JSON object")
    host, metrics, events = report.get("host"), report.get("metrics"), report.get("events") or []
    if not (isinstance(host, str) and re.fullmatch(r"[\w.:-]{1,253}", names.short_host(host))):
        raise ValueError("`host` must be a host's name")
    if not isinstance(metrics, str):
        raise ValueError("`metrics` must be text")
    if not isinstance(events, list):
        raise ValueError("`events` must be a list")
    return names.short_host(host), _time(report), metrics, events


def _event(event: Any, host: str) -> EventRecord:
    if not isinstance(event, dict) or event.get("kind") not in ("xid", "gpu_lost"):
        raise ValueError("`kind` must be xid or gpu_lost")
    part = PartRef("gpu", host, str(_whole(event, "gpu")), str(event.get("uuid") or ""))
    code = _whole(event, "code") if event["kind"] == "xid" else None
    return EventRecord(event["kind"], part, _time(event), code, text=str(event.get("text") or ""))


def _time(fields: dict[str, Any]) -> float:
    value: Any = fields.get("time")
    time = from_epoch(value) if type(value) in (int, float) else None
    if not time:
        raise ValueError("`time` must be seconds since the epoch")
    return time


def _whole(fields: dict[str, Any], key: str) -> int:
    value = fields.get(key)
    if type(value) is not int or not 0 <= value < _LARGEST_NUMBER:
        raise ValueError(f"`{key}` must be a whole number")
    return value


def _recognise(document: Document) -> bool:
    head = document.head
    return head.lstrip().startswith("{") and bool(_METRICS.search(head) and _OURS.search(head))


def source(extra: Sequence[Metric] = ()) -> Source:
    return Source(
        FORMAT,
        _recognise,
        lambda document: ReportParser(extra).parse(document.json(), document.origin),
    )
