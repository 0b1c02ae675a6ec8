"""The ranks of a job that most deserve a look."""

import heapq
from collections.abc import Container
from dataclasses import dataclass, replace

from graphsvc.model import names
from graphsvc.service.views import RankMap, StoredIncident, Views
from graphsvc.web.standing import ruled_out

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
    blamed: bool = False
    why_not: str = ""  # set if a verdict has ruled it out


def judged_ranks(
    views: Views, ranks: RankMap, incidents: list[StoredIncident], at: float | None
) -> list[OddRank]:
    """A harmless part may have the higher score, so the verdicts say which rank comes first."""
    blamed = {rank for each in incidents if each.jobs[:1] == [ranks.job] for rank in each.ranks}
    odd = {names.rank(ranks.job, each.rank): each for each in odd_ranks(ranks, blamed)}
    for name, around in views.neighbours(odd, at).items():
        places = {name, *(each.part.name for each in around if each.part.kind == "gpu")}
        if not odd[name].blamed and (dismissals := ruled_out(incidents, places)):
            odd[name] = replace(odd[name], why_not=dismissals[0].why_not)
    return list(odd.values())


def odd_ranks(ranks: RankMap, blamed: Container[int] = ()) -> list[OddRank]:
    """The blamed; then those furthest from their peers or, with only scores, the most anomalous."""
    if ranks.ratios is None:
        gaps = [(score or 0) - _LEAST_SCORE for score in ranks.values]
    else:
        gaps = [-1 if each is None else abs(each - 1) - _LEAST_GAP for each in ranks.ratios]
    order = [(rank in blamed, gap) for rank, gap in zip(ranks.ranks, gaps, strict=True)]
    return [
        OddRank(
            ranks.ranks[at],
            ranks.hosts[ranks.host_indexes[at]] if ranks.host_indexes[at] >= 0 else None,
            ranks.values[at],
            ranks.ratios[at] if ranks.ratios else None,
            order[at][0],
        )
        for at in heapq.nlargest(_LISTED, range(len(gaps)), key=order.__getitem__)
        if order[at] >= (False, 0)
    ]
