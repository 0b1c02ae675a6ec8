"""The parts that keep failing, ranked by how likely they are to fail again."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphsvc.fleet.faults import Fault
from graphsvc.fleet.statistics import SIGNIFICANCE, excess_p_value, holm
from graphsvc.model import names

HALF_LIFE_S = 90 * 86_400.0
# A fault this soon after the last one ended is the same trouble, not yet mended.
RELAPSE_S = 86_400.0


@dataclass(frozen=True, slots=True)
class Offender:
    part: str
    device: str | None
    faults: int
    episodes: int  # faults, less the relapses
    last: float
    kinds: list[str]  # the commonest first
    score: float  # episodes, each worth half as much after 90 days
    p_value: float  # of so many episodes by chance, corrected for the number of parts
    retire: bool


def rank_offenders(
    faults: Sequence[Fault], population: Mapping[str, int], now: float
) -> list[Offender]:
    """Every part with a fault, worst first. `population` counts the parts of each kind.

    A device keeps its record when it moves, and takes it along when it is replaced.
    """
    records = defaultdict(list)
    for fault in sorted(faults, key=lambda fault: fault.start):
        records[fault.device or fault.part].append(fault)
    histories = [(own, _episodes(own)) for own in records.values()]
    episodes_of: Counter[str] = Counter()
    parts_of: Counter[str] = Counter()
    for own, episodes in histories:
        episodes_of[names.kind_of(own[0].part)] += len(episodes)
        parts_of[names.kind_of(own[0].part)] += 1
    parts_of |= Counter({kind: population.get(kind, 0) for kind in parts_of})
    chances = [
        excess_p_value(len(episodes), episodes_of[kind], 1 / parts_of[kind])
        for own, episodes in histories
        for kind in [names.kind_of(own[0].part)]
    ]
    offenders = [
        Offender(
            own[-1].device_place or own[-1].part,
            own[-1].device,
            len(own),
            len(episodes),
            own[-1].start,
            [kind for kind, _ in Counter(fault.kind for fault in own).most_common()],
            sum(0.5 ** (max(0.0, now - start) / HALF_LIFE_S) for start in episodes),
            p_value,
            p_value < SIGNIFICANCE,
        )
        for (own, episodes), p_value in zip(histories, holm(chances, parts_of.total()), strict=True)
        if own[-1].device_place or not own[-1].device
    ]
    return sorted(offenders, key=lambda each: (-each.score, each.part))


def _episodes(faults: list[Fault]) -> list[float]:
    starts: list[float] = []
    mended = float("-inf")
    for fault in faults:
        if fault.start > mended + RELAPSE_S:
            starts.append(fault.start)
        mended = max(mended, fault.end or fault.start)
    return starts
