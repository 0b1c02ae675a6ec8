"""Ready-made scenarios: the demo, the reference cluster, and incidents drawn by seed."""

from dataclasses import replace
from math import ceil

import numpy as np

from graphsvc.sim.catalogue import FAULTS, variant_of
from graphsvc.sim.fabric_faults import CableFault, LossyCable
from graphsvc.sim.fat_tree import build_fat_tree
from graphsvc.sim.habits import HABITS
from graphsvc.sim.scenario import FABRICS, Conditions, Fabric, Fault, HabitName, JobSpec, Scenario
from graphsvc.sim.scheduler import draw_jobs
from graphsvc.sim.simulation import Simulation

REFERENCE_GPUS = 523 * 72
_SECOND_FAULTS = {
    "compute": ("host_link_errors", "pcie", "host_link_speed", "pause_storm"),
    "transfer": ("gpu_thermal", "gpu_clock", "host_input_stall", "gpu_contention"),
}
_ALONE = ("unexplained", "config", "power_cap")  # a second fault would leave their truth unclear


def demo_scenario(gpus: int = 1024, onset: float = 900.0, end: float | None = None) -> Scenario:
    """One lossy uplink takes job 4096 from 1.2 s to 2.4 s a step; the other jobs stay healthy."""
    hosts = ceil(gpus / 8)
    group = min(32, max(1, hosts // 4))
    large = hosts * 3 // 4 // group * group
    rest = hosts - large
    sizes = {"4096": large, "4101": max(1, rest // 2), "4107": rest // 4}
    jobs = [
        JobSpec(job, 8 * size, step)
        for (job, size), step in zip(sizes.items(), (1.2, 1.9, 0.9), strict=True)
        if size
    ]
    fault = Fault("uplink_errors", severity=1.0, onset=onset, end=end, job="4096")
    noise = [Fault("noisy_cable", onset=-86_400, job=job) for job in ("4101", "4096")]
    return Scenario(gpus, "roce", 1, [fault, *noise], jobs, Conditions(unrelated_alerts=4))


def reference_scenario(gpus: int = REFERENCE_GPUS, seed: int = 0) -> Scenario:
    """NVL72 racks with every series, one job on 98% of them, and small jobs on the rest."""
    racks = ceil(gpus / 72)
    large = max(1, racks * 512 // 523)
    small = [JobSpec(str(5001 + n), 64, 1.0 + 0.2 * n) for n in range(min(8, racks - large))]
    return Scenario(
        gpus, "nvl72", seed, jobs=[JobSpec("5000", 64 * large, 2.0), *small], series="full"
    )


def random_scenario(
    fault: str | None,
    gpus: int = 512,
    seed: int = 0,
    fabric: Fabric | None = None,
    *,
    solvable: bool = True,
) -> Scenario:
    """An incident of a kind or variant, or a healthy cluster, among decoys and flaws.

    Unless it must be `solvable`, a lossy cable may leave no sign but its errors.
    """
    rng = np.random.default_rng([seed, *(fault or "").encode()])
    variants = [name for name, kind in FAULTS.items() if kind == fault] or [fault or ""]
    name = fault if fault in FAULTS else str(rng.choice(variants))
    fabrics = FABRICS if gpus >= 144 else FABRICS[:2]  # one NVL72 domain sends nothing outside
    site = _draw_site(gpus, fabric or fabrics[rng.integers(len(fabrics))], seed, rng)
    faults = _draw_faults(name, site, rng) if name else []
    needs = {need for each in faults for need in variant_of(each.name).needs}
    resent_only = solvable and not all(each.back_pressure for each in faults)
    if ("extra_counters" in needs or resent_only) and site.series == "default":
        site = replace(site, series="usual")
    jobs = list(site.jobs)
    if not needs & {"logs", "step_records"} and rng.random() < 0.3:
        index, without_logs = rng.integers(len(jobs)), bool(rng.random() < 0.5)
        jobs[index] = replace(jobs[index], logs=not without_logs, step_records=False)
    if site.fabric == "roce" and rng.random() < 0.2:
        site = replace(site, series="full")
        faults.append(Fault("fading_optics", onset=300, ramp=1500))
    scenario = replace(site, jobs=jobs, faults=faults + _draw_decoys(rng))
    if Simulation(scenario).strikes_dark_host():
        return replace(scenario, conditions=replace(site.conditions, hosts_without_telemetry=0))
    return scenario


def lively_scenario(
    fault: str | None, gpus: int = 512, seed: int = 0, habit: HabitName | None = None
) -> Scenario:
    """A `random_scenario` whose jobs all have that habit, or each one that is drawn for it."""
    scenario, rng = random_scenario(fault, gpus, seed), np.random.default_rng([seed, 1])
    needs = {need for each in scenario.faults for need in variant_of(each.name).needs}
    jobs, habits = [], list(HABITS)
    for job in scenario.jobs:
        own = habit or habits[rng.integers(len(habits))]
        logs = bool(needs & {"logs", "step_records"}) or rng.random() < 0.6
        started = rng.uniform(-300, 1500) if own == "long_start_up" and not fault else job.started
        jobs.append(replace(job, habit=own, logs=job.logs and logs, started=started))
    return replace(scenario, jobs=jobs)


def _draw_site(gpus: int, fabric: Fabric, seed: int, rng: np.random.Generator) -> Scenario:
    resets, blanks, gaps, dark = (rng.integers(1, 4, 4) * (rng.random(4) < 0.4)).tolist()
    site = Scenario(
        gpus,
        fabric,
        seed,
        conditions=Conditions(resets, blanks, gaps, min(dark, gpus // 128), 6),
        series="default" if rng.random() < 0.3 else "usual",
        tiers=3 if gpus >= 256 and rng.random() < 0.2 else None,
        rail_optimised=bool(rng.random() < 0.8),
        racks_per_domain=2 if rng.random() < 0.2 else 1,
    )
    return replace(site, jobs=draw_jobs(build_fat_tree(site), rng))


def _draw_faults(name: str, site: Scenario, rng: np.random.Generator) -> list[Fault]:
    variant = variant_of(name)
    slight = rng.random() < 0.15 and variant.slows != "checkpoints"
    severity = rng.uniform(0.06, 0.08) if slight else np.exp(rng.uniform(np.log(0.15), 0))
    first = Fault(name, round(float(severity), 3), onset=30.0 * int(rng.integers(20, 35)))
    if variant.fatal:
        return [first]
    timing = rng.random()
    if timing < 0.15 and variant.slows != "checkpoints":
        first = replace(first, ramp=30.0 * int(rng.integers(8, 17)))
    elif timing < 0.3 and "history" not in variant.needs:
        first = replace(first, onset=-3600.0)
    if issubclass(variant, LossyCable):
        flaw = rng.random()
        if flaw < 0.2:
            first = replace(first, error_counter="saturated" if flaw < 0.1 else "missing")
        elif flaw < 0.5:
            first = replace(first, back_pressure=False)
    if (
        slight
        or variant.kind in _ALONE
        or variant.slows not in _SECOND_FAULTS
        or rng.random() > 0.15
    ):
        return [first]
    other = str(rng.choice(_SECOND_FAULTS[variant.slows]))
    if site.fabric == "nvl72" and site.gpus <= 72 and issubclass(variant_of(other), CableFault):
        return [first]
    onset = max(first.onset, 600) + 30.0 * int(rng.integers(4, 12))
    return [first, Fault(other, round(rng.uniform(0.25, 0.6), 3), onset)]


def _draw_decoys(rng: np.random.Generator) -> list[Fault]:
    always = -86_400.0
    decoys = [Fault(name, onset=always) for name in ("noisy_cable", "warm_gpu", "stale_xid")]
    decoys += [
        Fault(name, onset=30.0 * int(rng.integers(5, 55)))
        for name in ("harmless_errors", "unused_errors", "application_xid")
    ]
    return [decoy for decoy in decoys if rng.random() < 0.7]
