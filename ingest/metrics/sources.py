"""Recognises metrics and alerts. The parsers, which need NumPy and Arrow, load on first use."""

import re
import threading
from collections.abc import Sequence

from graphsvc.ingest.metrics import alerts, ufm_csv
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.source import Document, LogSource, Parsed, Source

TEXT_FORMAT = "prometheus-text"
QUERY_FORMAT = "prometheus-query"

_JSON_START = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*"', re.M)
_QUERY = re.compile(
    r'"resultType"\s*:|"errorType"\s*:|"result"\s*:\s*\[\s*\{\s*"(?:metric|values?)"\s*:'
)
_ALERTS = re.compile(r'"alerts"\s*:\s*\[\s*\{|"groupLabels"\s*:|"startsAt"\s*:|"alertname"\s*:')
_DECLARATION = re.compile(r"^# TYPE [\w:]+ (?:counter|gauge|untyped|histogram|summary)", re.M)
_SAMPLE = re.compile(
    r'[a-zA-Z_:][\w:]*(?:\{\s*\w+\s*=\s*".*\}|(?<=\w)(?P<bare>))[ \t]+'
    r"(?:[-+]?(?:\d[\d.]*(?:[eE][-+]?\d+)?|Inf)|NaN)(?:[ \t]+[\d.]+)?"
)
_LINES_TO_JUDGE = 50


def _is_json_with(pattern: re.Pattern[str], document: Document) -> bool:
    """A prompt or a title may stand above the JSON, but not a whole log."""
    start = _JSON_START.search(document.head)
    if not start or document.head.count("\n", 0, start.start()) > 5:
        return False
    return bool(pattern.search(document.head))


def _is_text(document: Document) -> bool:
    lines = [line.strip() for line in document.head.split("\n", _LINES_TO_JUDGE)[:_LINES_TO_JUDGE]]
    lines = [line for line in lines if line and not line.startswith("#")]
    samples = [found for line in lines if (found := _SAMPLE.fullmatch(line))]
    if _DECLARATION.search(document.head):
        return len(samples) * 4 >= len(lines) or len(lines) < 5
    convincing = [found for found in samples if found["bare"] is None or found[0].count("_") > 1]
    return bool(convincing) and len(samples) * 3 >= len(lines)


def _json_bytes(document: Document) -> bytes:
    start = _JSON_START.search(document.head)
    above = document.head[: start.start()] if start else ""
    data = document.utf8()
    # Blank lines keep the line numbers of problems right.
    return b"\n" * above.count("\n") + data[len(above.encode()) :] if above else data


def metric_sources(extra: Sequence[Metric] = ()) -> tuple[Source, ...]:
    # A folder has a file for each metric, all with the same labels, which one parser reads once.
    of_thread = threading.local()

    def parse_query(document: Document) -> Parsed:
        from graphsvc.ingest.metrics.query import RangeParser

        if not hasattr(of_thread, "parser"):
            of_thread.parser = RangeParser(extra)
        parser: RangeParser = of_thread.parser
        return parser.parse(_json_bytes(document), document.origin)

    def parse_text(document: Document) -> Parsed:
        from graphsvc.ingest.metrics.exposition import TextParser

        return TextParser(extra).parse(document.utf8(), document.origin)

    def parse_alerts(document: Document) -> Parsed:
        return alerts.parse_alerts(_json_bytes(document), document.origin)

    return (
        Source(QUERY_FORMAT, lambda document: _is_json_with(_QUERY, document), parse_query),
        Source(alerts.FORMAT, lambda document: _is_json_with(_ALERTS, document), parse_alerts),
        Source(TEXT_FORMAT, _is_text, parse_text),
        ufm_csv.source(extra),
    )


SOURCES = metric_sources()
LOG_SOURCES: tuple[LogSource, ...] = ()
