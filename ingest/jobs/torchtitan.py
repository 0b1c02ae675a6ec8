"""torchtitan's step and checkpoint lines. They give no step time, so the clock does."""

import re

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.jobs.step_tables import StepLog
from graphsvc.ingest.jobs.values import as_float
from graphsvc.ingest.source import LogSource, Origin
from graphsvc.model.records import EventKind, EventRecord, PartRef

_STEP = re.compile(
    r"(validate )?step: +([0-9]{1,12}) +loss: +(\S+)(?: +grad_norm: +(\S+))? +memory: "
)
_CHECKPOINTS: dict[str, EventKind] = {
    "INFO - Saving the checkpoint": "checkpoint_start",
    "INFO - Finished saving the checkpoint": "checkpoint_end",
    # An asynchronous checkpoint holds the job up only while it is staged.
    "INFO - Staging the checkpoint": "checkpoint_start",
    "INFO - Finished staging the checkpoint": "checkpoint_end",
    "INFO - Finished loading the checkpoint": "checkpoint_load",
}


class _Reader(StepLog):
    def __init__(self, origin: Origin) -> None:
        super().__init__("torchtitan-log", origin)
        self._step: int | None = None
        self._kinds: set[EventKind] = set()  # since the last step; every rank prints them

    def feed(self, line: str, number: int) -> None:
        if found := _STEP.search(line):
            self._step_line(line, found)
            return
        for marker, kind in _CHECKPOINTS.items():
            if marker in line and kind not in self._kinds:
                self._kinds.add(kind)
                time, part = line_time(line, self.origin), PartRef("job", self.origin.job)
                step = None if kind == "checkpoint_load" else self._step
                text = line[line.index(marker) :].removeprefix("INFO - ")[:300]
                self.records.events.append(
                    EventRecord(kind, part, time, None, step, 1, text, number)
                )

    def _step_line(self, line: str, found: re.Match[str]) -> None:
        validate, step, loss, grad_norm = found.groups()
        measures = {"grad_norm": as_float(grad_norm)} if grad_norm else {}
        if as_float(loss) != -1:  # what pipeline stages before the last print
            measures["val_loss" if validate else "loss"] = as_float(loss)
        if int(step) != self._step:
            if validate:
                return
            self._step, self._kinds = int(step), set()
        self.add_once(int(step), line_time(line[: found.start()], self.origin), measures)


SOURCE = LogSource("torchtitan-log", ("  memory: ", *_CHECKPOINTS), _Reader)
