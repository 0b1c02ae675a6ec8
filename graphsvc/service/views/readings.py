"""Parts chosen and ordered by their readings, and how fresh those are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.readings import READ_AT, READINGS
from graphsvc.service.paging import PAGE, Page, bounds, page_of
from graphsvc.service.views.parts import Part, PartViews, part_from, prefix_of

SCORE = "anomaly_score"
MOST_FILTERS = 20
_LAST = 8e18  # sorts a part without the number after any that has it


@dataclass(frozen=True, slots=True)
class Range:
    """Both ends count. A part without the reading is in no range."""

    reading: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Freshness:
    at: float | None  # when every part's readings were last compared with its samples
    waiting: int  # the parts that had then moved beyond a dead band, and were not yet written


class ReadingViews(PartViews):
    def freshness(self) -> Freshness:
        state = self._state()
        return Freshness(state.get(READ_AT), state.get("readings_waiting", 0))

    def parts_where(
        self,
        kind: str | None,
        *,
        order_by: str | None = None,
        descending: bool = True,
        ranges: Sequence[Range] = (),
        lacking: str | None = None,
        facts: Mapping[str, str] | None = None,
        within: str | None = None,
        allocated: bool | None = None,
        anomalous: bool = False,
        first: int = PAGE,
        after: str | None = None,
    ) -> Page[Part]:
        """By a reading or `anomaly_score`, with the unknown last; or else by name.

        `lacking` keeps the parts for which that reading is unknown. `facts` are properties that
        must be equal but for case. `within` is a part that holds them, or a job that runs on
        them. `allocated` asks whether a job runs on or in them.
        """
        prefix, facts = prefix_of(kind), facts or {}
        if len(ranges) + len(facts) > MOST_FILTERS:
            raise LimitError(f"a list of parts takes at most {MOST_FILTERS} filters")
        for number in (order_by, lacking, *(each.reading for each in ranges)):
            _check(kind, number)
        if within is not None:
            self.part(within)
        ask = {
            "prefix": prefix,
            "order": order_by or "",
            "sign": -1 if descending else 1,
            "last": _LAST,
            "ranges": list(map(_ends, ranges)),
            "lacking": lacking,
            "facts": [[key, value.lower()] for key, value in facts.items()],
            "within": within,
            "allocated": allocated,
            "anomalous": anomalous,
            **bounds(first, after, float, str),
        }
        (row,) = self._read("chosen_parts", ask=ask)
        keys = {each["part"]["name"]: each["key"] for each in row["page"]}
        parts = list(map(part_from, row["page"]))
        return page_of(parts, row["total"], first, lambda part: [keys[part.name], part.name])


def _check(kind: str | None, number: str | None) -> None:
    known = [*READINGS.get(kind or "", ()), SCORE]
    if number is None or number in known:
        return
    if kind is None:
        raise InputError(f"give a kind of part along with the reading {number!r}")
    raise InputError(f"{number!r} is no reading of a {names.LABELS[kind]}: use {', '.join(known)}")


def _ends(wanted: Range) -> list[str | float]:
    low = -math.inf if wanted.low is None else wanted.low
    high = math.inf if wanted.high is None else wanted.high
    if not low <= high:
        raise InputError(f"no {wanted.reading} is both at least {low:g} and at most {high:g}")
    return [wanted.reading, low, high]
