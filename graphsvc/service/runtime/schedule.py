"""Runs tasks at once and then at their intervals, each in a thread that cannot hold up an exit."""

import logging
import threading
import time
from collections.abc import Callable

Task = Callable[[], object]

log = logging.getLogger(__name__)


class Schedule:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._running: set[Task] = set()
        self._lock = threading.Lock()

    def repeat(self, task: Task, every_s: float, phase_s: float) -> None:
        """The later runs fall `phase_s` after each multiple of `every_s` since the epoch.

        Each wait is worked out afresh, so a clock that jumps delays none by more than that.
        """

        def go_on() -> None:
            margin = every_s / 100  # a wait may end a little early
            while not self.stopping.wait((phase_s - time.time() - margin) % every_s + margin):
                self.soon(task)

        self.soon(task)
        threading.Thread(target=go_on, daemon=True).start()

    def soon(self, task: Task) -> None:
        """A task that is still running is not started again."""
        with self._lock:
            if task in self._running or self.stopping.is_set():
                return
            self._running.add(task)
        threading.Thread(target=self._run, args=[task], daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()

    def _run(self, task: Task) -> None:
        try:
            task()
        except Exception:
            log.exception("a scheduled task failed")
        finally:
            with self._lock:
                self._running.discard(task)
