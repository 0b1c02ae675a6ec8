"""Alertmanager: a webhook payload, one on each line, or the list that `/api/v2/alerts` gives."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from graphsvc.ingest import limits
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.ingest.metrics.labels import part_from_labels
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.records import AlertRecord, Problem, Records

FORMAT = "alertmanager"

_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3
_NO_ALERT = "an alert is not an object with labels"


@collector_paused()
def parse_alerts(data: bytes, origin: Origin) -> Parsed:
    """One record for each alert of each payload, in order, so a later one may resolve another."""
    records = Records()
    time_of = lru_cache(maxsize=None)(lambda text: parse_time(text, origin))
    for line, payload in _payloads(data, origin.file, records.problems):
        alerts, status = _alerts_in(payload)
        if alerts is None:
            records.problems.append(Problem(origin.file, "there is no list of alerts", line))
            continue
        if isinstance(payload, dict) and (left_out := payload.get("truncatedAlerts")):
            cause = f"Alertmanager left out {left_out} alerts; raise max_alerts in its webhook"
            records.problems.append(Problem(origin.file, cause, line))
        for alert in alerts:
            if isinstance(alert, dict) and isinstance(alert.get("labels"), dict):
                start = time_of(str(alert.get("startsAt") or alert.get("activeAt")))
                end = time_of(str(alert.get("endsAt")))
                records.alerts.append(_record(alert, status, start, end))
            else:
                records.problems.append(Problem(origin.file, _NO_ALERT, line))
    if records.problems and not records.alerts:
        raise InputError(records.problems[0].cause, origin.file, records.problems[0].line)
    del records.problems[limits.MAX_PROBLEMS :]
    _add_fingerprints([alert for alert in records.alerts if not alert.fingerprint])
    return Parsed(FORMAT, records, {"alerts": len(records.alerts)})


def _payloads(data: bytes, file: str, problems: list[Problem]) -> Iterator[tuple[int | None, Any]]:
    try:
        yield from ((None, each) for each in _ungrouped(orjson.loads(data)))
        return
    except orjson.JSONDecodeError as error:
        whole = InputError(f"not valid JSON: {error.msg}", file, error.lineno)
    decoded = False
    for number, line in enumerate(data.split(b"\n"), 1):
        try:
            if line.strip() and isinstance(payload := orjson.loads(line), dict | list):
                decoded = True
                yield number, payload
        except orjson.JSONDecodeError as error:
            problems.append(Problem(file, f"not valid JSON: {error.msg}", number))
    if not decoded:
        raise whole


def _ungrouped(decoded: Any) -> list[Any]:
    """A list holds either alerts or, as `jq -s` and `/api/v2/alerts/groups` give, payloads."""
    first = decoded[0] if decoded and isinstance(decoded, list) else None
    return decoded if isinstance(first, dict) and "alerts" in first else [decoded]


def _alerts_in(payload: Any) -> tuple[list[Any] | None, Any]:
    if isinstance(payload, list):
        return payload, None
    if not isinstance(payload, dict):
        return None, None
    if "labels" in payload and "alerts" not in payload:
        return [payload], None
    alerts = payload.get("alerts")
    return alerts if isinstance(alerts, list) else None, payload.get("status")


def _record(
    alert: dict[str, Any], group_status: Any, start: float | None, end: float | None
) -> AlertRecord:
    labels = _as_text(alert["labels"])
    notes = alert.get("annotations")
    summary = isinstance(notes, dict) and (notes.get("summary") or notes.get("description"))
    # A firing alert's `endsAt` is the year 1 or, in the API, the time at which it would expire.
    firing = (alert.get("status") or group_status) != "resolved"
    return AlertRecord(
        str(alert.get("fingerprint") or ""),
        labels.get("alertname", ""),
        labels,
        part_from_labels(labels),
        start,
        None if firing else end,
        firing,
        str(summary or ""),
    )


def _as_text(labels: dict[str, Any]) -> dict[str, str]:
    try:
        "".join(labels.values())
    except TypeError:
        return {name: str(value) for name, value in labels.items() if value is not None}
    return labels


def _add_fingerprints(alerts: list[AlertRecord]) -> None:
    """As Alertmanager does: 64-bit FNV-1a of the sorted labels, with 0xff after each string."""
    if not alerts:
        return
    import numpy as np

    by_length: dict[int, list[tuple[AlertRecord, bytes]]] = {}
    for alert in alerts:
        text = "".join(
            [f"{name}\udcff{value}\udcff" for name, value in sorted(alert.labels.items())]
        )
        encoded = text.encode(errors="surrogateescape")
        by_length.setdefault(len(encoded), []).append((alert, encoded))
    for length, group in by_length.items():
        octets = np.frombuffer(b"".join(encoded for _, encoded in group), np.uint8)
        hashes = np.full(len(group), _FNV_OFFSET, np.uint64)
        for column in octets.reshape(len(group), length).T:
            hashes ^= column
            hashes *= np.uint64(_FNV_PRIME)
        for (alert, _), value in zip(group, hashes.tolist(), strict=True):
            alert.fingerprint = f"{value:016x}"
