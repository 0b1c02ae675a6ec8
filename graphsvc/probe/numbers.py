"""Turns a step's readings into the columns of its record, and says whether they are bad."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable
from statistics import fmean, median

from torch import Tensor

from graphsvc.probe.layers import Readings
from graphsvc.probe.sink import Record
from graphsvc.probe.tensors import Fetch

HISTORY = 51
OVER_USUAL_PEAK = 4.0
OVER_USUAL_NORM = 20.0


class Usual:
    """Recent values. Some healthy models exceed any fixed limit at every step."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._seen: dict[Hashable, deque[float]] = defaultdict(lambda: deque(maxlen=HISTORY))

    def level(self, key: Hashable, newest: float) -> float:
        """The median before the newest value, which is then remembered; 0 if there is none."""
        seen = self._seen[key]
        level = median(seen) if seen else 0.0
        if 0 < newest < math.inf:
            seen.append(newest)
        return level


class Numbers:
    def __init__(
        self, readings: Readings, norm: Tensor | None, scale: Tensor | None, usual: Usual
    ) -> None:
        self._usual = usual
        self.columns: Record = {}
        self.bad: Record | None = None  # the facts of a `bad_numbers` event
        self.overflowed = False  # under loss scaling, where that is routine
        self._places, self._scan = readings.places, readings.scan
        pairs = {"grad_norm": norm, "loss_scale": scale}
        named = {name: value for name, value in pairs.items() if value is not None}
        self._names = list(named)
        self._fetch: Fetch | None = Fetch([*named.values(), *readings.extremes, *readings.means])

    def judge(self) -> None:
        """Waits for the device, if it has not got there yet."""
        if self._fetch is None:
            return
        values, self._fetch = iter(self._fetch.values()), None
        self.columns = {name: next(values) for name in self._names}
        scale = self.columns.get("loss_scale") or 1.0
        peaks: dict[str, list[tuple[str, float]]] = {"forward": [], "backward": []}
        for phase, layer in self._places:
            peak = _magnitude(next(values), next(values))
            peaks[phase].append((layer, peak if phase == "forward" else peak / scale))
        if peaks["forward"]:
            self.columns["activation_max"] = max(peak for _, peak in peaks["forward"])
        if means := list(values):
            self.columns["activation_mean"] = fmean(means)
        if "grad_norm" in self.columns:
            self.columns["grad_norm"] /= scale
        self._look_for_bad(peaks)

    def _look_for_bad(self, peaks: dict[str, list[tuple[str, float]]]) -> None:
        usual = self._usual
        for phase, layers in peaks.items():
            highest = max((peak for _, peak in layers), default=0.0)
            level = usual.level((phase, self._scan), highest)
            bound = max(usual.limit, OVER_USUAL_PEAK * level) if level else math.inf
            for layer, peak in layers:
                if peak >= bound:
                    self._note(phase, peak, layer)
                    break
        norm = _magnitude(self.columns.get("grad_norm", 0.0))
        if norm >= (OVER_USUAL_NORM * usual.level("grad_norm", norm) or math.inf):
            self._note("backward", norm, None)

    def _note(self, phase: str, magnitude: float, layer: str | None) -> None:
        finite = math.isfinite(magnitude)
        if phase == "backward" and not finite and "loss_scale" in self.columns:
            self.overflowed = True
            return
        if self.bad:
            return
        what = f"{magnitude:.3g}" if finite else "NaN or Inf"
        self.bad = {"phase": phase, "text": f"the gradient norm was {what}"}
        if layer:
            where = "in" if self._scan else "in or before"
            self.bad |= {"layer": layer, "text": f"{what} {where} {layer}, in the {phase} pass"}
        if finite:
            self.bad["magnitude"] = magnitude


def _magnitude(*values: float) -> float:
    return max(map(abs, values)) if all(map(math.isfinite, values)) else math.inf
