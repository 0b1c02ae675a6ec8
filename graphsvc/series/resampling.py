"""A window as scoring sees it: one slot for each real sample, up to where the samples end.

Detectors count their tolerances in slots, so each tolerance follows the source's resolution.
"""

from dataclasses import replace
from statistics import median_low

import numpy as np

from graphsvc.model import names
from graphsvc.model.messages import Phrase
from graphsvc.series.first_errors import with_first_errors
from graphsvc.series.resolution import periods
from graphsvc.series.rolling import Cells
from graphsvc.series.window import DEFAULT_STEP_S, Series, Window

# Samples that arrive later than this say nothing about the present.
LONGEST_LAG_S = 900.0
_WIDEST_ZONES_S = 26 * 3600.0
_ENOUGH_SLOTS = 40  # fine samples are thinned only while so many are left
_NEWEST = 3
_BUSY = 1.5  # a busy counter rises in so many times more slots than it stands still in
_MOST_COPIES = 3

_SOURCES = {
    "gpu": Phrase("source_gpu", "GPU metrics", "GPU 指标")(),
    "nic": Phrase("source_nic", "NIC metrics", "网卡指标")(),
    "port": Phrase("source_port", "switch metrics", "交换机指标")(),
}
_SPARSE = Phrase(
    "samples_sparse",
    "{sources:, } change only every {period:duration}, so the values between are not taken for "
    "samples",
    "{sources:、}每 {period:duration}才更新一次，其间的值不计为样本",
)
_LATE = Phrase(
    "samples_late",
    "{sources:, } end {lag:duration} before the other data, and are judged up to there",
    "{sources:、}比其他数据早 {lag:duration}结束，只判断到该时刻为止",
)
_TOO_LATE = Phrase(
    "samples_too_late",
    "{sources:, } end {lag:duration} before the other data, and say nothing about the present; "
    "if the logs are in local time, give --timezone",
    "{sources:、}比其他数据早 {lag:duration}结束，不能反映当前状况；若日志使用本地时间，请指定 "
    "--timezone",
)
_DAYS_LATE = Phrase(
    "samples_days_late",
    "{sources:, } end {lag:duration} before the other data, and say nothing about the present",
    "{sources:、}比其他数据早 {lag:duration}结束，不能反映当前状况",
)


class Resampled:
    """It reads the window's own memory wherever there is nothing to change."""

    def __init__(self, window: Window, now: float) -> None:
        self._window = window
        length = len(window.times)
        until = int(np.searchsorted(window.times, now + window.step))
        self._periods = periods(window, until)
        self._strides = {kind: _whole(period) for kind, period in self._periods.items()}
        self._ends = {  # the slots of each signal and kind of part
            source: min(until, length - int(lag // window.step))
            for source, lag in window.lags.items()
            if self._is_late(source[1], lag) and lag <= LONGEST_LAG_S
        }
        # The GPUs set the grid, since a job's progress is read from them.
        leading = [each for each in window.lags if each[1] == "gpu"] or list(window.lags)
        self._end = max(
            min(1, until), median_low([self._ends.get(each, until) for each in leading] or [until])
        )
        thinned = min(round(DEFAULT_STEP_S / window.step), self._end // _ENOUGH_SLOTS)
        own = self._strides.get("gpu") or min(self._strides.values(), default=1)
        self._stride = own * max(1, thinned // own)
        self.step = window.step * self._stride
        self.times = window.times[: self._end][(self._end - 1) % self._stride :: self._stride]
        self.coarsest = window.step * max([self._stride, *self._strides.values()])

    def signal_names(self) -> list[str]:
        return self._window.signal_names()

    def get(self, signal: str) -> Series | None:
        series = self._window.get(signal)
        if series is None or not self._end:
            return None
        counter = self._window.signals[signal].counter
        values = with_first_errors(self._window, series) if counter else series.values
        plans = {
            kind: (max(self._stride, self._strides.get(kind, 1)), self._ends.get((name, kind)))
            for name, kind in self._window.lags
            if name == signal
        }
        if len(different := set(plans.values())) <= 1:
            plan = different.pop() if different else (self._stride, None)
            result = self._on_grid(values, counter, *plan)
        else:
            kinds = np.array([names.kind_of(part) for part in series.parts])
            result = np.array(self._on_grid(values, counter, self._stride, None))
            for kind, plan in plans.items():
                result[kinds == kind] = self._on_grid(values[kinds == kind], counter, *plan)
        return replace(series, times=self.times, values=_bridged(result) if counter else result)

    def corrections(self) -> list[str]:
        """What a report says about it."""
        window = self._window
        notes: dict[tuple[Phrase, str, float], list[str]] = {}
        for kind, source in _SOURCES.items():
            lags = [lag for (_, its), lag in window.lags.items() if its == kind]
            if lags and self._strides.get(kind, 1) > 1:
                period = round(self._periods[kind] * window.step / 5) * 5
                if period > DEFAULT_STEP_S:
                    notes.setdefault((_SPARSE, "period", period), []).append(source)
            if lags and self._is_late(kind, lag := median_low(lags)):
                too_late = _TOO_LATE if lag <= _WIDEST_ZONES_S else _DAYS_LATE
                phrase = _LATE if lag <= LONGEST_LAG_S else too_late
                notes.setdefault((phrase, "lag", round(lag, -1)), []).append(source)
        return [
            phrase(sources=tuple(sources), **{field: seconds})
            for (phrase, field, seconds), sources in notes.items()
        ]

    def _is_late(self, kind: str, lag: float) -> bool:
        """By more than the wait for its next sample explains."""
        return lag >= max((self._strides.get(kind, 1) + 1) * self._window.step, DEFAULT_STEP_S)

    def _on_grid(self, values: Cells, counter: bool, stride: int, end: int | None) -> Cells:
        end = self._end if end is None else max(1, min(end, self._end))
        if stride == 1 and end == self._end:
            return values[:, :end]
        samples = _one_in(values[:, :end], stride, counter)
        # A source that ends early stays at its latest level: its silence after that is no sign.
        tail = np.sort(samples[:, -_NEWEST:])
        newest = tail[np.arange(len(tail)), (np.isfinite(tail).sum(axis=1) - 1) // 2]
        ages = np.arange(len(self.times))[::-1] * self._stride - (self._end - end)
        columns = np.where(ages < 0, samples.shape[1], samples.shape[1] - 1 - ages // stride)
        result: Cells = np.column_stack((samples, newest)).astype(np.float32)[:, columns]
        return result


def _whole(period: float) -> int:
    """Slots that hold a whole number of samples: 45 s scrapes in 30 s slots make two in three."""
    twice = 2 * period
    is_half = period < 3 and abs(twice - round(twice)) < 0.15 and round(twice) % 2
    return round(twice if is_half else period)


def _one_in(values: Cells, stride: int, counter: bool) -> Cells:
    """Of each `stride` slots, counted back from the end: a mean rate, or a gauge's last value."""
    if stride == 1:
        return values
    count, width = values.shape
    groups = -(-width // stride)
    # Each part is scraped at a phase of its own. Its groups end where its newest sample does.
    waiting = np.isfinite(values[:, ::-1]).argmax(axis=1) % stride
    padded = np.full((count, groups * stride), np.nan, np.float32)
    for slots in np.unique(waiting).tolist():
        padded[waiting == slots, slots - width :] = values[waiting == slots, : width - slots]
    blocks = padded.reshape(count, groups, stride)
    known = np.isfinite(blocks)
    if not counter:
        last = stride - 1 - known[:, :, ::-1].argmax(axis=2)
        return np.take_along_axis(blocks, last[:, :, None], axis=2)[:, :, 0]
    with np.errstate(invalid="ignore"):
        rates: Cells = np.where(known, blocks, 0).sum(axis=2) / known.sum(axis=2, dtype=np.float32)
    # Part of a group may hold all of a scrape's increase, or none of it.
    rates[~known.all(axis=2) & (np.where(known, blocks, 1) == 0).any(axis=2)] = np.nan
    rates[known.sum(axis=2) == 1] = np.nan
    return rates


def _bridged(rates: Cells) -> Cells:
    """Spreads a busy counter's increase over lost scrapes that a store has filled with copies."""
    # Nearly all counters either never stand still, or have done so for too long to be busy.
    newest = rates[:, int(rates.shape[1] * _BUSY / (1 + _BUSY)) :]
    rows = np.flatnonzero(np.maximum.reduce(newest, axis=1, initial=0))
    if len(rows) > len(rates) / 8:
        rows = rows[np.fmin.reduce(rates, axis=1, initial=1)[rows] == 0]
    if len(rows) > len(rates) / 8:
        rows = rows[np.fmax.reduce(rates, axis=1, initial=0)[rows] > 0]
    zeros = (rates[rows] == 0).sum(axis=1)
    rows = rows[(zeros > 0) & ((rates[rows] > 0).sum(axis=1) > _BUSY * zeros)]
    if not rows.size:
        return rates
    own, slots = rates[rows], np.arange(rates.shape[1])
    still = own == 0
    before = np.maximum.accumulate(np.where(still, -1, slots), axis=1)
    before = np.column_stack((np.full(len(rows), -1), before[:, :-1]))
    after = np.minimum.accumulate(np.where(still, len(slots), slots)[:, ::-1], axis=1)[:, ::-1]
    is_short = (before >= 0) & (after - before <= _MOST_COPIES + 1)
    inside = is_short & (after < len(slots))
    spread = np.take_along_axis(own, np.minimum(after, slots[-1]), axis=1) / (after - before)
    # Where there were copies before, the newest slots may be copies too.
    has_copies = (inside & still).any(axis=1, keepdims=True)
    result = rates.copy(order="K")
    result[rows] = np.where(inside, spread, np.where(is_short & has_copies, np.nan, own))
    return result
