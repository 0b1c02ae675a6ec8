"""Carries what sources and pushes have said to the flow, by way of the disk."""

import logging
import math
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import SAMPLES, STANDING, only, superseding
from graphsvc.ingest.collect.kinds import SCHEDULERS
from graphsvc.ingest.collect.pushed import STEPS_SOURCE, Push, PushKind, PushReader
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.read import unreadable
from graphsvc.model.errors import BusyError, InputError
from graphsvc.model.records import JobRecord, Records
from graphsvc.service.config import Config
from graphsvc.service.culprits import drain, without_culprits
from graphsvc.service.flow import Flow
from graphsvc.service.intake.inbox import Inbox
from graphsvc.service.intake.quarantine import Quarantine
from graphsvc.service.intake.screening import RETRIED, Screening
from graphsvc.service.stores.archive import Archive

log = logging.getLogger(__name__)

_RESTORED = "push/restored"


class Held(NamedTuple):
    """What the intake has in memory between two diagnoses."""

    screening: Screening
    pushes: PushReader
    arrived: dict[str, Records]
    listed: dict[str, list[JobRecord]]
    heard: dict[str, float]


class Intake:
    """Any thread may call `deliver`, `outline` and `push`. The rest is for the one that ticks."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.site = Site(
            config.interval_s,
            config.window_s,
            config.zone,
            config.metrics,
            self._jobs,
            job_labels=config.job_labels,
            catalogue=config.catalogue,
            has_scheduler=any(source.kind in SCHEDULERS for source in config.sources),
        )
        self.inbox = Inbox(folder, config.pushes)
        self.archive = Archive(folder, config.retention)
        self.quarantine = Quarantine(folder)
        self._screening = Screening(self.quarantine)
        self.trouble: str | None = None  # why samples cannot be stored
        self._config = config
        self._kinds = {source.name: source.kind for source in config.sources}
        self._pushes = PushReader(self.site)
        self._lock = threading.Lock()
        self._arrived: dict[str, Records] = {}
        self._unfed: dict[str, Records] = {}
        self._listed: dict[str, list[JobRecord]] = {}
        self._heard: dict[str, float] = {}  # of the sources that push
        self._taken = 0  # the last push that the flow has been fed
        self._unkept: dict[str, Records] = {}
        self._restored = self._retrying = False
        self._turned_away = -math.inf  # the last time that a push could not be kept
        self._was_stopped = True  # and so kept none

    def deliver(self, source: str, records: Records, now: float) -> None:
        records = self.archive.without_kept_steps(
            source, self._screening.sift(source, records, now)
        )
        with self._lock:
            self._listed[source] = records.jobs
            _add(self._arrived, source, records)

    def outline(self, source: str, records: Records) -> None:
        """For the graph alone, since the window takes samples best in order of time."""
        records = self._screening.passing(source, records)
        series = [batch.keys_only() for batch in records.series]
        with self._lock:
            _add(self._arrived, source, replace(only(records, STANDING), series=series))

    def push(self, kind: PushKind, body: bytes, now: float) -> None:
        most = int(self._config.pushes.max_body_mb * MIB)
        push = Push(kind, now, document_from_bytes(body, self.site.origin(kind, now), most).raw())
        try:
            self._pushes.check(push)
        except InputError:
            raise
        except Exception as error:
            raise unreadable(error, kind) from error
        self.inbox.put(push)

    def turn_away(self, now: float) -> None:
        self._turned_away = now

    def store(self, now: float) -> None:
        """Needs no database. While that is away, memory holds a window of samples at most."""
        if not self._restored:
            kept = self.archive.read(now - self._config.window_s, now + self._config.interval_s)
            kept = replace(only(kept, SAMPLES), communicators=kept.communicators)
            self._unfed[_RESTORED] = self._screening.sift(_RESTORED, kept, now)
            self._restored, self._heard[_RESTORED] = True, now
        if self._was_stopped:
            self._was_stopped, self._turned_away = False, now
        with self._lock:
            arrived, self._arrived = self._arrived, {}
        start = now - self._config.window_s
        for source, records in self._unfed.items():
            series = [batch for batch in records.series if not (batch.times < start).all()]
            steps = [table for table in records.steps if table.newest >= start]
            self._unfed[source] = replace(records, series=series, steps=steps)
        for source, records in arrived.items():
            _add(self._unfed, source, records)
        self._keep(
            {
                source: replace(said, series=[]) if self._kinds[source] == "prometheus" else said
                for source, said in arrived.items()
            },
            now,
        )

    def feed(self, flow: Flow, now: float) -> None:
        """Has the flow take in all that has come, but for what it cannot."""
        # More pushes are taken only once those before them are safe in the graph and on disk.
        if not self._unkept:
            said = self._take_pushes(now)
            self._unkept = {name: self._screening.sift(name, said[name], now) for name in said}
            for source, records in self._unkept.items():
                _add(self._unfed, source, records)
            self._heard |= dict.fromkeys(self._unkept, now)
        self._screening.ingest(flow, self._unfed, now)

    def settle(self, flow: Flow, now: float) -> None:
        """After the flow has taken in what it was fed."""
        if self._keep(self._unkept, now):
            self._unkept = {}
            try:
                self.inbox.discard(self._taken, now)
                if self._retrying:
                    self.quarantine.end_retries()
                    self._retrying = False
            except BusyError as error:
                self._note(str(error))
        for source, heard in list(self._heard.items()):
            if now - heard > self._config.window_s:
                del self._heard[source]
                flow.drop_source(source)
                self._screening.forget(source)

    def cut_off(self, failing: set[str], now: float) -> set[str]:
        """The jobs whose steps may not be reaching us: from a failing source, or by a push."""
        if self._unkept or now - self._turned_away < 2 * self._config.interval_s:
            failing = failing | {STEPS_SOURCE}
        start = now - self._config.window_s
        of_failing = self.archive.jobs_with_steps_from(failing, start) if failing else set()
        return of_failing | self._screening.jobs_with_lost_steps(start)

    def start_afresh(self) -> None:
        """For a new flow, which is then given the window and every push that still waits."""
        self._restored, self._taken, self._unkept, self._heard = False, 0, {}, {}
        self._pushes, self._unfed, self._was_stopped = PushReader(self.site), {}, True
        self.archive.start_afresh()

    def held(self) -> Held | None:
        """None while something has been taken that the flow or the disk has yet to get."""
        if self._unfed or self._unkept or self._retrying or self.trouble:
            return None
        return Held(self._screening, self._pushes, self._arrived, self._listed, self._heard)

    def resume(self, held: Held) -> None:
        """For the flow that it was held with, which needs nothing from the archive."""
        self._screening, self._pushes, self._arrived, self._listed, self._heard = held
        self._restored = True

    def close(self) -> None:
        self.inbox.close()
        self.archive.close()
        self.quarantine.close()

    def _take_pushes(self, now: float) -> dict[str, Records]:
        """By source, with what is to be tried again."""
        try:
            pushes, retried = self.quarantine.take_retries()
        except BusyError:  # `settle` reports a disk that is full
            pushes, retried = [], []
        said: dict[str, Records] = {}
        if pushes or retried:
            self._retrying = True
            self._screening.release()
        # A listing that was set aside is out of date. Its source will give it again.
        for source, records in retried:
            _add(said, RETRIED + source, only(records, SAMPLES))
        waiting, last = self.inbox.after(self._taken)
        said |= self._read(pushes + waiting, now)
        self._taken = last
        return said

    def _read(self, pushes: list[Push], now: float) -> dict[str, Records]:
        try:
            return self._pushes.read(pushes, now, self.quarantine.add_push)
        except Exception:
            log.exception("the pushes could not be read together")
        said: dict[str, Records] = {}

        def read_afresh(some: list[Push]) -> None:
            nonlocal said
            self._pushes = PushReader(self.site)
            said = self._pushes.read(some, now, self.quarantine.add_push)

        for culprits, error in without_culprits(pushes, read_afresh):
            for push in culprits:
                self.quarantine.add_push(push, error)
        return said

    def _keep(self, sources: dict[str, Records], now: float) -> bool:
        try:
            for source, failure in drain(dict(sources), partial(self.archive.keep, now=now)):
                self._screening.set_aside(source, only(sources[source], SAMPLES), failure, now)
            self.quarantine.save()
        except BusyError as error:
            self._note(str(error))
            return False
        if sources:
            self._note(None)
        return True

    def _note(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            log.warning("%s", trouble or "samples are stored again")
        self.trouble = trouble

    def _jobs(self) -> list[JobRecord]:
        with self._lock:
            return [job for jobs in self._listed.values() for job in jobs]


def _add(sources: dict[str, Records], source: str, records: Records) -> None:
    sources[source] = superseding(sources[source], records) if source in sources else records
