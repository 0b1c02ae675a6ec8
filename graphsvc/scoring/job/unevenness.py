"""Work that is uneven by design, as when a mixture of experts favours some of them for minutes."""

from graphsvc.scoring.stats.shifts import (
    Floats,
    Shift,
    healthy_level,
    median,
    quantile,
    sample,
    surprise,
)


def stands_out(lateness: Floats, shift: Shift) -> bool:
    """Whether a row has been later than the spread of all the rows over the same time explains."""
    since = lateness[:, shift.slot :]
    usual, spread = healthy_level(median(sample(since), axis=1))
    return not quantile(since[shift.row]) - usual < surprise(len(since)) * spread
