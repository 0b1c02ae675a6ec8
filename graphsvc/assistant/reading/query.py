"""What a question asks for: what to list, tied to what, and in which order."""

import math
from dataclasses import dataclass, field

from graphsvc.assistant.reading.lexicon import Term
from graphsvc.model.readings import READINGS, Sampled
from graphsvc.model.signals import SIGNALS

NETWORK = ("link", "port", "nic", "switch")
HARDWARE = ("gpu", "host", "rack", "building", "nvlink", "disk", *NETWORK)
JUDGED = ("judged", "confirmed", "corrected", "rejected", "overruled")  # traits of an incident
_OF_A_JOB = ("slowdown", "step_time", "size", "age", "goodput", "hours")
ERROR_COUNTERS = {
    reading.source.signal: reading
    for readings in READINGS.values()
    for reading in readings.values()
    if isinstance(reading.source, Sampled) and reading.source.summary == "increase"
}


@dataclass(slots=True)
class Selection:
    """The things of one kind that pass some filters."""

    kind: str
    places: list[int] = field(default_factory=list)  # where the question names it
    traits: list[set[str]] = field(default_factory=list)  # a thing needs one of each set
    without: set[str] = field(default_factory=set)
    negated: bool = False  # what is listed must be tied to none of these
    measure: str = ""  # "count" is how many of `Query.counted` are tied to it
    order: str = ""  # most, least, worst or best
    limit: int | None = None
    low: float = -math.inf
    high: float = math.inf
    bounds: list[tuple[str, float]] = field(default_factory=list)  # such as (">=", 80)

    @property
    def named(self) -> set[str]:
        return {trait for either in self.traits for trait in either} | self.without


@dataclass(slots=True)
class Query:
    head: Selection  # what is listed
    others: list[Selection] = field(default_factory=list)  # what it must be tied to
    counted: Selection | None = None
    measures: list[str] = field(default_factory=list)  # shown for each
    fields: list[str] = field(default_factory=list)
    total: str = ""  # "mean" or "sum"
    each: bool = False  # those tied to nothing are listed too
    ever: bool = False  # what has ended counts too
    excluding: bool = False  # the named things are left out, where otherwise they are the scope
    same: str = ""  # the scope is what shares a thing of this kind with the named ones
    unused: list[Term] = field(default_factory=list)


def kind_measured(measure: str) -> str:
    if measure in SIGNALS:
        return {"end": "link"}.get(SIGNALS[measure].part, SIGNALS[measure].part)
    return "job" if measure in _OF_A_JOB else "part" if measure == "score" else "incident"
