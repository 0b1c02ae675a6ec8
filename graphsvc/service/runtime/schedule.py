"""Runs tasks at once and then at their intervals, each in a thread that cannot hold up an exit."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

Task = Callable[[], object]

log = logging.getLogger(__name__)

_CLOCK_CHECK_S = 1.0


@dataclass
class _Beat(BaseTrigger):  # type: ignore[misc]
    """Counts from now. An `IntervalTrigger` would list every run that a jump ahead left out."""

    every_s: float
    phase_s: float

    def get_next_fire_time(self, _: datetime | None, now: datetime) -> datetime:
        wait_s = self.every_s - (now.timestamp() - self.phase_s) % self.every_s
        return now + timedelta(seconds=wait_s, microseconds=1)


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
        self._scheduler.start()
        threading.Thread(target=self._follow_the_clock, daemon=True).start()

    def repeat(self, task: Task, every_s: float, phase_s: float) -> None:
        """The later runs fall `phase_s` after each multiple of `every_s` since the epoch."""
        self.soon(task)
        self._scheduler.add_job(self.soon, _Beat(every_s, phase_s), [task])

    def soon(self, task: Task) -> None:
        """A task that is still running is not started again."""
        with self._lock:
            if task in self._running or self.stopping.is_set():
                return
            self._running.add(task)
        threading.Thread(target=self._run, args=[task], daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        if self._scheduler.running:
            self._scheduler.shutdown()

    def _follow_the_clock(self) -> None:
        """Otherwise APScheduler would sleep for as long as the clock had gone back."""
        while not self.stopping.wait(_CLOCK_CHECK_S):
            for job in self._scheduler.get_jobs():
                wait = job.next_run_time - datetime.now(UTC)
                if wait.total_seconds() > job.trigger.every_s + _CLOCK_CHECK_S:
                    job.reschedule(job.trigger)

    def _run(self, task: Task) -> None:
        try:
            task()
        except Exception:
            log.exception("a scheduled task failed")
        finally:
            with self._lock:
                self._running.discard(task)
