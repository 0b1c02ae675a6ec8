"""What a destination should hear of an incident next, given what it has heard."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from graphsvc.model.report import Report
from graphsvc.service.notification_settings import Notification
from graphsvc.service.notify.cases import Case

Event = Literal["opened", "changed", "spread", "rejected", "resolved", "reopened"]

MOST_VALUES = 100  # of one label


@dataclass(frozen=True, slots=True)
class Notice:
    """One message to one destination. It is stored as JSON, and worded when it is sent."""

    event: Event
    number: int  # among this incident's messages to this destination, from 1
    incident: dict[str, Any]  # as in `diagnose --json`
    labels: dict[str, str]
    owners: list[str]
    opened: float
    time: float
    until: float | None = None
    rejected: bool = False
    wanted: bool = True  # it passes the destination's filter
    previous: dict[str, str] = field(default_factory=dict)  # the root and kind that it unsays
    paged_as: dict[str, str] = field(default_factory=dict)  # the labels of the page that it follows

    @property
    def id(self) -> str:
        return str(self.incident["id"])

    @property
    def verdict(self) -> tuple[str, str, bool]:
        return self.incident["root"], self.incident["kind"], self.rejected

    @property
    def is_open(self) -> bool:
        return self.until is None and not self.rejected

    @property
    def pages(self) -> bool:
        return self.is_open and self.wanted


def next_notice(
    case: Case, heard: Notice | None, destination: Notification, now: float
) -> Notice | None:
    """Whoever has heard of an incident hears its story to the end, wherever its labels go."""
    wanted = destination.wants(case.labels) and (
        destination.user_crashes or not case.is_users_crash
    )
    if heard is None:
        return _notice("opened", case, destination, now) if wanted and case.is_news(now) else None
    event = _event(case, heard, wanted)
    would_page = wanted and case.until is None and not case.rejected
    if event is None or (case.silenced and would_page):
        return None
    notice = replace(_notice(event, case, destination, now), wanted=wanted, **_following(heard))
    if event in ("changed", "rejected"):
        notice = replace(notice, previous={key: heard.incident[key] for key in ("root", "kind")})
    if event in ("resolved", "rejected"):  # an end goes where the page went
        return replace(notice, labels=heard.labels, wanted=heard.wanted)
    return notice


def ending(heard: Notice, now: float) -> Notice:
    """For an incident that is no longer in the graph."""
    return replace(heard, event="resolved", time=now, until=now, previous={}, **_following(heard))


def refreshed(heard: Notice, case: Case) -> Notice:
    """With the newest wording of the same verdict. Its labels are its identity, and stay."""
    incident = case.incident
    if heard.verdict[:2] != (incident.root, incident.kind):
        return heard
    wording = {"summary": incident.summary, "action": incident.action, "jobs": incident.jobs}
    return replace(heard, incident=heard.incident | wording)


def heard_in_version_1(case: Case, destination: Notification, now: float) -> Notice | None:
    """Version 1 kept only names, and gave its alerts no label but the cluster."""
    told, is_alert = destination.name in case.told_by_version_1, destination.kind == "alertmanager"
    if not told and f"{destination.name} resolved" not in case.told_by_version_1:
        return None
    notice = replace(_notice("opened", case, destination, now), rejected=False)
    if not is_alert:
        return notice
    labels = {"cluster": notice.labels["cluster"]}
    return replace(notice, labels=labels, until=None if told else case.until or now)


def _event(case: Case, heard: Notice, wanted: bool) -> Event | None:
    if case.rejected:
        return None if heard.rejected else "rejected"
    if heard.verdict != (case.incident.root, case.incident.kind, False):
        return "changed"
    if case.until is not None:
        return "resolved" if heard.until is None else None
    if heard.until is not None:
        return "reopened" if wanted else None
    # Not each further job, which would page again whenever the scheduler starts one.
    has_new_owner = wanted and not set(case.labels["owner"]) <= set(heard.owners)
    return "spread" if has_new_owner or wanted != heard.wanted else None


def _notice(event: Event, case: Case, destination: Notification, now: float) -> Notice:
    (incident,) = Report("", None, incidents=[case.incident]).to_json()["incidents"]
    # A quoted log line may hold half of a surrogate pair, which UTF-8 cannot carry.
    incident = json.loads(json.dumps(incident, ensure_ascii=False).encode(errors="replace"))
    labels = {name: ",".join(values[:MOST_VALUES]) for name, values in case.labels.items()}
    if destination.severity:  # it is kept with the rest, as an alert is ended by all its labels
        labels["severity"] = destination.severity
    owners = case.labels["owner"]
    return Notice(event, 1, incident, labels, owners, case.opened, now, case.until, case.rejected)


def _following(heard: Notice) -> dict[str, Any]:
    return {"number": heard.number + 1, "paged_as": heard.labels if heard.pages else {}}
