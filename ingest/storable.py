"""Keeps out what Neo4j, SQLite or Parquet cannot hold, whichever parser it came from.

Free text is mended. A record with a name or a number that cannot be stored is refused.
"""

import re
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import chain
from operator import attrgetter, is_
from typing import Any, NamedTuple

import orjson

from graphsvc.ingest.limits import MAX_NAME_BYTES
from graphsvc.model.records import (
    AlertRecord,
    CollectiveRecord,
    EventRecord,
    JobRecord,
    PartRef,
    Problem,
    RankRecord,
    Records,
    SeriesBatch,
    SeriesKey,
    StepTable,
)

KINDS = tuple(each.name for each in fields(Records) if each.name != "problems")

_FREE_TEXT = ("text", "summary", "description", "facts", "labels")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_LARGE = b'"' + b"0" * len(str(1 << 63))  # for a GPU's index
_SHOWN = 60
_TIMED = (JobRecord, EventRecord, AlertRecord, CollectiveRecord)
_TIMES = ("time", "start", "end")
_LATEST = 1e11  # the year 5138


class Piece(NamedTuple):
    """The least that can be left out: one record, one job's steps or one series."""

    kind: str  # a list of `Records`
    item: Any

    @property
    def subject(self) -> Hashable:
        """What is the same when its source says it again."""
        if isinstance(self.item, StepTable):
            return self.item.job
        return self.item if self.kind == "series" else repr(self.item)

    def __str__(self) -> str:
        item = self.item
        if part := getattr(item, "part", None):
            name = " ".join(filter(None, part[:3]))
        elif self.kind == "cables":
            name = f"{item.a.owner} {item.a.local}"
        elif hasattr(item, "job"):
            name = f"job {item.job}"
        else:
            name = getattr(item, "host", "") or getattr(item, "name", "")
        return f"{self.kind} of {printable(name)}"


class Refused(NamedTuple):
    what: str  # the first of them
    cause: str
    count: int  # type: ignore[assignment]
    records: Records

    def __str__(self) -> str:
        more = f" and {self.count - 1} more" if self.count > 1 else ""
        return f"{self.what}{more}: {self.cause}"


class _FlawError(Exception):
    pass


class Screen:
    """Keep one for each source: records that it has just seen cost nothing to see again."""

    def __init__(self) -> None:
        self._held: dict[str, dict[Hashable, tuple[str, float]]] = {}
        self._sifted: dict[int, tuple[list[Any], int, list[Any], dict[str, list[Piece]]]] = {}
        self._last: dict[str, int] = {}  # by kind, the id of its last list

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Ids and the monotonic clock are another process's."""
        sifted = () if state["_held"] else state["_sifted"].values()
        self._held, self._sifted, self._last = {}, {id(each[0]): each for each in sifted}, {}

    def hold(self, piece: Piece, cause: str, seconds: float) -> None:
        """Refuses for a while what looks storable, but has proved not to be."""
        held = self._held.get(piece.kind, {}) | {piece.subject: (cause, time.monotonic() + seconds)}
        self._held, self._sifted = self._held | {piece.kind: held}, {}

    def release(self) -> None:
        self._held, self._sifted = {}, {}

    def sift(self, records: Records) -> tuple[Records, list[Refused]]:
        """A list in which nothing is amiss comes back itself."""
        self._expire()
        before, self._sifted = self._sifted, {}
        refused: dict[str, list[Piece]] = defaultdict(list)

        def passing(kind: str, items: list[Any]) -> list[Any]:
            known = self._sifted.get(id(items)) or before.get(id(items))
            if known is None or known[1] != len(items):
                last = before.get(self._last.get(kind, 0))
                is_copy = last and last[0] is last[2] and _are_the_same(items, last[0], last[1])
                known = items, len(items), *((items, {}) if is_copy else self._sift(kind, items))
            self._last[kind] = id(items)
            if id(items) not in self._sifted:
                for cause, pieces in known[3].items():
                    refused[cause] += pieces
            self._sifted[id(items)] = known
            return known[2]

        lists = {
            kind: passing(kind, items)
            for kind in KINDS
            if kind != "series" and (items := getattr(records, kind))
        }
        batches = (_with_keys(b, passing("series", b.keys)) for b in records.series if b.keys)
        series = [batch for batch in batches if batch.keys and len(batch.times)]
        problems = [
            replace(p, file=_whole(p.file), cause=_whole(p.cause)) for p in records.problems
        ]
        return replace(records, **lists, series=series, problems=problems), [
            refusal(records, pieces, cause) for cause, pieces in refused.items()
        ]

    def _expire(self) -> None:
        now = time.monotonic()
        if any(until < now for held in self._held.values() for _, until in held.values()):
            self._sifted = {}
            self._held = {
                kind: {subject: hold for subject, hold in held.items() if hold[1] >= now}
                for kind, held in self._held.items()
            }

    def _sift(self, kind: str, items: list[Any]) -> tuple[list[Any], dict[str, list[Piece]]]:
        held = self._held.get(kind)
        if not held and _is_plain(kind, items):
            return items, {}
        texts = _texts(items) if kind == "series" else ()
        plain = {text for text in texts if _is_plain("texts", [text])}
        kept, refused = [], defaultdict(list)
        for item in items:
            piece = Piece(kind, item)
            try:
                if held and piece.subject in held:
                    raise _FlawError(held[piece.subject][0])
                is_plain = plain and plain.issuperset((*item.part, item.lane))
                kept.append(item if is_plain else _checked(item))
            except _FlawError as flaw:
                refused[str(flaw)].append(piece)
        return kept, refused


def storable(records: Records, file: str) -> Records:
    """For what is read once. What is refused becomes a problem of that file."""
    kept, refused = Screen().sift(records)
    kept.problems += [Problem(_whole(file), f"left out {each}") for each in refused]
    return kept


def pieces_of(records: Records) -> list[Piece]:
    """Hardware and jobs come before what is said of them."""
    keys = dict.fromkeys(chain.from_iterable(batch.keys for batch in records.series))
    return [
        Piece(kind, item)
        for kind in KINDS
        for item in (keys if kind == "series" else getattr(records, kind))
    ]


def only_pieces(records: Records, pieces: Iterable[Piece]) -> Records:
    chosen, keys = Records(), set()
    for kind, item in pieces:
        if kind == "series":
            keys.add(item)
        else:
            getattr(chosen, kind).append(item)
    batches = (
        _with_keys(b, [key for key in b.keys if key in keys]) for b in records.series if keys
    )
    chosen.series = [batch for batch in batches if batch.keys]
    return chosen


def refusal(records: Records, pieces: list[Piece], cause: str) -> Refused:
    return Refused(str(pieces[0]), cause, len(pieces), only_pieces(records, pieces))


def printable(text: str, most: int = _SHOWN) -> str:
    shown = "".join(each if each.isprintable() else "\ufffd" for each in text[:most])
    return shown + "…" * (len(text) > most)


def _with_keys(batch: SeriesBatch, keys: list[SeriesKey]) -> SeriesBatch:
    if len(keys) == len(batch.keys):
        return batch
    wanted = set(keys)
    return replace(batch, keys=keys, values=batch.values[[key in wanted for key in batch.keys]])


def _are_the_same(items: list[Any], seen: list[Any], count: int) -> bool:
    """A source may put the very records that it gave before into a new list."""
    return len(items) == len(seen) == count and all(map(is_, items, seen))


def _is_plain(kind: str, items: list[Any]) -> bool:
    """A quick look, by way of JSON, that passes nearly every list."""
    if kind == "steps":
        items = [table.job for table in items]
    elif kind == "series":
        items = list(_texts(items))
    elif any(map(_impossible, items)):
        return False
    elif is_dataclass(items[0]):
        # Tuples become JSON several times faster than classes with slots do.
        items = list(map(attrgetter(*(each.name for each in fields(items[0]))), items))
    try:
        data = orjson.dumps(items, list, orjson.OPT_STRICT_INTEGER | orjson.OPT_NON_STR_KEYS)
    except TypeError:
        return False
    if b"\\" in data or _TOO_LARGE in data.translate(_DIGITS_AS_ZEROS):
        return False
    # A long name leaves some stretch of half the limit without a quote.
    half = MAX_NAME_BYTES // 2
    stretches = range(0, len(data) - half + 1, half)
    is_short = all(data.find(b'"', at, at + half) >= 0 for at in stretches)
    return is_short or max(map(len, data.split(b'"'))) <= MAX_NAME_BYTES


def _texts(keys: list[SeriesKey]) -> set[str]:
    """Millions of keys are spelled with few."""
    parts, lanes = zip(*keys, strict=True)
    return {*chain.from_iterable(parts), *lanes}


def _checked(value: Any, *, is_free: bool = False) -> Any:
    """The value, with its free text mended."""
    if isinstance(value, str):
        return _whole(value) if is_free else _name(value)
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
        if is_free:
            return str(value)
        raise _FlawError("a number is too large")
    if isinstance(value, PartRef) and value.kind == "gpu" and _name(value.local).isdecimal():
        _checked(int(value.local))
    if isinstance(value, dict):
        return {_key(key): _checked(each, is_free=is_free) for key, each in value.items()}
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return tuple(map(_checked, value))
    if cause := _impossible(value):
        raise _FlawError(cause)
    mended = {
        name: checked
        for name, each in _fields_of(value)
        if (checked := _checked(each, is_free=name in _FREE_TEXT)) is not each and checked != each
    }
    if not mended:
        return value
    return replace(value, **mended) if is_dataclass(value) else value._replace(**mended)  # type: ignore[type-var]


def _impossible(record: Any) -> str:
    if isinstance(record, _TIMED):
        for name in _TIMES:
            if not -_LATEST / 100 < (getattr(record, name, None) or 0) < _LATEST:
                return "a time is impossible"
    elif isinstance(record, RankRecord) and (record.gpu or 0) < 0:
        return "a number is no GPU's index"
    return ""


def _fields_of(value: Any) -> Iterator[tuple[str, Any]]:
    names = getattr(value, "__dataclass_fields__", None) or getattr(value, "_fields", ())
    return ((name, getattr(value, name)) for name in names if name != "content")


def _name(text: str) -> str:
    if _HALF_CHARACTER.search(text):
        raise _FlawError("a name is not valid Unicode")
    if len(text.encode()) > MAX_NAME_BYTES:
        raise _FlawError(f"a name is longer than {MAX_NAME_BYTES:,} bytes")
    return text


def _key(key: Any) -> Any:
    """A fact's key becomes that of a property."""
    return _whole(key).replace("\0", "\ufffd")[:MAX_NAME_BYTES] if isinstance(key, str) else key


def _whole(text: str) -> str:
    return _HALF_CHARACTER.sub("\ufffd", text) if _HALF_CHARACTER.search(text) else text
