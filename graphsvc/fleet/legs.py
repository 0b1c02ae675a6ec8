"""Cuts a job's steps into legs: runs of steady work, and single steps that were held up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from graphsvc.fleet.account import Account
from graphsvc.fleet.evidence import SLACK_S, Evidence
from graphsvc.fleet.progress import Marks
from graphsvc.scoring.job.pace import MEASURED_SLOW
from graphsvc.scoring.stats.shifts import Floats

_SMOOTHED_STEPS = 9
# Over a shorter time, a healthy job's pace wanders by as much as a slow one's.
_LASTING_S = 180.0


@dataclass(frozen=True, slots=True)
class Leg:
    start: float
    end: float
    step: int  # the last
    reached: int
    ranks: int
    pace_s: float
    pause_s: float = 0.0  # at its start; the rest is work
    slow_share: float = 0.0  # of the work
    redone: bool = False
    spoiled_by: str | None = None  # the incident that makes its numbers wrong
    saved: bool = False  # a checkpoint was taken in it
    fell_back: bool = False  # to an earlier step
    unseen: bool = False  # many steps were made, and none of them recorded


def usual_pace(marks: Marks, account: Account) -> tuple[float | None, float]:
    """Seconds a step, and steps a record."""
    advance = np.diff(marks.steps)
    onward = advance > 0
    if onward.sum() < (3 if account.pace_s else 1):
        return account.pace_s, account.stride
    costs = np.diff(marks.times)[onward] / advance[onward]
    return float(np.quantile(costs, 0.5, method="lower")), float(np.median(advance[onward]))


def legs_of(marks: Marks, account: Account, evidence: Evidence, cut: float) -> Iterator[Leg]:
    """From the account's newest step through the marks. No run of work crosses the time `cut`."""
    if account.time is None or not len(marks):
        return
    times, steps = np.append(account.time, marks.times), np.append(account.step, marks.steps)
    gaps, advance = np.diff(times), np.diff(steps)
    fell_back = advance < 0
    unseen = (advance > 3 * account.stride) & (gaps > SLACK_S)
    costs = np.where((advance > 0) & ~unseen, gaps / np.maximum(advance, 1), np.nan)
    pace = _smoothed(costs, account.pace_s or 0.0, _SMOOTHED_STEPS)
    work = np.minimum(gaps, pace * np.where(fell_back | unseen, account.stride, advance))
    saved = _checkpoints(times, evidence, account)
    regrouped = np.diff(marks.ranks, prepend=account.reporting) != 0
    held_up = (gaps > 1.2 * work + 2) | saved
    apart = held_up | fell_back | regrouped

    slow_share = np.zeros(len(gaps))
    if account.expected_s:
        lasting = max(_SMOOTHED_STEPS, int(_LASTING_S / max(1.0, float(np.median(gaps)))))
        seconds = marks.seconds if np.isfinite(marks.seconds).any() else costs
        reported = _smoothed(seconds, account.expected_s, lasting)
        slow = reported >= MEASURED_SLOW * account.expected_s
        slow_share[slow] = 1 - account.expected_s / reported[slow]
    spoiled_by = np.full(len(gaps), None, dtype=object)
    for harm in evidence.harms:
        if harm.state == "corrupt" and harm.since >= (account.attempt or 0):
            spoiled_by[(marks.times >= harm.since) & (marks.times <= harm.until)] = harm.incident
    spoiled = np.not_equal(spoiled_by, np.array(None))

    kind = (slow_share > 0) + 2 * spoiled + 4 * (marks.times > cut)
    edges = np.flatnonzero(apart | np.roll(apart, 1) | (np.diff(kind, prepend=-1) != 0))
    for first, stop in zip(edges, [*edges[1:], len(gaps)], strict=True):
        # The account follows each leg, so it knows whether these steps have been done before.
        fresh = first + int(np.searchsorted(marks.steps[first:stop], account.reached, "right"))
        for a, b in ((first, fresh), (fresh, stop)):
            if a < b:
                step = int(marks.steps[b - 1])
                yield Leg(
                    float(times[a]),
                    float(times[b]),
                    step,
                    account.reached if spoiled[a] else max(account.reached, step),
                    int(marks.ranks[b - 1]),
                    float(pace[b - 1]),
                    float(gaps[a] - work[a]) if held_up[a] else 0.0,
                    float(np.average(slow_share[a:b], weights=gaps[a:b] + 1e-9)),
                    bool(a < fresh),
                    spoiled_by[a],
                    bool(saved[a]),
                    bool(fell_back[a]),
                    bool(unseen[a]),
                )


def _smoothed(values: Floats, usual: float, size: int) -> Floats:
    """A rolling median, which follows a change of pace and ignores a checkpoint."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < 3:
        return np.full(len(values), usual)
    odd = (min(size, len(known)) - 1) | 1
    smooth = ndimage.median_filter(values[known], odd, mode="mirror")
    return np.asarray(np.interp(np.arange(len(values)), known, smooth))


def _checkpoints(
    times: Floats, evidence: Evidence, account: Account
) -> np.typing.NDArray[np.bool_]:
    """Which gaps between steps hold one. A save in the background ends in a later gap."""
    events = evidence.logged(["checkpoint_start"], 0, np.inf)
    events = events or evidence.logged(["checkpoint_end"], 0, np.inf)
    # A save is logged at the very moment that the step before it ends, give or take.
    nudge = min(1.0, (account.pace_s or 0.0) / 2)
    counts, _ = np.histogram([(event.time or 0) + nudge for event in events], times)
    return counts > 0
