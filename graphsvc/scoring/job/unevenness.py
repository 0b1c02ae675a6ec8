"""Work that is uneven by design, as when a mixture of experts favours some of them for minutes."""

import numpy as np

from graphsvc.scoring.stats.shifts import (
    MAD_TO_SIGMA,
    Floats,
    Shift,
    healthy_level,
    median,
    quantile,
    sample,
    surprise,
)

_EARLIER_STRETCHES = 6


def stands_out(lateness: Floats, shift: Shift) -> bool:
    """Whether a row has been later than rows come to be by chance, over that long a time."""
    peers, slot = sample(lateness), shift.slot
    usual, spread = healthy_level(median(peers[:, slot:], axis=1))
    # A few rows give a poor measure of their spread, so earlier stretches as long are asked too.
    length = min(slot, lateness.shape[1] - slot)
    if length:
        ends = range(slot, length - 1, -length)[:_EARLIER_STRETCHES]
        levels = np.array([median(peers[:, end - length : end], axis=1) for end in ends])
        apart = quantile(np.abs(levels - median(levels, axis=1)[:, None]))
        spread = float(np.fmax(spread, MAD_TO_SIGMA * apart))
    return not quantile(lateness[shift.row, slot:]) - usual < surprise(len(lateness)) * spread
