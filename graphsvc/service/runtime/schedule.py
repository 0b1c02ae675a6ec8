"""Runs tasks at once and then at their intervals, each in a thread that cannot hold up an exit."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

Task = Callable[[], object]

log = logging.getLogger(__name__)


class Schedule:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._running: set[Task] = set()
        self._lock = threading.Lock()
        # APScheduler's own pool is joined at exit, where a read of a dead file server would hang.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
        )

    def repeat(self, task: Task, every_s: float, phase_s: float) -> None:
        """The later runs fall `phase_s` after each multiple of `every_s` since the epoch."""
        trigger = IntervalTrigger(seconds=every_s, start_date=datetime.fromtimestamp(phase_s, UTC))
        self._scheduler.add_job(self.soon, trigger, [task])
        self._scheduler.add_job(self.soon, args=[task])

    def soon(self, task: Task) -> None:
        """A task that is still running is not started again."""
        with self._lock:
            if task in self._running or self.stopping.is_set():
                return
            self._running.add(task)
        threading.Thread(target=self._run, args=[task], daemon=True).start()

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self.stopping.set()
        if self._scheduler.running:
            self._scheduler.shutdown()

    def _run(self, task: Task) -> None:
        try:
            task()
        except Exception:
            log.exception("a scheduled task failed")
        finally:
            with self._lock:
                self._running.discard(task)
