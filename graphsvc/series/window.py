"""A rolling window of every signal, on one evenly spaced grid of times."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphsvc.model.records import PartRef, SeriesBatch
from graphsvc.model.signals import SIGNALS, Signal
from graphsvc.series.slots import Floats
from graphsvc.series.track import Resolve, Track

DEFAULT_STEP_S = 30.0
# `covering` keeps within these by a longer step, and past that by leaving out the oldest data.
MAX_SLOTS = 2880
MAX_CELLS = 128_000_000
COARSEST_STEP_S = 300.0


@dataclass(slots=True)
class Series:
    """One signal of every part. It is the window's own memory: read it before the next change."""

    signal: str
    parts: list[str]
    row_of: dict[str, int]
    times: Floats
    values: NDArray[np.float32]  # (parts, slots), oldest first; counters per second; NaN is unknown
    totals: Floats | None = None  # of a counter: each part's newest cumulative value


class Window:
    def __init__(self, step: float, span: float, signals: Mapping[str, Signal] = SIGNALS) -> None:
        if not (0 < step < math.inf and 0 < span < math.inf):
            raise ValueError("the step and the span of a window must be above zero")
        self.step, self.signals = step, signals
        self._length = max(1, math.ceil(span / step - 1e-6))
        self._phase = 0.0  # slot n is at the time phase + n * step
        self._last = 0
        self._tracks: dict[str, Track] = {}
        self._names: dict[PartRef, str | None] = {}
        self._names_are_stale = False
        # By signal and kind of part: how old its newest sample was when it arrived, in seconds.
        self.lags: dict[tuple[str, str], float] = {}
        self._newest: dict[tuple[str, str], float] = {}

    @classmethod
    def covering(
        cls,
        batches: Iterable[SeriesBatch],
        resolve: Resolve,
        now: float,
        signals: Mapping[str, Signal] = SIGNALS,
    ) -> Self:
        """A window that ends at `now` and holds the batches, at the step that most of them have."""
        usable = [each for each in batches if each.signal in signals and each.values.size]
        usable.sort(key=lambda batch: float(np.nan_to_num(batch.times[0], nan=now)))
        start = min(now, float(np.nan_to_num(usable[0].times[0], nan=now))) if usable else now
        step, anchor = _usual_grid(usable, now)
        sizes = {(each.signal, each.keys[0]): len(each.keys) for each in usable}
        most = max(2, min(MAX_SLOTS, MAX_CELLS // max(1, sum(sizes.values()))))
        needed = math.ceil((now - start) / step / (most - 1))
        step *= max(1, min(needed, int(COARSEST_STEP_S // step)))
        phase = anchor % step
        first, last = np.floor(_in_steps(np.array([start, now]), phase, step))
        window = cls(step, min(most, last - first + 1) * step, signals)
        window._phase = phase
        window.advance(now)
        for batch in usable:
            window.add(batch, resolve, now)
        return window

    @property
    def times(self) -> Floats:
        return self._phase + self.step * (np.arange(1.0 - self._length, 1.0) + self._last)

    def add(self, batch: SeriesBatch, resolve: Resolve, now: float) -> None:
        """Advances to `now`, and takes in the samples that are not beyond the last slot.

        A NaN time means `now`. A list of keys is remembered by identity, so never change one.
        """
        self.advance(now)
        name_of = self._remembering(resolve)
        if self._names_are_stale:
            self._names_are_stale = False
            for each in self._tracks.values():
                each.rename(name_of)
        times = _in_steps(np.nan_to_num(batch.times, nan=now), self._phase, self.step)
        count = int(np.searchsorted(times, self._last + 1))
        if batch.signal not in self.signals or not (count and batch.keys):
            return
        if batch.signal not in self._tracks:
            signal = self.signals[batch.signal]
            self._tracks[batch.signal] = Track(signal, self.step, self._length, self._last)
        self._tracks[batch.signal].add(batch.keys, times[:count], batch.values[:, :count], name_of)
        newest = float(times[count - 1])
        for kind in {batch.keys[0].part.kind, batch.keys[-1].part.kind}:
            if newest > self._newest.get((batch.signal, kind), -math.inf):
                self._newest[batch.signal, kind] = newest
                self.lags[batch.signal, kind] = max(0.0, now - self._phase - newest * self.step)

    def advance(self, now: float) -> None:
        """Rolls forward, so that the last slot holds `now`."""
        by = math.floor(_in_steps(np.array(now), self._phase, self.step)) - self._last
        if by <= 0:
            return
        self._last += by
        for track in self._tracks.values():
            track.advance(by)
        if len(self._names) > 2 * self.series_count():
            self._names.clear()

    def forget_names(self) -> None:
        """The join has changed. The next `add` resolves every key afresh; history follows it."""
        self._names.clear()
        self._names_are_stale = True

    def keep_only(self, signals: Container[str]) -> None:
        self._tracks = {name: track for name, track in self._tracks.items() if name in signals}
        self._newest = {key: newest for key, newest in self._newest.items() if key[0] in signals}
        self.lags = {key: self.lags[key] for key in self._newest if key in self.lags}

    def settle(self) -> None:
        """From now until the next change, any number of threads may `get`."""
        for track in filter(None, self._tracks.values()):
            track.by_part()

    def series_count(self) -> int:
        return sum(map(len, self._tracks.values()))

    def signal_names(self) -> list[str]:
        return sorted(name for name, track in self._tracks.items() if len(track))

    def get(self, signal: str) -> Series | None:
        track = self._tracks.get(signal)
        if not track:
            return None
        parts, row_of, cells, totals = track.by_part()
        values = cells.T
        values.flags.writeable = False
        return Series(signal, parts, row_of, self.times, values, totals)

    def first_samples(self, signal: str) -> tuple[list[str], Floats, Floats]:
        return self._tracks[signal].first_samples()

    def _remembering(self, resolve: Resolve) -> Resolve:
        names = self._names

        def name_of(part: PartRef) -> str | None:
            try:
                return names[part]
            except KeyError:
                name = names[part] = resolve(part)
                return name

        return name_of


def _in_steps(times: Floats, phase: float, step: float) -> Floats:
    """A time within a millisecond of a slot's is that slot's, despite rounding."""
    steps = (times - phase) / step
    nearest = np.rint(steps)
    return np.where(np.abs(steps - nearest) * step < 1e-3, nearest, steps)


def _usual_grid(batches: list[SeriesBatch], now: float) -> tuple[float, float]:
    """The median interval between samples, with each batch counted by its series; and a time."""
    grids = [
        (float(np.median(np.diff(each.times))), float(each.times[-1]), len(each.keys))
        for each in batches
        if len(each.times) > 1
    ] or _grids_of_scrapes(batches)
    if not grids:
        return DEFAULT_STEP_S, now
    grids.sort()
    weights = np.cumsum([weight for _, _, weight in grids])
    step, anchor, _ = grids[int(np.searchsorted(weights, weights[-1] / 2))]
    return max(1.0, round(step, 3)), anchor


def _grids_of_scrapes(batches: list[SeriesBatch]) -> list[tuple[float, float, int]]:
    """Where each batch is one moment, the interval is between batches of the same series."""
    moments: dict[object, set[float]] = {}
    for batch in batches:
        if not np.isnan(batch.times[0]):
            moments.setdefault((batch.signal, batch.keys[0]), set()).add(float(batch.times[0]))
    return [
        (float(np.median(np.diff(sorted(times)))), max(times), 1)
        for times in moments.values()
        if len(times) > 1
    ]
