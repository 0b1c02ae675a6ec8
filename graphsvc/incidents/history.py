"""The life of incidents: they open, grow, resolve and reopen, without flapping or duplicates."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from graphsvc.graph.database import Database
from graphsvc.incidents.evidence import Chart, cited_by, extended
from graphsvc.incidents.shelf import Shelf
from graphsvc.incidents.stored import row_of, tracked_from
from graphsvc.incidents.story import RESOLVE_AFTER_S, SAME_HARM_S, Tracked, Transition
from graphsvc.model.findings import JobHealth
from graphsvc.model.report import Incident

# The same cause within this time of resolving is the same incident.
REOPEN_WITHIN_S = 1800.0
# Harm shows a scrape or two before its cause does, so a verdict of "unknown" waits.
UNKNOWN_WAITS_S = 60.0
# With less confidence, hardware is not blamed for a slowdown until the next pass agrees.
_SURE = 0.97
# Charts go on for this long after an incident's end, so that they show the recovery.
_RECOVERY_SHOWN_S = 600.0

Change = tuple[Transition, Incident]


class IncidentHistory:
    def __init__(self, database: Database, cluster: str, now: float, *, live: bool) -> None:
        self._database, self._cluster, self._live = database, cluster, live
        self._waiting: dict[tuple[str, str], float] = {}
        rows = database.read("read/recent_incidents", cluster=cluster, since=now - REOPEN_WITHIN_S)
        self._tracked = [tracked_from(row["incident"], now) for row in rows]
        self._judged: list[Tracked] = []
        self._shelf = None if live else Shelf(database, cluster)

    @property
    def open(self) -> list[Incident]:
        found = (each.incident for each in self._tracked if each.until is None)
        return sorted(found, key=harm_order)

    @property
    def opened(self) -> dict[str, float]:
        """By id."""
        return {each.incident.id: each.opened for each in self._tracked}

    @property
    def newly_judged(self) -> list[Incident]:
        """Those, however old, whose judgements the last `update` found."""
        return [each.incident for each in self._judged]

    @property
    def held(self) -> frozenset[tuple[str, str]]:
        """The verdicts that stand until a rival is clearly better."""
        return frozenset((incident.root, incident.kind) for incident in self.open)

    def update(
        self,
        diagnosed: list[Incident],
        jobs: Mapping[str, JobHealth],
        now: float,
        series_of: Callable[[Incident], list[Chart]],
        links_of: Callable[[Incident], Iterable[str]],
        is_seen: Callable[[str], bool] = lambda _part: True,
    ) -> list[Change]:
        """`links_of` gives the names of the findings and events that an incident explains."""
        self._take_up_judgements(now)
        changes: list[Change] = [("judged", each.incident) for each in self._judged]
        by_hand = self._resolved_by_hand()
        changes += [("resolved", each.incident) for each in by_hand]
        changed = {each.incident.id: set[str]() for each in by_hand}  # each with its new links
        lingering: set[str] = set()
        carried = self._shelf.take(diagnosed, now) if self._shelf else {}
        for position, tracked in enumerate(self._match(diagnosed, now, is_seen)):
            incident = diagnosed[position]
            is_news = tracked is None or not (
                tracked.incident.judgement or tracked.incident.root == incident.root
            )
            if is_news and self._must_wait(incident, diagnosed, jobs, now, tracked is None):
                lingering.update([tracked.incident.id] if tracked else [])
                continue
            if tracked is None:
                named = replace(incident, id=self._new_id(incident, now, carried.values()))
                tracked = carried.get(position) or Tracked(named, now, now)
                self._tracked.append(tracked)
                changes.append(_noted("opened", tracked, now))
            elif tracked.fades_into(incident):
                lingering.add(tracked.incident.id)
                continue
            elif transition := tracked.go_on(incident, now):
                changes.append(_noted(transition, tracked, now))
            tracked.note_harm(jobs)
            links = set(links_of(incident)) - tracked.linked
            tracked.linked |= links
            changed.setdefault(tracked.incident.id, set()).update(links)
        for tracked in self._tracked:
            absent = tracked.until is None and tracked.incident.id not in lingering
            if absent and _is_over(tracked, jobs, now):
                tracked.resolve(tracked.last_seen)
                changes.append(_noted("resolved", tracked, now))
                changed.setdefault(tracked.incident.id, set())
            if _draw(tracked, series_of, now):
                changed.setdefault(tracked.incident.id, set())
        rows = [
            row_of(t, changed[t.incident.id]) for t in self._tracked if t.incident.id in changed
        ]
        causes = {(incident.root, incident.kind) for incident in diagnosed}
        self._waiting = {key: time for key, time in self._waiting.items() if key in causes}
        self._tracked = [t for t in self._tracked if now - (t.until or now) <= REOPEN_WITHIN_S]
        if rows:
            self._database.write("write/save_incidents", cluster=self._cluster, incidents=rows)
        return changes

    def charge_from_ledger(self, booked: set[str], now: float) -> None:
        """Once its jobs have failed or lose no more, an incident's total is the ledger's.

        `booked` are those with new entries: a job may restart long after its incident has ended.
        """
        over = {t.incident.id: t for t in self._tracked if not t.is_estimated}
        if ids := [*over, *(booked - {each.incident.id for each in self._tracked})]:
            scope = {"cluster": self._cluster, "ids": ids, "now": now}
            for row in self._database.write("fleet/charge_incidents", **scope):
                if tracked := over.get(row["id"]):
                    tracked.incident = replace(tracked.incident, gpu_hours_lost=row["lost"])

    def heed_judgements(self) -> None:
        """Until this is called, each `update` finds them again, so a failure loses none."""
        if rows := [{"id": t.incident.id, "judgements": t.judgements} for t in self._judged]:
            self._database.write("write/heed_judgements", cluster=self._cluster, rows=rows)

    def _take_up_judgements(self, now: float) -> None:
        rows = self._database.read("read/newly_judged", cluster=self._cluster)
        judged = {row["incident"]["id"]: tracked_from(row["incident"], now) for row in rows}
        for tracked in self._tracked:
            if stored := judged.get(tracked.incident.id):
                tracked.incident, tracked.worst = stored.incident, stored.worst
                tracked.judgements = stored.judgements
                if tracked.until is not None and stored.until is None:  # its end was not saved
                    tracked.until = None
        self._judged = list(judged.values())

    def _resolved_by_hand(self) -> list[Tracked]:
        still_open = {each.incident.id: each for each in self._tracked if each.until is None}
        if not still_open:
            return []
        rows = self._database.read(
            "read/resolved_by_hand", cluster=self._cluster, ids=list(still_open)
        )
        for row in rows:
            still_open[row["id"]].resolve(row["until"])
        return [still_open[row["id"]] for row in rows]

    def _match(
        self, diagnosed: list[Incident], now: float, is_seen: Callable[[str], bool]
    ) -> list[Tracked | None]:
        def continues(tracked: Tracked, incident: Incident) -> bool:
            since = tracked.last_seen if tracked.is_dark(incident, is_seen) else now
            return tracked.is_same_harm(incident, since)

        # A judged incident also answers to the verdict that it overruled.
        judged = ((t.incident.judgement, t) for t in self._tracked)
        by_cause = {(said.root, said.kind): each for said, each in judged if said}
        for each in sorted(self._tracked, key=lambda each: not each.incident.judgement):
            by_cause[each.incident.root, each.incident.kind] = each
        matches = [by_cause.get((incident.root, incident.kind)) for incident in diagnosed]
        for position, incident in enumerate(diagnosed):
            if matches[position] is None:
                free = (t for t in self._tracked if not any(t is each for each in matches))
                matches[position] = next((t for t in free if continues(t, incident)), None)
        return matches

    def _must_wait(
        self,
        incident: Incident,
        diagnosed: list[Incident],
        jobs: Mapping[str, JobHealth],
        now: float,
        is_new: bool,
    ) -> bool:
        waited = now - self._waiting.setdefault((incident.root, incident.kind), now)
        if not self._live or incident.blame != "hardware":
            return (
                self._live and is_new and incident.blame == "unknown" and waited < UNKNOWN_WAITS_S
            )
        if waited or any(job in jobs and jobs[job].state != "slow" for job in incident.jobs):
            return False
        # Several parts that go bad alike may be the first of a rack, or of the fleet.
        alike = sum(each.kind == incident.kind and each.jobs == incident.jobs for each in diagnosed)
        return incident.confidence < _SURE or alike > 1

    def _new_id(self, incident: Incident, now: float, carried: Iterable[Tracked]) -> str:
        """An earlier snapshot of the same moment may have given the plain one away."""
        taken = {each.incident.id for each in carried}
        new = _digest(f"{self._cluster} {incident.root} {incident.kind} {now:.0f}")
        while new in taken or new in (self._shelf or ()):
            new = _digest(new)
        return new


def _digest(seed: str) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()[:10]


def harm_order(incident: Incident) -> tuple[float, float, float]:
    return -incident.gpu_hours_lost_per_hour, -incident.gpu_hours_lost, -incident.confidence


def _noted(transition: Transition, tracked: Tracked, now: float) -> Change:
    tracked.note(transition, now)
    return transition, tracked.incident


def _is_over(tracked: Tracked, jobs: Mapping[str, JobHealth], now: float) -> bool:
    unseen = any(
        job in jobs and jobs[job].state == "unknown" and jobs[job].running
        for job in tracked.incident.jobs
    )
    return not unseen and now - tracked.last_seen >= RESOLVE_AFTER_S


def _draw(tracked: Tracked, series_of: Callable[[Incident], list[Chart]], now: float) -> bool:
    """Brings its charts up to date, and says whether they changed."""
    earlier, said = tracked.series, tracked.incident.judgement
    is_seen = tracked.until is None and tracked.last_seen == now
    # An overruled verdict's charts stay, since it may be judged again.
    is_drawn_anew = is_seen and not (earlier and said and said.overrules)
    if is_drawn_anew and _shows_onset(fresh := series_of(tracked.incident), tracked):
        tracked.series = fresh
    elif earlier and now - (tracked.until or now) <= _RECOVERY_SHOWN_S:
        fresh = series_of(replace(tracked.incident, evidence=cited_by(earlier)))
        tracked.series = extended(earlier, fresh)
    return tracked.series != earlier


def _shows_onset(series: list[Chart], tracked: Tracked) -> bool:
    """Once the onset is about to leave the window, the charts are added to, and not drawn anew."""
    starts = [each["times"][0] for each in series if each["axis"] == "time"]
    onset = tracked.incident.since or 0
    return not tracked.series or max(starts, default=0) < onset - SAME_HARM_S / 2
