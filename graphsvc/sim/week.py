"""Days of training with known losses: what its jobs would report, and where their time went.

It is coarser than `Simulation`: there are step records, events and a scheduler, but no metrics.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from graphsvc.model.records import (
    Allocation,
    EventKind,
    EventRecord,
    GpuRecord,
    JobRecord,
    PartRef,
    Records,
    StepTable,
)

MONDAY = 1_790_553_600.0
HOST_GPUS = 4  # each host holds one data-parallel replica
TROUBLES = ("slowdown", "hang", "replica_drop", "crash", "blackout", "crash_in_place")


@dataclass
class Training:
    """One job. `seconds` is the truth: GPU-seconds by what they were spent on."""

    job: str
    hosts: int
    step_s: float
    checkpoint_steps: int
    hours: float
    hours_between_troubles: float
    rng: np.random.Generator
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    troubles: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.gpus = self.hosts * HOST_GPUS
        self.attempts: list[JobRecord] = []
        self.events: list[EventRecord] = []
        self._logged: list[tuple[float, int, float, int, float]] = []
        self._now, self._end = MONDAY + self.rng.uniform(30, 600), MONDAY + self.hours * 3600
        self._step = self._saved = self._furthest = 0
        self._working = self.gpus
        self._allocate()
        self._spend("startup", self.rng.uniform(240, 720))
        self._train(1200)
        while self._now < self._end - 2 * 3600:
            for trouble in self.rng.permutation(TROUBLES):
                if self._now < self._end - 2 * 3600:
                    self.troubles[trouble] += 1
                    getattr(self, f"_{trouble}")()
                    self._train(600 + self.rng.exponential(self.hours_between_troubles * 3600))
        self._train(self._end - self._now)
        self.attempts[-1] = replace(self.attempts[-1], status="completed", end=self._now + 1)
        self._log = np.array(self._logged)

    def steps_between(self, since: float, until: float) -> StepTable:
        log = self._log[slice(*np.searchsorted(self._log[:, 0], [since, until], "right"))]
        working = log[:, 3].astype(np.int64)
        time, step, seconds, _, delay = np.repeat(log, working, axis=0).T
        rank = np.arange(len(time)) - np.repeat(np.cumsum(working) - working, working)
        compute = 0.8 * (seconds - delay) + np.where(rank == 1, delay, 0)
        rows = {"step": step.astype(np.int64), "rank": rank, "time": time, "step_time_s": seconds}
        rows |= {"compute_time_s": compute, "comm_time_s": seconds - compute}
        return StepTable(self.job, pd.DataFrame(rows))

    def host(self, number: int) -> str:
        return f"{self.job}-{number}"

    def _allocate(self) -> None:
        gpus = tuple(range(HOST_GPUS))
        hosts = tuple(Allocation(self.host(number), gpus) for number in range(self.hosts))
        restarts = len(self.attempts)
        self.attempts.append(
            JobRecord(self.job, "running", self._now, None, hosts, "slurm", restarts)
        )

    def _spend(self, category: str, seconds: float) -> None:
        self.seconds[category] += seconds * self._working
        self.seconds["restart"] += seconds * (self.gpus - self._working)
        self._now += seconds

    def _say(self, kind: EventKind, part: PartRef | None = None, code: int | None = None) -> None:
        part = part or PartRef("job", self.job)
        self.events.append(EventRecord(kind, part, self._now, code, self._step))

    def _train(self, seconds: float, slowdown: float = 1.0, *, heard: bool = True) -> None:
        until = min(self._now + seconds, self._end)
        while self._now < until:
            useful = self.step_s * self.rng.normal(1, 0.01)
            delay = useful * (slowdown - 1)
            self._step += 1
            use = "productive" if self._step > self._furthest else "redone"
            self._furthest = max(self._furthest, self._step)
            self._spend(use if heard else "unknown", useful)
            self._spend("slowdown", delay)
            if heard:
                self._logged.append((self._now, self._step, useful + delay, self._working, delay))
            if self._step % self.checkpoint_steps == 0:
                self._checkpoint(heard=heard)

    def _checkpoint(self, *, heard: bool) -> None:
        said = len(self.events)
        self._say("checkpoint_start")
        self._spend("checkpoint" if heard else "unknown", self.rng.uniform(50, 90))
        self._say("checkpoint_end")
        self._saved = self._step
        if not heard:
            del self.events[said:]

    def _lose_a_gpu(self) -> None:
        self._say("xid", PartRef("gpu", self.host(self.hosts - 1), "2"), 79)

    def _resume(self) -> None:
        self._step = self._saved
        self._spend("restart", self.rng.uniform(240, 1200))

    def _requeue(self) -> None:
        self._spend("restart", self.rng.uniform(10, 60))
        self.attempts[-1] = replace(self.attempts[-1], status="node_fail", end=self._now)
        self._now += self.rng.uniform(60, 900)
        self._allocate()
        self._resume()

    def _slowdown(self) -> None:
        self._train(self.rng.uniform(1200, 5400), self.rng.uniform(1.1, 2.0))

    def _blackout(self) -> None:
        self._train(self.rng.uniform(600, 3000), heard=False)

    def _hang(self) -> None:
        self._spend("hang", self.rng.choice([600.0, 1800.0, 3000.0]))
        if self.rng.random() < 0.7:
            self._say("watchdog_timeout", PartRef("rank", self.job, "0"))
        self._requeue()

    def _crash(self) -> None:
        self._lose_a_gpu()
        self._requeue()

    def _crash_in_place(self) -> None:
        self._spend("restart", self.rng.uniform(1, 5))
        self._say("rank_error", PartRef("rank", self.job, "3"))
        self._resume()

    def _replica_drop(self) -> None:
        self._lose_a_gpu()
        self._spend("restart", self.rng.uniform(30, 80))
        self._working -= HOST_GPUS
        self._train(self.rng.uniform(1200, 5400))
        self._spend("restart", self.rng.uniform(20, 60))
        self._working += HOST_GPUS


class Week:
    def __init__(self, seed: int, hours: float = 168, hours_between_troubles: float = 4) -> None:
        rng = np.random.default_rng(seed)
        self.end = MONDAY + hours * 3600 + 300
        self.jobs = [
            Training("large", 6, 12.0, 200, hours, hours_between_troubles, rng),
            Training("small", 3, 7.0, 400, hours, hours_between_troubles, rng),
        ]
        self._gpus = [
            GpuRecord(job.host(number), index)
            for job in self.jobs
            for number in range(job.hosts)
            for index in range(HOST_GPUS)
        ]

    def records(self, since: float, now: float) -> Records:
        """What was logged since a time, and how the scheduler lists the jobs now."""
        records = Records(gpus=self._gpus)
        for job in self.jobs:
            records.jobs += [
                each if (each.end or 0) <= now else replace(each, status="running", end=None)
                for each in job.attempts
                if (each.start or 0) <= now and (each.end or 0) > since - 3600
            ]
            records.events += [each for each in job.events if since < (each.time or 0) <= now]
            steps = job.steps_between(since, now)
            records.steps += [steps] if len(steps.rows) else []
        return records
