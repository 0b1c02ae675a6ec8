"""Stops all action when too much goes wrong at once. Only a person resets it."""

import logging

from graphsvc.actions.budgets import HOUR_S
from graphsvc.actions.model import SERVICE, TAKES_HOSTS, Caller, Entry
from graphsvc.actions.settings import BreakerSettings
from graphsvc.actions.store import Case, Ledger, Store
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.model.times import duration

_LOG_LENGTH = 100

log = logging.getLogger(__name__)


def watch(store: Store, ledger: Ledger, settings: BreakerSettings, now: float) -> None:
    """Trips it if there is cause. Nothing from before the last reset counts."""
    if ledger.breaker.tripped is None and (
        reason := _storm(store, ledger, settings, now) or _failures(ledger, settings, now)
    ):
        trip(store, ledger, SERVICE, reason, now)
        log.warning("the breaker has tripped, and no action will run: %s", reason)


def trip(store: Store, ledger: Ledger, caller: Caller, reason: str, now: float) -> None:
    ledger.breaker.tripped, ledger.breaker.reason = now, reason
    _record(store, ledger, Entry(now, caller.who, caller.channel, "tripped", reason))


def reset(store: Store, ledger: Ledger, caller: Caller, reason: str, now: float) -> None:
    ledger.breaker.tripped, ledger.breaker.reason, ledger.breaker.reset = None, "", now
    _record(store, ledger, Entry(now, caller.who, caller.channel, "reset", reason))


def is_backlog(case: Case, ledger: Ledger) -> bool:
    """A fault that began before the reset is left to people, however late it was diagnosed."""
    began = min(case.opened, case.incident.since or case.opened)
    return ledger.breaker.reset is not None and began <= ledger.breaker.reset


def _record(store: Store, ledger: Ledger, entry: Entry) -> None:
    ledger.breaker.log = [*ledger.breaker.log, entry][-_LOG_LENGTH:]
    store.save_breaker(ledger)


def _storm(store: Store, ledger: Ledger, settings: BreakerSettings, now: float) -> str:
    """It counts what is asked of us, not what was done, so it trips before the first drain."""
    reset, since = ledger.breaker.reset or 0.0, now - settings.window_s
    rows = store.read("faults", reset=reset, since=since, no_cause=UNEXPLAINED.kind)
    withheld = [
        each.proposed
        for each in ledger.actions
        if each.verb == "withhold" and each.proposed > max(reset, since)
    ]
    # A fault may be both an incident and an unfit host, so the two are counted apart.
    return _burst(sorted(row["opened"] for row in rows), settings) or _burst(withheld, settings)


def _burst(times: list[float], settings: BreakerSettings) -> str:
    for first, last in zip(times, times[settings.faults - 1 :], strict=False):
        if last - first <= settings.window_s:
            count = sum(first <= time <= first + settings.window_s for time in times)
            return f"{count} faults within {duration(settings.window_s)}"
    return ""


def _failures(ledger: Ledger, settings: BreakerSettings, now: float) -> str:
    since = max(now - HOUR_S, ledger.breaker.reset or 0.0)
    failures = sum(
        each.log[-1].at > since
        for each in ledger.actions
        if each.disruptive
        and not each.released
        # A drain leaves the job where it is, so it is not expected to cure it.
        and (
            each.state in ("failed", "interrupted")
            or (each.recovery == "not_recovered" and each.verb not in TAKES_HOSTS)
        )
    )
    if failures >= settings.failures_per_hour:
        return f"{failures} actions failed or did not help within an hour"
    return ""
