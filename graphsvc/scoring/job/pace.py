"""A job's pace over time: what it used to be, what it is now, and when it changed."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from graphsvc.scoring.stats.shifts import MAD_TO_SIGMA, Floats, median, noise_of_mean, quantile

SLOW = 1.05
# A true 5% is measured as a little less half of the time.
MEASURED_SLOW = 1.042
SLIGHTLY_SLOW = 1.03  # enough where a cause shows its symptom
LEVEL_CHANGE = np.log(1.025)
STALL = np.log(1.08)
PAUSE = np.log(3)
LONGEST_GAP_S = 90.0  # between bins, as far as the job can be said to have been at work
_IDLE = 3.0  # times the present cost
_WANDER_SHOWS_IN_S = 1500.0
MOST_BINS = 120
# In multiples of a job's wander: what is still usual, what is slow, and what is surely a fault.
USUAL_WANDER, SLOW_WANDER, SURE_WANDER = 2.5, 3.0, 6.0


@dataclass(frozen=True, slots=True)
class Stall:
    """A slow stretch that ended by itself, such as a checkpoint."""

    start: float
    end: float
    lost_s: float


@dataclass
class Pace:
    times: Floats  # the end of each bin
    costs: Floats  # time a step, or anything in proportion to it
    expected: float
    current: float
    onsets: list[float] = field(default_factory=list)  # each time that it got slower
    stalls: list[Stall] = field(default_factory=list)
    slow: bool = False
    by_stalls: bool = False  # its steps are as fast as ever, but it stalls for longer
    wander: float = 0.0  # the deviation of its log cost over minutes, as with a mixture of experts

    @property
    def slowdown(self) -> float:
        return self.current / self.expected

    @property
    def may_be_wander(self) -> bool:
        return not self.by_stalls and bool(np.log(self.slowdown) < SURE_WANDER * self.wander)

    def was_at_work_before(self, time: float) -> bool:
        """Only then can its pace show what began at that time."""
        return bool((self.costs[self.times < time] < _IDLE * self.current).any())

    def change_since(self, time: float) -> float:
        """The present cost over that just before a time."""
        return self.current / quantile(self.costs[self.times < time][-12:])

    def has_held_since(self, time: float) -> bool:
        """Whether it is steady enough, and as it was then, to show that nothing has slowed it."""
        change = np.abs(np.log([self.rise_at(time), self.change_since(time)]))
        return SLOW_WANDER * self.wander < SLOW - 1 and not (change > np.log(SLIGHTLY_SLOW)).any()

    def has_risen_at(self, time: float) -> bool:
        """Whether it got slower just then, although a later phase may have made up for it."""
        # A rise at a time that is given beforehand is less easily chance than one at any time.
        return bool(np.log(self.rise_at(time)) >= max(np.log(SLOW), self.wander))

    def at_work(self, start: float, end: float) -> float:
        """The seconds from one moment to another, less the pauses, in which no fault can show."""
        return float(np.diff(self._working_clock(np.array([start, end])))[0])

    def _working_clock(self, moments: Floats) -> Floats:
        gaps = np.diff(self.times)
        pauses = np.maximum(gaps - max(LONGEST_GAP_S, 3 * quantile(gaps)), 0)
        clock: Floats = moments - np.interp(moments, self.times, np.append(0, np.cumsum(pauses)))
        return clock

    def rise_at(self, time: float) -> float:
        """The pace over a few minutes after a time, over that before it; NaN if not known."""
        width = float(np.median(np.diff(self.times)))
        clock = self._working_clock(np.append(self.times, time))
        offset = (clock[:-1] - clock[-1]) / max(width, 15.0)
        before, after = (offset > -12) & (offset < -1), (offset > 1) & (offset < 12)
        if min(before.sum(), after.sum()) < 3:
            return np.nan
        return quantile(self.costs[after], 0.4) / quantile(self.costs[before], 0.4)

    def stall_share(self, since: float) -> float:
        """The share of the time since a moment that was lost in stalls."""
        stalls = [stall for stall in self.stalls if stall.end >= since]
        if not stalls:
            return 0.0
        gaps = np.diff([stall.start for stall in self.stalls])
        span = max(
            self.times[-1] - stalls[0].start,
            len(stalls) * quantile(gaps) if len(gaps) else 0,
        )
        return float(sum(stall.lost_s for stall in stalls) / max(span, 1e-9))


def measure_pace(
    times: Floats,
    costs: Floats,
    *,
    frozen: float | None = None,
    patience: float = 60.0,
    young: bool = False,
) -> Pace | None:
    """`frozen` is the expected cost of a job that is already known to be slow.

    A short recording is judged in less time, unless it is short because the job is `young`.
    """
    known = np.isfinite(costs) & (costs > 0)
    if known.sum() < 4:
        return None
    times, costs, means = _binned(times[known], costs[known])
    levels = _without_pauses(np.log(costs))
    smooth = _median_filter(levels)
    edges = [0, *_change_points(smooth, noise_of_mean(levels[None, :])), len(levels)]
    segments = list(pairwise(edges))
    width = float(np.median(np.diff(times)))
    span = float(times[-1] - times[0]) + width
    shortest, patience = patience * young, min(patience, span / 5)

    wander = _wander(smooth)
    usual = _usual_bins(levels, segments, max(1, int(1.5 * patience / width)), wander)
    expected = frozen or float(np.exp(np.median(levels[usual])))
    tail = max(2, round(patience / width))
    last_level = float(np.median(levels[min(edges[-2], len(levels) - tail) :]))
    # The newest samples have the last word on whether it has recovered.
    newest = float(np.median(levels[-max(3, tail) :]))
    if newest - np.log(expected) < (last_level - np.log(expected)) / 3:
        last_level = newest
    pace = Pace(times, costs, expected, float(np.exp(last_level)), wander=wander)
    if young:  # it has had no time to show how far it wanders, which grows as in a random walk
        pace.wander *= float(np.sqrt(max(1.0, _WANDER_SHOWS_IN_S / span)))
    pace.stalls = _stalls(times, np.log(means), _median_filter(levels, 9), width, wander)

    first_slow = int(np.flatnonzero(usual)[-1]) + 1
    pace.onsets = [
        float(times[start]) - width
        for (earlier, start), (_, end) in pairwise(segments)
        if start >= first_slow and np.median(levels[start:end]) > np.median(levels[earlier:start])
    ]
    if frozen:
        pace.slow = pace.slowdown >= 1 + max(SLOW - 1, SLOW_WANDER * wander) / 2
    elif pace.onsets and pace.slowdown >= max(MEASURED_SLOW, np.exp(SLOW_WANDER * wander)):
        # One long pause, as for a rollout, is not many slow steps.
        stepping = (times > pace.onsets[0]).sum() * width * pace.slowdown
        lasted = min(float(times[-1]) - pace.onsets[0], stepping)
        longest = _longest_like_it(pace, width, patience)
        # A small change has to last longer before it can be told from wander.
        needed = min(patience, span / 8) if pace.slowdown >= 1.15 else min(3 * patience, span / 4)
        pace.slow = lasted >= max(needed, shortest, 1.2 * longest + width / 2)
    if not pace.slow:
        # The newest bins may be a checkpoint.
        pace.current = min(pace.current, float(np.median(costs[-max(5, 4 * tail) :])))
        _judge_stalls(pace)
    return pace


def _without_pauses(levels: Floats) -> Floats:
    """A single step that held a pause says nothing of the pace. It still counts as a stall."""
    around = np.maximum(np.append(levels[1], levels[:-1]), np.append(levels[1:], np.inf))
    return np.where(levels > around + PAUSE, around, levels)


def _longest_like_it(pace: Pace, width: float, patience: float) -> float:
    """How long the earlier stalls lasted of which the present slowdown may be just another."""
    lengths = []
    for stall in pace.stalls:
        length = stall.end - stall.start
        milder = length > 3 * width and stall.lost_s / length < 0.6 * (1 - 1 / pace.slowdown)
        graver = length > 3 * width and length - stall.lost_s < length / pace.slowdown / 3
        if stall.end <= pace.onsets[0] and not (milder or graver):
            lengths.append(length)
    # What happened once is no rhythm: it may have been the same fault.
    return min(lengths[0], 2 * patience) if len(lengths) == 1 else max(lengths, default=0.0)


def _binned(times: Floats, costs: Floats) -> tuple[Floats, Floats, Floats]:
    """At most `MOST_BINS` bins of equal time, with the median and the mean cost of each."""
    order = np.argsort(times, kind="stable")
    times, costs = times[order], costs[order].astype(np.float64)
    if len(times) <= MOST_BINS:
        return times, costs, costs
    width = max(float(times[-1] - times[0]) / MOST_BINS, 1e-9)
    bins = np.floor((times[-1] - times) / width)
    starts = np.flatnonzero(np.diff(bins, prepend=np.inf))
    sizes = np.diff(starts, append=len(times))
    ranked = costs[np.lexsort((costs, -bins))]
    means = np.add.reduceat(costs, starts) / sizes
    return times[starts + sizes - 1], ranked[starts + (sizes - 1) // 2], means


def _median_filter(values: Floats, size: int = 5) -> Floats:
    size = size if len(values) >= 3 * size else 1
    padded = np.pad(values, size // 2, constant_values=np.nan)
    return median(np.lib.stride_tricks.sliding_window_view(padded, size), axis=1)


def _wander(smooth: Floats) -> float:
    """From changes over a tenth of the data, few of which span an onset or a checkpoint."""
    lag = len(smooth) // 10
    if lag < 2:
        return 0.0
    return float(quantile(np.abs(smooth[lag:] - smooth[:-lag])) * MAD_TO_SIGMA / np.sqrt(2))


def _change_points(values: Floats, noise: float, offset: int = 0) -> list[int]:
    """Binary segmentation: the best split, if it is large and beyond noise, then each side's."""
    count = len(values)
    if count < 4:
        return []
    left = np.arange(2, count - 1)
    sums = np.cumsum(values)
    change = (sums[-1] - sums[left - 1]) / (count - left) - sums[left - 1] / left
    fit = np.abs(change) * np.sqrt(left * (count - left) / count)
    best = int(np.argmax(fit))
    if abs(change[best]) < LEVEL_CHANGE or (count > 8 and fit[best] < 4 * noise):
        return []
    split = int(left[best])
    return [
        *_change_points(values[:split], noise, offset),
        offset + split,
        *_change_points(values[split:], noise, offset + split),
    ]


def _usual_bins(
    levels: Floats, segments: list[tuple[int, int]], least: int, wander: float
) -> np.typing.NDArray[np.bool_]:
    """The bins in which the job ran at its best lasting pace."""
    lasting = [(a, b) for a, b in segments if b - a >= least] or segments
    best = min(float(np.median(levels[a:b])) for a, b in lasting)
    usual = np.zeros(len(levels), dtype=np.bool_)
    for a, b in segments:
        usual[a:b] = np.median(levels[a:b]) <= best + max(LEVEL_CHANGE, USUAL_WANDER * wander)
    return usual


def _stalls(
    times: Floats, levels: Floats, trend: Floats, width: float, wander: float
) -> list[Stall]:
    excess = levels - np.minimum(trend, quantile(levels[-len(levels) // 2 :]))
    raised = np.diff(
        (excess > max(STALL, SLOW_WANDER * wander)).astype(np.int8), prepend=0, append=0
    )
    spans = np.diff(times, prepend=times[0] - width)
    lost = spans * (1 - np.exp(-np.maximum(excess, 0)))
    return [
        Stall(float(times[a] - spans[a]), float(times[b - 1]), float(lost[a:b].sum()))
        for a, b in zip(np.flatnonzero(raised > 0), np.flatnonzero(raised < 0), strict=True)
        if b < len(times)
    ]


def _judge_stalls(pace: Pace) -> None:
    """Checkpoints are compared with each other: the latest ones against those before."""
    losses = np.array([stall.lost_s for stall in pace.stalls])
    for first in range(2, len(losses) - 2):
        earlier = float(np.median(losses[:first]))
        if losses[first:].min() < 2.5 * earlier:
            continue
        since = pace.stalls[first].start
        extra = pace.stall_share(since) * (1 - earlier / float(losses[first:].mean()))
        if 1 / (1 - min(extra, 0.9)) >= SLOW:
            pace.current = pace.expected / (1 - min(extra, 0.9))
            pace.onsets, pace.slow, pace.by_stalls = [since], True, True
        return
