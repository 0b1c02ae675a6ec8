"""Copies people's silences into an Alertmanager, which would otherwise go on repeating a page."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import orjson

from graphsvc.ingest.collect.http import Http
from graphsvc.model.errors import SourceError
from graphsvc.model.times import iso
from graphsvc.service.notify.cases import Case
from graphsvc.service.notify.formats import ALERT_NAME

_OURS = "Silenced in graphsvc until "
_CHECK_EVERY_S = 60.0  # an Alertmanager with no disk forgets them when it restarts


@dataclass(frozen=True, slots=True)
class _Silence:
    by: str
    until: float

    @property
    def comment(self) -> str:
        return _OURS + iso(self.until)


class Silences:
    """Those that were made in Alertmanager itself are left alone."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._wanted: dict[str, _Silence | None] = {}  # by each incident that has had one
        self._copied: dict[str, _Silence | None] = {}
        self._checked = -math.inf

    def follow(self, cases: Iterable[Case], now: float) -> None:
        """One ends with its incident, since Alertmanager would also keep quiet about that end."""
        self._wanted = {
            case.incident.id: _Silence(case.silenced_by, case.silenced_until)
            if case.silenced_until > now and case.until is None and not case.rejected
            else None
            for case in cases
            if case.silenced_by
        }

    def copy_to(self, alertmanager: str, now: float) -> None:
        wanted = self._wanted
        is_due = any(wanted.values()) and not 0 <= now - self._checked < _CHECK_EVERY_S
        if wanted == self._copied and not is_due:
            return
        found = self._found(alertmanager)
        for incident, silence in wanted.items():
            there = found.get(incident, [])
            # One that a person has expired there is not made again.
            same = [each for each in there if silence and each["comment"] == silence.comment]
            if silence and not same:
                document = _document(incident, silence, now)
                self._http.post(f"{alertmanager}/api/v2/silences", document, {})
            for each in there:
                if each not in same and each["status"]["state"] != "expired":
                    self._http.delete(f"{alertmanager}/api/v2/silence/{quote(each['id'], safe='')}")
        self._copied, self._checked = wanted, now

    def _found(self, alertmanager: str) -> dict[str, list[dict[str, Any]]]:
        """Ours, by incident."""
        asked = {"filter": f'alertname="{ALERT_NAME}"'}
        found: dict[str, list[dict[str, Any]]] = {}
        try:
            for each in orjson.loads(self._http.get(f"{alertmanager}/api/v2/silences", asked)):
                labels = {matcher["name"]: matcher["value"] for matcher in each["matchers"]}
                if each["comment"].startswith(_OURS):
                    found.setdefault(labels.get("incident", ""), []).append(each)
        except (ValueError, TypeError, KeyError):
            raise SourceError("did not answer with a list of silences; check the url") from None
        return found


def _document(incident: str, silence: _Silence, now: float) -> dict[str, Any]:
    labels = {"alertname": ALERT_NAME, "incident": incident}
    return {
        "matchers": [{"name": k, "value": v, "isRegex": False} for k, v in labels.items()],
        "startsAt": iso(now),
        "endsAt": iso(silence.until),
        "createdBy": silence.by,
        "comment": silence.comment,
    }
