"""The formats that this package reads."""

from graphsvc.ingest.source import LogSource, Source

SOURCES: tuple[Source, ...] = ()
LOG_SOURCES: tuple[LogSource, ...] = ()
