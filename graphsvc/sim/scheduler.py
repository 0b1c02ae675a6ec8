"""Places the jobs, and ends, replaces and requeues them."""

from dataclasses import replace
from math import ceil

import numpy as np

from graphsvc.model.errors import InputError
from graphsvc.sim.cluster import DOMAIN_HOSTS, SLICE_HOSTS, Cluster, Ints
from graphsvc.sim.habits import HABITS
from graphsvc.sim.jobs import Job, Placement
from graphsvc.sim.network import Network
from graphsvc.sim.scenario import JobSpec

IDLE_BETWEEN_JOBS_S = 120.0
LISTED_AFTER_END_S = 1800.0


def draw_jobs(cluster: Cluster, rng: np.random.Generator) -> list[JobSpec]:
    """A few long jobs, the largest first; then short ones where there is room, and idle hosts."""
    unit, units = cluster.gpus_per_host, len(cluster.hosts)
    if cluster.fabric == "nvl72":
        unit, units = unit * SLICE_HOSTS, units // DOMAIN_HOSTS
    sizes = [min(units, max(2, int(units * 0.45))), int(units * 0.22), int(units * 0.13)]
    first_id = int(rng.integers(2000, 90_000))
    specs = [
        JobSpec(
            str(first_id + 3 * n),
            size * unit,
            round(rng.uniform(0.9, 2.6), 2),
            stages=int(rng.choice([1, 4])) if size % 4 == 0 and size >= 8 else 1,
            started=-rng.uniform(3600, 40_000),
        )
        for n, size in enumerate(size for size in sizes if size)
    ]
    spare = units - sum(sizes) - (cluster.fabric != "nvl72")
    for n in range(min(3, spare)):
        runs_for = rng.uniform(1500, 6000)
        short = JobSpec(str(first_id + 20 + n), unit * max(1, spare // 6), 0.8 + 0.3 * n)
        started = -rng.uniform(0.1, 0.9) * runs_for
        specs.append(replace(short, step_records=False, started=started, runs_for=runs_for))
    return specs


class Scheduler:
    def __init__(
        self,
        cluster: Cluster,
        network: Network,
        specs: list[JobSpec],
        start_time: float,
        rng: np.random.Generator,
    ) -> None:
        speed = rng.normal(1, 0.003, cluster.gpus)
        self.jobs: list[Job] = []  # the latest on each placement
        self._ended: list[Job] = []
        for spec, hosts in zip(specs, _allocate(cluster, specs), strict=True):
            place = Placement(cluster, network, hosts, speed)
            start, logs = start_time + spec.started, spec.logs
            job = Job(
                spec.id,
                place,
                spec.step_time_s,
                spec.stages,
                logs,
                spec.step_records and logs,
                start,
                spec.runs_for,
            )
            job.step = max(0, int(-spec.started / spec.step_time_s))
            self.jobs.append(job)
        self._last_id = max((int(spec.id) for spec in specs if spec.id.isdigit()), default=0)

    def give_habits(self, specs: list[JobSpec], rng: np.random.Generator) -> None:
        for spec, job in zip(specs, self.jobs, strict=True):
            if spec.habit:
                job.habit = HABITS[spec.habit](len(job.place.gpus), rng)
                job.step_records &= job.habit.logs_steps

    def listed(self, now: float) -> list[Job]:
        return [job for job in self._ended + self.jobs if job.start <= now]

    def on(self, place: Placement) -> Job:
        return next(job for job in self.jobs if job.place is place)

    def update(self, now: float, held: list[Placement]) -> None:
        """Nothing starts on a placement in `held`, whose fault would end it again."""
        self._ended = [job for job in self._ended if now - (job.end or 0) < LISTED_AFTER_END_S]
        for index, job in enumerate(self.jobs):
            if job.end is None:
                if job.runs_for and job.hung_since is None and now >= job.start + job.runs_for:
                    job.stop("COMPLETED", now)
            elif now >= job.end + IDLE_BETWEEN_JOBS_S and all(job.place is not p for p in held):
                self.jobs[index] = self._successor(job, now)

    def requeue(self, job: Job, now: float) -> None:
        job.stop("FAILED", now)
        self.jobs[self.jobs.index(job)] = self._successor(job, now)

    def _successor(self, job: Job, now: float) -> Job:
        fresh = replace(job, start=now, state="RUNNING", end=None, announced=False)
        if job.state != "COMPLETED":
            saved = job.step - job.step % job.checkpoint_every
            return replace(fresh, step=saved, restarts=job.restarts + 1)
        self._ended.append(job)
        self._last_id += 1
        return replace(fresh, id=str(self._last_id), step=0, restarts=0, _extra_samples=0)


def _allocate(cluster: Cluster, specs: list[JobSpec]) -> list[Ints]:
    free, nvl72 = np.arange(len(cluster.hosts)), cluster.fabric == "nvl72"
    if nvl72:
        free = free[free % DOMAIN_HOSTS < SLICE_HOSTS]
    allocations = []
    for spec in specs:
        count = ceil(spec.gpus / cluster.gpus_per_host)
        if nvl72 and count >= SLICE_HOSTS:
            free = free[len(free) % SLICE_HOSTS :]
        if not 0 < count <= len(free):
            raise InputError(f"job {spec.id} needs {count} hosts, and {len(free)} are free")
        allocations.append(free[:count])
        free = free[count:]
    return allocations
