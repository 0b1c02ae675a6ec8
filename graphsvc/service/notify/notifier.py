"""Tells each receiver of each incident once. The graph remembers who has been told."""

import logging
import threading
from dataclasses import dataclass
from typing import Any

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.graph.database import Database
from graphsvc.incidents.stored import incident_from
from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.settings import checked_url, read_secret
from graphsvc.model.errors import ConfigError, SourceError
from graphsvc.model.report import Incident, Report
from graphsvc.model.times import iso
from graphsvc.service.config import DAY_S, Notification

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# An incident that came and went while its receiver was away is still news for this long.
_NEWS_FOR_S = 3600.0
# Alertmanager drops an alert that nobody repeats, unless its end is given.
_FIRES_FOR_S = 30 * DAY_S
# It also forgets its alerts when it restarts. A repeat pages nobody, and brings the newest verdict.
_REPEAT_S = 60.0


@dataclass(frozen=True, slots=True)
class _Case:
    incident: Incident
    opened: float
    until: float | None
    silenced: bool
    told: list[str]


class Notifier:
    def __init__(self, database: Database, cluster: str, receivers: list[Notification]) -> None:
        self._database, self._cluster = database, cluster
        self._receivers = [(each, Http(each, each.timeout_s)) for each in receivers]
        self._unrecorded: dict[str, list[str]] = {}  # by incident, while Neo4j is away
        self._fired: dict[tuple[str, str], float] = {}  # when, by Alertmanager and open incident
        self.failing: dict[str, str] = {}
        self._sending = threading.Lock()

    def send(self, now: float) -> None:
        """What cannot be sent now is tried again by the next call."""
        with self._sending:
            if self._receivers:
                self._send(now)

    def close(self) -> None:
        """Waits for a notification under way, which would be sent again if it went unrecorded."""
        receivers, self._receivers = self._receivers, []
        with self._sending:
            for _, http in receivers:
                http.close()

    def _send(self, now: float) -> None:
        self._record()
        rows = self._database.read(
            "read/incidents_to_notify", cluster=self._cluster, since=now - _NEWS_FOR_S, now=now
        )
        cases = [_Case(incident_from(row), **row["case"]) for row in rows]
        for receiver, http in self._receivers:
            failure = self._tell_all(receiver, http, cases, now)
            if failure and failure != self.failing.get(receiver.name):
                log.warning("notification %s failed: %s", receiver.name, failure)
            self.failing[receiver.name] = failure

    def _tell_all(self, receiver: Notification, http: Http, cases: list[_Case], now: float) -> str:
        """Gives the cause of a failure. One incident that is refused holds up no other."""
        failure = ""
        for case in cases:
            try:
                self._tell(receiver, http, case, now)
            except StatusError as error:
                failure = str(error)
            except (SourceError, ConfigError) as error:
                return str(error)
        return failure

    def _tell(self, receiver: Notification, http: Http, case: _Case, now: float) -> None:
        name, incident, ended = receiver.name, case.incident, f"{receiver.name} resolved"
        if receiver.kind == "alertmanager" and name in case.told and case.until:
            mark = ended
        elif receiver.kind == "alertmanager" and name in case.told:
            if not 0 <= now - self._fired.get((name, incident.id), 0) < _REPEAT_S:
                self._fire(receiver, http, case, now)
            return
        elif (
            name in case.told
            or case.silenced
            or (ended in case.told and case.until)
            or (_is_users_crash(incident) and not receiver.user_crashes)
        ):
            return
        else:
            mark = name
        if receiver.kind == "alertmanager":
            self._fire(receiver, http, case, now)
        else:
            document = self._slack(case) if receiver.kind == "slack" else self._webhook(case)
            http.post(_address(receiver), document, {"Idempotency-Key": f"graphsvc-{incident.id}"})
        log.info("notified %s of incident %s", mark, incident.id)
        case.told[:] = [*(each for each in case.told if each not in (name, ended)), mark]
        self._unrecorded[incident.id] = case.told
        self._record()

    def _fire(self, receiver: Notification, http: Http, case: _Case, now: float) -> None:
        url = _address(receiver).rstrip("/").removesuffix("/api/v2/alerts")
        http.post(f"{url}/api/v2/alerts", [self._alert(case, now)], {})
        self._fired[receiver.name, case.incident.id] = now
        if case.until:
            del self._fired[receiver.name, case.incident.id]

    def _record(self) -> None:
        for incident, told in list(self._unrecorded.items()):
            marks = {"notified": told}
            self._database.write(
                "write/mark_incident", cluster=self._cluster, id=incident, marks=marks, notes=[]
            )
            del self._unrecorded[incident]

    def _webhook(self, case: _Case) -> dict[str, Any]:
        (incident,) = Report(self._cluster, None, incidents=[case.incident]).to_json()["incidents"]
        status = "resolved" if case.until else "open"
        return {
            "version": FORMAT_VERSION,
            "cluster": self._cluster,
            "status": status,
            "incident": incident,
        }

    def _slack(self, case: _Case) -> dict[str, Any]:
        incident = case.incident
        lines = [
            f"[{self._cluster}] {incident.summary}",
            f"Cause: {incident.root} ({incident.kind}, confidence {incident.confidence:.0%})",
            f"Do now: {incident.action}",
            f"Incident {incident.id}" + (f", resolved at {iso(case.until)}" if case.until else ""),
        ]
        # Names come from users' jobs, and `<!channel>` would page everyone.
        text = "\n".join(lines).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return {"text": text, "mrkdwn": False}

    def _alert(self, case: _Case, now: float) -> dict[str, Any]:
        """Its labels are its identity, so what a better verdict may change is an annotation."""
        incident = case.incident
        notes = {
            name: getattr(incident, name) for name in ("summary", "root", "kind", "blame", "action")
        }
        return {
            "labels": {
                "alertname": "GraphsvcIncident",
                "cluster": self._cluster,
                "incident": incident.id,
            },
            "annotations": notes | {"jobs": ",".join(incident.jobs)},
            "startsAt": iso(case.opened),
            "endsAt": iso(case.until or now + _FIRES_FOR_S),
        }


def _is_users_crash(incident: Incident) -> bool:
    return incident.fault in CATALOGUE and CATALOGUE[incident.fault].is_users_crash


def _address(receiver: Notification) -> str:
    try:
        return receiver.url or checked_url(read_secret(receiver.url_file, receiver.url_env))
    except ValueError as error:
        raise ConfigError(f"{receiver.url_file or receiver.url_env} {error}") from None
