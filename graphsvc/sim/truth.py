"""What really happened, worked out by running the physics with each fault alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphsvc.faults.catalogue import BLAME
from graphsvc.sim.alerts import Alert
from graphsvc.sim.cluster import Flags, Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.fatal_faults import Hang
from graphsvc.sim.jobs import CHECKPOINT_PERIOD_S, Job, pace_of
from graphsvc.sim.mechanism import Mechanism, World
from graphsvc.sim.scenario import Scenario

HARM = 1.049  # 5% slower, less rounding
MASKED = 1.02


@dataclass(frozen=True, slots=True)
class Cause:
    fault: str
    kind: str
    blame: str
    roots: list[str]
    jobs: list[str]
    since: float  # the onset, in epoch seconds
    until: float | None
    slowdown: float | None  # of the worst-hit job, by this fault alone; None if it stopped the job
    unsolvable: str  # why the files cannot show it, or ""


@dataclass(frozen=True, slots=True)
class Truth:
    fabric: str
    gpus: int
    causes: list[Cause]
    decoys: list[str]  # parts that look bad and harm no job
    caused_alerts: list[str]  # fingerprints
    unrelated_alerts: list[str]

    @property
    def solvable(self) -> bool:
        return not any(cause.unsolvable for cause in self.causes)

    def to_answer(self) -> dict[str, Any]:
        return {
            "fabric": self.fabric,
            "gpus": self.gpus,
            "solvable": self.solvable,
            "faults": [{key: getattr(c, key) for key in Cause.__slots__} for c in self.causes],
            "decoys": self.decoys,
            "alerts": {"caused": len(self.caused_alerts), "unrelated": self.unrelated_alerts},
        }


def establish(
    scenario: Scenario,
    world: World,
    planted: list[Mechanism],
    dark_hosts: Ints,
    alerts: Sequence[Alert],
    elapsed: float,
) -> Truth:
    causes, decoys, caused = [], [], set()
    last = elapsed - scenario.interval / 2
    for each in planted:
        alone = _effects(world, [each], last)
        slowed = _slowdowns(world, alone, Effects(world.cluster))
        harmed = {job: s for job, s in slowed.items() if s >= HARM and job.end is None}
        if not harmed and not each.stopped:
            decoys.append(each.roots()[0])
            continue
        fault, jobs = each.fault, list(harmed) or [each.job]
        since = world.start_time + fault.onset
        why = _why_unsolvable(scenario, each, jobs, dark_hosts, elapsed)
        if harmed and not why:
            others = _effects(world, [other for other in planted if other is not each], last)
            added = _slowdowns(world, _effects(world, planted, last), others)
            why = "another fault hides it" if max(added[job] for job in jobs) < MASKED else ""
        causes.append(
            Cause(
                fault.name,
                each.kind,
                BLAME[each.kind],
                each.roots(),
                sorted(each.stopped or {job.id for job in jobs}),
                since,
                None if fault.end is None or fault.end > elapsed else world.start_time + fault.end,
                round(max(harmed.values()), 3) if harmed else None,
                why,
            )
        )
        reach = _reach(world, each, alone, [job for job, s in slowed.items() if s > 1] or jobs)
        caused |= {
            alert.fingerprint
            for alert in alerts
            if alert.cause and alert.start >= since and reach[alert.cause][alert.index]
        }
    unrelated = {alert.fingerprint for alert in alerts} - caused
    cluster = world.cluster
    return Truth(cluster.fabric, cluster.gpus, causes, decoys, sorted(caused), sorted(unrelated))


def _effects(world: World, planted: list[Mechanism], elapsed: float) -> Effects:
    """A fault that is over counts with the strength that it had at its end."""
    effects = Effects(world.cluster)
    for each in planted:
        end = each.fault.end
        at = elapsed if end is None else min(elapsed, end - 1e-3)
        if at > 0 and (level := each.fault.level(at)):
            each.apply(effects, level)
    return effects


def _slowdowns(world: World, effects: Effects, without: Effects) -> dict[Job, float]:
    return {
        job: pace_of(job.place, effects, job.conduct).with_checkpoints
        / pace_of(job.place, without, job.conduct).with_checkpoints
        for job in world.scheduler.jobs
    }


def _reach(world: World, each: Mechanism, alone: Effects, jobs: list[Job]) -> dict[str, Flags]:
    """For each cause of an alert, the parts on which this fault is that cause."""
    healthy = vars(Effects(world.cluster))
    reach = {name: values != healthy[name] for name, values in vars(alone).items()}
    reach["pausing"] = reach["blocked"][np.arange(world.cluster.ends) ^ 1]
    reach["pace"] = np.zeros(world.cluster.gpus, np.bool_)
    reach["traffic"] = np.zeros(world.cluster.ends, np.bool_)
    for job in jobs:
        reach["pace"][job.place.gpus] = reach["traffic"][job.place.traffic[0]] = True
    hardware_xid = ~np.isin(world.journal.last_xid, (13, 31, 43))
    reach["xid"] = reach["pace"] & hardware_xid & each.fatal
    return reach


def _why_unsolvable(
    scenario: Scenario, each: Mechanism, jobs: list[Job], dark_hosts: Ints, elapsed: float
) -> str:
    fault = each.fault
    lacks = {
        "telemetry": (each.host in dark_hosts, "its host has no telemetry"),
        "extra_counters": (scenario.series == "default", "its counter is not exported"),
        "logs": (not any(job.logs for job in jobs), "the job has no logs"),
        "step_records": (not any(job.step_records for job in jobs), "the job has no step records"),
        "history": (fault.onset < 120, "the data does not show the job's earlier pace"),
    }
    for need in each.needs:
        if lacks[need][0]:
            return lacks[need][1]
    load = each.job.conduct.load
    if load is not None and not each.fatal and (each.slows != "compute" or load[each.rank] < 0.2):
        return "the job is not using that part just now"
    if fault.error_counter != "working" and not fault.back_pressure:
        return "its error counter is blind, and nothing queues behind it"
    if not fault.back_pressure and scenario.series == "default":
        return "nothing queues behind it, and retransmissions are not exported"
    if isinstance(each, Hang) and not each.reported:
        return "no watchdog has timed out yet"
    if each.slows == "checkpoints" and elapsed - fault.onset < CHECKPOINT_PERIOD_S * (
        1.1 + fault.severity
    ):
        return "no checkpoint may have ended since the onset"
    return ""
