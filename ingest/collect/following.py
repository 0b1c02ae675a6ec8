"""Reads what is new in one file, which may grow, be truncated, be rotated or be replaced."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from graphsvc.ingest import limits, registry
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.step_times import stamp
from graphsvc.ingest.collect.walking import Identity, identity
from graphsvc.ingest.document import StoredDocument, document_from_bytes, document_from_path
from graphsvc.ingest.jobs import step_records
from graphsvc.ingest.jobs.json_lines import json_object
from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.metrics.sources import TEXT_FORMAT
from graphsvc.ingest.read import LogStream, parse_as
from graphsvc.ingest.source import Origin, Parsed, Source
from graphsvc.ingest.text import UTF8, decode
from graphsvc.model.errors import InputError
from graphsvc.model.records import Problem, Records

_BLOCK_BYTES = 32 * limits.MIB
_FEW_BYTES = 1 << 16
_MARK_BYTES = 256
# Syslog's dates lack a year, which a parser takes from the time at which it was made.
_YEAR_KNOWN_FOR_S = 120 * 86_400
_GZIP = b"\x1f\x8b"
_LOG, _WHOLE, _ROWS = "log", "whole", "rows"


@dataclass(slots=True)
class Cursor:
    """How far a file has been read. It goes with the file when that is renamed."""

    offset: int = 0
    mark: bytes = b""  # what stood just before the offset


def _version(status: os.stat_result) -> tuple[Identity, int, int]:
    return identity(status), status.st_size, status.st_mtime_ns


class Follower:
    """Keeps its parsers across rotations: a log names each rank's GPU only in its first lines."""

    def __init__(self, path: Path, origin: Origin, site: Site, scrapes: TextParser) -> None:
        self._path, self._origin, self._site, self._scrapes = path, origin, site, scrapes
        self._stream: LogStream | None = None  # most files are no logs
        self._seen: tuple[Identity, int, int] | None = None
        self._cursor = Cursor()
        self._way, self._has_steps = "", False
        self._source: Source | None = None
        self._header = b""
        self._encoding = UTF8

    @property
    def is_rows(self) -> bool:
        """Whether each result tells of its own rows only, and not of the whole file."""
        return self._way == _ROWS

    def has_news(self, status: os.stat_result) -> bool:
        return self._seen != _version(status)

    def read(
        self, status: os.stat_result, cursors: dict[Identity, Cursor], now: float
    ) -> list[Parsed]:
        before, self._seen = self._seen, _version(status)
        written = now if before else min(now, status.st_mtime)
        if written - (self._origin.near or 0) > _YEAR_KNOWN_FOR_S:
            self._origin, self._stream = replace(self._origin, near=written), None
        try:
            results = self._rest_of(before[0]) if before and before[0] != self._seen[0] else []
            self._cursor = cursors.setdefault(self._seen[0], Cursor())
            results += self._read(now)
        except OSError:
            self._seen = before
            raise
        for each in results:
            self._has_steps |= bool(each.records.steps)
            stamp(each.records, written, events=bool(before))
            # A kernel's log reaches back to the boot, so what it holds undated may be months old.
            if not self._origin.job or now - written > self._site.window_s:
                each.records.events = [event for event in each.records.events if event.time]
        return results

    def _rest_of(self, rotated: Identity) -> list[Parsed]:
        """The lines that were written between the last look and the renaming."""
        with suppress(OSError), os.scandir(self._path.parent) as entries:
            for entry in entries if self._way in (_LOG, _ROWS) else ():
                if entry.inode() == rotated[1]:
                    with Path(entry.path).open("rb") as file:
                        return self._new_lines(file) if self._is_in_place(file) else []
        return []

    def _read(self, now: float) -> list[Parsed]:
        with self._path.open("rb") as file:
            document = document_from_path(self._path, replace(self._origin, near=now))
            if not self._is_in_place(file):
                self._cursor.offset, self._cursor.mark = 0, b""
            # A file's first few bytes do not show what it will be, but a job's steps do.
            known_from = 1 if self._has_steps else 1 << 16
            if self._way in ("", _WHOLE) or self._cursor.offset < known_from:
                self._recognise(file, document)
            if self._way != _WHOLE:
                return self._new_lines(file)
        source, self._source = self._source, None  # each version is recognised afresh
        if source and source.format == TEXT_FORMAT:
            return [self._scrapes.parse(document.utf8(), self._origin)]
        return [parse_as(source, document)]

    def _is_in_place(self, file: IO[bytes]) -> bool:
        cursor = self._cursor
        file.seek(cursor.offset - len(cursor.mark))
        return file.read(len(cursor.mark)) == cursor.mark

    def _recognise(self, file: IO[bytes], document: StoredDocument) -> None:
        file.seek(0)
        start = file.read(1 << 16)
        self._encoding = document.encoding
        sources = registry.sources(self._site.metrics)
        self._source = next((each for each in sources if each.recognise(document)), None)
        first_line = start.partition(b"\n")[0]
        format_name = self._source.format if self._source else ""
        is_json = first_line.lstrip().startswith(b"{")
        self._header = b"" if is_json else first_line + b"\n"
        if start.startswith(_GZIP) or document.encoding.startswith(("utf-16", "utf-32")):
            self._way = _WHOLE
        elif format_name.startswith("step-"):
            self._way = _ROWS if is_json or b"step" in first_line.lower() else _WHOLE
        elif format_name == "alertmanager" and b"\n" in start and json_object(decode(first_line)):
            self._way = _ROWS
        elif self._source or (
            not self._origin.job and any(s.recognise(document) for s in registry.EMBEDDED_SOURCES)
        ):
            self._way = _WHOLE
        else:
            self._way = _LOG

    def _new_lines(self, file: IO[bytes]) -> list[Parsed]:
        results = []
        for offset, block in self._blocks(file):
            if self._way == _LOG:
                self._stream = self._stream or LogStream(self._origin)
                self._stream.feed_block(decode(block, self._encoding).removesuffix("\n"))
            elif self._source and block != self._header:
                rows = document_from_bytes((self._header if offset else b"") + block, self._origin)
                try:
                    results.append(self._source.parse(rows))
                except InputError as error:
                    problem = Problem(self._origin.file, error.cause)
                    results.append(Parsed(self._source.format, Records(problems=[problem])))
                if self._header:
                    self._header = step_records.last_header(block) or self._header
        return results + (self._stream.news() if self._stream else [])

    def _blocks(self, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
        """Whole lines only: the last one may still be being written."""
        cursor = self._cursor
        while True:
            offset = file.seek(cursor.offset)
            # Room for a whole block would cost more than reading a log's few new lines.
            data = file.read(_FEW_BYTES)
            if len(data) == _FEW_BYTES:
                data += file.read(_BLOCK_BYTES - _FEW_BYTES)
            whole = data.rfind(b"\n") + 1
            taken = whole or (len(data) if len(data) == _BLOCK_BYTES else 0)
            if not taken:
                return
            cursor.offset, cursor.mark = offset + taken, data[max(0, taken - _MARK_BYTES) : taken]
            if whole:
                yield offset, data[:whole]
