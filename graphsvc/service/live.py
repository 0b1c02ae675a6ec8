"""A live cluster: its sources on their schedules, its pushes, and a diagnosis every interval."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from filelock import FileLock, Timeout

from graphsvc.graph.clusters import begin_live, last_diagnosis
from graphsvc.graph.connection import writable_home
from graphsvc.graph.database import Database
from graphsvc.incidents.story import Transition
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.kinds import SCHEDULERS
from graphsvc.ingest.collect.prometheus import SETTLING
from graphsvc.ingest.collect.pushed import PushKind
from graphsvc.ingest.metrics.table import signals_with
from graphsvc.ingest.storable import storable
from graphsvc.model.errors import BusyError, ConfigError, DatabaseError, InputError
from graphsvc.model.messages import Phrase
from graphsvc.model.records import PartRef
from graphsvc.model.report import Incident, Report
from graphsvc.series.window import Window
from graphsvc.service import past
from graphsvc.service.config import Config
from graphsvc.service.culprits import cause_of, is_outage
from graphsvc.service.flow import Flow, Tick
from graphsvc.service.hibernation import Hibernation, Memory, collectors_to_keep
from graphsvc.service.intake.intake import Intake
from graphsvc.service.intake.polling import Poller, SourceStatus
from graphsvc.service.notify.notifier import Notifier
from graphsvc.service.own_metrics import OwnMetrics
from graphsvc.service.past_series import Wanted, read_past
from graphsvc.service.remediation import Remediation
from graphsvc.service.runtime.dask_workers import Workers
from graphsvc.service.runtime.gc_tuning import GcTuning
from graphsvc.service.runtime.schedule import Schedule
from graphsvc.service.shards.source import on_shards
from graphsvc.service.shards.window import sharded_window
from graphsvc.service.stores.sqlite import LOCK
from graphsvc.service.stores.tick_cache import TickCache
from graphsvc.service.timekeeping import Timekeeper
from graphsvc.service.upkeep import Upkeep, rewind
from graphsvc.service.verdict_metrics import VerdictMetrics

__all__ = ["LiveService", "SourceStatus"]

log = logging.getLogger(__name__)

_LATE_AFTER = 5  # intervals without a diagnosis
# Failures in a row, after which what is held in memory may be the cause and is dropped.
_AFRESH_AFTER, _AFRESH_EVERY = 3, 20

_NOT_STORED = Phrase(
    "not_stored", "samples are not being stored: {cause}", "采样数据未能保存：{cause}"
)
_NOT_TOLD = Phrase(
    "not_notified", "notification {name} is failing: {cause}", "通知 {name} 发送失败：{cause}"
)
_NONE_YET = Phrase(
    "first_diagnosis_due", "the first diagnosis has not been made yet", "第一次诊断尚未完成"
)
_FAILED = Phrase(
    "diagnosis_failed",
    "the diagnosis fails ({count} in a row): {cause}; the service's log has the details",
    "诊断失败（连续 {count} 次）：{cause}；详见服务日志",
)
_AHEAD = Phrase(
    "clock_jumped_ahead",
    "the clock has jumped {by:duration} ahead, so this diagnosis is skipped",
    "时钟跳快了 {by:duration}，因此跳过本次诊断",
)
_BEHIND = Phrase(
    "clock_jumped_back",
    "the clock has jumped {by:duration} back, so this diagnosis is skipped",
    "时钟回拨了 {by:duration}，因此跳过本次诊断",
)
_OLD = Phrase(
    "diagnosis_age", "the newest diagnosis is {age:.0f} s old", "最近一次诊断在 {age:.0f} 秒之前"
)


class LiveService:
    """`start` runs it on its schedule. Until then, each `tick` also asks the sources that are due.

    `revive` is called when a scheduled diagnosis cannot reach Neo4j. Always end with `stop`.
    """

    def __init__(
        self,
        config: Config,
        database: Database,
        *,
        clock: Callable[[], float] = time.time,
        folder: Path | None = None,
        revive: Callable[[], object] = lambda: None,
    ) -> None:
        self.config, self.database, self.cluster = config, database, config.cluster
        self.clock, self._revive = clock, revive
        self.lock = threading.RLock()
        self.latest: Tick | None = None
        self.tick_cache = TickCache()
        self._gc_tuning = GcTuning()
        self._failure: str | None = None
        self._failures = 0
        self._listeners: list[Callable[[Transition, Incident], object]] = []
        self._schedule: Schedule | None = None
        self._past = threading.Lock()  # each past diagnosis holds a window of its own
        with ExitStack() as cleanup:
            folder = _claim(folder or writable_home("live") / self.cluster, self.cluster, cleanup)
            self._workers = Workers(config.dask_scheduler) if config.dask_scheduler else None
            if self._workers:
                cleanup.callback(self._workers.close)
            begin_live(database, self.cluster)
            diagnosed = last_diagnosis(database, self.cluster)
            self._timekeeper = Timekeeper(config.interval_s, diagnosed)
            self._intake = Intake(config, folder)
            cleanup.callback(self._intake.close)
            self._notifier = Notifier(config, database, folder, self._believed_time)
            cleanup.callback(self._notifier.close)
            self._cleanup = cleanup.pop_all()
        self.quarantine = self._intake.quarantine
        self.remediation = Remediation.configured(config, database, clock=clock)
        self._acting = threading.Lock()
        self._metrics = OwnMetrics(self._intake, self._notifier)
        self.registry = self._metrics.registry
        self.registry.register(VerdictMetrics(database, self._current_report))
        self._upkeep = Upkeep(config.retention, self._intake, self._notifier)
        self._polls = [partial(self._poll, place) for place in range(len(config.sources))]
        self._folder, self._opened = folder, ExitStack()
        site = self._intake.site
        outside = {"database": database, "quarantine": self.quarantine, "site": site}
        self._hibernation = Hibernation(config, folder, outside | {"faults": site.catalogue})
        self._open(None if self._workers else self._hibernation.take(diagnosed))

    def start(self) -> None:
        schedule = self._schedule = Schedule()
        interval, self._timekeeper.is_paced = self.config.interval_s, True
        # Sources are asked just after a slot's time, so that the diagnosis finds the slot filled.
        for poll, source in zip(self._polls, self.config.sources, strict=True):
            schedule.repeat(poll, source.interval_s, interval * SETTLING)
        schedule.repeat(self._scheduled_tick, interval, interval / 2)
        schedule.repeat(self._notifier.send, interval, 0)  # also while diagnoses fail

    def stop(self, *, for_good: bool = False) -> None:
        """Waits for a diagnosis or an action that is under way, and for sources 5 s at most.

        Unless it is `for_good`, a large cluster's memory is kept on disk for the next start.
        """
        if self._schedule:
            self._schedule.stop()
        is_kept = not (for_good or self._workers)
        collectors = collectors_to_keep(self._pollers, self._window) if is_kept else None
        for poller in self._pollers:
            poller.close()
        with self._acting, self.lock:
            held = None if self._failure or self._is_filling else self._intake.held()
            if collectors is not None and held and self.latest:
                self._hibernation.save(Memory(self.flow, held, collectors), self.latest.report.at)
            self._opened.close()
            self._cleanup.close()

    def tick(self, now: float) -> Tick:
        """Raises `DatabaseError` while Neo4j is away, and loses nothing by it.

        If the clock has just jumped, it gives the last diagnosis again.
        """
        try:
            if not self._keep_time(now):
                assert self.latest
                return replace(self.latest, changes=[])
            with self.tick_cache.at_work():
                now = self._ask_sources(now)
                with self._metrics.failed_cycles.count_exceptions(), self._metrics.cycle.time():
                    tick = self._diagnose_now(now)
        except Exception as error:
            self._note_failure(error)
            raise
        finally:
            self.tick_cache.forget()
        self._metrics.last_cycle.set(now)
        self._metrics.open_incidents.set(len(tick.report.incidents))
        for transition, incident in tick.changes:
            about = {"incident": incident.id, "root": incident.root, "kind": incident.kind}
            log.info("incident %s: %s", transition, incident.summary, extra=about)
            _call_each(self._listeners, transition, incident)
        self._notifier.send()
        if self._schedule:
            self._schedule.soon(self._attend)
        else:
            self._notifier.wait()
            _call_each([self._attend])
        _call_each([self._keep_up], tick, now)
        return tick

    def push(self, kind: PushKind, body: bytes) -> None:
        """Returns once it is on disk. Raises `InputError`, `LimitError` or `BusyError`."""
        if kind not in get_args(PushKind):
            raise InputError(f"a push is one of {', '.join(get_args(PushKind))}")
        try:
            # A push is not ahead because our clock has jumped back.
            self._intake.push(kind, body, max(self.clock(), self._believed_time()))
        except (InputError, BusyError) as error:
            self.note_not_kept(kind, "busy" if isinstance(error, BusyError) else "refused")
            raise
        self._metrics.pushes.labels(kind, "kept").inc()

    def note_not_kept(self, kind: str, outcome: str) -> None:
        """While pushes are turned away, a job's silence is no hang."""
        if kind in get_args(PushKind):
            self._metrics.pushes.labels(kind, outcome).inc()
            if outcome == "busy":
                self._intake.turn_away(self._believed_time())

    def sources(self) -> list[SourceStatus]:
        return [poller.status for poller in self._pollers]

    def listen(self, callback: Callable[[Transition, Incident], object]) -> Callable[[], None]:
        def stop_listening() -> None:
            with suppress(ValueError):
                self._listeners.remove(callback)

        self._listeners.append(callback)
        return stop_listening

    def diagnose(self, job_id: str, at: float) -> Report:
        """The window that ended at `at`, from Prometheus and from our own store."""
        if not 0 < at <= self.clock() + self.config.interval_s:
            raise InputError("the time to diagnose must be in the past")
        site, failures = self._intake.site, list[str]()
        stores = [source for source in self.config.sources if source.kind == "prometheus"]
        with self._past:
            fetched = past.fetch_once(stores, site, at + site.step_s * SETTLING, failures)
            kept = self._intake.archive.read(at - site.window_s, at)
            records = storable(together([kept, *fetched.values()]), "")
            with self.lock:
                seen, journal = past.observe_past(self.flow, records, site, at)
            report = past.diagnose_past(self.flow, seen, journal, job_id)
        report.blind_spots += failures
        return report

    def past_samples(self, wanted: Wanted) -> tuple[Window, pd.DataFrame | None]:
        def resolve(ref: PartRef) -> str | None:
            with self.lock:
                return self.flow.joined.resolve(ref) if self.flow.joined else None

        stores = [source for source in self.config.sources if source.kind == "prometheus"]
        intake = self._intake
        with self._past:
            return read_past(wanted, self.flow, resolve, intake.archive, stores, intake.site)

    def not_ready(self) -> str | None:
        if self._failure or not self.latest:
            return self._failure or _NONE_YET()
        age = self.clock() - (self.latest.report.at or 0)
        late = age > _LATE_AFTER * max(self.config.interval_s, 30)
        return _OLD(age=age) if late else None

    def _take_in(self, now: float) -> None:
        with self.lock:
            if self._is_stopping():
                raise BusyError("the service is stopping")
            self._intake.store(now)
            begin_live(self.database, self.cluster)  # fails before anything is taken from disk
            self._intake.feed(self.flow, now)
            self._gc_tuning.fit(self._window.series_count())
            self._intake.settle(self.flow, now)

    def _diagnose_now(self, now: float) -> Tick:
        with self.lock:
            self._take_in(now)
            self._is_filling = False
            failing = {status.name for status in self.sources() if not status.healthy}
            cut_off = self._intake.cut_off(failing, now)
            self.latest = self.flow.judge(now, self._blind_spots(now), cut_off)
            self._notifier.queue(now)
            if self._failure:
                log.info("diagnoses are made again")
            self._failure, self._failures = None, 0
            return self.latest

    def _blind_spots(self, now: float) -> list[str]:
        spots = [status.blind_spot for status in self.sources()]
        spots.append(self._workers.trouble if self._workers else None)
        spots += self.quarantine.blind_spots(now - self.config.window_s)
        if self._intake.trouble:
            spots.append(_NOT_STORED(cause=self._intake.trouble))
        failing = self._notifier.failing
        spots += [_NOT_TOLD(name=name, cause=cause) for name, cause in failing.items()]
        return list(filter(None, spots))

    def _open(self, memory: Memory | None = None) -> None:
        """Makes all that holds the window, or a place in time."""
        config, site, intake = self.config, self._intake.site, self._intake
        # Shards fetch for themselves, and are handed any other samples only once all have come.
        outline = None if self._workers else intake.outline
        self.flow, kept = (memory.flow, memory.collectors) if memory else (self._new_flow(), {})
        assert self.flow.window
        self._window = self.flow.window
        if memory:
            intake.resume(memory.held)
            self._gc_tuning.fit(self._window.series_count())
        self._is_filling = True
        collectors = (kept.get(s.name) or on_shards(s, site, self._window) for s in config.sources)
        self._pollers = [
            Poller(source, site, intake.deliver, collector, outline)
            for source, collector in zip(config.sources, collectors, strict=True)
        ]
        for poller in self._pollers:
            self._opened.callback(poller.close)
            self._metrics.watch(poller)

    def _new_flow(self) -> Flow:
        config, intake = self.config, self._intake
        signals = signals_with(config.metrics)
        if self._workers:
            shared = sharded_window(self._workers, intake.site, self._folder, intake.archive)
            self._opened.callback(shared.shards.close)
            return Flow(self.database, self.cluster, shared, signals, config.catalogue)
        window = Window(config.interval_s, config.window_s, signals)
        stores = {each.name for each in config.sources if each.kind == "prometheus"}
        return Flow(self.database, self.cluster, window, signals, config.catalogue, stores)

    def _start_afresh(self) -> None:
        """As a restart would: the window is filled again from the sources and from the disk."""
        with self.lock:
            self._opened.close()
            self._intake.start_afresh()
            self._open()
        if self._schedule:
            for poll in self._polls:
                self._schedule.soon(poll)

    def _keep_time(self, now: float) -> bool:
        """Says whether the clock can be believed."""
        keeper, jump = self._timekeeper, self._timekeeper.jump_to(now)
        if keeper.doubts(now) and self.latest:
            self._failure = (_AHEAD if jump > 0 else _BEHIND)(by=abs(jump))
            log.warning("%s", self._failure)
            return False
        if mistaken := keeper.mistaken_jump(now):
            rewind(self.database, self.cluster, now, mistaken.after)
        keeper.accept(now)
        # A window that was kept from before the start cannot roll back.
        if self._is_filling and (ahead := self._window.times[-1] - now) > self.config.interval_s:
            jump = -ahead
        if jump:
            log.warning("the clock has moved by %+.0f s, so the window is filled again", jump)
            self._start_afresh()
        return True

    def _believed_time(self) -> float:
        return (now := self.clock()) - self._timekeeper.jump_to(now)

    def _poll(self, place: int) -> None:
        if not self._timekeeper.jump_to(now := self.clock()):
            with self.tick_cache.at_work():
                self._pollers[place].poll(now)

    def _ask_sources(self, now: float) -> float:
        """Gives the time after it."""
        pollers = self._pollers
        if not self._schedule:
            polled = threading.Event()
            with ThreadPoolExecutor(1, "graphsvc-outline") as beside, ExitStack() as after:
                after.callback(polled.set)
                draw = partial(self._draw_outlines, lambda: now, polled.is_set)
                drawing = beside.submit(draw) if self._is_filling else None
                for poller in sorted(pollers, key=lambda p: p.settings.kind not in SCHEDULERS):
                    poller.poll(now)
            if drawing:
                drawing.result()
            return now
        if not self._is_filling or all(poller.tried.is_set() for poller in pollers):
            return now
        # After a restart, a diagnosis of half the sources would unsay what the whole had found.
        if self._draw_outlines(self._believed_time, self._time_out()):
            self._wait_for([poller.tried for poller in pollers], self._time_out())
        return self._believed_time()

    def _draw_outlines(self, clock: Callable[[], float], is_over: Callable[[], bool]) -> bool:
        """Has Neo4j load the graph while history is fetched. Says if every source has spoken."""
        if not self._wait_for([poller.outlined for poller in self._pollers], is_over):
            return False
        if not all(poller.tried.is_set() for poller in self._pollers):
            self._take_in(clock())
        return True

    def _time_out(self) -> Callable[[], bool]:
        patience = max((source.timeout_s for source in self.config.sources), default=0)
        deadline = time.monotonic() + patience
        return lambda: time.monotonic() > deadline

    def _wait_for(self, events: list[threading.Event], is_over: Callable[[], bool]) -> bool:
        for event in events:
            while not event.wait(0.05):
                if is_over() or self._is_stopping():
                    return False
        return True

    def _note_failure(self, error: Exception) -> None:
        if _is_neo4j_away(error):
            self._failure = str(error)
            return
        self._failures += 1
        self._failure = _FAILED(count=self._failures, cause=cause_of(error))
        if self._failures % _AFRESH_EVERY == _AFRESH_AFTER and not self._is_stopping():
            self._start_afresh()

    def _is_stopping(self) -> bool:
        return self._schedule is not None and self._schedule.stopping.is_set()

    def _scheduled_tick(self) -> None:
        failure_before = self._failure
        try:
            self.tick(self.clock())
        except Exception as error:
            if self._is_stopping():
                return
            if not _is_neo4j_away(error):
                log.exception("the diagnosis failed")
                return
            if str(error) != failure_before:
                log.error("%s; pushes are kept until it is back", error)
            _call_each([self._revive])

    def _current_report(self) -> Report | None:
        return self.latest.report if self.latest and not self.not_ready() else None

    def _attend(self) -> None:
        with self._acting, suppress(DatabaseError):  # the next diagnosis reports that
            self.remediation.attend(self._is_stopping)
            self._metrics.breaker_tripped.set(self.remediation.breaker().tripped is not None)

    def _keep_up(self, tick: Tick, now: float) -> None:
        is_steady = self._timekeeper.is_steady(now)
        sees_all = all(status.healthy for status in self.sources())
        with self.lock:
            self._upkeep.run(self.flow, tick, now, is_steady=is_steady, sees_all=sees_all)


def _is_neo4j_away(error: Exception) -> bool:
    return isinstance(error, DatabaseError) and is_outage(error)


def _claim(folder: Path, cluster: str, cleanup: ExitStack) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cleanup.enter_context(FileLock(folder / LOCK, timeout=0, thread_local=False))
    except Timeout:
        raise ConfigError(f"another graphsvc is serving the cluster {cluster!r}") from None
    except OSError as error:
        raise ConfigError(f"{error.filename or folder}: {error.strerror}") from error
    return folder


def _call_each(callbacks: list[Callable[..., object]], *arguments: Any) -> None:
    for callback in list(callbacks):
        try:
            callback(*arguments)
        except Exception:
            log.exception("%s failed", getattr(callback, "__qualname__", "a callback"))
