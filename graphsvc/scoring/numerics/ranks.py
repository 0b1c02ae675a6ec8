"""Whom the outliers accuse: one rank that has more than its share, or else the workload."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from graphsvc.model.findings import Event
from graphsvc.model.messages import Phrase
from graphsvc.scoring.numerics.grid import Grid
from graphsvc.scoring.numerics.probe import by_rank, cleared_by_replay
from graphsvc.scoring.numerics.signs import (
    BAD_BATCH,
    COLLAPSE,
    SPIKE,
    TITLES,
    UNSTABLE,
    Sign,
    note_recurrence,
)

MAX_CHANCE = 1e-3  # that any rank of a healthy job gets such a share of its outliers
ALONE_SCORES = (0.55, 0.8, 0.9)  # for one, two and more wild steps, all on one rank
SHARP = 1000.0  # times the peers' gradient norm, which an unstable job can reach by itself
UNSTABLE_SHARE = 0.002  # of all values
ACTIVATION_GROWTH = 30.0
NOTICED_BATCH = 0.05  # the rise in the job's mean loss

_ODD_VALUE = Phrase(
    "rank_value_odd",
    "at step {step}, rank {rank}'s {title} was {value} against its peers' {peers:.3g}",
    "第 {step} 步，rank {rank} 的{title}为 {value}，同类 rank 为 {peers:.3g}",
)
_ODD_FORWARD = Phrase(
    "forward_value_odd",
    "at step {step}, rank {rank}'s forward pass held a value that was {value}",
    "第 {step} 步，rank {rank} 的前向传播中有一个值为 {value}",
)
_ODD_BACKWARD = Phrase(
    "backward_value_odd",
    "at step {step}, rank {rank}'s backward pass held a value that was {value}",
    "第 {step} 步，rank {rank} 的反向传播中有一个值为 {value}",
)
_NOT_FINITE = Phrase("not_finite", "NaN or infinite", "NaN 或无穷大")
_STOOD_OUT = Phrase(
    "stood_out", "it stood out at {steps} steps in all", "它共在 {steps} 步上出现异常"
)
_LAYER = Phrase("first_in_layer", "first seen in layer {layer}", "最早出现在 {layer} 层")
_SWELLING = Phrase(
    "activations_grew",
    "activations grew from {before:.3g} to {after:.3g}",
    "激活值从 {before:.3g} 增至 {after:.3g}",
)
_EXTENT = Phrase("seen_at_steps", "seen at {steps} on {ranks}", "涉及 {steps}、{ranks}")
_STEP = Phrase("one_step", "1 step", "1 步")
_STEPS = Phrase("some_steps", "{count} steps", "{count} 步")
_RANK = Phrase("one_rank", "1 rank", "1 个 rank")
_RANKS = Phrase("some_ranks", "{count} ranks", "{count} 个 rank")
_NO_GPU = Phrase(
    "no_gpu_singled_out",
    "{extent}, and nothing singles out a GPU",
    "{extent}，没有迹象指向某一块 GPU",
)
_WHILE = Phrase("while_swelling", "{extent}, while {swelling}", "{extent}，同时{swelling}")


def judge_outliers(grid: Grid, outliers: pd.DataFrame, events: Sequence[Event]) -> list[Sign]:
    if outliers.empty:
        return []
    odd = outliers[~outliers["batch"]]
    repeatable = _repeatable(grid, odd, events)
    scores = _suspects(grid, odd[~repeatable])
    signs = [
        _about_rank(grid, odd[odd["column"] == column], score, events)
        for column, score in scores.items()
    ]
    # Ranks that go wrong in the same step exchange activations, and only one is the source.
    together = pd.Series([sign.step for sign in signs]).value_counts()
    for sign in signs:
        sign.score /= int(together[sign.step])
    rest = odd[~odd["column"].isin(scores)]
    workload = (
        _wandering(grid, rest[rest["wild"] & ~rest["overflow"]])
        or _instability(grid, rest)
        or _bad_batches(grid, outliers[outliers["batch"]])
    )
    return [*signs, workload] if workload else signs


def _repeatable(grid: Grid, odd: pd.DataFrame, events: Sequence[Event]) -> np.ndarray:
    """Outliers that came again when the same work was redone, by a restart or on a peer."""
    place = pd.DataFrame({"step": grid.steps[odd["row"]], "rank": grid.ranks[odd["column"]]})
    cleared = place["rank"].isin(cleared_by_replay(events, place))
    logged_twice = pd.Series(grid.steps).duplicated(keep=False).mean() > 0.9
    return (cleared | (place.duplicated(keep=False) & (not logged_twice))).to_numpy()


def _suspects(grid: Grid, odd: pd.DataFrame) -> dict[int, float]:
    wild = odd[odd["wild"]]
    scores = dict.fromkeys(_concentrated(grid, odd), 0.85)
    # In a job that is near its limits anyway, one wild step proves nothing about a GPU.
    strained = _is_unstable(grid, odd) or (len(wild) < 3 and _swelling(grid))
    if wild["column"].nunique() == 1 and not strained:
        column = int(wild["column"].iloc[0])
        # Overflow under loss scaling can be bad luck, so the first one does not count.
        count = len(wild) - int(wild["overflow"].all())
        # Two sharp gradients on one rank can be too, where nothing else is amiss.
        if ((wild["signal"] == "grad_norm") & (wild["value"] < SHARP * wild["peers"])).all():
            count = max(1, count - 1)
        if count and not _only_the_loss(grid, wild):
            scores[column] = max(scores.get(column, 0.0), ALONE_SCORES[min(count, 3) - 1])
    return scores | dict.fromkeys(_concentrated(grid, wild), 0.97)


def _concentrated(grid: Grid, odd: pd.DataFrame) -> list[int]:
    """The ranks with more of their stage's outliers than luck gives to any rank of the job."""
    # Neighbouring steps are not independent: a run of them may be one bad document.
    new_run = odd.groupby("column")["row"].diff() != 1
    weight = np.where(new_run | odd["wild"], 1.0, 0.1)
    counts = np.bincount(odd["column"], weight, len(grid.ranks)).astype(int)
    found: list[int] = []
    for group in grid.peer_groups:
        chance = bdtrc(counts[group] - 1, counts[group].sum(), 1 / len(group)) * len(grid.ranks)
        stands_out = counts[group] > 4 * np.quantile(counts[group], 0.5, method="lower")
        found += group[(chance < MAX_CHANCE) & stands_out].tolist()
    return found


def _only_the_loss(grid: Grid, wild: pd.DataFrame) -> bool:
    """A NaN loss from sound activations is what a batch with no labels gives."""
    if "activation_max" not in grid.by_rank:
        return False
    sound = np.isfinite(grid.by_rank["activation_max"][wild["row"], wild["column"]])
    return bool(((wild["signal"] == "loss") & np.isinf(wild["value"]) & sound).all())


def _is_unstable(grid: Grid, odd: pd.DataFrame) -> bool:
    """Whether outliers are common, even without the rank that has the most."""
    counts = np.bincount(odd.loc[~odd["overflow"], "column"], minlength=1)
    others = counts.sum() - counts.max()
    return bool(others >= max(3, UNSTABLE_SHARE * len(grid.steps) * len(grid.ranks)))


def _swelling(grid: Grid) -> str:
    """How the activations have grown, if by more than training explains; otherwise empty."""
    largest = pd.Series(grid.by_job.get("activation_max", []), dtype=float)
    largest = largest[np.isfinite(largest)]
    before, after = largest.head(5).median(), largest.tail(20).median()
    if after > ACTIVATION_GROWTH * before:
        return _SWELLING(before=before, after=after)
    return ""


def _about_rank(grid: Grid, own: pd.DataFrame, score: float, events: Sequence[Event]) -> Sign:
    own = own[own["wild"] | ~own["overflow"]] if (own["wild"] & ~own["overflow"]).any() else own
    rank = int(grid.ranks[own["column"].iloc[0]])
    sign = _sign(grid, own, rank, score, COLLAPSE if own["wild"].any() else SPIKE)
    if len(own) > 1:
        sign.add(_STOOD_OUT(steps=len(own)))
    for event in by_rank(events, "bad_numbers").get(rank, []):
        if event.step == sign.step and "layer" in event.facts:
            sign.facts = replace(sign.facts, layer=str(event.facts["layer"]))
            sign.add(_LAYER(layer=sign.facts.layer))
            break
    return note_recurrence(sign, grid, own["row"].to_numpy())


def _wandering(grid: Grid, wild: pd.DataFrame) -> Sign | None:
    wild = wild[np.isinf(wild["value"])]
    if wild.empty:
        return None
    sign = _sign(grid, wild, None, 0.6, BAD_BATCH)
    sign.add(_NO_GPU(extent=_extent(wild)))
    sign.recovered = bool(wild["row"].max() < len(grid.steps) - 1)
    return sign


def _instability(grid: Grid, odd: pd.DataFrame) -> Sign | None:
    """Heavy-tailed gradients alone can be the data's nature; with swelling activations, not."""
    if not (_is_unstable(grid, odd) and (swelling := _swelling(grid))):
        return None
    odd = odd[~odd["overflow"]]
    sign = _sign(grid, odd, None, 0.8, UNSTABLE)
    sign.add(_WHILE(extent=_extent(odd), swelling=swelling))
    return sign


def _bad_batches(grid: Grid, batches: pd.DataFrame) -> Sign | None:
    """Among thousands of ranks some batch is always odd; it matters if it moves the mean."""
    batches = batches[batches["value"] / batches["peers"] - 1 > NOTICED_BATCH * len(grid.ranks)]
    if batches.empty:
        return None
    sign = _sign(grid, batches, None, 0.85 if batches["column"].nunique() > 1 else 0.6, BAD_BATCH)
    sign.add(_extent(batches))
    sign.recovered = bool(batches["row"].max() < len(grid.steps) - 1)
    return sign


def _extent(odd: pd.DataFrame) -> str:
    steps, ranks = odd["row"].nunique(), odd["column"].nunique()
    return _EXTENT(
        steps=_STEPS(count=steps) if steps > 1 else _STEP(),
        ranks=_RANKS(count=ranks) if ranks > 1 else _RANK(),
    )


def _sign(grid: Grid, odd: pd.DataFrame, rank: int | None, score: float, fingerprint: str) -> Sign:
    first = odd.iloc[0]
    step, signal = int(grid.steps[first["row"]]), str(first["signal"])
    value = _NOT_FINITE() if np.isinf(first["value"]) else f"{first['value']:.3g}"
    own = int(grid.ranks[first["column"]])
    if signal in TITLES:
        title, peers = TITLES[signal], first["peers"]
        text = _ODD_VALUE(step=step, rank=own, title=title, value=value, peers=peers)
    else:
        phrase = _ODD_BACKWARD if signal == "backward" else _ODD_FORWARD
        text = phrase(step=step, rank=own, value=value)
        signal = "bad_numbers"
    sign = Sign(rank, signal, score, step, grid.time_of(first["row"]), fingerprint, text)
    sign.facts = replace(sign.facts, last_bad_step=int(grid.steps[odd["row"].max()]))
    return sign
