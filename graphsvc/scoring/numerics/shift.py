"""A rank that was like its peers and then moved away for good, as a stuck bit makes it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from graphsvc.model.messages import Phrase
from graphsvc.scoring.numerics.grid import Grid, Ints, logarithm
from graphsvc.scoring.numerics.outliers import most_suspects
from graphsvc.scoring.numerics.signs import SILENT, TITLES, Sign
from graphsvc.scoring.stats.shifts import MAD_TO_SIGMA, Floats, median, quantile

MIN_SHIFTS = {"activation_mean": 0.007, "activation_max": 0.1, "grad_norm": 0.25}
MIN_PEERS = 3
FEW_PEERS = 32
MAX_BLOCKS = 64
MIN_BLOCKS = 4  # on each side of the change
MIN_BLOCK_STEPS = 5
SIGMAS_OVER_LUCK = 3.5
MARGIN_OVER_PEERS = 2.0
LOSS_SIGMAS = 4.0
MAX_JUMP = 1.0  # on a log scale, so that one wild value does not pass for noise
JUMP_TO_ERROR = 1.11  # from the mean jump of normal noise to the error of its median
MIN_LEAD = 0.1  # of a peak over the next rank's, on a log scale
LEAD_OVER_USUAL = 5.0
MAX_PEAKS_CHANCE = 1e-6

_CHANGED = Phrase(
    "rank_value_changed",
    "from about step {step}, rank {rank}'s {title} {change}",
    "大约自第 {step} 步起，rank {rank} 的{title}{change}",
)
_MOVED = Phrase(
    "moved_for_good",
    "moved by {size:+.1%} against its peers' and stayed there ({sigmas:.0f} standard errors)",
    "相对同类 rank 偏移了 {size:+.1%} 且没有恢复（{sigmas:.0f} 个标准误）",
)
_PEAKED = Phrase(
    "peaked_often",
    "was far over every peer's {own} times, against {others} for all its peers",
    "有 {own} 次远高于所有同类 rank，而其他 rank 合计只有 {others} 次",
)


class _Changes(NamedTuple):
    """Each rank's clearest change of level."""

    sigmas: Floats
    size: Floats
    before: Floats


def find_shifts(grid: Grid) -> list[Sign]:
    signs: list[Sign] = []
    for name in MIN_SHIFTS:
        for group in grid.peer_groups:
            if name in grid.by_rank and len(group) >= MIN_PEERS:
                signs += _in_group(grid, name, group)
                signs += _new_peaks(grid, group) if name == "activation_max" else []
    return signs


def _in_group(grid: Grid, name: str, group: Ints) -> list[Sign]:
    logs = logarithm(grid.by_rank[name][:, group])
    rows = np.flatnonzero((~np.isnan(logs)).sum(1) >= MIN_PEERS)
    if len(rows) < 2 * MIN_BLOCKS * MIN_BLOCK_STEPS:
        return []
    logs = logs[rows]
    # A shifted rank drags the centre of a small group along, so look again without it.
    rough = _changes(logs - _centre(logs)[:, None])
    suspects, others = np.split(np.argsort(-rough.sigmas), [most_suspects(len(group))])
    excess = logs - _centre(logs[:, others])[:, None]
    changes = _changes(excess)

    luck = np.sqrt(2 * np.log(len(grid.ranks) * MAX_BLOCKS))
    needed = max(luck + SIGMAS_OVER_LUCK, MARGIN_OVER_PEERS * changes.sigmas[others].max())
    signs = []
    for suspect in suspects:
        size = abs(changes.size[suspect])
        was_alike = abs(changes.before[suspect]) < size / 2
        if changes.sigmas[suspect] > needed and size > MIN_SHIFTS[name] and was_alike:
            row = int(rows[_onset(excess[:, suspect], changes, suspect)])
            change = _MOVED(size=np.expm1(changes.size[suspect]), sigmas=changes.sigmas[suspect])
            signs += _unless_its_data(grid, group, suspect, row, name, 0.9, change)
    return signs


def _new_peaks(grid: Grid, group: Ints) -> list[Sign]:
    """A stuck bit changes only the values in which it was clear, so the peak only now and then."""
    logs = logarithm(grid.by_rank["activation_max"][:, group])
    rows = np.flatnonzero((~np.isnan(logs)).sum(1) >= MIN_PEERS)
    if len(rows) < 2 * MIN_BLOCKS * MIN_BLOCK_STEPS:
        return []
    logs = np.nan_to_num(logs[rows], nan=-np.inf)
    second, first = np.partition(logs, -2, axis=1)[:, -2:].T
    clear = first - second > max(MIN_LEAD, LEAD_OVER_USUAL * float(np.median(first - second)))
    leaders = np.where(clear, logs.argmax(1), -1)
    leaders[1:][np.diff(leaders) == 0] = -1  # a run of steps may be one document
    suspect = int(np.bincount(leaders[leaders >= 0], minlength=1).argmax())
    own = np.flatnonzero(leaders == suspect)
    # Each of its peaks is tried as the onset: they must be its own, and new.
    since, later = np.arange(len(own), 0, -1), np.cumsum(leaders[::-1] >= 0)[::-1]
    own_by_luck = bdtrc(since - 1, later[own], 1 / len(group)) * len(grid.ranks)
    late_by_luck = bdtrc(since - 1, len(own), 1 - own / len(rows))
    chances = np.fmax(own_by_luck, late_by_luck**2)
    if not len(own) or chances.min() > MAX_PEAKS_CHANCE:
        return []
    best = int(chances.argmin())
    others = later[own[best]] - since[best]
    change = _PEAKED(own=int(since[best]), others=int(others))
    row = int(rows[own[best]])
    return _unless_its_data(grid, group, suspect, row, "activation_max", 0.75, change)


def _unless_its_data(
    grid: Grid, group: Ints, suspect: int, row: int, name: str, score: float, change: str
) -> list[Sign]:
    """A fault never lowers the loss: the rank's data changed. A higher loss may be either."""
    loss_sigmas = _loss_change(grid, group, suspect, row)
    if loss_sigmas <= -LOSS_SIGMAS:
        return []
    rank, step = int(grid.ranks[group[suspect]]), int(grid.steps[row])
    text = _CHANGED(step=step, rank=rank, title=TITLES[name], change=change)
    score = score if loss_sigmas < LOSS_SIGMAS else 0.55
    return [Sign(rank, name, score, step, grid.time_of(row), SILENT, text)]


def _centre(logs: Floats) -> Floats:
    """In a small group the median is one of its members, whose noise would then seem to be nil."""
    if logs.shape[1] > FEW_PEERS:
        return median(logs, 1)
    return pd.DataFrame(logs).mean(axis="columns").to_numpy()


def _changes(excess: Floats) -> _Changes:
    """Works on medians of blocks of steps, which shed spikes and most of the autocorrelation."""
    count = min(MAX_BLOCKS, len(excess) // MIN_BLOCK_STEPS)
    blocks = np.stack([median(block, 0) for block in np.array_split(excess, count)])
    sigma = MAD_TO_SIGMA * np.sqrt(0.5) * median(np.abs(np.diff(blocks, axis=0)), 0)
    sigma = np.fmax(np.fmax(sigma, quantile(sigma)), 1e-4)
    sums = np.nancumsum(blocks, axis=0)
    early = np.cumsum(~np.isnan(blocks), axis=0)
    late = early[-1] - early
    before = sums / np.maximum(early, 1)
    size = (sums[-1] - sums) / np.maximum(late, 1) - before
    noise = np.cumsum(np.fmax(sigma, _step_noise(excess, count)[:, None]) ** 2, axis=0)
    variance = noise / np.maximum(early, 1) ** 2 + (noise[-1] - noise) / np.maximum(late, 1) ** 2
    sigmas = np.abs(size) / np.sqrt(variance)
    sigmas[np.minimum(early, late) < MIN_BLOCKS] = 0
    best = sigmas.argmax(0), np.arange(excess.shape[1])
    return _Changes(sigmas[best], size[best], before[best])


def _step_noise(excess: Floats, count: int) -> Floats:
    """Each block's standard error, from its steps: some phases of training are far noisier."""
    jumps = np.nan_to_num(np.abs(np.diff(excess, axis=0, prepend=excess[:1])))
    jumps = np.minimum(jumps, MAX_JUMP)
    typical = np.array([block.mean() for block in np.array_split(jumps, count)])
    errors: Floats = JUMP_TO_ERROR * typical / np.sqrt(len(excess) / count)
    return errors


def _onset(excess: Floats, changes: _Changes, suspect: int) -> int:
    """The row from which the values lie nearer to the new level than to the old."""
    progress = (excess - changes.before[suspect]) / changes.size[suspect]
    votes = np.nan_to_num(np.clip(progress - 0.5, -1.5, 1.5))
    return int(np.cumsum(votes[::-1])[::-1].argmax())


def _loss_change(grid: Grid, group: Ints, suspect: int, row: int) -> float:
    """How far the rank's loss moved against its peers' at that row, in standard errors."""
    if "loss" not in grid.by_rank:
        return 0.0
    logs = logarithm(grid.by_rank["loss"][:, group])
    excess = logs[:, suspect] - median(np.delete(logs, suspect, 1), 1)
    before, after = (part[~np.isnan(part)] for part in np.split(excess, [row]))
    if min(len(before), len(after)) < 2:
        return 0.0
    error = np.sqrt(before.var() / len(before) + after.var() / len(after))
    return float((after.mean() - before.mean()) / max(error, 1e-6))
