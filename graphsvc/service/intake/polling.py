"""Asks one source again and again. One that fails is asked less often, and stops nothing else."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.ingest.collect.settings import SourceSettings
from graphsvc.model.errors import GraphsvcError
from graphsvc.model.messages import Phrase
from graphsvc.model.records import Records
from graphsvc.model.times import iso

log = logging.getLogger(__name__)

LONGEST_BACK_OFF_S = 300.0
_LISTED_PROBLEMS = 20

_FAILING = Phrase(
    "source_failing",
    "source {name} is failing: {error} (last success: {last})",
    "数据源 {name} 出错：{error}（最近一次成功：{last}）",
)
_NEVER = Phrase("source_never", "none since the service started", "服务启动以来还没有")
_SILENT = Phrase("source_silent", "source {name} has not answered yet", "数据源 {name} 还没有响应")
_UNUSABLE = Phrase(
    "source_problem", "source {name}: {problem}{more}", "数据源 {name}：{problem}{more}"
)
_MORE = Phrase("source_more_problems", " (and {count} more)", "（另有 {count} 个问题）")


@dataclass(frozen=True, slots=True)
class SourceStatus:
    name: str
    kind: str
    last_success: float | None = None
    last_attempt: float | None = None
    error: str | None = None  # of the last attempt
    failures: int = 0  # in a row
    problems: tuple[str, ...] = ()  # what could not be used of the last answer

    @property
    def healthy(self) -> bool:
        return self.last_success is not None and self.error is None

    @property
    def blind_spot(self) -> str | None:
        if self.error:
            last = iso(self.last_success) if self.last_success else _NEVER()
            return _FAILING(name=self.name, error=self.error, last=last)
        if not self.healthy:
            return _SILENT(name=self.name)
        more = _MORE(count=len(self.problems) - 1) if len(self.problems) > 1 else ""
        first = next(iter(self.problems), None)
        return None if first is None else _UNUSABLE(name=self.name, problem=first, more=more)


class Poller:
    def __init__(
        self,
        settings: SourceSettings,
        site: Site,
        deliver: Callable[[str, Records, float], None],
        collector: Collector | None = None,
        outline: Callable[[str, Records], None] | None = None,
    ) -> None:
        self.settings = settings
        self.tried = threading.Event()
        self.outlined = threading.Event()  # or tried
        self._collector, self._deliver = collector or collector_for(settings, site), deliver
        self._collector.on_outline = outline and partial(self._pass_on, outline)
        self._status = SourceStatus(settings.name, settings.kind)
        self._due = 0.0
        self._busy, self._busy_since = threading.Lock(), math.inf
        self._closed = False

    @property
    def status(self) -> SourceStatus:
        """A read of a dead file server cannot be timed out, but it can be shown."""
        patience = 3 * max(self.settings.timeout_s, self.settings.interval_s)
        if time.monotonic() - self._busy_since > patience:
            return replace(self._status, error=f"has been busy for over {patience:g} s")
        return self._status

    def poll(self, now: float) -> None:
        """Does nothing before it is due."""
        if now < self._due or not self._busy.acquire(blocking=False):
            return
        self._busy_since = time.monotonic()
        try:
            records = self._collector.collect(now)
            self._deliver(self.settings.name, records, now)
        except Exception as error:
            self._failed(error, now)
        else:
            if self._status.error:
                log.info("source %s answers again", self.settings.name)
            problems = tuple(map(str, records.problems[:_LISTED_PROBLEMS]))
            self._status = SourceStatus(
                self.settings.name, self.settings.kind, now, now, None, 0, problems
            )
        finally:
            interval = self.settings.interval_s
            backed_off = interval * 2 ** min(max(self._status.failures - 1, 0), 20)
            self._due = now + max(interval, min(backed_off, LONGEST_BACK_OFF_S)) - interval / 2
            self._busy_since = math.inf
            self._busy.release()
            self.tried.set()
            self.outlined.set()

    def retire(self, patience_s: float) -> Collector | None:
        """Asks no more. Gives the collector, unless it is still in the midst of an answer."""
        if not self._busy.acquire(timeout=max(0.0, patience_s)):
            return None
        self._collector.on_outline = None
        return self._collector

    def close(self) -> None:
        self._closed = True
        self._collector.close()

    def _pass_on(self, outline: Callable[[str, Records], None], records: Records) -> None:
        outline(self.settings.name, records)
        self.outlined.set()

    def _failed(self, error: Exception, now: float) -> None:
        is_foreseen = isinstance(error, GraphsvcError | OSError)
        cause = str(error) if is_foreseen else f"{type(error).__name__}; see the service's log"
        if cause != self._status.error and not self._closed:
            log.warning("source %s failed: %s", self.settings.name, cause, exc_info=not is_foreseen)
        failures = self._status.failures + 1
        self._status = replace(self._status, last_attempt=now, error=cause, failures=failures)
