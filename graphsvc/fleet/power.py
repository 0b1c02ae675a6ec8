"""Draw against budgets, from what the newest diagnosis measured."""

import json
from dataclasses import dataclass

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.fleet.settings import FleetSettings
from graphsvc.graph.database import Database, Row
from graphsvc.model import names


@dataclass(frozen=True, slots=True)
class Draw:
    """Over the window of the newest diagnosis. What is not measured is left out, not guessed."""

    part: str  # a job, rack or building; `cluster` for the whole
    kw: float | None  # now; None if its meters have fallen silent
    mean_kw: float
    peak_kw: float
    swing_kw: float  # from the lowest sample to the highest
    ramp_kw: float  # the largest change from one sample to the next
    synchrony: float | None  # 1 if its meters rise and fall as one, near 0 if they cancel out
    basis: str  # "hosts" where every meter is a host's own, else "GPUs"
    coverage: float  # the share of its hosts, or of a job's GPUs, that report
    budget_kw: float | None
    status: str  # "over" at its peak, "within", "unknown" (partly measured) or "no budget"


@dataclass(frozen=True, slots=True)
class PowerCap:
    """A cap on many GPUs at once, which the diagnosis holds to be deliberate."""

    incident: str
    since: float | None
    jobs: list[str]
    summary: str
    gpu_hours_lost: float


@dataclass(frozen=True, slots=True)
class PowerLimit:
    watts: float
    gpus: int


@dataclass(frozen=True, slots=True)
class Power:
    cluster: str
    at: float | None
    sample_interval_s: float | None
    total: Draw | None
    buildings: list[Draw]  # each list has those over budget first, then the highest peak
    racks: list[Draw]
    jobs: list[Draw]
    caps: list[PowerCap]
    limits: list[PowerLimit]  # the commonest first
    notes: list[str]


def power(database: Database, cluster: str, fleet: FleetSettings) -> Power:
    caps = CATALOGUE.kinds(lambda fault: "power" in fault.topics and "fleet" in fault.sits_on)
    (row,) = database.read("fleet/power", cluster=cluster, kinds=caps)
    stored = json.loads(row["reading"] or "{}")
    draws = [_against_budget(each, fleet) for each in stored.get("draws", ())]
    draws.sort(key=lambda draw: (draw.status != "over", -draw.peak_kw, draw.part))
    whole, buildings, racks, jobs = (
        [draw for draw in draws if names.kind_of(draw.part) == kind]
        for kind in ("cluster", "building", "rack", "job")
    )
    step = stored["step"] if draws else None
    return Power(
        cluster,
        stored.get("at") or None,
        step,
        whole[0] if whole else None,
        buildings,
        racks,
        jobs,
        [PowerCap(**cap) for cap in row["caps"]],
        [PowerLimit(*limit) for limit in stored.get("limits", ())],
        _notes(draws, step, fleet),
    )


def _against_budget(measured: Row, fleet: FleetSettings) -> Draw:
    budget = fleet.budget_kw(measured["part"])
    whole = measured["basis"] == "hosts" or names.kind_of(measured["part"]) == "job"
    if budget is None:
        status = "no budget"
    elif measured["peak_kw"] > budget:
        status = "over"
    else:
        status = "within" if whole and measured["coverage"] == 1 else "unknown"
    return Draw(**measured, budget_kw=budget, status=status)


def _notes(draws: list[Draw], step: float | None, fleet: FleetSettings) -> list[str]:
    if step is None:
        return ["No GPU or host reports its power."]
    notes = [
        f"Samples are {step:g} s apart, so swings within a training step are larger than shown."
    ]
    if any(draw.basis == "GPUs" and draw.part == "cluster" for draw in draws):
        notes.append("Where hosts report no power, only their GPUs count: true draw is higher.")
    unmatched = {name for name in fleet.power_budget_kw if "/" in name} - {d.part for d in draws}
    if unmatched:
        notes.append(f"Nothing is measured for the budget of {', '.join(sorted(unmatched))}.")
    return notes
