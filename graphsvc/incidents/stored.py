"""An incident as the properties of its node."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from graphsvc.graph.database import Row
from graphsvc.graph.messages import messages_property, restored
from graphsvc.incidents.story import Tracked, Worst
from graphsvc.model.findings import NextStep
from graphsvc.model.report import Alternative, Evidence, Incident, Judgement, Recovery

_SHOWN = ("root", "kind", "blame", "confidence", "summary", "jobs")


def incident_from(stored: Mapping[str, Any]) -> Incident:
    fields = json.loads(stored["detail"])
    fields["evidence"] = [Evidence(**each) for each in fields["evidence"]]
    fields["alternatives"] = [Alternative(**each) for each in fields["alternatives"]]
    fields["recovery"] = fields["recovery"] and Recovery(**fields["recovery"])
    fields["next_step"] = (step := fields.get("next_step")) and NextStep(**step)
    fields["judgement"] = (said := fields.get("judgement")) and Judgement(**said)
    fields["gpu_hours_lost"] = stored.get("gpu_hours_lost", fields["gpu_hours_lost"])
    alerts = fields.pop("alerts")  # a storm's are many, and none is a message
    incident = restored(Incident(**{"fault": fields["kind"]} | fields), stored)
    return replace(incident, alerts=alerts)


def tracked_from(stored: Mapping[str, Any], now: float) -> Tracked:
    incident, worst = incident_from(stored), json.loads(stored.get("worst", '{"evidence": []}'))
    worst["evidence"] = [Evidence(**each) for each in worst["evidence"]]
    return Tracked(
        incident,
        stored["opened"],
        # Time spent stopped is no evidence that a cause has gone.
        now if "until" not in stored else stored["last_seen"],
        stored.get("until"),
        json.loads(stored["series"]),
        {job: {"job": job, "from": incident.since} for job in stored["harming"]},
        worst=restored(Worst(**worst), stored),
        judgements=stored.get("judgements", 0),
        transitions=list(stored.get("transitions", ())),
    )


def verdict_properties(tracked: Tracked) -> Row:
    """Those that a judgement replaces."""
    incident = tracked.incident
    # `asdict` would copy a storm's alerts one by one.
    told = replace(incident, alerts=[], explains=[])
    detail = asdict(told) | {"alerts": incident.alerts}
    del detail["explains"]
    if not incident.judgement:
        del detail["judgement"]
    return {name: detail[name] for name in _SHOWN} | {
        "caption": incident.kind.replace("_", " "),
        "detail": json.dumps(detail, default=lambda scalar: scalar.item()),
        "worst": json.dumps(asdict(tracked.worst), default=lambda scalar: scalar.item()),
        **messages_property(told, tracked.worst),
    }


def own_verdict(diagnosed: Incident) -> str:
    """graphsvc's verdict, as it is kept beside a person's. `incident_from` reads its JSON."""
    properties = verdict_properties(Tracked(replace(diagnosed, alerts=[]), 0, 0))
    return json.dumps({name: properties[name] for name in ("detail", "messages")})


def row_of(tracked: Tracked, links: set[str]) -> Row:
    """For `write/save_incidents`. `links` are the findings and events to join to it."""
    incident = tracked.incident
    properties = {
        "name": f"incident/{incident.id}",
        "id": incident.id,
        "status": "open" if tracked.until is None else "resolved",
        "from": incident.since,
        "until": tracked.until,
        "opened": tracked.opened,
        "last_seen": tracked.last_seen,
        "harming": [job for job, harm in tracked.harms.items() if not harm.get("until")],
        "gpu_hours_lost": incident.gpu_hours_lost,
        "series": json.dumps(tracked.series),
        "transitions": tracked.transitions,
    }
    return {
        "properties": properties | verdict_properties(tracked),
        "judgements": tracked.judgements,
        "harms": list(tracked.harms.values()),
        "findings": [name for name in links if name.startswith("finding/")],
        "events": [name for name in links if name.startswith("event/")],
    }
