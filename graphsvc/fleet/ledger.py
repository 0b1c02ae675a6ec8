"""Keeps each job's GPU-hours in the graph, one entry for each hour and incident.

A pass reads every open account, books from where it was settled, and writes whole entries with the
account in one transaction. So a pass that is repeated, or follows a crash, counts nothing twice.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict

from graphsvc.fleet.account import Account, Attempt, Line
from graphsvc.fleet.bookkeeping import LONGEST_START_S, Bookkeeper
from graphsvc.fleet.evidence import STOPPED, Evidence, Harm, busy_spans, gather_evidence
from graphsvc.fleet.goodput import CATEGORIES, HOUR_S
from graphsvc.graph.database import Database, Row
from graphsvc.model import names
from graphsvc.model.findings import Event
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations

COLUMNS = (*CATEGORIES, "inferred", "checkpoints", "restarts", "replica_drops")
# By now a harm has its incident, and late records have arrived.
_SETTLE_AFTER_S = 900.0
# Steps from before the settled time show what pace and how many ranks are usual.
_CONTEXT_S = 300.0


def update_ledger(
    database: Database,
    cluster: str,
    seen: Observations,
    standings: Mapping[str, JobStanding],
    *,
    live: bool,
) -> set[str]:
    """Gives the incidents whose entries it wrote."""
    now, window_start = seen.now, float(seen.window.times[0])
    waiting = dict.fromkeys(seen.steady, True)  # they are booked when they are next judged
    (stored,) = database.read("fleet/open_accounts", cluster=cluster, later=waiting)
    books = stored["books"] or {}
    if now < books.get("at", now):
        return set()
    watched_since = books.get("watched_since", now) if live else window_start
    if books.get("at", now) < window_start:
        watched_since = now
    books = {"from": books.get("from", window_start), "at": now, "watched_since": watched_since}
    horizon = now - min(_SETTLE_AFTER_S, (now - window_start) / 2)
    events = _events_by_job(seen)
    booked = (standings.get(row["id"]) for row in stored["jobs"])
    busy, updates = busy_spans(seen, filter(None, booked)), []
    for row in stored["jobs"]:
        job, standing = row["id"], standings.get(row["id"])
        account = Account(**json.loads(row["account"]["state"])) if row["account"] else None
        since = account.settled - _CONTEXT_S if account else -math.inf
        harms = [Harm(**each | {"until": each["until"] or math.inf}) for each in row["harms"]]
        evidence = gather_evidence(
            seen, job, standing, events[job], harms, since, busy.get(job, [])
        )
        known_gpus = standing.health.gpus if standing else int(evidence.marks.ranks.max(initial=0))
        attempts = [Attempt(**a | {"gpus": a["gpus"] or known_gpus}) for a in row["attempts"]]
        if attempts := [attempt for attempt in attempts if attempt.gpus]:
            account = account or Account(_opening_time(attempts[0], evidence, books["from"]))
            keeper = Bookkeeper(account, evidence, horizon, watched_since)
            keeper.book(attempts, now)
            updates.append(_update(job, attempts[-1].gpus, keeper, row["account"] or {}))
    database.write("fleet/save_accounts", cluster=cluster, books=books, updates=updates)
    return {entry["incident"] for each in updates for entry in each["entries"]} - {""}


def _events_by_job(seen: Observations) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for event in seen.events:
        if event.time is not None and event.time <= seen.now:
            found[names.job_of(event.part)].append(event)
    return found


def _opening_time(attempt: Attempt, evidence: Evidence, first_data: float) -> float:
    """A job's time from before any data is not in the ledger, not even as unknown."""
    if not len(evidence.marks):
        # A log with no steps and no metrics beside it still dates the job's stop.
        stops = evidence.harms_in(attempt.start, first_data, STOPPED)
        return max(attempt.start, min([first_data, *(each.since for each in stops if each.since)]))
    first_step = float(evidence.marks.times[0])
    if not attempt.start:
        return first_step
    just_started = first_step - attempt.start <= LONGEST_START_S and evidence.marks.steps[0] <= 1
    return attempt.start if just_started else max(attempt.start, min(first_step, first_data))


def _update(job: str, gpus: int, keeper: Bookkeeper, stored: Row) -> Row:
    settled = keeper.settled.settled
    carried = {entry["name"]: entry for entry in json.loads(stored.get("carried", "[]"))}
    final = _add(carried, job, gpus, _pieces(keeper.lines, -math.inf, settled))
    entries = _add(final, job, gpus, _pieces(keeper.lines, settled, math.inf))
    unfinished = [name for name, entry in entries.items() if entry["hour"] + HOUR_S > settled]
    account = {
        "name": f"account/{job}",
        "until": settled,
        "state": json.dumps(asdict(keeper.settled)),
        "carried": json.dumps([final[name] for name in unfinished if name in final]),
        "unfinished": unfinished,
    }
    stale = [name for name in stored.get("unfinished", ()) if name not in entries]
    return {"account": account, "entries": list(entries.values()), "stale": stale}


def _pieces(lines: Iterable[Line], after: float, until: float) -> Iterator[Line]:
    """What lies between two times, cut at each hour, and with its amount in GPU-hours."""
    for line in lines:
        if line.start == line.end and after < line.end <= until:
            yield line
        start, end = max(line.start, after), min(line.end, until)
        while start < end:
            stop = min(end, (start // HOUR_S + 1) * HOUR_S)
            yield line._replace(start=start, end=stop, amount=line.amount * (stop - start) / HOUR_S)
            start = stop


def _add(earlier: dict[str, Row], job: str, gpus: int, pieces: Iterable[Line]) -> dict[str, Row]:
    entries = {name: dict(entry) for name, entry in earlier.items()}
    for start, end, column, incident, amount in pieces:
        hour = int(start // HOUR_S) * HOUR_S
        name = f"entry/{hour}/{incident}/{job}"
        if name not in entries:
            entries[name] = {"name": name, "job": job, "hour": hour, "incident": incident}
            entries[name] |= {"gpus": gpus, "from": start, "until": end}
            entries[name] |= dict.fromkeys(COLUMNS, 0.0)
        entry = entries[name]
        entry[column] += amount
        entry["from"], entry["until"] = min(entry["from"], start), max(entry["until"], end)
    return entries
