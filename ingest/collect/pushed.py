"""Reads what is pushed to the service: Alertmanager's webhook, step records and agents' reports."""

import threading
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.combining import SAMPLES, only, superseding, together
from graphsvc.ingest.collect.owners import name_jobs
from graphsvc.ingest.collect.placement import UNNAMED_JOB, Placement
from graphsvc.ingest.collect.ranks import Ranks
from graphsvc.ingest.collect.step_times import stamp
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.hosts.agent_report import ReportParser
from graphsvc.ingest.jobs import step_lines, step_records
from graphsvc.ingest.limits import MIB
from graphsvc.ingest.metrics.alerts import parse_alerts
from graphsvc.ingest.storable import Screen
from graphsvc.model.errors import InputError
from graphsvc.model.records import Records
from graphsvc.model.times import duration

PushKind = Literal["alerts", "steps", "agent"]

STEPS_SOURCE = "push/steps"
_MOST_AHEAD_S = 300.0
_MOST_KEPT_BYTES = 64 * MIB


class Push(NamedTuple):
    kind: PushKind
    received: float
    body: bytes


class PushReader:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._reports, self._reporting = ReportParser(site.metrics), threading.Lock()
        self._placement = Placement(site)
        self._jobs: dict[str, tuple[Ranks, float]] = {}  # each with when it last pushed
        # What `check` has parsed, so that `read` need not do it again.
        self._kept: dict[Push, Records] = {}
        self._kept_bytes, self._keeping = 0, threading.Lock()

    def check(self, push: Push) -> None:
        """Raises `InputError` if nothing in it can be used. Any thread may call it."""
        records = self._parse(push)
        # A report's host is sound, or it would not have been parsed.
        if push.kind != "agent" and not _begins_well(records):
            kept, refused = Screen().sift(records)
            if refused and not _says_anything(kept):
                raise InputError(str(refused[0]), push.kind)
        with self._keeping:
            if self._kept_bytes + len(push.body) <= _MOST_KEPT_BYTES:
                self._kept_bytes += len(push.body)
                self._kept[push] = records

    def _parse(self, push: Push) -> Records:
        origin = self._site.origin(push.kind, push.received)
        document = document_from_bytes(push.body, origin)
        if push.kind == "alerts":
            return parse_alerts(document.utf8(), origin).records
        if push.kind == "agent":
            with self._reporting:
                records = self._reports.parse(document.json(), origin).records
        elif step_lines.SOURCE.recognise(document):
            records = step_lines.SOURCE.parse(document).records
        else:
            records = step_records.SOURCE.parse(document).records
        stamp(records, push.received)
        _check_clock(records, push)
        return records

    def read(
        self, pushes: Iterable[Push], now: float, set_aside: Callable[[Push, Exception], None]
    ) -> dict[str, Records]:
        """By source. Each host's agent is one, since a report describes its own host only."""
        sources: dict[str, Records] = {}
        read: dict[PushKind, list[Records]] = {"alerts": [], "steps": []}
        with self._keeping:
            kept, self._kept, self._kept_bytes = self._kept, {}, 0
        for push in pushes:
            try:
                records = kept.pop(push) if push in kept else self._parse(push)
            except Exception as error:  # It was taken by another version or configuration.
                set_aside(push, error)
                continue
            if push.kind != "agent":
                read[push.kind].append(records)
            elif records.hosts:
                name = f"push/agent/{records.hosts[-1].host}"
                sources[name] = superseding(sources.get(name, Records()), records)
        if read["alerts"]:
            sources["push/alerts"] = together(read["alerts"])
        if read["steps"] or self._jobs:
            sources[STEPS_SOURCE] = self._steps(read["steps"], now)
        return sources

    def _steps(self, pushes: list[Records], now: float) -> Records:
        name_jobs([*pushes, Records(jobs=self._site.scheduled())], UNNAMED_JOB)
        news = together(pushes)
        by_job = {table.job: Records() for table in news.steps}
        for rank in news.ranks:
            by_job.setdefault(rank.job, Records()).ranks.append(rank)
        for group in news.communicators:
            by_job.setdefault(group.job, Records()).communicators.append(group)
        for job, records in by_job.items():
            ranks = self._jobs[job][0] if job in self._jobs else Ranks()
            ranks.add(records)
            self._jobs[job] = ranks, now
            self._placement.put(job, ranks.of(Records()))
        for job, (_, heard) in list(self._jobs.items()):
            if now - heard > self._site.window_s:
                del self._jobs[job]
                self._placement.drop(job)
        return self._placement.around(only(news, (*SAMPLES, "problems")))


def _begins_well(records: Records) -> bool:
    """Then the rest need not be screened twice."""
    return _says_anything(Screen().sift(Records(steps=records.steps, alerts=records.alerts[:1]))[0])


def _says_anything(records: Records) -> bool:
    return bool(records.steps or records.events or records.alerts or records.communicators)


def _check_clock(records: Records, push: Push) -> None:
    times = [
        *(table.newest for table in records.steps),
        *(float(batch.times[-1]) for batch in records.series),
        *(event.time or 0.0 for event in records.events),
    ]
    if (ahead := max(times, default=0.0) - push.received) > _MOST_AHEAD_S:
        raise InputError(f"its time is {duration(ahead)} ahead of the service's clock", push.kind)
