"""The output of a command as people collect it: from one host or many, by pdsh, clush or hand."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.ingest.hosts.host_names import PROMPT
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import names
from graphsvc.model.records import EventKind, EventRecord, HostRecord, PartRef, Records

MAX_TEXT = 300
_PREFIX = re.compile(r"([a-zA-Z][\w.-]{0,80}):(?: |$)")
_TITLE = re.compile(r"[=#*-]{2,}>? *(?:hosts/)?([a-zA-Z][\w-]*\d[\w.-]*)(?:/\S+)?:? *<?[=#*-]* *$")
_RULE = re.compile(r"-{15,16}$")  # dshbak and clush -b put one above and below the hosts' names
_NAMES = re.compile(r"([a-zA-Z][\w.,\[\]-]*)(?: \(\d+\))?$")


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def event(self, kind: EventKind, part: PartRef, **facts: str | float) -> EventRecord:
        """An event that can quote this line."""
        text = " ".join(self.text.split())[:MAX_TEXT]
        return EventRecord(
            kind, part, text=text, line=self.number, facts={"file": self.file} | facts
        )

    def setting(self, host: str, name: str, value: str, of: str = "") -> EventRecord:
        return self.event("host_setting", PartRef("host", host), name=name, value=value, of=of)


class Field(NamedTuple):
    value: str
    line: Line


def fields_of(lines: list[Line]) -> Mapping[str, Field]:
    """The first `name: value` of each name. One that is absent has an empty value."""
    found: dict[str, Field] = defaultdict(lambda: Field("", lines[0]))
    for line in reversed(lines):
        name, _, value = line.text.partition(":")
        found[name.strip()] = Field(value.strip(), line)
    return found


def transcript_source(
    format: str, opening: str, read: Callable[[str, list[Line]], Records]
) -> Source:
    """`opening` matches the start of a line that only this format has. `read` gets one host's."""
    pattern = re.compile(rf"^(?:([a-zA-Z][\w.-]{{0,80}}): )?[ \t]*(?:{opening})", re.M)

    def parse(document: Document) -> Parsed:
        found, records = pattern.search(document.head), Records()
        for host, lines in _by_host(document, is_prefixed=bool(found and found[1])).items():
            said = read(host, lines)
            if host and (said.gpus or said.nics or said.events):
                said.hosts.append(HostRecord(host))
            records.extend(said)
        counts = {
            "hosts": len({each.host for each in records.hosts}),
            "gpus": len(records.gpus),
            "nics": len(records.nics),
            "series": sum(len(batch.keys) for batch in records.series),
            "events": sum(event.kind != "host_setting" for event in records.events),
        }
        counts = {name: count for name, count in counts.items() if count}
        if records.nics:
            counts["ports_down"] = sum(nic.facts.get("up") is False for nic in records.nics)
        return Parsed(format, records, counts)

    return Source(format, lambda document: bool(pattern.search(document.head)), parse)


def sections(
    lines: list[Line], opening: re.Pattern[str]
) -> Iterator[tuple[re.Match[str], list[Line]]]:
    """Each line that `opening` matches, with those from it up to the next."""
    starts = [(at, found) for at, line in enumerate(lines) if (found := opening.match(line.text))]
    for (start, found), (end, _) in zip(starts, [*starts[1:], (len(lines), None)], strict=False):
        yield found, lines[start:end]


def _by_host(document: Document, *, is_prefixed: bool) -> dict[str, list[Line]]:
    origin = document.origin
    by_host: dict[str, list[Line]] = {}
    hosts, above = [origin.host], ["", ""]
    for number, text in enumerate(document.lines(), 1):
        text = text[: 4 * MAX_TEXT].rstrip()
        if is_prefixed and (found := _PREFIX.match(text)):
            hosts, text = [found[1]], text[found.end() :]
        elif not origin.host and (found := PROMPT.match(text) or _TITLE.match(text)):
            hosts = [found[1]]
        elif _RULE.match(text) and _RULE.match(above[0]) and (found := _NAMES.match(above[1])):
            hosts = expand_hostlist(found[1], origin.file, number)
        above = [above[1], text]
        for host in hosts if text else ():
            by_host.setdefault(names.short_host(host), []).append(Line(origin.file, number, text))
    return by_host
