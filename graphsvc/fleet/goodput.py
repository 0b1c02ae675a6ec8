"""Where the allocated GPU-hours went, summed from the ledger."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

from graphsvc.fleet.settings import FleetSettings
from graphsvc.fleet.statistics import poisson_interval
from graphsvc.graph.database import Database, Row
from graphsvc.model.errors import InputError

Category = Literal[
    "productive", "startup", "checkpoint", "slowdown", "hang", "restart", "redone", "unknown"
]
CATEGORIES: tuple[Category, ...] = get_args(Category)
# What a fault can cost. Start-up and checkpoints are the price of running at all.
LOSSES: tuple[Category, ...] = ("slowdown", "hang", "restart", "redone")
HOUR_S = 3600
PERIODS = {"hour": HOUR_S, "day": 24 * HOUR_S, "week": 168 * HOUR_S}
_MONDAY = 4 * 24 * HOUR_S
_FEWEST_RESTARTS = 3

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class Share:
    category: str  # one of `CATEGORIES`
    gpu_hours: float
    share: float
    cost: float


@dataclass(frozen=True, slots=True)
class Split:
    """`parts` has every category, and adds up to `gpu_hours`."""

    gpu_hours: float
    goodput: float | None  # the productive share; None if nothing was seen
    lost_gpu_hours: float  # to slowdowns, hangs, restarts and work redone
    lost_cost: float
    parts: list[Share]


@dataclass(frozen=True, slots=True)
class CheckpointAdvice:
    text: str
    cost_s: float | None = None  # how long one checkpoint holds the job up
    current_interval_s: float | None = None
    interval_s: float | None = None  # None where there is too little data
    low_s: float | None = None
    high_s: float | None = None


@dataclass(frozen=True, slots=True)
class JobGoodput:
    job: str
    gpus: int
    split: Split
    restarts: int
    replica_drops: int
    checkpoint: CheckpointAdvice


@dataclass(frozen=True, slots=True)
class PeriodGoodput:
    since: float
    split: Split


@dataclass(frozen=True, slots=True)
class Loss:
    """What one incident cost or, with no `incident`, what none explains."""

    incident: str | None
    part: str | None
    kind: str | None
    jobs: list[str]
    gpu_hours: float
    cost: float
    parts: list[Share]


@dataclass(frozen=True, slots=True)
class PartLoss:
    part: str
    incidents: int
    gpu_hours: float
    cost: float


@dataclass(frozen=True, slots=True)
class Goodput:
    cluster: str
    since: float | None  # the stretch that the ledger covers; None if it is empty
    until: float | None
    gpu_hour_price: float
    currency: str
    total: Split
    jobs: list[JobGoodput]  # the largest first
    periods: list[PeriodGoodput]
    losses: list[Loss]  # the costliest first
    parts: list[PartLoss]
    notes: list[str]


def ledger_rows(
    database: Database, cluster: str, since: float | None, until: float | None, period: str
) -> list[Row]:
    """Sums by job, incident and period, of every hour that overlaps the times."""
    if period not in PERIODS:
        raise InputError(f"{period!r} is no period; they are {', '.join(PERIODS)}")
    if since is not None and until is not None and not since < until:
        raise InputError("since must be before until")
    return database.read(
        "fleet/ledger_sums",
        cluster=cluster,
        since=-math.inf if since is None else since,
        until=math.inf if until is None else until,
        period=PERIODS[period],
        origin=_MONDAY,
    )


def gpu_hours(rows: Iterable[Row], categories: Iterable[str] = CATEGORIES) -> float:
    return math.fsum(row[category] for row in rows for category in categories)


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def goodput(cluster: str, everything: list[Row], job: str | None, fleet: FleetSettings) -> Goodput:
    """One job has few failures, so even its advice rests on the failure rate of `everything`."""
    rows = [row for row in everything if job in (None, row["job"])]
    price = fleet.gpu_hour_price
    restarts, exposure = _count(everything, "restarts"), gpu_hours(everything)
    jobs = [
        JobGoodput(
            name,
            max(row["gpus"] for row in own),
            _split(own, price),
            _count(own, "restarts"),
            _count(own, "replica_drops"),
            _advise(own, restarts, exposure),
        )
        for name, own in grouped(rows, lambda row: row["job"]).items()
    ]
    periods = grouped(rows, lambda row: row["period"])
    losses = [_loss(own, price) for own in grouped(rows, lambda row: row["incident"]).values()]
    losses = sorted((each for each in losses if each.gpu_hours), key=lambda each: -each.gpu_hours)
    return Goodput(
        cluster,
        min((row["from"] for row in rows), default=None),
        max((row["until"] for row in rows), default=None),
        price,
        fleet.currency,
        _split(rows, price),
        sorted(jobs, key=lambda each: (-each.split.gpu_hours, each.job)),
        [PeriodGoodput(float(start), _split(periods[start], price)) for start in sorted(periods)],
        losses,
        _by_part(losses, price),
        _notes(rows),
    )


def _count(rows: list[Row], counter: str) -> int:
    return round(sum(row[counter] for row in rows))


def _shares(rows: list[Row], categories: tuple[Category, ...], price: float) -> list[Share]:
    hours = {category: gpu_hours(rows, [category]) for category in categories}
    whole = sum(hours.values()) or 1.0
    return [Share(name, each, each / whole, each * price) for name, each in hours.items()]


def _split(rows: list[Row], price: float) -> Split:
    parts, whole, lost = _shares(rows, CATEGORIES, price), gpu_hours(rows), gpu_hours(rows, LOSSES)
    seen = whole > gpu_hours(rows, ["unknown"])
    return Split(whole, parts[0].share if seen else None, lost, lost * price, parts)


def _loss(rows: list[Row], price: float) -> Loss:
    first, lost = rows[0], gpu_hours(rows, LOSSES)
    jobs = sorted({row["job"] for row in rows if gpu_hours([row], LOSSES)})
    cause = first["incident"] or None, first["root"], first["kind"]
    return Loss(*cause, jobs, lost, lost * price, _shares(rows, LOSSES, price))


def _by_part(losses: list[Loss], price: float) -> list[PartLoss]:
    hours = defaultdict(list)
    for loss in losses:
        if loss.part:
            hours[loss.part].append(loss.gpu_hours)
    parts = [
        PartLoss(part, len(each), sum(each), sum(each) * price) for part, each in hours.items()
    ]
    return sorted(parts, key=lambda each: -each.gpu_hours)


def _advise(rows: list[Row], restarts: int, exposure: float) -> CheckpointAdvice:
    """Young's interval, the square root of 2 x a checkpoint's cost x the time between failures."""
    checkpoints, gpus = _count(rows, "checkpoints"), max(row["gpus"] for row in rows)
    if not checkpoints:
        return CheckpointAdvice("too little data: no checkpoint was seen")
    cost = gpu_hours(rows, ["checkpoint"]) * HOUR_S / gpus / checkpoints
    working = gpu_hours(rows, ["productive", "slowdown", "redone"]) * HOUR_S / gpus
    current = working / checkpoints if checkpoints > 1 else None
    if restarts < _FEWEST_RESTARTS:
        text = f"too little data: {restarts} of the {_FEWEST_RESTARTS} restarts that a rate needs"
        return CheckpointAdvice(text, cost, current)
    if cost < 1:
        return CheckpointAdvice(
            "its checkpoints cause no pause that can be measured", cost, current
        )
    fewest, most = poisson_interval(restarts)
    best, low, high = (
        math.sqrt(2 * cost * exposure * HOUR_S / gpus / count) for count in (restarts, most, fewest)
    )
    text = f"checkpoint every {best / 60:.0f} min ({low / 60:.0f} to {high / 60:.0f})"
    if current:
        text += f"; now every {current / 60:.0f} min"
    return CheckpointAdvice(text, cost, current, best, low, high)


def _notes(rows: list[Row]) -> list[str]:
    whole = gpu_hours(rows)
    if not whole:
        return ["No job with GPUs and a clock ran in this period."]
    notes = []
    if (unknown := gpu_hours(rows, ["unknown"]) / whole) >= 0.05:
        notes.append(
            f"{unknown:.0%} is unknown, so true goodput may be that much higher. "
            "Step records and checkpoint log lines close the gap."
        )
    if (inferred := gpu_hours(rows, ["inferred"]) / whole) >= 0.01:
        notes.append(
            f"{inferred:.0%} counts as productive on GPU activity alone, "
            "which shows neither short checkpoints nor work redone."
        )
    return notes
