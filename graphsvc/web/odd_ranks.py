"""The ranks of a job that most deserve a look."""

import heapq
from dataclasses import dataclass

from graphsvc.service.views import RankMap

_LISTED = 6
# Healthy ranks differ by a few per cent.
_LEAST_GAP = 0.1
_LEAST_SCORE = 0.5


@dataclass(frozen=True, slots=True)
class OddRank:
    rank: int
    host: str | None
    value: float | None
    ratio: float | None


def odd_ranks(ranks: RankMap) -> list[OddRank]:
    """Those furthest from their peers or, where there are only scores, the most anomalous."""
    if ranks.ratios is None:
        gaps = [(score or 0) - _LEAST_SCORE for score in ranks.values]
    else:
        gaps = [-1 if each is None else abs(each - 1) - _LEAST_GAP for each in ranks.ratios]
    return [
        OddRank(
            ranks.ranks[at],
            ranks.hosts[ranks.host_indexes[at]] if ranks.host_indexes[at] >= 0 else None,
            ranks.values[at],
            ranks.ratios[at] if ranks.ratios else None,
        )
        for at in heapq.nlargest(_LISTED, range(len(gaps)), key=gaps.__getitem__)
        if gaps[at] >= 0
    ]
