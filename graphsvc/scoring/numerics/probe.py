"""What the probe's replays and replica votes prove."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from graphsvc.model import names
from graphsvc.model.findings import Event, FindingFacts
from graphsvc.model.messages import Phrase, clauses
from graphsvc.model.records import EventKind
from graphsvc.scoring.numerics.grid import Grid
from graphsvc.scoring.numerics.signs import DRIFT, SILENT, Sign

MAX_FAULTY = 8  # more ranks than this point to kernels that are not deterministic

_OTHER_BITS = Phrase("replay_differs", "replay gave other bits", "重放得到了不同的结果")
_REPLICAS = Phrase("replicas_differ", "the replicas differ", "各副本不一致")
_AT_STEP = Phrase("check_failed", "at step {step}, {what}", "第 {step} 步：{what}")
_ON_RANK = Phrase(
    "check_failed_on_rank",
    "at step {step} on rank {rank}, {what}",
    "第 {step} 步，rank {rank}：{what}",
)
_CHECKS = Phrase("checks_failed", "{count} checks failed in all", "共有 {count} 次检查未通过")
_PASSED = Phrase(
    "last_check_passed", "the last check passed at step {step}", "最后一次通过的检查在第 {step} 步"
)


def by_rank(events: Sequence[Event], kind: EventKind) -> dict[int, list[Event]]:
    found = defaultdict(list)
    for event in events:
        if event.kind == kind and names.kind_of(event.part) == "rank":
            found[int(names.local_of(event.part))].append(event)
    return found


def cleared_by_replay(events: Sequence[Event], outliers: pd.DataFrame) -> set[int]:
    """The ranks whose bad result, at a `step` and `rank` of the outliers, came again on a peer."""
    places = set(zip(outliers["step"], outliers["rank"], strict=True))
    return {
        rank
        for rank, matches in by_rank(events, "replay_match").items()
        if any((each.step, rank) in places and each.facts.get("suspect", True) for each in matches)
    }


def judge_probe(grid: Grid, events: Sequence[Event]) -> list[Sign]:
    ranks = max(len(grid.ranks), len({e.part for e in events if names.kind_of(e.part) == "rank"}))
    minority = max((ranks - 1) // 2, 1)
    signs = []
    for local in (True, False):
        chosen = [event for event in events if (event.facts.get("where") == "local") == local]
        differing = by_rank(chosen, "replay_mismatch")
        if len(differing) <= min(minority, MAX_FAULTY):
            for rank, seen in differing.items():
                score = 0.99 if len({event.step for event in seen}) > 1 else 0.9
                signs.append(_sign(rank, seen, score, SILENT))
    return signs + _replica_signs(events, minority)


def _replica_signs(events: Sequence[Event], minority: int) -> list[Sign]:
    differing = by_rank(events, "replica_mismatch")
    outvoted = {
        rank: seen for rank, seen in differing.items() if seen[0].facts.get("majority", True)
    }
    if 0 < len(outvoted) <= minority:
        return [_sign(rank, seen, 0.95, SILENT) for rank, seen in outvoted.items()]
    everything = [event for seen in differing.values() for event in seen]
    return [_sign(None, everything, 0.6, DRIFT)] if everything else []


def _sign(rank: int | None, seen: list[Event], score: float, fingerprint: str) -> Sign:
    first = min(seen, key=lambda event: event.step or 0)
    step = first.step or 0
    what = first.text or (_OTHER_BITS() if first.kind == "replay_mismatch" else _REPLICAS())
    said = [
        _AT_STEP(step=step, what=what)
        if rank is None
        else _ON_RANK(step=step, rank=rank, what=what)
    ]
    checks = len({event.step for event in seen})
    if checks > 1:
        said.append(_CHECKS(count=checks))
    facts = FindingFacts.of(
        {key: first.facts[key] for key in ("layer", "distance") if key in first.facts}
    )
    # The fault may have begun at any time since the last check that passed.
    passed = first.facts.get("passed_step")
    if isinstance(passed, int | float):
        step = int(passed) + 1
        said.append(_PASSED(step=step - 1))
    return Sign(rank, first.kind, score, step, first.time, fingerprint, clauses(said), facts=facts)
