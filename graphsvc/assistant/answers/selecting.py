"""Runs a query."""

from collections import defaultdict
from dataclasses import dataclass, field

from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.measures import Measures, descends
from graphsvc.assistant.answers.things import Thing, Things
from graphsvc.assistant.reading.query import JUDGED, NETWORK, Query, Selection
from graphsvc.model import names

_PAST = {"resolved", *JUDGED}
_ENDED = {"ended", "failed"}
_FEW = 20


@dataclass(slots=True)
class Row:
    thing: Thing
    value: float | None = None
    tied: list["Row"] = field(default_factory=list)  # of the query's other selections


@dataclass(slots=True)
class Result:
    rows: list[Row]  # in order, and before any limit
    scope: list[Thing]  # all that the filters chose from
    unmeasured: int = 0


class Selector:
    def __init__(self, inquiry: Inquiry, query: Query) -> None:
        selections = [query.head, *query.others]
        past = any(
            each.named & _PAST or (each.measure == "lost" and each.order != "worst")
            for each in selections
        )
        past |= any(name.startswith("incident/") for name in inquiry.subjects)
        booked = not {"lost", "hours"}.isdisjoint(e.measure for e in selections)
        ended = booked or any(each.named & _ENDED for each in selections)
        self.things = Things(inquiry, query.ever or past, ended_jobs=ended)
        self.measures, self._query = Measures(self.things), query
        self._named, self._period = inquiry.question.subjects.named, inquiry.question.period

    def run(self) -> Result:
        query, head = self._query, self._query.head
        scope = self._scope(head)
        rows = [Row(thing) for thing in scope if self._passes(thing, head)]
        for other in query.others:
            chosen = [Row(each) for each in self._scope(other) if self._passes(each, other)]
            chosen = _leaders(self._measured(chosen, other), other)
            tied: dict[str, list[Row]] = defaultdict(list)
            few = len(chosen) <= _FEW
            for each in chosen:
                reach = self.things.reached if few else self._tied
                for name in reach({each.thing.name}, head.kind) | self._blamed(each.thing):
                    tied[name].append(each)
            keeps_all = other is query.counted and (query.each or head.order == "least")
            if not (keeps_all or (other is query.counted and head.high < float("inf"))):
                rows = [row for row in rows if (row.thing.name in tied) != other.negated]
            for row in rows:
                own = tied.get(row.thing.name, [])
                row.tied += own
                if other is query.counted:
                    row.value = sum(each.thing.weight for each in own)
        measured = self._measured(rows, head)
        unmeasured = sum(row.value is None for row in rows) if head.measure else 0
        return Result(measured, scope, unmeasured)

    def _blamed(self, job: Thing) -> set[str]:
        """A job is tied to the cable that harms it, though its GPUs are not cabled there."""
        if job.kind != "job" or self._query.head.kind not in NETWORK:
            return set()
        return self._tied(self.things.tied(job.name, "incident"), self._query.head.kind)

    def _tied(self, sources: set[str], kind: str) -> set[str]:
        return {each for name in sources for each in self.things.tied(name, kind)}

    def _scope(self, selection: Selection) -> list[Thing]:
        query, kind = self._query, selection.kind
        things = list(self.things.of(kind).values())
        if kind == "job" and not (query.ever or self._period or selection.named & _ENDED):
            things = [t for t in things if "current" in t.traits or t.name in self._named]
        for sort in dict.fromkeys(map(names.kind_of, self._named)):
            named = {name for name in self._named if names.kind_of(name) == sort}
            if query.same == kind:
                inside = set.intersection(*(self.things.tied(name, kind) for name in named))
            elif query.same:
                inside = self._tied(self._tied(named, query.same), kind) - named
            elif sort != kind:
                inside = self.things.reached(named, kind)
            elif kind == "switch" and len(named) == 1 and selection.places and not query.excluding:
                inside = self._tied(named, kind) - named  # "which switches is it connected to"
            else:
                inside = named
            things = [each for each in things if (each.name in inside) != query.excluding]
        return things

    def _passes(self, thing: Thing, selection: Selection) -> bool:
        traits = thing.traits
        if model := str(thing.facts.get("model", "")).lower():
            traits = traits | {t for t in selection.named if t[:6] == "model:" and t[6:] in model}
        held = {"job", "user"} & {*map(names.kind_of, self._named)}
        if held and "resting" in traits:
            traits = traits | {"idle"}  # a job's idle GPUs are those that do nothing for it
        if "unseen" in traits and selection.without & {"bad", "unfit"}:
            return False  # what is not seen is not known to be sound
        return (
            all(either & traits for either in selection.traits) and not selection.without & traits
        )

    def _measured(self, rows: list[Row], selection: Selection) -> list[Row]:
        """Those within the bounds, in order."""
        measure = selection.measure
        if selection.kind in ("error", "alert") and not measure:
            return sorted(
                rows, key=lambda row: row.thing.weight, reverse=selection.order != "least"
            )
        if not measure:
            return rows
        for row in rows if measure != "count" else ():
            row.value = self.measures.of(row.thing, measure, self._query.total)
        sign = -1 if descends(measure, selection.order) else 1
        known = [
            r for r in rows if r.value is not None and selection.low <= r.value <= selection.high
        ]
        known.sort(key=lambda row: sign * (row.value or 0))
        unknown = [row for row in rows if row.value is None]
        return known + ([] if selection.bounds or selection.order else unknown)


def _leaders(rows: list[Row], selection: Selection) -> list[Row]:
    """Of "the hottest GPU", the first and any that equal it."""
    if not selection.order or selection.limit or not rows:
        return rows[: selection.limit]
    return [
        row
        for row in rows
        if (row.value, row.thing.weight) == (rows[0].value, rows[0].thing.weight)
    ]
