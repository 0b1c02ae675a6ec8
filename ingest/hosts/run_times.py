"""When a test was run. The tools do not say, so a line `# started TIME` above it does."""

import re
from dataclasses import replace
from datetime import datetime

from graphsvc.model.records import EventRecord

MARKERS = ("# started ",)
_STARTED = re.compile(r"# started (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:?\d\d))\s*$")


def started(line: str) -> float | None:
    found = _STARTED.search(line)
    try:
        return datetime.fromisoformat(found[1]).timestamp() if found else None
    except ValueError:
        return None


def dated(event: EventRecord, time: float | None) -> EventRecord:
    """The service may also date an event by its file, which touching the file would change."""
    return replace(event, time=time, facts=event.facts | {"dated": True}) if time else event
