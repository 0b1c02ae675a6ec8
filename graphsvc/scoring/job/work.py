"""How much work each of a job's steps did, so that its pace is work over time."""

import numpy as np
import pandas as pd

from graphsvc.scoring.stats.shifts import Floats, Rows


def _batch_sizes(rows: pd.DataFrame) -> "pd.Series[float] | None":
    """By step. A batch that is counted in tokens differs a little each time, so it is smoothed."""
    if "batch_size" not in rows:
        return None
    sizes = rows["batch_size"].to_numpy(np.float64)
    known = np.isfinite(sizes) & (sizes > 0)
    if not known.any():
        return None
    sizes, steps = sizes[known], rows["step"].to_numpy()[known]
    if (sizes == sizes[0]).all():
        return pd.Series(sizes[:1], index=steps[:1])
    by_step = pd.Series(sizes).groupby(steps).median()
    return by_step.rolling(3, center=True, min_periods=3).median().fillna(by_step)


def batch_at(rows: pd.DataFrame, steps: Rows) -> Floats:
    """The batch size of each step, from the next row that gives one; 1 where none does."""
    sizes = _batch_sizes(rows)
    if sizes is None:
        return np.ones(len(steps))
    places = np.searchsorted(sizes.index.to_numpy(), steps).clip(max=len(sizes) - 1)
    batches: Floats = sizes.to_numpy(np.float64)[places]
    return batches


def growth_since(batches: Floats) -> Floats:
    """How much longer each step could take with the newest batch.

    A smaller batch need not be any quicker, since part of a step's cost is fixed.
    """
    growth: Floats = np.maximum(batches[-1] / batches, 1.0)
    return growth


def less_validation(rows: pd.DataFrame, steps: Rows, seconds: Floats) -> Floats:
    """A validation is timed with its own step or the next, so those count as the one before."""
    if "val_loss" not in rows:
        return seconds
    validated = np.isin(steps, rows["step"].to_numpy()[rows["val_loss"].notna().to_numpy()])
    # A loss that is repeated on most rows marks nothing.
    validated &= validated.mean() < 1 / 3
    touched = validated | np.concatenate([[False], validated[:-1]])
    untouched = np.maximum.accumulate(np.where(touched, 0, np.arange(len(steps))))
    least: Floats = np.fmin(seconds, seconds[untouched])
    return least
