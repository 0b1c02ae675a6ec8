"""Parsing the fixtures of fabric and host tools, and looking into what they give."""

from dataclasses import asdict

from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from support import FIXTURES

HARDWARE = FIXTURES / "hardware"
AT_1400 = 1789999200.0  # 2026-09-21T14:00:00Z


def parse_bytes(data, file="file", **origin):
    data = data.encode() if isinstance(data, str) else data
    return parse(document_from_bytes(data, Origin(file, **origin)))


def fixture_text(name):
    return (HARDWARE / name).read_text(encoding="utf-8")


def parse_fixture(name, **origin):
    return parse_bytes(fixture_text(name), name, **origin)


def readings(parsed):
    """The last value of each series, by signal, the part's local name and lane."""
    return {
        (batch.signal, key.part.local, key.lane): row[-1]
        for batch in parsed.records.series
        for key, row in zip(batch.keys, batch.values.tolist(), strict=True)
    }


def meaning(parsed):
    """All that a file said, less its encoding and the lines that it said it on."""
    parsed.records.problems = [p for p in parsed.records.problems if "was read as" not in p.cause]
    for event in parsed.records.events:
        event.line = 0
    return repr(asdict(parsed))
