"""Times as tools and spreadsheets spell them, to seconds since the epoch."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from graphsvc.ingest.source import Origin
from graphsvc.model.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LATEST = 32_503_680_000.0  # the year 3000; nothing later is a time
_UNITS = ((1e17, 1e9), (1e14, 1e6), (1e11, 1e3))  # from this size up, so many to a second
_SERIAL_1970, _SERIAL_2000, _SERIAL_2100 = 25_569, 36_526, 73_051
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?:\s?(?P<half>[ap])m\b)?"
    r"(?: ?(?P<zone>z\b|(?:utc|gmt)\b(?![+-]\d)|(?:utc|gmt)?[+-](?:0\d|1[0-4])(?::?[0-5]\d)?\b))?"
)
_YEAR, _DAY = r"(?P<year>\d{4})", r"(?P<day>\d\d?)"
_DATES = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"{_WEEKDAY}{_MONTH} +{_DAY},? {_YEAR}",
    rf"{_WEEKDAY}{_DAY}[- ]{_MONTH}[- ](?P<year>\d{{4}}|\d\d)",
    rf"{_DAY}\.(?P<month>\d\d?)\.(?P<year>\d{{4}}|\d\d)",
    r"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>\d{4}|\d\d)",
)
_STAMPS = tuple(
    re.compile(rf"(?<![a-z\d]){pattern}", re.I | re.A)
    for pattern in (
        *(rf"{date}(?:[T_]|,? +){_CLOCK}" for date in _DATES),
        rf"{_WEEKDAY}{_MONTH} +{_DAY} {_CLOCK}(?: (?P<year>(?:19|20)\d\d)\b)?",
    )
)
_DATES_ALONE = tuple(re.compile(date, re.I | re.A) for date in _DATES)
_NUMBER = re.compile(r"\d+(?:[.,]\d*)?(?:e\+?\d+)?", re.I | re.A)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/]\d\d")


def from_epoch(number: float) -> float | None:
    """Seconds from seconds, milliseconds, microseconds or nanoseconds."""
    if not 0 <= number < LATEST * 1e9:
        return None
    seconds = number / next((unit for least, unit in _UNITS if number >= least), 1.0)
    return seconds if seconds < LATEST else None


def from_epochs(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    import numpy as np

    if not (numbers >= _UNITS[-1][0]).any():
        return np.where((numbers >= 0) & (numbers < LATEST), numbers, np.nan)
    units = np.select([numbers >= least for least, _ in _UNITS], [unit for _, unit in _UNITS], 1.0)
    seconds = numbers / units
    return np.where((seconds >= 0) & (seconds < LATEST), seconds, np.nan)


def from_numbers(numbers: NDArray[np.float64], origin: Origin) -> NDArray[np.float64]:
    """A column of epoch times, or of the days since 1900 that a spreadsheet counts."""
    known = numbers[numbers > 0]
    if len(known) and _SERIAL_2000 < known.min() <= known.max() < min(
        known.min() + 31, _SERIAL_2100
    ):
        local = ((numbers - _SERIAL_1970) * 86_400).round(3)
        first = datetime.fromtimestamp((known[0] - _SERIAL_1970) * 86_400, UTC)
        offset = first.replace(tzinfo=origin.timezone).utcoffset() or timedelta()
        numbers = local - offset.total_seconds()
    return from_epochs(numbers)


def parse_time(text: str, origin: Origin, day_first: bool | None = None) -> float | None:
    """The time that the whole text spells. None if it is none, or could be two (03/04/2026)."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return from_epoch(float(text.replace(",", ".")))
    for pattern in (*_STAMPS, *_DATES_ALONE):
        if found := pattern.fullmatch(text):
            return _seconds(found.groupdict(), origin, day_first)
    return None


def find_time(line: str, origin: Origin) -> float | None:
    """The first date with a time of day in a log line, or in its prefix."""
    matches = [found for pattern in _STAMPS if (found := pattern.search(line))]
    if not matches:
        return None
    return _seconds(min(matches, key=re.Match.start).groupdict(), origin, None)


def is_day_first(texts: list[str], origin: Origin) -> bool | None:
    """Whether a column's dates like 03/04/2026 start with the day; None if nothing shows it."""
    pairs = {(int(m[1]), int(m[2])) for text in texts if (m := _EITHER_ORDER.match(text))}
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    if day_first and month_first:
        raise InputError("some dates start with the day and others with the month", origin.file)
    return day_first if day_first or month_first else None


def could_be_two_dates(text: str, origin: Origin) -> bool:
    return parse_time(text, origin) is None and parse_time(text, origin, True) is not None


def parse_timezone(name: str) -> tzinfo:
    """`UTC`, an offset such as `+08:00`, or a name such as `Europe/Berlin`."""
    if re.fullmatch(r"z|utc|gmt|(utc|gmt)?[+-](0?\d|1[0-4])(:?[0-5]\d)?", name, re.I | re.A):
        zone = _fixed_zone(name)
        # Equal to `UTC` but not the same object, which stands for a zone that nobody named.
        return timezone(timedelta(), "UTC") if zone is UTC else zone
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}; try Europe/Berlin or +08:00") from None


def _fixed_zone(text: str) -> tzinfo:
    found = re.search(r"([+-])(\d\d??):?(\d\d)?$", text)
    if not found:
        return UTC
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(offset if found[1] == "+" else -offset)


def _seconds(parts: dict[str, str], origin: Origin, day_first: bool | None) -> float | None:
    if "first" in parts:
        first, other = int(parts["first"]), int(parts["other"])
        if max(first, other) > 12 or first == other:
            day_first = first > 12
        if day_first is None:
            return None
        day, month = (first, other) if day_first else (other, first)
    else:
        name = parts["month"].lower()
        day, month = int(parts["day"]), int(name) if name.isdigit() else _MONTHS.index(name) + 1
    hour, minute, second = (int(parts.get(key) or 0) for key in ("hour", "minute", "second"))
    if half := parts.get("half"):
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    zone = _fixed_zone(parts["zone"]) if parts.get("zone") else origin.timezone
    fraction = float(f"0.{parts.get('fraction') or 0}")

    def in_year(year: int) -> float | None:
        try:
            seconds = datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp()
        except (ValueError, OverflowError):
            return None
        return seconds + fraction if 0 <= seconds < LATEST else None

    if year := parts["year"]:
        return in_year(int(year) + (2000 if len(year) == 2 else 0))
    near = time.time() if origin.near is None else origin.near
    this_year = time.gmtime(near).tm_year
    # Logs reach far back, but hardly ahead, of the time that they were collected.
    candidates = (in_year(this_year + shift) for shift in (1, 0, -1, -2, -3, -4))
    return next((each for each in candidates if each and each < near + 31 * 86_400), None)
