"""The number that a measure gives each thing. None is unknown."""

from collections.abc import Callable, Iterable
from functools import cached_property
from statistics import fmean

from graphsvc.assistant.answers.things import Thing, Things
from graphsvc.assistant.reading.query import kind_measured
from graphsvc.fleet.goodput import Split
from graphsvc.model.readings import READINGS, Sampled
from graphsvc.model.signals import SIGNALS
from graphsvc.model.times import duration
from graphsvc.service.fleet import Fleet
from graphsvc.service.views.signals import unit_of

KEPT = {
    reading.source.signal: reading
    for readings in READINGS.values()
    for reading in readings.values()
    if isinstance(reading.source, Sampled)
}
ADDITIVE = ("power", "host_power", "sent_bytes", "size", "lost", "hours", "count")
_AVERAGED = ("utilization", "memory_used", "goodput", "step_time")
_SHARES = ("utilization", "goodput", "confidence")
_LOW_IS_BAD = ("goodput", *(name for name, signal in SIGNALS.items() if signal.bad == "low"))
_MOST_SERIES = 64


def combination(measure: str) -> str:
    """How the values of a host's GPUs, or of a user's jobs, make one."""
    if measure in ADDITIVE:
        return "sum"
    return "mean" if measure in _AVERAGED else "min" if measure in _LOW_IS_BAD else "max"


def descends(measure: str, order: str) -> bool:
    if order in ("most", "least"):
        return order == "most"
    return (measure not in _LOW_IS_BAD or not order) != (order == "best")


def shown(measure: str, value: float) -> str:
    if measure in _SHARES:
        return f"{value:.0%}"
    if measure == "age":
        return duration(value)
    unit = {"slowdown": "×", "step_time": " s", "size": " GPU"}.get(measure, "")
    if measure in SIGNALS:
        unit = f" {KEPT[measure].unit if measure in KEPT else unit_of(SIGNALS[measure])}"
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{figure}{unit}".strip()


class Measures:
    def __init__(self, things: Things) -> None:
        self._things, self._views = things, things.inquiry.views
        self._series_left = _MOST_SERIES

    def of(self, thing: Thing, measure: str, total: str = "") -> float | None:
        if measure == "score":
            held = self._things.troubles.get(thing.name)
            own = thing.facts.get("anomaly_score")
            return max([*(i.confidence for i in held.incidents), own or 0]) if held else own
        members = self.members(thing, measure)
        known = [v for each in members if (v := self._own(each, measure)) is not None]
        ways: dict[str, Callable[[Iterable[float]], float]] = {
            "sum": sum,
            "mean": fmean,
            "min": min,
            "max": max,
        }
        if measure == "lost" and not members:
            return 0
        return ways[total if total == "mean" else combination(measure)](known) if known else None

    def members(self, thing: Thing, measure: str) -> list[Thing]:
        """What is measured for it: itself, or such as its GPUs."""
        kinds = [kind_measured(measure)]
        if kinds == ["link"]:
            kinds = {"switch": ["port"], "link": ["nic", "port"], "port": ["port"]}.get(
                thing.kind, ["nic"]
            )
        elif measure == "lost" and thing.kind in ("job", "user"):
            kinds = ["job"]
        elif measure == "size" and thing.kind not in ("job", "user", "incident"):
            kinds = ["gpu"]
        if thing.kind in kinds or (measure == "age" and thing.kind in ("incident", "error")):
            return [thing]
        tied = (self._things.of(k).get(n) for k in kinds for n in self._things.tied(thing.name, k))
        found = [each for each in tied if each]
        return [e for e in found if "ended" not in e.traits or measure in ("lost", "hours")]

    def _own(self, thing: Thing, measure: str) -> float | None:
        if measure in KEPT:
            return thing.facts.get(KEPT[measure].name)
        if measure in SIGNALS:
            return self._sampled(thing.name, measure)
        now = self._now
        if thing.kind == "gpu":
            return 1
        if thing.kind == "error":
            return now - last if (last := thing.facts.get("last")) else None
        if incident := self._things.incidents.get(thing.name):
            age = now - incident.since if incident.since else None
            lost = incident.gpu_hours_lost if age is not None or incident.gpu_hours_lost else None
            return {"lost": lost, "confidence": incident.confidence, "age": age}[measure]
        job = self._things.jobs[thing.name]
        if measure in ("lost", "hours", "goodput"):
            split = self._ledger.get(job.id)
            booked = split and (split.lost_gpu_hours, split.gpu_hours, split.goodput)
            return booked[("lost", "hours", "goodput").index(measure)] if booked else None
        return {
            "slowdown": job.slowdown if job.state != "healthy" else job.slowdown or 1,
            "step_time": job.step_time_s,
            "size": job.gpus,
            "age": (job.end or now) - job.start if job.start else None,
        }[measure]

    def _sampled(self, part: str, signal: str) -> float | None:
        """A signal that no node carries is known only to the running service."""
        self._series_left -= 1
        if self._series_left < 0 or not self._things.inquiry.subjects:
            return None
        latest = (each.values[-1] for each in self._views.series(part, [signal]) if each.values)
        return next(latest, None)

    @cached_property
    def _now(self) -> float:
        return self._views.now()

    @cached_property
    def _ledger(self) -> dict[str, Split]:
        inquiry = self._things.inquiry
        report = Fleet(self._views, inquiry.config.fleet).goodput(None, *inquiry.span)
        return {each.job: each.split for each in report.jobs}
