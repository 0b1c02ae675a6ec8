"""Turns a step's readings into the columns of its record, and says whether they are bad."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable
from statistics import fmean, median

from torch import Tensor

from graphsvc.probe.gradients import Part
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
        self, readings: Readings, gradient: list[Part], scale: Tensor | None, usual: Usual
    ) -> None:
        self._usual = usual
        self.columns: Record = {}
        self.bad: Record | None = None  # the facts of a `bad_numbers` event
        self.overflowed = False  # under loss scaling, where that is routine
        self._places, self._scan = readings.places, readings.scan
        self._gradient, self._scaled = gradient, scale is not None
        scalars = [] if scale is None else [scale]
        scalars += [*(part.norm for part in gradient), *readings.extremes, *readings.means]
        self._fetch: Fetch | None = Fetch(scalars)

    def judge(self) -> None:
        """Waits for the device, if it has not got there yet."""
        if self._fetch is None:
            return
        values, self._fetch = iter(self._fetch.values()), None
        if self._scaled:
            self.columns["loss_scale"] = next(values)
        scale = self.columns.get("loss_scale") or 1.0
        norms = [(part, next(values) / scale) for part in self._gradient]
        peaks: dict[str, list[tuple[str, float]]] = {"forward": [], "backward": []}
        for phase, layer in self._places:
            peak = _magnitude(next(values), next(values))
            peaks[phase].append((layer, peak if phase == "forward" else peak / scale))
        if peaks["forward"]:
            self.columns["activation_max"] = max(peak for _, peak in peaks["forward"])
        if means := list(values):
            self.columns["activation_mean"] = fmean(means)
        self._look_at_layers(peaks)
        if norms:
            self._look_at_gradient(norms)

    def _look_at_layers(self, peaks: dict[str, list[tuple[str, float]]]) -> None:
        usual = self._usual
        for phase, layers in peaks.items():
            highest = max((peak for _, peak in layers), default=0.0)
            level = usual.level((phase, self._scan), highest)
            bound = max(usual.limit, OVER_USUAL_PEAK * level) if level else math.inf
            for layer, peak in layers:
                if peak >= bound:
                    where = "in" if self._scan else "in or before"
                    self._note(phase, peak, layer, "", f" {where} {layer}, in the {phase} pass")
                    break

    def _look_at_gradient(self, norms: list[tuple[Part, float]]) -> None:
        latest = {part.parameter: norm for part, norm in norms}
        # If an earlier microbatch was averaged and cleared, its NaN must still show.
        lost = [norm for _, norm in norms if not math.isfinite(norm)]
        self.columns["grad_norm"] = lost[0] if lost else math.hypot(*latest.values())
        whole = _magnitude(self.columns["grad_norm"])
        bound = OVER_USUAL_NORM * self._usual.level("grad_norm", whole) or math.inf
        if whole >= bound:
            layer = next((part.layer for part, norm in norms if not norm < bound), None)
            where = f", first in {layer}" if layer else ""
            self._note("backward", whole, layer, "the gradient norm was ", where)

    def _note(self, phase: str, magnitude: float, layer: str | None, lead: str, tail: str) -> None:
        finite = math.isfinite(magnitude)
        if phase == "backward" and not finite and "loss_scale" in self.columns:
            self.overflowed = True
            return
        if self.bad:
            return
        what = f"{magnitude:.3g}" if finite else "NaN or Inf"
        self.bad = {"phase": phase, "text": f"{lead}{what}{tail}"}
        if layer:
            self.bad["layer"] = layer
        if finite:
            self.bad["magnitude"] = magnitude


def _magnitude(*values: float) -> float:
    return max(map(abs, values)) if all(map(math.isfinite, values)) else math.inf
