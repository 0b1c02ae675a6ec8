"""Writes each step's record once the device has finished the step, without waiting for it."""

import math
import time
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from graphsvc.probe import identity
from graphsvc.probe.numbers import Numbers
from graphsvc.probe.sink import Record, Sink, log
from graphsvc.probe.tensors import Fetch, local
from graphsvc.probe.timing import Marks, durations

MAX_EVENTS_IN_A_ROW = 10  # a model that has become NaN stays so
OVERFLOW_GAP = 500  # steps; a loss scaler's own overflows come 2,000 apart by default
GRACE_S = 2.0


class _Unfinished(NamedTuple):
    record: Record
    numbers: Numbers
    marks: Marks
    names: list[str]
    fetch: Fetch  # begun last, so that when it is ready the rest is too


class Recorder:
    def __init__(self, to: str, job: str, stage: int | None, device: torch.device) -> None:
        self._device = device
        self._who: Record = {"job": job, "rank": identity.own_rank()}
        self._where = identity.place(device, stage)
        self._sink = Sink(to, job, self._who["rank"])
        self._unfinished: deque[_Unfinished] = deque()
        self._bad_run = 0
        self._last_overflow = -math.inf
        if groups := identity.led_groups():
            self._sink.put({"groups": groups, **self._who})

    def add_step(
        self, step: int, numbers: Numbers, marks: Marks, losses: Mapping[str, Tensor | float | None]
    ) -> None:
        record = {"step": step, **self._who, "time": time.time(), **self._where}
        tensors = {}
        for name, value in losses.items():
            if isinstance(value, Tensor) and value.device == self._device:
                tensors[name] = local(value).float().mean() if value.ndim else local(value)
            elif value is not None:
                record[name] = float(torch.as_tensor(value).detach().float().mean())
        fetch = Fetch(list(tensors.values()) or [torch.zeros((), device=self._device)])
        self._unfinished.append(_Unfinished(record, numbers, marks, list(tensors), fetch))

    def add_event(self, event: Record) -> None:
        self._sink.put({**self._who, "time": time.time(), **event})

    def write_finished(self) -> bool:
        """Whether any of the steps that it wrote gives cause for suspicion."""
        suspicious = False
        while self._unfinished and self._unfinished[0].fetch.ready():
            record, numbers, marks, names, fetch = self._unfinished.popleft()
            numbers.judge()
            losses = dict(zip(names, fetch.values(), strict=False))
            self._sink.put(record | losses | numbers.columns | durations(marks))
            self._bad_run = self._bad_run + 1 if numbers.bad else 0
            if numbers.bad and self._bad_run <= MAX_EVENTS_IN_A_ROW:
                suspicious = True
                when = {"step": record["step"], "time": record["time"]}
                self.add_event({"event": "bad_numbers", **when, **numbers.bad})
            if numbers.overflowed:
                suspicious |= 1 < record["step"] - self._last_overflow < OVERFLOW_GAP
                self._last_overflow = record["step"]
        return suspicious

    def close(self) -> None:
        """The device may be hung or lost, so it gets only a moment to finish."""
        deadline = time.monotonic() + GRACE_S
        try:
            while self._unfinished and time.monotonic() < deadline:
                self.write_finished()
                time.sleep(0.01)
        except RuntimeError as error:
            # After a CUDA error every call fails, and a second traceback would point at the probe.
            log.debug("the last steps cannot be read: %s", error)
        finally:
            self._sink.close()
