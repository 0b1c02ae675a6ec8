"""A notice as each kind of destination takes it."""

from typing import Any

from graphsvc.model.times import iso
from graphsvc.service.notify.notices import Notice

FORMAT_VERSION = 1
ALERT_NAME = "GraphsvcIncident"
# Alertmanager drops an alert that nobody repeats unless its end is given, and an outage of ours
# must not look like a recovery.
_FIRES_FOR_S = 30 * 86_400
# It ignores an end that is still to come by its own clock, which may be behind ours.
_CLOCKS_DIFFER_S = 60
_PAGERDUTY_SUMMARY = 1024  # characters

_HEADINGS = {
    "opened": "",
    "changed": "Changed verdict: ",
    "spread": "Update: ",
    "rejected": "Rejected verdict: ",
    "resolved": "Resolved: ",
    "reopened": "Reopened: ",
}


def webhook(notice: Notice, link: str) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "cluster": notice.labels["cluster"],
        "status": "open" if notice.is_open else "resolved",
        "incident": notice.incident,
        "event": notice.event,
        "time": iso(notice.time),
        "url": link,
        "action": notice.incident["action"],
        "labels": notice.labels,
        "matches": notice.wanted,
        "previous": notice.previous or None,
    }


def slack(notice: Notice, link: str) -> dict[str, Any]:
    incident, labels, previous = notice.incident, notice.labels, notice.previous
    cause = f"{incident['root']} ({incident['kind']}, confidence {incident['confidence']:.0%})"
    about = (name for name in ("blame", "host", "job", "owner") if labels.get(name))
    has_left = notice.is_open and not notice.wanted
    lines = [
        f"[{labels['cluster']}] {_title(notice)}",
        "" if notice.rejected else f"Cause: {cause}",
        f"Before: {previous['root']} ({previous['kind']})" if previous else "",
        f"Do now: {incident['action']}" if notice.until is None else "",
        "It no longer matches this channel's filter." if has_left else "",
        " · ".join(f"{name} {labels[name]}" for name in about),
        f"Incident {notice.id}" + (f", resolved at {iso(notice.until)}" if notice.until else ""),
    ]
    # Names come from users' jobs, and `<!channel>` would page everyone.
    text = "\n".join([*filter(None, lines), link])
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    opener = {"title": "Open the incident", "title_link": link, "fallback": link}
    return {"text": text, "mrkdwn": False, "attachments": [opener]}


def pagerduty(notice: Notice, link: str, routing_key: str) -> dict[str, Any]:
    event = {"routing_key": routing_key, "dedup_key": f"graphsvc-{notice.id}"}
    if not notice.pages:
        return event | {"event_action": "resolve"}
    incident, cluster = notice.incident, notice.labels["cluster"]
    return event | {
        "event_action": "trigger",
        "payload": {
            "summary": f"[{cluster}] {_title(notice)}"[:_PAGERDUTY_SUMMARY],
            "source": incident["root"],
            "severity": notice.labels.get("severity", "critical"),
            "timestamp": iso(notice.time),
            "component": incident["root"],
            "group": cluster,
            "class": incident["kind"],
            "custom_details": notice.labels | _notes(notice, link),
        },
        "client": "graphsvc",
        "client_url": link,
        "links": [{"href": link, "text": f"Incident {notice.id}"}],
    }


def alerts(notice: Notice, link: str, now: float) -> list[dict[str, Any]]:
    """An alert's labels are its identity, so when they change, the old one is ended."""

    def alert(labels: dict[str, str], ends: float) -> dict[str, Any]:
        given = {"alertname": ALERT_NAME, "incident": notice.id} | labels
        return {
            "labels": {name: value for name, value in given.items() if value},
            "annotations": _notes(notice, link) | {"summary": _title(notice)},
            "startsAt": iso(min(notice.opened, ends)),
            "endsAt": iso(ends),
            "generatorURL": link,
        }

    firing = [alert(notice.labels, now + _FIRES_FOR_S)] if notice.pages else []
    if not notice.paged_as or (firing and notice.paged_as == notice.labels):
        return firing
    ended = min(notice.until or notice.time, now - _CLOCKS_DIFFER_S)
    return [alert(notice.paged_as, ended), *firing]


def _title(notice: Notice) -> str:
    return _HEADINGS[notice.event] + str(notice.incident["summary"])


def _notes(notice: Notice, link: str) -> dict[str, str]:
    incident, step = notice.incident, notice.incident["next_step"]
    return {name: incident[name] for name in ("root", "kind", "blame", "action", "confirm")} | {
        "next_step": step["do"] if step else "",
        "confidence": f"{incident['confidence']:.0%}",
        "jobs": ",".join(incident["jobs"]),
        "url": link,
    }
