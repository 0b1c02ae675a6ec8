"""The job's own curves: loss spikes, collapse, and validation that worsens unseen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphsvc.model.messages import Phrase, clauses
from graphsvc.scoring.numerics.grid import Grid, Ints, logarithm
from graphsvc.scoring.numerics.signs import CLIMB, COLLAPSE, SILENT, SPIKE, Sign, note_recurrence
from graphsvc.scoring.stats.shifts import MAD_TO_SIGMA, Floats

WINDOW = 20
MIN_SIGMAS = 8.0
MIN_RISE = 0.15  # these rises are on a log scale
EXCERPT_RISE = 0.3  # where the log is too short to show its own noise
ONSET_RISE = 0.03
VALIDATION_RISE = 0.05
EXCERPT_STEPS = 30
STUCK_STEPS = 25  # more than a loss scaler needs to find its scale

_NOT_FINITE = Phrase(
    "loss_not_finite",
    "the loss became NaN or infinite at step {step}",
    "损失值在第 {step} 步变为 NaN 或无穷大",
)
_ROSE = Phrase(
    "loss_rose",
    "from step {step}, the loss rose from {before:.3g} to {peak:.3g} at step {peak_step}",
    "自第 {step} 步起，损失值从 {before:.3g} 升至第 {peak_step} 步的 {peak:.3g}",
)
_CAME_BACK = Phrase("loss_came_back", "{what}, and came back", "{what}，随后回落")
_STAYED = Phrase("loss_stayed", "{what}, and has not come back", "{what}，至今没有回落")
_RISES = Phrase("loss_rises", "{count} such rises in all", "这样的上升共有 {count} 次")
_STUCK = Phrase(
    "gradients_stuck",
    "the gradient norm has been NaN or infinite since step {step}, so nothing is learned",
    "梯度范数自第 {step} 步起一直是 NaN 或无穷大，因此模型没有在学习",
)
_VALIDATION = Phrase(
    "validation_rose",
    "from step {step}, the validation loss rose from {before:.3g} to {now:.3g}, with no rise "
    "in the training loss",
    "自第 {step} 步起，验证损失从 {before:.3g} 升至 {now:.3g}，而训练损失没有上升",
)


def judge_curves(grid: Grid) -> Sign | None:
    return _spikes(grid) or _stuck_gradients(grid) or _worse_validation(grid)


def _spikes(grid: Grid) -> Sign | None:
    if "loss" not in grid.by_job:
        return None
    loss = grid.by_job["loss"]
    logged = np.flatnonzero(~np.isnan(loss))
    # A restart goes back to an earlier loss, so each attempt has its own baseline.
    attempts = np.split(logged, np.flatnonzero(np.diff(grid.attempts[logged])) + 1)
    episodes = [episode for rows in attempts for episode in _episodes(grid, rows)]
    if not episodes:
        return None
    recovered = bool(episodes[-1][0][-1] != logged[-1])
    worst = max(episodes, key=lambda episode: loss[episode[0]].max() / episode[1])
    rows, baseline = worst if recovered else episodes[-1]
    peak = rows[loss[rows].argmax()]
    step = int(grid.steps[rows[0]])
    peak_step = int(grid.steps[peak])
    if np.isinf(loss[peak]):
        what = _NOT_FINITE(step=peak_step)
    else:
        what = _ROSE(step=step, before=baseline, peak=loss[peak], peak_step=peak_step)
    again = _RISES(count=len(episodes)) if len(episodes) > 1 else ""
    text = clauses([(_CAME_BACK if recovered else _STAYED)(what=what), again])
    fingerprint = _fingerprint(loss[rows], baseline, recovered)
    score = 0.85 if len(logged) >= EXCERPT_STEPS else 0.7
    sign = Sign(None, "loss", score, step, grid.time_of(rows[0]), fingerprint, text, recovered)
    sign.facts = replace(sign.facts, last_bad_step=int(grid.steps[episodes[-1][0][-1]]))
    return note_recurrence(sign, grid, np.concatenate([rows for rows, _ in episodes]))


def _fingerprint(losses: Floats, baseline: float, recovered: bool) -> str:
    if not losses.max() < 10 * baseline:
        return COLLAPSE
    still_rising = len(losses) > 2 and losses[-1] >= np.median(losses) > losses[0]
    return CLIMB if still_rising and not recovered else SPIKE


def _episodes(grid: Grid, rows: Ints) -> list[tuple[Ints, float]]:
    """The runs of rows where the loss was far over its best level so far, each with that level."""
    loss = grid.by_job["loss"][rows]
    # A ratio means nothing for a loss that crosses zero, as in reinforcement learning.
    ratios = logarithm(loss) if (loss[np.isfinite(loss)] >= 0).all() else loss * np.nan
    # Most curves never rise so far over their lowest point, and need no rolling statistics.
    if not (np.isinf(loss) | (ratios - np.fmin.accumulate(ratios) > MIN_RISE)).any():
        return []
    logs = pd.Series(ratios)
    level = logs.rolling(WINDOW, min_periods=1).median()
    settled = level.where(level.index >= WINDOW // 2).cummin()
    baseline = settled.fillna(level).ffill().shift().to_numpy()
    rise = np.where(np.isinf(loss), np.inf, logs.to_numpy() - baseline)
    if len(rows) < EXCERPT_STEPS:
        high = rise > EXCERPT_RISE
        high &= (high.sum() > 1) | (rise > np.log(2))
        raised = rise > ONSET_RISE
    else:
        jumps = logs.diff().abs()
        lately = jumps.rolling(5 * WINDOW, min_periods=WINDOW // 2).median().shift()
        sigma = MAD_TO_SIGMA * np.sqrt(0.5) * np.fmax(lately.to_numpy(), jumps.median())
        high = rise > np.fmax(MIN_RISE, MIN_SIGMAS * sigma)
        raised = rise > np.fmax(ONSET_RISE, MIN_SIGMAS / 2 * sigma)
    raised |= _steep_gradients(grid, rows)
    runs = np.cumsum(~raised)
    members = (np.flatnonzero(raised & (runs == run)) for run in np.unique(runs[high]))
    return [(rows[run], float(np.exp(baseline[run[0]]))) for run in members]


def _steep_gradients(grid: Grid, rows: Ints) -> np.ndarray:
    """The gradient norm often jumps a few steps before the loss does."""
    if "grad_norm" not in grid.by_job:
        return np.zeros(len(rows), bool)
    logs = pd.Series(logarithm(grid.by_job["grad_norm"][rows]))
    usual = logs.rolling(WINDOW, min_periods=1).quantile(0.25).shift()
    return np.asarray(logs - usual > np.log(3))


def _stuck_gradients(grid: Grid) -> Sign | None:
    if "grad_norm" not in grid.by_job:
        return None
    rows = np.flatnonzero(~np.isnan(grid.by_job["grad_norm"]))
    stuck = int(np.cumprod(np.isinf(grid.by_job["grad_norm"][rows[::-1]])).sum())
    if stuck < STUCK_STEPS:
        return None
    row = rows[-stuck]
    step = int(grid.steps[row])
    return Sign(None, "grad_norm", 0.85, step, grid.time_of(row), COLLAPSE, _STUCK(step=step))


def _worse_validation(grid: Grid) -> Sign | None:
    if "val_loss" not in grid.by_job:
        return None
    logs = pd.Series(logarithm(grid.by_job["val_loss"]))
    logs = logs[grid.attempts == grid.attempts[-1]].dropna()
    if len(logs) < 6:
        return None
    # Second differences, so that the curve's own slope is not taken for noise.
    sigma = MAD_TO_SIGMA * logs.diff().diff().abs().median() / np.sqrt(6)
    best = logs.rolling(3).median().min()
    if logs.tail(3).min() - best < max(VALIDATION_RISE, MIN_SIGMAS * sigma):
        return None
    row = int(logs.index[np.flatnonzero(logs <= best + 2 * sigma)[-1] + 1])
    step = int(grid.steps[row])
    text = _VALIDATION(step=step, before=np.exp(best), now=np.exp(logs.iloc[-1]))
    return Sign(None, "val_loss", 0.6, step, grid.time_of(row), SILENT, text)
