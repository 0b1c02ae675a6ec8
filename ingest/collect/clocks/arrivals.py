"""Corrects the clocks of a live cluster's logs by when their lines arrive."""

from dataclasses import replace

from graphsvc.ingest.collect.clocks.skew import Clock, moved_back
from graphsvc.ingest.collect.clocks.spans import HOUR_S, is_of_a_job
from graphsvc.ingest.collect.clocks.zones import nearest_zone
from graphsvc.model.records import WHOLE_JOB, EventRecord, Records, StepTable

_SLACK_S = 60.0
_KEEPS_PACE = 3  # deliveries that a log must trail by one zone, before that is believed


class Arrivals:
    """Nothing can arrive before it happened, and a log that grows keeps pace with the clock."""

    def __init__(self) -> None:
        self._skews: dict[str, dict[int, float]] = {}  # by job and rank
        self._newest: dict[str, float] = {}  # by job, as it was stamped
        self._trailing: dict[str, list[float | None]] = {}
        self._hosts: dict[str, float] = {}

    def corrected(self, records: Records, now: float) -> Records:
        for table in records.steps:
            self._learn(table, now)
        steps = [moved_back(table, self._skews.get(table.job, {})) for table in records.steps]
        events = [self._event(event, now) for event in records.events]
        return replace(records, steps=steps, events=events)

    def corrections(self) -> list[str]:
        """One sentence a job or host."""
        of_jobs = {
            Clock("", job, rank): skew
            for job, skews in self._skews.items()
            for rank, skew in sorted(skews.items())[:1]
        }
        of_hosts = {Clock(host): skew for host, skew in self._hosts.items()}
        return [clock.note(skew) for clock, skew in (of_jobs | of_hosts).items()]

    def keep(self, jobs: set[str]) -> None:
        for known in (self._skews, self._newest, self._trailing):
            for job in known.keys() - jobs:
                del known[job]

    def _learn(self, table: StepTable, now: float) -> None:
        job, newest, before = table.job, table.newest, self._newest.get(table.job)
        if newest == before or not newest > 0:
            return
        self._newest[job] = newest
        skews = self._skews.setdefault(job, {})
        zone = nearest_zone(newest - now) if before and now - newest > HOUR_S / 2 else None
        trail = self._trailing[job] = [*self._trailing.get(job, [])[1 - _KEEPS_PACE :], zone]
        trails = len(trail) == _KEEPS_PACE and len(set(trail)) == 1 and zone
        if not (skews or trails or newest > now + _SLACK_S):
            return
        leads = table.rows.groupby("rank")["time"].max() - now
        for rank, lead in zip(leads.index.tolist(), leads.tolist(), strict=True):
            if skew := trails or _skew(lead, skews.get(rank, 0.0)):
                skews[rank] = skew
            else:
                skews.pop(rank, None)

    def _event(self, event: EventRecord, now: float) -> EventRecord:
        if not event.time:
            return event
        owner, lead = event.part.owner, event.time - now
        if is_of_a_job(event):
            skew = _skew(lead, self._skews.get(owner, {}).get(WHOLE_JOB, 0.0))
        else:
            skew = _skew(lead, self._hosts.pop(owner, 0.0))
            self._hosts |= {owner: skew} if skew else {}
        return replace(event, time=min(now, event.time - skew)) if skew else event


def _skew(lead: float, known: float) -> float:
    """Of a clock whose newest time is `lead` ahead of ours, and that was `known` to be ahead."""
    if abs(lead) <= _SLACK_S < abs(lead - known):
        return 0.0  # it has been put right
    if lead > known + _SLACK_S:
        return nearest_zone(lead) or lead
    return known
