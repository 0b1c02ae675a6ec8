"""The times of a log's lines, many of which give no year."""

import re
from collections.abc import Iterable
from dataclasses import replace

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import from_epoch, parse_time

_ZONED = re.compile(r"(?:^|\] )(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) ", re.A)
_YEARLESS = re.compile(
    r"(?:\b[EWIF]|(?:ERROR|WARNING|INFO) )(0?[1-9]|1[0-2])-?(\d\d) (\d\d:\d\d:\d\d(?:\.\d{1,9})?)",
    re.A,
)
_DATED = re.compile(r'20\d\d-\d\d-\d\d[ T_]\d\d:\d\d:\d\d|"time_ms": (\d{13})', re.A)
_MESSAGE = re.compile(r"Error|Watchdog|NCCL ")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Clock:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin

    def set_year(self, lines: Iterable[str]) -> None:
        """By the first of these lines that has a whole date."""
        if found := next(filter(None, (_DATED.search(line, 0, 160) for line in lines)), None):
            near = from_epoch(int(found[1])) if found[1] else parse_time(found[0], self._origin)
            self._origin = replace(self._origin, near=near or self._origin.near)

    def time_of(self, line: str) -> float | None:
        if found := _ZONED.search(line, 0, 200):
            return parse_time(found[1], self._origin)
        if found := _YEARLESS.search(line, 0, 160):
            return parse_time(f"{_MONTHS[int(found[1]) - 1]} {found[2]} {found[3]}", self._origin)
        _, is_cancelled, rest = line.partition(" CANCELLED AT ")
        return line_time(rest if is_cancelled else _MESSAGE.split(line[:80])[0], self._origin)
