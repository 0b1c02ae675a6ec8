"""What jobs, kernels and alert rules have said lately: all the samples that are not series."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from graphsvc.graph.joined import Joined
from graphsvc.model.findings import Alert, Event
from graphsvc.model.records import CollectiveRecord, Records, StepTable


class Journal:
    def __init__(self) -> None:
        self.steps: dict[str, pd.DataFrame] = {}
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
        for job, rows in list(self.steps.items()):
            old = rows["time"] < before
            if old.all():
                del self.steps[job]
            elif old.any():
                self.steps[job] = rows[~old]
        self._events = {
            e: heard for e, heard in self._events.items() if (e.time or heard) >= before
        }
        self._collectives = {k: v for k, v in self._collectives.items() if v[1] >= before}
        for fingerprint, heard in list(self._alerts_heard.items()):
            if heard < (keep_firing_from if self.alerts[fingerprint].firing else before):
                del self.alerts[fingerprint], self._alerts_heard[fingerprint]

    def add_steps(self, tables: Iterable[StepTable]) -> None:
        by_job: dict[str, list[pd.DataFrame]] = {}
        for table in tables:
            by_job.setdefault(table.job, []).append(table.rows)
        for job, frames in by_job.items():
            rows = frames[0] if len(frames) == 1 else _without_repeats(frames)
            if (earlier := self.steps.get(job)) is not None:
                # Only the few rows that overlap in time can be repeats.
                settled = earlier["time"] < rows["time"].min()
                if not settled.all():
                    earlier, rows = earlier[settled], _without_repeats([earlier[~settled], rows])
                rows = pd.concat([earlier, rows], ignore_index=True)
            self.steps[job] = rows


def _without_repeats(frames: list[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames, ignore_index=True).drop_duplicates()
    in_order = not np.isfinite(rows["time"]).all() or rows["time"].is_monotonic_increasing
    return rows if in_order else rows.sort_values("time", kind="stable")
