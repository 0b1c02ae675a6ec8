"""The CSV form of UFM Telemetry and NMX Telemetry: a row for each port, a column a counter."""

import csv
import json
import re
from collections.abc import Iterator, Sequence

from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import Table
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, column_name, find_header, not_understood, read_rows
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem

_FORMAT = "ufm-telemetry-csv"
_LABELS = ("node_guid", "port_num", "node_description")
_NOT_COUNTERS = (*_LABELS, "timestamp", "source_id", "tag", "port_guid")
_SPELLINGS = {"port_num": ("port_number",)}
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def _header(document: Document) -> Header | None:
    return find_header(
        document.head,
        lambda columns: {"timestamp", "node_guid", "port_num"} <= set(columns),
        _SPELLINGS,
    )


def _samples(
    document: Document, header: Header, metrics: dict[str, str], problems: list[Problem]
) -> Iterator[str]:
    """As the same endpoint prints them for Prometheus, so that one parser reads both."""
    for line, row in read_rows(document, header, problems):
        labels = ",".join(f"{name}={json.dumps(row.get(name, ''))}" for name in _LABELS)
        time = parse_time(row["timestamp"], document.origin)
        cells = {name: row.get(column, "") for column, name in metrics.items()}
        given = {name: cell for name, cell in cells.items() if cell not in ("", "N/A", "NA")}
        if time is None or not all(map(_NUMBER.fullmatch, given.values())):
            problems.append(Problem(document.origin.file, "a time or a count is unreadable", line))
        else:
            yield from (f"{name}{{{labels}}} {cell} {time:.3f}\n" for name, cell in given.items())


def source(extra: Sequence[Metric]) -> Source:
    def parse(document: Document) -> Parsed:
        from graphsvc.ingest.metrics.exposition import TextParser

        file, header, table = document.origin.file, _header(document), Table(extra)
        assert header
        line = document.head.split("\n")[header.line - 1]
        written = map(str.strip, next(csv.reader([line], delimiter=header.delimiter)))
        metrics = {column_name(name): name for name in written if table.rows_for(name)}
        problems = not_understood(header.columns, (*metrics, *_NOT_COUNTERS), file)
        if not (text := "".join(_samples(document, header, metrics, problems))):
            raise InputError("holds no counter that docs/metrics.md lists", file)
        parsed = TextParser(extra).parse(text.encode(), document.origin)
        parsed.format, parsed.records.problems = _FORMAT, problems + parsed.records.problems
        return parsed

    return Source(_FORMAT, lambda document: _header(document) is not None, parse)
