"""NeMo's steps: MLPerf's `:::MLLOG`, DLLogger's `DLLL`, and the lines and bars of progress."""

import math
import re
from typing import Any

from graphsvc.ingest.jobs.json_lines import json_object
from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.jobs.step_tables import StepLog
from graphsvc.ingest.jobs.values import as_dict, as_float, as_int, dig
from graphsvc.ingest.source import LogSource, Origin
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model.records import Problem

_COLUMNS = {
    "train_step_timing": "step_time_s",
    "train_step_timing in s": "step_time_s",
    "train_step_time": "step_time_s",
    "reduced_train_loss": "loss",
    "train_loss": "loss",
    "grad_norm": "grad_norm",
    "val_loss": "val_loss",
    "loss_scale": "loss_scale",
    "global_batch_size": "batch_size",
}
_JSON = re.compile(r"(:::MLLOG|DLLL) (?=\{)")
_PAIR = re.compile(rf"\b({'|'.join(_COLUMNS)}|global_step)(?:: |=)([\w.+-]+)(?= *(?:[|,\]]|$))")
_PROGRESS = re.compile(r"(?:Training epoch \d+, iteration|Epoch \d+:.{0,200}?\|) +([0-9]{1,12})/")
_FEWEST_TOKENS_A_STEP = 1 << 16


class _Reader(StepLog):
    def __init__(self, origin: Origin) -> None:
        super().__init__("nemo-log", origin)
        self._logger = ""  # a job may use several, which number its steps differently
        self._step = self._counter = 0
        self._untimed: dict[str, float] = {}
        self._val_loss = math.nan

    def feed(self, line: str, number: int) -> None:
        if found := _JSON.search(line):
            if (row := json_object(line[found.end() :])) is None:
                self.records.problems.append(Problem(self.origin.file, "torn JSON line", number))
            elif found[1] == "DLLL":
                self._dllogger(row)
            else:
                self._mllog(row)
        elif found := _PROGRESS.search(line):
            self._progress(line, found)

    def _take(self, logger: str, step: int, time: float | None, values: dict[str, float]) -> None:
        self._logger = self._logger or logger
        if logger == self._logger and step >= 0:
            self.add_once(step, time, values)

    def _dllogger(self, row: dict[str, Any]) -> None:
        step, measures = as_int(row.get("step")), _measures(as_dict(row.get("data")))
        if step is not None and measures:
            self._take("DLLL", step, from_epoch(as_float(row.get("timestamp"))), measures)

    def _mllog(self, row: dict[str, Any]) -> None:
        """Newer versions log the loss often, and the step time, without a step, now and then."""
        counter = as_int(dig(row, "metadata", "step"))
        if not (measures := _measures(as_dict(row.get("value")))):
            return
        if counter is not None:
            gain = counter - (self._counter if counter >= self._counter else 0)
            counts_tokens = gain >= _FEWEST_TOKENS_A_STEP and gain % 1024 == 0
            if gain:
                self._step = self._step + 1 if counts_tokens else counter
            self._counter = counter
        elif not self._untimed:
            self._step += 1
        self._untimed |= measures
        if "step_time_s" in measures:
            self._take("MLLOG", self._step, from_epoch(as_float(row.get("time_ms"))), self._untimed)
            self._untimed = {}

    def _progress(self, line: str, found: re.Match[str]) -> None:
        pairs = dict(_PAIR.findall(line))
        measures = _measures(pairs)
        # Every line repeats the last validation's loss.
        if measures.get("val_loss") == self._val_loss:
            del measures["val_loss"]
        self._val_loss = measures.get("val_loss", self._val_loss)
        # A bar rounds its numbers to three digits, so its own counter is the surer.
        step = as_int(pairs.get("global_step")) if "iteration" in found[0] else None
        time = line_time(line[: found.start()], self.origin)
        if measures:
            self._take("progress", int(found[1]) if step is None else step, time, measures)


def _measures(values: dict[str, Any]) -> dict[str, float]:
    numbers = {column: as_float(values[key]) for key, column in _COLUMNS.items() if key in values}
    return {column: number for column, number in numbers.items() if not math.isnan(number)}


SOURCE = LogSource("nemo-log", ("train_step_tim", "train_loss", "val_loss"), _Reader)
