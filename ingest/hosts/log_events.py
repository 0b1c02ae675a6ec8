"""What the logs of a host share: a prefix with the time and host, and bursts of one error."""

import re
from typing import NamedTuple

from graphsvc.ingest.hosts.host_names import host_in_path
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import find_time
from graphsvc.model import names
from graphsvc.model.records import EventRecord

_BURST_S = 10.0
_UPTIME = re.compile(r"\[ *(\d{1,10}\.\d{3,6})(?: <[ \d.]+>)?\]|^\d+,\d+,(\d{1,16}),[-c+]")
_EPOCH = re.compile(r"\s*(\d{10}\.\d{6}) ")  # journalctl -o short-unix
_SYSLOG_HOST = re.compile(
    r"(?:[\dZ\]]|\d [A-Z]{3,4}) ([\w.-]+) (?:\w+\.\w+ )?(?:kernel|mmfs|systemd|[\w.-]+\[\d+\]): "
)
_PDSH_HOST = re.compile(r"([a-zA-Z][\w.-]*): +(?:\[|kern *:|\d{4}-|$)|([a-z][\w.-]*\d[\w.-]*): ")
# With several files, grep puts the name of each before its lines, and with -n their numbers.
_GREPPED = re.compile(r"([\w./-]*[a-zA-Z][\w./-]*):(?:\d+:)?(?=[\[<A-Za-z]|\d{4}-|$)")
_NOT_HOSTS = ("", "localhost", "kernel", "nvrm", "mce", "nfs", "dmar", "traps", "amdgpu")


class Stamp(NamedTuple):
    host: str
    time: float | None
    uptime: float | None


def read_stamp(prefix: str, origin: Origin) -> Stamp:
    prefix = prefix[:200]
    host = ""
    if named := _SYSLOG_HOST.search(prefix) or _PDSH_HOST.match(prefix):
        host = names.short_host(named[named.lastindex or 1])
    elif grepped := _GREPPED.match(prefix):
        host = host_in_path(grepped[1])
    epoch, uptime = _EPOCH.match(prefix), _UPTIME.search(prefix)
    return Stamp(
        origin.host if host in _NOT_HOSTS else host,
        float(epoch[1]) if epoch else find_time(prefix, origin),
        (float(uptime[1]) if uptime[1] else int(uptime[2]) / 1e6) if uptime else None,
    )


class Bursts:
    """One fault prints many lines. They become one event, with their count."""

    def __init__(self) -> None:
        self._events: list[EventRecord] = []
        self._open: dict[tuple[object, ...], tuple[float | None, EventRecord]] = {}
        self.total = 0

    def add(self, event: EventRecord, stamp: Stamp) -> None:
        moment = stamp.uptime if stamp.time is None else stamp.time
        key = (
            event.kind,
            event.part,
            event.code,
            event.facts.get("fault"),
            event.facts.get("certainty"),
        )
        if key in self._open:
            start, first = self._open[key]
            if moment is None or start is None or abs(moment - start) <= _BURST_S:
                first.count += 1
                if event.facts.get("fatal"):
                    first.facts["fatal"] = True
                return
        event.time = stamp.time
        if stamp.uptime is not None:
            event.facts["uptime_s"] = stamp.uptime
        self._open[key] = (moment, event)
        self._events.append(event)
        self.total += 1

    def take(self) -> list[EventRecord]:
        events, self._events, self._open = self._events, [], {}
        return events
