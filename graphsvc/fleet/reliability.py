"""How often the fleet fails, why, and how long it takes to mend."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphsvc.faults.catalogue import BLAME
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.fleet.cohorts import Cohort, Span, compare_cohorts
from graphsvc.fleet.faults import Fault, read_faults
from graphsvc.fleet.goodput import gpu_hours, ledger_rows
from graphsvc.fleet.offenders import Offender, rank_offenders
from graphsvc.fleet.statistics import poisson_interval
from graphsvc.graph.database import Database, Row

USUAL_GPUS_PER_HOST = 8
_REFERENCE_GPU_HOURS_A_DAY = 8192 * 24


@dataclass(frozen=True, slots=True)
class Cause:
    blame: str
    kind: str  # "" in a sum by blame
    count: int
    share: float


@dataclass(frozen=True, slots=True)
class Rate:
    count: int
    gpu_hours: float
    gpu_hours_between: float | None  # None with no count or no exposure
    low: float | None  # its exact 95% interval
    high: float | None  # None is no upper bound
    per_day_per_8192_gpus: float | None
    blames: list[Cause]
    causes: list[Cause]


@dataclass(frozen=True, slots=True)
class Durations:
    """Of those that have ended; `unfinished` counts the others."""

    count: int
    unfinished: int
    median_hours: float | None
    mean_hours: float | None
    p90_hours: float | None


@dataclass(frozen=True, slots=True)
class Reliability:
    cluster: str
    since: float | None
    until: float | None
    interruptions: Rate  # of jobs, by allocated GPU-hour
    target_gpu_hours: float
    verdict: str  # "meets the target", "misses the target" or "too little data"
    faults: Rate  # of parts, diagnosed or imported, by installed GPU-hour
    hosts: int
    hosts_with_faults: int
    repair: Durations  # of imported faults
    resolution: Durations  # of diagnosed faults: how long they harmed jobs
    offenders: list[Offender]  # the parts with more than one fault, worst first
    cohorts: list[Cohort]
    notes: list[str]


def reliability(
    database: Database, cluster: str, since: float | None, until: float | None, target: float
) -> Reliability:
    ledger = ledger_rows(database, cluster, since, until, "week")
    interruptions = _rate(_interruption_causes(ledger), gpu_hours(ledger))
    (fleet,) = database.read("fleet/population", cluster=cluster)
    period = -math.inf if since is None else since, math.inf if until is None else until
    history = read_faults(database, cluster)
    watched = _watched(history, fleet, period)
    faults = [fault for fault in history if period[0] <= fault.start < period[1]]

    named = len({fault.host for fault in history} - {None})
    hosts = max(fleet["imported_hosts"] or fleet["parts"]["host"], named)
    known_size = fleet["parts"]["gpu"] / max(1, fleet["hosts_with_gpus"])
    host_gpus = fleet["imported_gpus_per_host"] or known_size or USUAL_GPUS_PER_HOST
    exposure = hosts * host_gpus * sum(end - start for start, end in watched) / 3600
    setups = [
        row["setup"] | {"gpus": row["setup"]["gpus"] or host_gpus}
        for row in database.read("fleet/setups", cluster=cluster)
    ]
    end = watched[-1][1] if watched else None
    ranked = rank_offenders(faults, fleet["parts"] | {"host": hosts}, end or 0.0)
    return Reliability(
        cluster,
        watched[0][0] if watched else None,
        end,
        interruptions,
        target,
        _verdict(interruptions, target),
        _rate(Counter((fault.blame, fault.kind) for fault in faults), exposure),
        hosts,
        len({fault.host for fault in faults} - {None}),
        _durations([fault for fault in faults if fault.imported]),
        _durations([fault for fault in faults if not fault.imported]),
        [offender for offender in ranked if offender.faults > 1],
        compare_cohorts(setups, faults, watched),
        _notes(fleet, faults, named),
    )


def _interruption_causes(ledger: list[Row]) -> Counter[tuple[str, str]]:
    causes: Counter[tuple[str, str]] = Counter()
    for row in ledger:
        kind = row["kind"] or UNEXPLAINED.kind
        causes[BLAME.get(kind, "unknown"), kind] += round(row["restarts"] + row["replica_drops"])
    return +causes


def _watched(history: list[Fault], fleet: Row, period: Span) -> list[Span]:
    """When a fault would have been recorded: over the imported history, and while diagnosing."""
    times = [t for f in history if f.imported for t in (f.start, f.end) if t is not None]
    spans = [(min(times), max(times))] if times else []
    if fleet["from"] is not None:
        spans.append((fleet["from"], fleet["at"]))
    spans.sort()
    if len(spans) == 2 and spans[1][0] <= spans[0][1]:
        spans = [(spans[0][0], max(spans[0][1], spans[1][1]))]
    clipped = ((max(start, period[0]), min(end, period[1])) for start, end in spans)
    return [(start, end) for start, end in clipped if start < end]


def _rate(causes: Counter[tuple[str, str]], exposure: float) -> Rate:
    count = causes.total()
    blames: Counter[tuple[str, str]] = Counter()
    for (blame, _), each in causes.items():
        blames[blame, ""] += each
    by_blame, by_kind = (
        [Cause(*key, each, each / count) for key, each in tally.most_common()]
        for tally in (blames, causes)
    )
    if not exposure:
        return Rate(count, 0.0, None, None, None, None, by_blame, by_kind)
    fewest, most = poisson_interval(count)
    return Rate(
        count,
        exposure,
        exposure / count if count else None,
        exposure / most,
        exposure / fewest if count else None,
        count / exposure * _REFERENCE_GPU_HOURS_A_DAY,
        by_blame,
        by_kind,
    )


def _verdict(rate: Rate, target: float) -> str:
    if rate.low is not None and rate.low >= target:
        return "meets the target"
    return "misses the target" if rate.high and rate.high < target else "too little data"


def _durations(faults: Sequence[Fault]) -> Durations:
    hours = np.array([(f.end - f.start) / 3600 for f in faults if f.end is not None])
    if not hours.size:
        return Durations(0, len(faults), None, None, None)
    median, p90 = map(float, np.quantile(hours, [0.5, 0.9]))
    return Durations(hours.size, len(faults) - hours.size, median, float(hours.mean()), p90)


def _notes(fleet: Row, faults: list[Fault], named: int) -> list[str]:
    if not any(fault.imported for fault in faults):
        return []
    notes = []
    if not fleet["imported_hosts"] and fleet["parts"]["host"] < named:
        notes.append(
            f"The fleet is taken to be the {named:,} hosts that had a fault, which overstates "
            "the rate. Import again with --hosts."
        )
    if not (fleet["imported_gpus_per_host"] or fleet["hosts_with_gpus"]):
        notes.append(f"A host is taken to have {USUAL_GPUS_PER_HOST} GPUs (--gpus-per-host).")
    if fleet["parts"]["host"]:
        notes.append(
            "Faults from before a host was first seen count against the setup it had then."
        )
    return notes
