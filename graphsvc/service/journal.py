"""What jobs, kernels and alert rules have said lately: all the samples that are not series."""

import math
from collections.abc import Iterable

from graphsvc.graph.joined import Joined
from graphsvc.model.findings import Alert, Event
from graphsvc.model.records import CollectiveRecord, Records, StepTable
from graphsvc.series.steps import Steps


class Journal:
    def __init__(self) -> None:
        self.steps = Steps()
        self.alerts: dict[str, Alert] = {}
        # Each with the time that it arrived, which ages those that have no time of their own.
        self._events: dict[Event, float] = {}
        self._collectives: dict[tuple[str, int, str, str], tuple[CollectiveRecord, float]] = {}
        self._alerts_heard: dict[str, float] = {}

    @property
    def events(self) -> list[Event]:
        return list(self._events)

    @property
    def collectives(self) -> list[CollectiveRecord]:
        return [record for record, _ in self._collectives.values()]

    def add(self, records: Records, joined: Joined, now: float) -> list[Event]:
        """Taking in the same records again changes nothing. Returns the events that are news."""
        self.add_steps(records.steps)
        for alert in joined.alerts(records.alerts):
            known = self.alerts.get(alert.fingerprint)
            if known and (known.start or 0) > (alert.start or math.inf):
                continue  # a push that was overtaken
            self.alerts[alert.fingerprint] = alert
            self._alerts_heard[alert.fingerprint] = now
        for each in records.collectives:
            self._collectives[each.job, each.rank, each.communicator, each.source] = each, now
        news = [event for event in joined.events(records.events) if event not in self._events]
        self._events.update(dict.fromkeys(news, now))
        return news

    def drop_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._events.pop(event, None)

    def forget(self, before: float, keep_firing_from: float) -> None:
        self.steps.forget(before)
        self._events = {
            e: heard for e, heard in self._events.items() if (e.time or heard) >= before
        }
        self._collectives = {k: v for k, v in self._collectives.items() if v[1] >= before}
        for fingerprint, heard in list(self._alerts_heard.items()):
            if heard < (keep_firing_from if self.alerts[fingerprint].firing else before):
                del self.alerts[fingerprint], self._alerts_heard[fingerprint]

    def add_steps(self, tables: Iterable[StepTable]) -> None:
        by_job: dict[str, list[StepTable]] = {}
        for table in tables:
            by_job.setdefault(table.job, []).append(table)
        for job, own in by_job.items():
            self.steps.add(job, own)
