"""From the marks to each host's fitness."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from graphsvc.fitness.marks import INCIDENT, Mark, Order, Place
from graphsvc.fitness.readings import XID_GAUGE
from graphsvc.fitness.record import DAY_S, REMEMBERED_S, Places, place_of
from graphsvc.model.fitness import WORST_FIRST, Fitness, HostFitness, Reason
from graphsvc.model.messages import Phrase

REPEATS = 3
_SAME_FAULT_S = 3600.0

_BY_READING = Phrase("clears_by_reading", "it reads normally again", "读数恢复正常")
_BY_RESTART = Phrase(
    "clears_by_restart",
    "its driver is restarted, it is replaced or passes a test, or a person clears it",
    "驱动重启、部件更换、通过测试，或由人工解除",
)
_BY_WORK = Phrase(
    "clears_by_work",
    "it works well for 10 min, is replaced or passes a test, or a person clears it",
    "正常工作 10 分钟、部件更换、通过测试，或由人工解除",
)
_BY_QUIET = Phrase(
    "clears_by_quiet",
    "it works well for 10 min, is quiet for a day or passes a test, or a person clears it",
    "正常工作 10 分钟、一天内不再出现、通过测试，或由人工解除",
)
_BY_REPAIR = Phrase(
    "clears_by_repair",
    "it is replaced or passes a test, or a person clears it",
    "部件更换、通过测试，或由人工解除",
)
_BY_AGE = Phrase(
    "clears_by_age",
    "it is replaced, its faults are {days:.0f} days old, or a person forgives it",
    "部件更换、故障已过去 {days:.0f} 天，或由人工清除记录",
)
_BY_END = Phrase("clears_by_end", "the window ends", "维护窗口结束")
_REPEATED = Phrase(
    "repeat_offender", "{count} faults within {days:.0f} days", "{days:.0f} 天内 {count} 次故障"
)
_MAINTAINED = Phrase("in_maintenance", "under maintenance{note}", "维护中{note}")


def judge_hosts(
    hosts: Iterable[str],
    watched: Container[str],
    marks: Sequence[Mark],
    places: Places,
    orders: Iterable[Order],
    earlier: Mapping[str, HostFitness],
    now: float,
) -> dict[str, HostFitness]:
    """A host whose verdict stands keeps its `earlier` object."""
    by_host: dict[str, dict[tuple[str, str], Reason]] = defaultdict(dict)
    found = (*_open(marks, places), *_repeated(marks, places, now), *_windows(orders, places, now))
    for place, reason in sorted(found, key=lambda each: WORST_FIRST.index(each[1].fitness)):
        for host in place.hosts:
            by_host[host].setdefault((reason.root, reason.kind), reason)
    judged = {}
    for host in {*hosts, *by_host}:
        reasons = list(by_host[host].values()) if host in by_host else []
        fitness: Fitness = (
            reasons[0].fitness if reasons else "fit" if host in watched else "unknown"
        )
        before = earlier.get(host)
        if before and before.fitness == fitness:
            same = before.reasons == reasons
            judged[host] = before if same else HostFitness(host, fitness, before.since, reasons)
        else:
            onsets = [each.since for each in reasons if each.fitness == fitness and each.since]
            since = min(onsets, default=None) if reasons else (now or None)
            judged[host] = HostFitness(host, fitness, since, reasons)
    return judged


def _open(marks: Iterable[Mark], places: Places) -> Iterator[tuple[Place, Reason]]:
    # The part's own sign says more than the harm that it did.
    for mark in sorted(marks, key=lambda m: (m.sign.startswith(INCIDENT), m.since, m.name)):
        if mark.until is None:
            place, since = place_of(mark, places), mark.since if mark.since > 0 else None
            root = _root(mark, place)
            yield place, Reason(root, mark.kind, mark.text, mark.fitness, since, _clears(mark))


def _root(mark: Mark, place: Place) -> str:
    return place.cable if place.cable and mark.on_cable else mark.part


def _clears(mark: Mark) -> str:
    if mark.reading:
        return _BY_RESTART() if mark.reading == XID_GAUGE else _BY_READING()
    if not mark.work_clears:
        return _BY_REPAIR()
    return _BY_QUIET() if mark.fitness == "suspect" else _BY_WORK()


def _repeated(marks: Iterable[Mark], places: Places, now: float) -> Iterator[tuple[Place, Reason]]:
    """Marks that overlap, such as an Xid and the incident that it caused, are one fault."""
    records: dict[str, list[Mark]] = defaultdict(list)
    for mark in sorted(marks, key=lambda mark: (mark.since, mark.name)):
        place = place_of(mark, places)
        if mark.counts and len(place.hosts) == 1 and now - mark.last < REMEMBERED_S:
            records[_root(mark, place)].append(mark)
    for root, record in records.items():
        starts, busy_until = [], float("-inf")
        for mark in record:
            starts += [mark] if mark.since > busy_until + _SAME_FAULT_S else []
            busy_until = max(busy_until, mark.last)
        if len(starts) >= REPEATS:
            newest, text = starts[-1], _REPEATED(count=len(starts), days=REMEMBERED_S / DAY_S)
            since, clears = starts[REPEATS - 1].since, _BY_AGE(days=REMEMBERED_S / DAY_S)
            yield (
                place_of(newest, places),
                Reason(root, newest.kind, text, "suspect", since, clears),
            )


def _windows(orders: Iterable[Order], places: Places, now: float) -> Iterator[tuple[Place, Reason]]:
    for order in orders:
        if order.verb == "maintenance" and order.since <= now < order.until:
            text = _MAINTAINED(note=order.note and f": {order.note}")
            reason = Reason(order.part, "maintenance", text, "unknown", order.since, _BY_END())
            yield places.get(order.part, Place(order.part)), reason
