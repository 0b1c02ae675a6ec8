"""Keeps a bounded number of a log's events, and notices when the job has outlived them."""

from collections import deque
from collections.abc import Hashable

from graphsvc.ingest.jobs.output.writers import Writer
from graphsvc.model.records import EventRecord

_MOST_EVENTS = 50_000  # of one failure
_MOST_WARNINGS = 5_000
_KEPT_OF_A_PAST_RUN, _KEPT_OF_THE_PAST = 32, 2_000
# The rank that logs may finish a step, and redraw its bar, after another rank has died.
_STEPS_THAT_CLEAR = 3

Written = tuple[Writer, EventRecord]


class Runs:
    """A run is a stretch of progress and the errors that end it."""

    def __init__(self) -> None:
        self.number = self.changes = self.exits = 0
        self.has_started = False
        self._events: dict[Hashable, EventRecord] = {}
        self._unsent: list[Written] = []
        self._past: deque[Written] = deque(maxlen=_KEPT_OF_THE_PAST)
        self._warned: set[Hashable] = set()
        self._warnings: list[Written] = []
        self._routine: list[Written] = []  # of interest only once something has failed
        self._steps: set[str] = set()  # since the last error
        self._is_grave = False
        self._newest = 0.0

    @property
    def is_troubled(self) -> bool:
        return bool(self._events)

    @property
    def size(self) -> int:
        return len(self._events)

    @property
    def wants_progress(self) -> bool:
        return self.is_troubled or not self.has_started

    def is_new(self, key: Hashable) -> bool:
        self._steps.clear()
        if known := self._events.get(key):
            known.count += 1
        return not known and len(self._events) < _MOST_EVENTS

    def add(self, key: Hashable, writer: Writer, event: EventRecord, *, is_grave: bool) -> None:
        self._events[key] = event
        self._unsent.append((writer, event))
        self._is_grave |= is_grave
        self._newest = max(self._newest, event.time or 0.0)
        self.exits += event.kind == "rank_exit"
        self.changes += 1

    def is_new_warning(self, key: Hashable) -> bool:
        is_new = key not in self._warned and len(self._warned) < _MOST_WARNINGS
        self._warned.update([key] if is_new else ())
        return is_new

    def warn(self, writer: Writer, event: EventRecord, *, is_routine: bool) -> None:
        (self._routine if is_routine else self._warnings).append((writer, event))

    def outlives(self, step: str, previous: str, time: float | None) -> bool:
        """Takes a step. Buffered output may come after an error and yet be older."""
        if step != previous and (time is None or time > self._newest):
            self._steps.add(step)
        is_first, self.has_started = not self.has_started, True
        if not self._events:
            return is_first and bool(self._warnings)
        return len(self._steps) >= (_STEPS_THAT_CLEAR if self._is_grave else 1)

    def begin(self, progress: EventRecord) -> None:
        self._past += [*self._unsent[:_KEPT_OF_A_PAST_RUN], (Writer(), progress)]
        self._events, self._unsent, self._is_grave, self.exits = {}, [], False, 0
        self._steps.clear()
        self.number += 1
        self.changes += 1

    def hand_over(self) -> list[Written]:
        news = [*self._warnings, *self._past, *self._unsent]
        if self._is_grave:
            news, self._routine = news + self._routine, []
        self._warnings, self._unsent = [], []
        self._past.clear()
        return sorted(news, key=lambda written: written[1].line)
