"""DeepSpeed's own step lines."""

import re

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.jobs.step_tables import StepLog
from graphsvc.ingest.jobs.values import as_float
from graphsvc.ingest.source import LogSource, Origin, Parsed

_STEP = re.compile(r"(?:/global_step=|\] step=)([0-9]{1,12}), (?:RunningAvg|skipped=)")
_PIPELINE = re.compile(r"steps: ([0-9]{1,12}) loss: (\S+) iter time \(s\): (\S+) samples/sec")
_MEGATRON = "elapsed time per iteration"


class _Reader(StepLog):
    def __init__(self, origin: Origin) -> None:
        super().__init__("deepspeed-log", origin)
        self._is_under_megatron = False

    def feed(self, line: str, number: int) -> None:
        self._is_under_megatron |= _MEGATRON in line
        if self._is_under_megatron:
            return
        if found := _PIPELINE.search(line):
            measures = {"loss": as_float(found[2]), "step_time_s": as_float(found[3])}
            self.add_once(int(found[1]), line_time(line[: found.start()], self.origin), measures)
        elif found := _STEP.search(line):
            self.add_once(int(found[1]), line_time(line[: found.start()], self.origin), {})

    def result(self) -> Parsed | None:
        """Megatron's lines tell of the same steps, and tell more."""
        return None if self._is_under_megatron else super().result()


_MARKERS = ("RunningAvgSamplesPerSec", ", skipped=", "iter time (s)", _MEGATRON)
SOURCE = LogSource("deepspeed-log", _MARKERS, _Reader)
