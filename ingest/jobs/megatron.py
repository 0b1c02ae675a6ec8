"""The iteration and checkpoint lines of Megatron-LM and its forks."""

import math
import re
from functools import lru_cache

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.jobs.step_tables import StepLog
from graphsvc.ingest.jobs.values import as_float
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.model.records import EventKind, EventRecord, PartRef, Problem

_ITERATION = re.compile(r"iteration +([0-9]{1,12})/ *[0-9]+ *\|")
_STEP_TIME = re.compile(r"elapsed time per iteration \((m?s)\): *([0-9.]+) *\|")
_MEASURE = re.compile(
    r"\| (lm[ _]loss|loss|grad norm|loss scale|global batch size): *([^ |]+) *(?=\|)"
)
_NAN_STEPS = re.compile(r"number of nan iterations: *[1-9]")
_VALIDATION = re.compile(r"at iteration +([0-9]{1,12})\b.*?loss value: *([^ |]+)")
_CHECKPOINT = re.compile(
    r"(saving|successfully saved|successfully loaded) checkpoint\b.{0,600}?iteration +([0-9]{1,12})"
)
_KINDS: dict[str, EventKind] = {
    "saving": "checkpoint_start",
    "successfully saved": "checkpoint_end",
    "successfully loaded": "checkpoint_load",
}


class _Reader(StepLog):
    def __init__(self, origin: Origin) -> None:
        super().__init__("megatron-log", origin)
        self._time: float | None = None
        self._last: dict[str, float] = {}  # the row of the latest step
        self._last_line = 0
        self._untimed: list[EventRecord] = []
        self._last_event: tuple[str, int] | None = None

    def feed(self, line: str, number: int) -> None:
        if found := _ITERATION.search(line):
            self._iteration(line, number, found)
        elif found := _CHECKPOINT.search(line):
            self._checkpoint(line, number, found)
        elif "validation loss at" in line:
            if (found := _VALIDATION.search(line)) and int(found[1]) == self._last.get("step"):
                self._last["val_loss"] = as_float(found[2])
        elif number == self._last_line + 1 and self._last:  # wrapped by a terminal
            self._last.update(_measures(line))

    def result(self) -> Parsed | None:
        self._untimed = []
        return super().result()

    def _iteration(self, line: str, number: int, found: re.Match[str]) -> None:
        elapsed = _STEP_TIME.search(line, found.end())
        if not elapsed or math.isnan(seconds := as_float(elapsed[2])):
            cause = "the iteration line is cut short"
            self.records.problems.append(Problem(self.origin.file, cause, number))
            return
        measures = _measures(line)
        if "loss" not in measures and _NAN_STEPS.search(line):
            measures["loss"] = math.inf
        measures["step_time_s"] = seconds / 1000 if elapsed[1] == "ms" else seconds
        self._time = line_time(line[: found.start()], self.origin)
        self._last, self._last_line, self._last_event = measures, number, None
        self.add(int(found[1]), self._time, measures)
        while self._untimed and self._time is not None:
            self._untimed.pop().time = self._time - measures["step_time_s"]

    def _checkpoint(self, line: str, number: int, found: re.Match[str]) -> None:
        kind, step = _KINDS[found[1]], int(found[2])
        if self._last_event == (kind, step):
            return
        self._last_event = kind, step
        event = EventRecord(kind, PartRef("job", self.origin.job), step=step, line=number)
        event.text = line[found.start() :][:300]
        event.time = line_time(line[: found.start()], self.origin)
        if event.time is None:
            # A save follows its step's line; a load comes before the first step of a run.
            event.time, event.facts = self._time, {"estimated_time": True}
            if kind == "checkpoint_load" or event.time is None:
                self._untimed.append(event)
        self.records.events.append(event)


def _measures(line: str) -> dict[str, float]:
    return {_column(key): as_float(value) for key, value in _MEASURE.findall(line)}


@lru_cache
def _column(key: str) -> str:
    return key.replace(" ", "_").removeprefix("lm_").removeprefix("global_")


_MARKERS = ("consumed samples", "elapsed time per", "lm loss", "ing checkpoint", "ed checkpoint")
SOURCE = LogSource("megatron-log", _MARKERS, _Reader)
