"""NCCL's warnings of failed RDMA work. The writer may be the victim of its peer or of the path."""

import re

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.model import names
from graphsvc.model.records import EventRecord, Facts, PartRef, Records

_WARNING = re.compile(r"(?<![\w.-])([\w.-]{1,255}):\d+:\d+ \[\d+\] .{0,200}?NCCL WARN (NET/IB.*)")
_STATUS = re.compile(r"with (?:error |status=(?:\w+\()?)([0-9]{1,4})")
_VENDOR = re.compile(r"vendor[ _]err[ =]([0-9]{1,9})")
_PEER = re.compile(r"from peer ([\w.:-]{1,255})(?:%[\w.]+)?<")
_HCA = re.compile(r"\bhca ([\w.-]+)|NET/IB ?: ([\w.-]+):\d+ ")
_FLUSHED = 5  # work that was dropped because other work had failed
_RETRIES_SPENT = (12, 13)


class _Reader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._events: dict[tuple[object, ...], EventRecord] = {}
        self._has_found = False

    def feed(self, line: str, number: int) -> None:
        if not (found := _WARNING.search(line)):
            return
        host, text = names.short_host(found[1]), found[2]
        status = int(said[1]) if (said := _STATUS.search(text)) else None
        if status is None and "async fatal" not in text:
            return
        facts: Facts = {"job": self._origin.job} if self._origin.job else {}
        if status is not None:
            facts |= {"status": status, "secondary": status in (_FLUSHED, *_RETRIES_SPENT)}
        if vendor := _VENDOR.search(text):
            facts["vendor_error"] = int(vendor[1])
        if peer := _PEER.search(text):
            facts["peer"] = names.short_host(peer[1])
        part = PartRef("host", host)
        if hca := _HCA.search(text):
            facts["hca"] = device = hca[1] or hca[2]
            part = PartRef("nic", host, device)
        if known := self._events.get(key := (part, status, facts.get("peer"))):
            known.count += 1
            return
        time = line_time(line[: found.start()], self._origin)
        self._events[key] = EventRecord(
            "rdma_error", part, time, status, text=text[:300], line=number, facts=facts
        )
        self._has_found = True

    def result(self) -> Parsed | None:
        events, self._events = list(self._events.values()), {}
        counts = {"events": len(events), "hosts": len({event.part.owner for event in events})}
        return Parsed("nccl-log", Records(events=events), counts) if self._has_found else None


SOURCE = LogSource("nccl-log", ("NCCL WARN NET/IB",), _Reader)
