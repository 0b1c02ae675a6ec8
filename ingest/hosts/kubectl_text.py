"""`kubectl describe`, `get events` and `get pods -o wide`: where pods ran, and what ended them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from graphsvc.faults.echoes import PREEMPTED
from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.model import names
from graphsvc.model.records import EventKind, EventRecord, HostRecord, PartRef, Records

# The reasons and statuses that Kubernetes gives.
_ENDINGS: dict[str, EventKind] = {
    "Evicted": "pod_evicted",
    "OOMKilled": "pod_out_of_memory",
    "Preempted": "job_ended",
    "Preempting": "job_ended",
    "PreemptionByScheduler": "job_ended",
    "NodeNotReady": "node_not_ready",
    "NodeLost": "node_not_ready",
    "NotReady": "node_not_ready",
}
_DESCRIBED = re.compile(r"\s?Name:\s+(\S+)$")
_FIELD = re.compile(r"\s*(Node|IP|Roles|Reason|Message):\s*(\S*)")
_DESCRIBED_EVENT = re.compile(r"\s+(?:Normal|Warning)\s+(\w+)\s")
_FAILED = re.compile(r"\s*(?:Status:\s+Failed|Reason:\s+CrashLoopBackOff)")
_CONDITION = re.compile(r"\s+Ready\s+(True|False|Unknown)\s")
_HEADER = (
    r"(?:NAMESPACE\s+)?(?:LAST SEEN\s+TYPE\s+REASON|NAME\s+READY\s+STATUS|NAME\s+STATUS\s+ROLES)"
)
_TABLE = re.compile(rf"\s*{_HEADER}")
_LISTED_EVENT = re.compile(r"\s(?:Normal|Warning)\s+(\w+)\s+(?i:pod|node)/(\S+)")


def _describe(_: str, lines: list[Line]) -> Records:
    records = Records()
    for found, rows in sections(lines, _DESCRIBED):
        fields = {f[1]: (f[2], row) for row in reversed(rows) if (f := _FIELD.match(row.text))}
        if "Roles" in fields:
            records.hosts.append(HostRecord(node := names.short_host(found[1])))
            # Its list of events also tells of outages that are over.
            records.events += [
                row.event("node_not_ready", PartRef("host", node))
                for row in rows
                if (ready := _CONDITION.match(row.text)) and ready[1] != "True"
            ]
        elif "Node" in fields:
            node = fields["Node"][0].partition("/")[0]
            records.hosts += _placed(found[1], node, fields.get("IP", ("",))[0])
            records.events += {event.kind: event for event in _endings(found[1], rows)}.values()
            # Whoever describes a pod means it to be the job's.
            failed = (row for row in rows if _FAILED.match(row.text))
            records.events += [row.event("pod_failed", PartRef("job")) for row in failed][:1]
    return records


def _endings(pod: str, rows: list[Line]) -> Iterator[EventRecord]:
    for row, below in pairwise([*rows, rows[-1]]):
        field, event = _FIELD.match(row.text), _DESCRIBED_EVENT.match(row.text)
        reason = field[2] if field and field[1] == "Reason" else event[1] if event else ""
        if kind := _ENDINGS.get(reason):
            why = below.text if below.text.lstrip().startswith("Message:") else ""
            yield _ending(row._replace(text=f"{row.text} {why}"), kind, pod)


def _get(_: str, lines: list[Line]) -> Records:
    records = Records()
    for _header, (header, *rows) in sections(lines, _TABLE):
        columns = re.split(r"\s{2,}|\t", header.text.strip())
        for row in rows:
            cells = dict(zip(columns, re.split(r"\s{2,}|\t", row.text.strip()), strict=False))
            if listed := _LISTED_EVENT.search(row.text):
                reason, name = listed[1], listed[2]
            elif "STATUS" in cells:
                reason, name = cells["STATUS"].partition(",")[0], cells["NAME"]
                records.hosts += _placed(name, cells.get("NODE", ""), cells.get("IP", ""))
            else:
                continue
            if kind := _ENDINGS.get(reason):
                records.events.append(_ending(row, kind, name))
    return records


def _ending(line: Line, kind: EventKind, name: str) -> EventRecord:
    """A pod's name stands for its node, where any file says which that is."""
    if kind == "job_ended":
        return line.event(kind, PartRef("job"), echo=PREEMPTED.name)
    return line.event(kind, PartRef("host", names.short_host(name)))


def _placed(pod: str, node: str, address: str) -> list[HostRecord]:
    if node in ("", "<none>"):
        return []
    aliases = (pod, address) if address[:1].isdigit() else (pod,)
    return [HostRecord(names.short_host(node), aliases=aliases)]


DESCRIBE_SOURCE = transcript_source(
    "kubectl-describe", r"Name:\s+\S+ *\n+\s*(?:Namespace|Roles):", _describe
)
GET_SOURCE = transcript_source("kubectl-get", _HEADER, _get)
