"""Keeps what a live cluster stores in step with time: it retires, prunes and rewinds."""

import json
import logging
import math
from collections.abc import Iterator

from graphsvc.fleet.goodput import HOUR_S
from graphsvc.graph.clusters import prune, prune_incidents
from graphsvc.graph.database import Database
from graphsvc.model import names
from graphsvc.service.config import DAY_S, Retention
from graphsvc.service.flow import Flow, Tick
from graphsvc.service.intake.intake import Intake
from graphsvc.service.notify.notifier import Notifier

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, retention: Retention, intake: Intake, notifier: Notifier) -> None:
        self._retention, self._intake, self._notifier = retention, intake, notifier
        self._done = -math.inf
        self._hosts = 0

    def run(self, flow: Flow, tick: Tick, now: float, *, is_steady: bool, sees_all: bool) -> None:
        """After each diagnosis. Only on a steady clock does anything count as old."""
        database, cluster, retention = flow.database, flow.cluster, self._retention
        is_due, hosts = abs(now - self._done) >= HOUR_S, flow.joined and flow.joined.host_count()
        if is_due or hosts != self._hosts:
            heard = sorted(set(map(names.host, _hosts_heard(flow, tick)))) if is_due else []
            database.write("write/hear_hosts", cluster=cluster, hosts=heard, now=now)
            self._hosts = hosts or 0
        if not is_due:
            return
        self._done = now
        self._intake.archive.prune(now if is_steady else -math.inf)
        if not is_steady:
            return
        self._intake.quarantine.prune(now - retention.sample_days * DAY_S)
        if sees_all:  # A host is not gone because its source is down.
            before = now - retention.host_days * DAY_S
            if gone := database.write("write/retire_hosts", cluster=cluster, before=before):
                log.info("%s hosts that no source names any more are retired", len(gone))
                flow.forget_retired()
        prune_incidents(database, cluster, now - retention.incident_days * DAY_S)
        self._notifier.outbox.prune(now - retention.incident_days * DAY_S)
        prune(database, cluster, now - retention.graph_days * DAY_S)


def rewind(database: Database, cluster: str, now: float, jumped_to: float) -> None:
    """Dates as of `now` what was stored while the clock was ahead.

    The ledger has booked the time that the clock skipped. It goes on from the next full hour.
    """
    resumes = math.ceil(now / HOUR_S) * HOUR_S
    accounts = []
    for row in database.write("write/rewind", cluster=cluster, now=now, resumes=resumes):
        state = json.loads(row["state"]) | {"settled": resumes}
        state |= {key: min(state[key], now) for key in ("time", "gave_up") if state.get(key)}
        accounts.append({"name": row["name"], "state": json.dumps(state)})
    span = {"resumes": resumes, "jumped_to": jumped_to}
    database.write("fleet/rewind_ledger", cluster=cluster, accounts=accounts, **span)


def _hosts_heard(flow: Flow, tick: Tick) -> Iterator[str]:
    """It may give a name twice, or one that is no host's."""
    seen = tick.assessment.seen
    yield from map(names.owner_of, tick.assessment.scores.seen_parts)
    yield from (names.owner_of(event.part) for event in seen.events)
    yield from (host for job in seen.jobs for host in job.hosts)
    yield from flow.listed_hosts()
