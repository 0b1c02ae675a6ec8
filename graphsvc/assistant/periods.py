"""Finds the span of time that a question names."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

_UNITS = {
    "s|secs?|seconds?|秒钟?": 1,
    "m|mins?|minutes?|分钟?": 60,
    "h|hrs?|hours?|小时|钟头": 3600,
    "d|days?|天": 86_400,
    "w|weeks?|周|星期|礼拜": 7 * 86_400,
    "months?|月": 30 * 86_400,
}
_IN_ORDER = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for count, word in enumerate(_IN_ORDER.split(), 1)} | {
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "sixty": 60,
    "ninety": 90,
    "a": 1,
    "an": 1,
    "couple": 2,
    "couple of": 2,
    "few": 5,
    "several": 5,
    "几": 5,
    "half": 0.5,
    "half a": 0.5,
    "half an": 0.5,
    "半": 0.5,
    "两": 2,
}
_CHINESE_DIGITS = "零一二三四五六七八九"
_FLAGS = re.ASCII | re.IGNORECASE
_SPAN = re.compile(
    r"(?P<last>\b(?:last|past|previous|this)\s+|过去的?|最近的?|近|这|本|上)?\s*"
    r"(?P<count>(?<![\w./:-])\d{1,4}(?:\.\d+)?|[一二三四五六七八九十]{1,3}|"
    + "|".join(rf"(?<![a-z]){word}" for word in sorted(_COUNTS, key=len, reverse=True))
    + rf")?(?P<gap>[\s-]*个?)(?P<unit>{'|'.join(_UNITS)})(?![\w'])(?P<ago>\s*ago\b|之?前)?",
    _FLAGS,
)
_DATE = re.compile(r"(?<![\w-])(20\d\d)[-/年](\d\d?)[-/月](\d\d?)(?:日|T|(?!\d))", _FLAGS)
_CLOCK = re.compile(
    r"(?P<half>凌晨|早上|上午|下午|晚上)?\s*(?<![\w./:-])(?P<hour>[01]?\d|2[0-3])"
    r"(?:[:点](?P<minute>[0-5]\d)(?:分|:\d\d)?|点(?P<thirty>半)?钟?|(?=\s*[ap]\.?m\b))"
    r"(?:\s*(?P<meridiem>[ap])\.?m\b)?(?P<utc>\s*(?:utc|z)\b)?",
    _FLAGS,
)
_FROM = re.compile(r"\b(since|after|from)\b|以来|之后|以后|自从|从", _FLAGS)
_UNTIL = re.compile(r"\b(before|until|till)\b|之前|以前", _FLAGS)
# Hours from today's midnight.
_DAYS = {
    r"last night|overnight|昨晚|昨夜|昨天晚上|夜里": (-6, 8),
    r"this morning|今早|今天早上|今天上午": (0, 12),
    r"yesterday|昨天|昨日": (-24, 0),
    r"前天": (-48, -24),
    r"today|tonight|this afternoon|this evening|今天|今日|今晚": (0, 24),
}
_AROUND_S = 300.0
_AT_NIGHT = ("p", "下午", "晚上")


@dataclass(frozen=True, slots=True)
class Period:
    since: float
    until: float

    def overlaps(self, since: float | None, until: float | None) -> bool:
        return (since or 0) <= self.until and (until is None or until >= self.since)


def take_period(text: str, now: float, zone: tzinfo) -> tuple[Period | None, str]:
    """The period, and the text without it, so that its numbers are not taken for jobs."""
    day, text = _take_day(text, datetime.fromtimestamp(now, zone))
    span = next(filter(_is_span, _SPAN.finditer(text)), None)
    if clocks := list(_CLOCK.finditer(text))[:2]:
        times = [_moment(clock, day, now, zone) for clock in clocks]
        period = Period(min(times), max(times)) if times[1:] else _near(times[0], text, now)
        return period, _CLOCK.sub(" ", text)
    if span:
        unit = next(s for words, s in _UNITS.items() if re.fullmatch(words, span["unit"], _FLAGS))
        start = now - unit * _count(span["count"] or "a")
        period = _near(start, text, now) if span["ago"] else Period(start, now)
        return period, f"{text[: span.start()]} {text[span.end() :]}"
    return day and Period(day.since, now if _FROM.search(text) else min(now, day.until)), text


def _is_span(found: re.Match[str]) -> bool:
    count, unit = found["count"] or "", found["unit"]
    if len(unit) == 1 and unit.isascii():
        # 600w is a power, and 79s are Xids.
        dated = unit in "mhd" or bool(found["last"] or found["ago"])
        return count[:1].isdigit() and unit.islower() and dated
    if count.isascii() and count.isalpha() and not found["gap"]:
        return False
    # "Interruptions a day" is a rate.
    return bool(found["last"] or found["ago"] or count not in ("", "a", "an"))


def _count(word: str) -> float:
    if word[0].isascii() and word[0].isdigit():
        return float(word)
    if word.lower() in _COUNTS:
        return _COUNTS[word.lower()]
    tens, ten, ones = word.rpartition("十")
    return 10 * bool(ten) * max(1, _CHINESE_DIGITS.find(tens)) + _CHINESE_DIGITS.find(ones[-1:])


def _take_day(text: str, now: datetime) -> tuple[Period | None, str]:
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if date := _DATE.search(text):
        try:
            start = datetime(int(date[1]), int(date[2]), int(date[3]), tzinfo=now.tzinfo)
        except ValueError:
            return None, text
        return _hours_from(start, 0, 24), _DATE.sub(" ", text)
    for words, hours in _DAYS.items():
        if re.search(words, text, _FLAGS):
            return _hours_from(midnight, *hours), re.sub(words, " ", text, flags=_FLAGS)
    return None, text


def _hours_from(midnight: datetime, first: int, last: int) -> Period:
    return Period(*((midnight + timedelta(hours=hours)).timestamp() for hours in (first, last)))


def _moment(clock: re.Match[str], day: Period | None, now: float, zone: tzinfo) -> float:
    """The last time that clocks read so, within the day if one is named."""
    hour, half = int(clock["hour"]), (clock["meridiem"] or clock["half"] or "").lower()
    hour = hour % 12 + 12 * (half in _AT_NIGHT) if half else hour
    minute = int(clock["minute"] or 30 * bool(clock["thirty"]))
    latest = datetime.fromtimestamp(day.until - 1 if day else now, UTC if clock["utc"] else zone)
    moment = latest.replace(hour=hour, minute=minute, second=0, microsecond=0)
    return (moment if moment <= latest else moment - timedelta(days=1)).timestamp()


def _near(moment: float, text: str, now: float) -> Period:
    if _FROM.search(text):
        return Period(moment, max(moment, now))
    if _UNTIL.search(_SPAN.sub(" ", text)):
        return Period(moment - 3600, moment)
    return Period(moment - _AROUND_S, moment + _AROUND_S)
