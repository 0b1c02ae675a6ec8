"""From the marks so far and this moment's signs to the next marks. It reads and writes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from graphsvc.fitness.marks import INCIDENT, Mark, Order, Place
from graphsvc.fitness.readings import Readings

DAY_S = 86_400.0
REMEMBERED_S = 30 * DAY_S
LAPSES_S = DAY_S
_STEADY_S = 120.0  # a reading that flickers is not yet normal
_WITHDRAWN = "a new verdict"

# By a part's name, and by a device's id if it is installed anywhere.
Places = Mapping[str, Place]


def next_marks(
    marks: Iterable[Mark],
    signs: Iterable[Mark],
    places: Places,
    orders: Sequence[Order],
    readings: Readings,
) -> list[Mark]:
    now = readings.now
    kept = [_followed(each, places) for each in marks if now - (each.until or now) < REMEMBERED_S]
    ended = sorted((each for each in kept if each.until is not None), key=lambda e: e.until or 0)
    cleared = {each.key: each for each in ended}
    current = {each.key: each for each in kept if each.until is None}
    for found in signs:
        place = places.get(found.part, Place(found.part))
        sign = replace(found, device=place.device)
        earlier = current.get(sign.key)
        if sign.sign.startswith(INCIDENT) and earlier:
            if sign.fitness != "fit" and sign.part == earlier.part:
                sign = replace(sign, device=earlier.device)
            elif sign.fitness == "fit" or sign.last >= place.installed:
                ended.append(replace(earlier, until=now, cleared_by=_WITHDRAWN, counts=False))
                del current[sign.key]
                earlier = None
        if sign.fitness == "fit" or not place.hosts or sign.last < place.installed:
            continue
        if any(order.excuses(sign, place) for order in orders):
            continue
        before = cleared.get(sign.key)
        if earlier:
            current[sign.key] = _continued(earlier, sign)
        elif not (before and before.part == sign.part and _is_old_news(sign, before)):
            # The ports of a host that is being restarted go down through no fault of theirs.
            is_off = sign.on_cable and sign.reading and place.hosts[0] not in readings.watched
            since = max(sign.since, (before.until or 0) + 1 if before else 0, place.installed)
            current[sign.key] = replace(sign, since=min(since, sign.last), counts=not is_off)
    for mark in current.values():
        how = _clearing(mark, place_of(mark, places), orders, readings)
        ended.append(replace(mark, until=now, cleared_by=how) if how else mark)
    forgiven = [order for order in orders if order.verb == "forgive"]
    return [
        replace(each, counts=False)
        if each.counts and _ordered(each, place_of(each, places), forgiven, now)
        else each
        for each in ended
    ]


def rejudged(
    marks: Sequence[Mark], signs: Iterable[Mark], places: Places, now: float
) -> list[Mark]:
    """`signs` are those of judged incidents. Their marks, cleared ones too, move to match."""
    by_name = {mark.name: mark for mark in marks}
    for sign in signs:
        place = places.get(sign.part, Place(sign.part))
        is_replaced, stands = sign.last < place.installed, False
        for mark in marks:
            if mark.sign != sign.sign or mark.cleared_by == _WITHDRAWN:
                continue
            same_part = mark.part == sign.part or is_replaced  # a mark follows its device
            if sign.fitness != "fit" and mark.kind == sign.kind and same_part:
                by_name[mark.name], stands = replace(mark, fitness=sign.fitness), True
            else:
                until = mark.until or now
                by_name[mark.name] = replace(mark, until=until, cleared_by=_WITHDRAWN, counts=False)
        if sign.fitness != "fit" and place.hosts and not (stands or is_replaced):
            placed = replace(sign, device=place.device)
            by_name[placed.name] = placed
    return list(by_name.values())


def place_of(mark: Mark, places: Places) -> Place:
    """A device that another has replaced is nowhere."""
    place = places.get(mark.part, Place(mark.part))
    is_replaced = mark.device and place.device not in ("", mark.device)
    return Place(mark.part) if is_replaced else place


def _followed(mark: Mark, places: Places) -> Mark:
    place = places.get(mark.device)
    return replace(mark, part=place.part) if place and place.part != mark.part else mark


def _is_old_news(sign: Mark, cleared: Mark) -> bool:
    return sign.last <= (cleared.until or 0) and cleared.cleared_by != _WITHDRAWN


def _continued(earlier: Mark, sign: Mark) -> Mark:
    """A finding's figures change with every sample, so its first words stand."""
    last = max(earlier.last, sign.last)
    if sign.fitness == "faulty" and earlier.fitness != "faulty":
        return replace(
            earlier, last=last, fitness="faulty", text=sign.text, kind=sign.kind, fault=sign.fault
        )
    return replace(earlier, last=last, reading=earlier.reading or sign.reading)


def _clearing(mark: Mark, place: Place, orders: Sequence[Order], readings: Readings) -> str:
    """What has cleared it; "" if nothing has."""
    now = readings.now
    if mark.last >= now or not place.hosts:
        return ""
    if order := _ordered(mark, place, [o for o in orders if o.verb != "maintenance"], now):
        return order.who or "a person"
    for test in readings.passed_tests:
        covers = (mark.fault or mark.kind) in str(test.facts.get("covers", "")).split(",")
        if covers and test.part in place.above and mark.last < (test.time or 0) <= now:
            return "a test"
    is_steady = mark.reading and now - mark.last >= _STEADY_S
    if is_steady and readings.reads_normally(mark.part, mark.reading):
        return "a normal reading"
    if mark.work_clears and readings.has_worked(mark.part, place.hosts, mark.last):
        return "work"
    is_watched = any(host in readings.watched for host in place.hosts)
    may_lapse = mark.fitness == "suspect" and mark.work_clears and is_watched
    return "a quiet day" if may_lapse and now - mark.last >= LAPSES_S else ""


def _ordered(mark: Mark, place: Place, orders: Iterable[Order], now: float) -> Order | None:
    return next((o for o in orders if o.part in place.above and mark.last <= o.since <= now), None)
