"""Finds the line that states an error, in tracebacks that many ranks print at once."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from graphsvc.ingest.jobs.output.writers import Writer

_OPENING = "Traceback (most recent call last)"
# The program goes on after these. The threads are those in which wandb polls its own service.
_HARMLESS = (
    "Exception ignored",
    *(f"Exception in thread {name}" for name in ("ChkStopThr", "IntMsgThr", "NetStatThr")),
)
MARKERS = (
    _OPENING,
    "Error: ",
    "Exception: ",
    *_HARMLESS,
    "what(): ",
    "with exception: ",
    "async exception: ",
    "Fatal Python error",
    "Check failed: ",
    " failure ",
)
_LONGEST_GAP = 200  # lines of other writers between two lines of one traceback
_NAME = re.compile(r"((?:\w+\.)*_?[A-Z]\w*|(?:\w+\.)+\w+)(?:\(\w+\))?(?:: .*|:?)$", re.A)
_NAMED_ERROR = re.compile(r"(?<![\w.])([\w.]{0,100}(?:Error|Exception)): ", re.A)
_NATIVE_ERROR = re.compile(
    r"what\(\): +|with exception: |async exception: "
    r"|(?=Fatal Python error|Check failed: |Test (?:NCCL|CUDA|HIP) failure )"
)
_RAY_TASK = re.compile(r"ray::\S+ \(pid=(\d{1,10}), ip=([\d.]+)", re.A)
_FRAME = re.compile(r'File "[^"]+", line \d+(?:, in \S+)?')


class Raised(NamedTuple):
    writer: Writer
    name: str  # the exception's class; "" for one from native code
    text: str
    frames: tuple[str, ...] = ()


@dataclass(slots=True)
class _Open:
    writer: Writer
    column: int  # a logger may put the same prefix on each line
    last_line: int
    is_ignored: bool
    frames: deque[str] = field(default_factory=lambda: deque(maxlen=30))


class Tracebacks:
    def __init__(self) -> None:
        self._open: dict[Writer, _Open] = {}
        self._last_line = 0
        self._ignoring: Writer | None = None

    def wants(self, number: int) -> bool:
        """Whether this line may end a traceback, although it has no marker."""
        if self._open and number - self._last_line > _LONGEST_GAP:
            self._open.clear()
        return bool(self._open)

    def read(self, writer: Writer, text: str, number: int, owner: Writer) -> Raised | bool:
        """The error that the line states; else whether it is a part of a traceback.

        `owner` is whose traceback it is, if one opens here: a launcher may quote a rank's.
        """
        said = self._read(writer, text, number, owner)
        # Ray's driver names the worker, and goes on with that worker's frames and error.
        if task := "ray::" in text and _RAY_TASK.search(text):
            worker = Writer(host=task[2], pid=int(task[1]))
            self._open[writer], self._last_line = _Open(worker, 0, number, False), number
        return said

    def _read(self, writer: Writer, text: str, number: int, owner: Writer) -> Raised | bool:
        if "Exception i" in text and any(words in text for words in _HARMLESS):
            self._ignoring = writer
            return True
        if (column := text.find(_OPENING)) >= 0:
            column = 0 if "Original " in text[:column] else 2 if owner != writer else column
            self._open[writer] = _Open(owner, column, number, self._ignoring == writer)
            self._last_line, self._ignoring = number, None
            return True
        if opened := self._open.get(writer):
            if frame := _FRAME.search(text):
                opened.frames.append(frame[0])
                opened.last_line = self._last_line = number
                return True
            rest = text[opened.column :]
            if rest.startswith("  ") and number - opened.last_line < _LONGEST_GAP:
                return True
            if found := _NAME.match(rest) or _NAME.match(text) or _NAMED_ERROR.search(text):
                del self._open[writer]
                error = found.string[found.start() :]
                raised = Raised(opened.writer, _short(found[1]), error, tuple(opened.frames))
                return opened.is_ignored or raised
        if found := _NATIVE_ERROR.search(text):
            return Raised(writer, "", text[found.end() :])
        # Lines that were cut out of a log, or that ranks wrote across each other.
        if found := _NAMED_ERROR.match(text):
            return Raised(writer, _short(found[1]), text) if found[1] != "Error" else False
        return False


def _short(name: str) -> str:
    return name.rpartition(".")[2]
