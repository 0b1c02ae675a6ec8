"""The stretches in which a job does other work between its steps: rollouts, or validation.

Its pace is that of its steps, so the turns between interludes are compared with each other.
"""

from collections.abc import Callable

import numpy as np

from graphsvc.scoring.stats.shifts import PERSISTENCE, Flags, Floats, quantile

LONGEST_INTERLUDE_S = 600.0
_DIP = 0.8  # of the work before it and after it
BETWEEN_STEPS = 0.25  # of a job's usual traffic
_ALIKE = 1.15


def interludes_in(
    work: Floats, standstill: Flags, step: float, traffic: Callable[[], Floats | None]
) -> Flags:
    """Dips in work or traffic that ended by themselves, and an unfinished one that is like them.

    A dip in which the GPUs only stand still is a checkpoint, whose length is judged as a stall.
    One in which they send as much for their work as ever was a fault, which may come back.
    """
    found = np.zeros(len(work), dtype=np.bool_)
    slots = np.flatnonzero(np.isfinite(work))
    work, busy = work[slots], ~standstill[slots]
    if len(work) < 4 * PERSISTENCE or (work[busy] > _DIP * work.max()).all():
        return found
    reach = max(PERSISTENCE, round(LONGEST_INTERLUDE_S / step))
    around = np.minimum(_highest_before(work, reach), _highest_before(work[::-1], reach)[::-1])
    dips = _runs(work < _DIP * around)
    if (sent := traffic()) is not None:
        sent = np.append(sent[1], sent[1:])  # the first slot has no rate
        sent_for_work = sent[slots] / np.where(busy, work, np.nan)
        quiet = _runs(sent[slots] < BETWEEN_STEPS * quantile(sent, 0.9))
        # One that has yet to end counts if it is not the first.
        dips += [(a, b) for a, b in quiet if b - a <= reach and (b < len(work) or len(quiet) > 1)]
        dips = [(a, b) for a, b in dips if not _is_as_before(sent_for_work, a, b)]
    dips = [(a, b) for a, b in dips if busy[a + 1 : b - 1].any()]
    if not dips:
        return found
    level = quantile(np.concatenate([work[a:b][busy[a:b]] for a, b in dips]))
    longest = max(b - a for a, b in dips)
    for a, b in _runs(work <= level * _ALIKE):
        is_alike = not quantile(work[a:b][busy[a:b]]) < level / _ALIKE
        if (a == 0 or b == len(work)) and is_alike and b - a <= min(2 * longest, reach):
            dips.append((a, b))
    for a, b in dips:
        found[slots[a:b]] = True
    return found


def of_turns(costs: Floats, interludes: Flags) -> Floats:
    """NaN in the interludes. A sample beside one holds some of it, so it counts as the next."""
    costs = np.where(interludes, np.nan, costs)
    after, before = np.append(False, interludes[:-1]), np.append(interludes[1:], False)
    inner = np.where(after, np.roll(costs, -1), np.roll(costs, 1))
    inner[[0, -1]] = np.nan
    return np.where((after | before) & ~interludes, np.fmin(costs, inner), costs)


def _is_as_before(values: Floats, first: int, end: int) -> bool:
    before, during = quantile(values[:first][-2 * PERSISTENCE :]), quantile(values[first:end])
    return before / _ALIKE < during < before * _ALIKE


def _highest_before(values: Floats, count: int) -> Floats:
    padded = np.pad(values, (count, 0), constant_values=-np.inf)
    highest: Floats = np.lib.stride_tricks.sliding_window_view(padded, count + 1).max(axis=1)
    return highest


def _runs(flags: Flags) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
