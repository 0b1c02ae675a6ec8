"""Tells a clock that has jumped from time that has passed."""

import math
import time
from typing import NamedTuple

# Nothing is deleted for its age until the clock has run this long without a jump.
STEADY_AFTER_S = 3600.0
_SLACK_S = 60.0


class Jump(NamedTuple):
    before: float
    after: float


class Timekeeper:
    """A jump is doubted when it is first seen, and believed if the next cycle sees it too."""

    def __init__(self, interval_s: float, last_diagnosis: float | None) -> None:
        self.is_paced = False  # cycles follow real time, so that even a short jump ahead shows
        self._slack = max(_SLACK_S, 2 * interval_s)
        self._last_diagnosis = last_diagnosis
        self._last: tuple[float, float] | None = None  # the clock's reading, and the monotonic one
        self._steady_since = math.inf
        self._doubted = 0.0
        self._ahead: Jump | None = None

    def jump_to(self, now: float) -> float:
        """By how much the clock would have jumped, or 0. Any thread may ask."""
        if self._last is None:
            return 0.0
        last, moment = self._last
        expected = last + time.monotonic() - moment
        slack = self._slack if self.is_paced else self._slack + STEADY_AFTER_S
        return 0.0 if last - self._slack <= now <= expected + slack else now - expected

    def doubts(self, now: float) -> bool:
        """Call it once a cycle."""
        before, jump = self._doubted, self.jump_to(now)
        self._doubted = jump if jump * before <= 0 else 0.0
        if self._doubted:
            self._steady_since = now if jump > 0 else math.inf
        return bool(self._doubted)

    def mistaken_jump(self, now: float) -> Jump | None:
        """The jump ahead that was believed, if the clock has come back from it."""
        if not (self._ahead and self._last and self.jump_to(now) < 0):
            return None
        before, after = self._ahead
        lasted = self._last[0] - after
        is_undone = lasted < STEADY_AFTER_S or abs(now - before - lasted) < STEADY_AFTER_S
        return self._ahead if is_undone and before - self._slack <= now < after else None

    def accept(self, now: float) -> None:
        jump = self.jump_to(now)
        if self._last is None:  # A start after a long stop looks the same as a jump.
            last = self._last_diagnosis or now
            self._ahead = Jump(last, now) if now - last > STEADY_AFTER_S else None
        elif jump:
            self._ahead = Jump(self._last[0], now) if jump > 0 else None
        self._steady_since = min(self._steady_since, now)
        self._last = now, time.monotonic()

    def is_steady(self, now: float) -> bool:
        return now - self._steady_since >= STEADY_AFTER_S
