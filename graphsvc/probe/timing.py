"""Splits a step into data, compute and communication, on the device's own clock."""

import time
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import torch

Phase: TypeAlias = Literal["data", "compute", "comm", "other"]
Marks: TypeAlias = list[tuple[Phase, Any]]  # when each phase began: a CUDA event, or seconds


class Timer:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._last_gradient: Any = None
        self.begin_step()

    def begin_step(self) -> None:
        self._marks: Marks = [("data", self._stamp())]

    def forward_begins(self, training: bool) -> None:
        self._end_backward("data")  # of the microbatch before
        phase: Phase = "compute" if training else "other"
        if self._marks[-1][0] != phase:
            self._begin(phase)

    def gradient_ready(self) -> None:
        self._last_gradient = self._stamp(self._last_gradient)

    def update_begins(self) -> None:
        self._end_backward("comm")
        self._begin("compute")

    def end_step(self) -> Marks:
        self._end_backward("comm")  # the loss scaler skipped the update
        self._begin("other")
        return self._marks

    def _begin(self, phase: Phase) -> None:
        self._marks.append((phase, self._stamp()))

    def _end_backward(self, next_phase: Phase) -> None:
        if self._last_gradient is not None:
            self._marks.append((next_phase, self._last_gradient))
            self._last_gradient = None

    def _stamp(self, spare_event: Any = None) -> Any:
        if self._device.type != "cuda":
            return time.perf_counter()
        event = spare_event or torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self._device))
        return event


def durations(marks: Marks) -> dict[str, float]:
    """Call it only once the device has passed the last mark."""
    spent = dict.fromkeys(("step", "data", "compute", "comm", "other"), 0.0)
    for (phase, start), (_, end) in pairwise(marks):
        seconds = end - start if isinstance(start, float) else start.elapsed_time(end) / 1000
        spent[phase] += seconds
        spent["step"] += seconds
    del spent["other"]
    if not any(phase == "compute" for phase, _ in marks[:-2]):
        spent = {"step": spent["step"]}  # the forward pass was out of sight
    return {f"{phase}_time_s": round(seconds, 6) for phase, seconds in spent.items()}
