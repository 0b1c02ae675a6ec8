"""Synchronous training jobs: each step ends when its slowest rank and slowest transfer have."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from graphsvc.sim.cluster import Cluster, Floats, Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.habits import TRAINING, Conduct, Habit
from graphsvc.sim.network import Flows, Network

DATA, COMPUTE, TRANSFER = 0.02, 0.72, 0.26  # shares of a healthy step
STEP_NOISE = 0.0076  # measured on an H100: 1.6 ms in 211.8 ms, uncorrelated
RING_SHARE = 0.7  # the rest of a rank's traffic goes to a partner across the job
CHECKPOINT_PERIOD_S, CHECKPOINT_S = 300.0, 12.0
START_UP_S, FIRST_STEP = 40.0, 8.0
LOG_EVERY = 10
BATCH = 2048
LARGE_JOB = 1024  # from here on, ranks record every third logged step

State: TypeAlias = Literal["RUNNING", "COMPLETED", "FAILED", "NODE_FAIL"]


@dataclass
class Placement:
    """Hosts that one job after another runs on. Rank `r` has the GPU `gpus[r]`."""

    cluster: Cluster
    network: Network
    hosts: Ints
    gpu_speed: Floats  # of the whole cluster: no two GPUs are quite alike

    @cached_property
    def gpus(self) -> Ints:
        return self.cluster.gpus_of(self.hosts)

    @cached_property
    def partners(self) -> list[tuple[Ints, float]]:
        """For each pattern of traffic: the rank that each rank sends to, and its share."""
        ranks, domains = len(self.gpus), len(np.unique(self.cluster.gpu_domain[self.gpus]))
        if domains == 1:
            return []
        width = int(np.bincount(self.cluster.gpu_domain[self.gpus]).max())
        hops = {1: RING_SHARE, domains // 2: 1 - RING_SHARE} if domains > 3 else {1: 1.0}
        return [((np.arange(ranks) + hop * width) % ranks, share) for hop, share in hops.items()]

    @cached_property
    def flows(self) -> Flows:
        nics, none = self.cluster.gpu_nics[self.gpus], np.empty(0, np.int64)
        return Flows(
            np.tile(nics.ravel(), len(self.partners)),
            np.concatenate([none, *(nics[ranks].ravel() for ranks, _ in self.partners)]),
            np.repeat([share for _, share in self.partners], nics.size),
        )

    @cached_property
    def traffic(self) -> tuple[Ints, Floats]:
        """The ends that the job sends over, and its load on each."""
        load = self.network.load(self.flows)
        ends = np.flatnonzero(load)
        return ends, load[ends]


class Pace(NamedTuple):
    """A step without its noise, in shares of the job's nominal step."""

    data: Floats
    compute: Floats
    transfer: float
    long_sequences: float
    collection: float
    checkpoint_delay: float

    @property
    def step(self) -> float:
        slowest = float((self.data + self.compute).max())
        return slowest + self.transfer + self.long_sequences + self.collection

    @property
    def with_checkpoints(self) -> float:
        return self.step + self.checkpoint_delay


def pace_of(place: Placement, effects: Effects, conduct: Conduct = TRAINING) -> Pace:
    gpus = place.gpus
    stretch = max(effects.transfer[gpus].max(), effects.stretch[place.traffic[0]].max(initial=1))
    return Pace(
        DATA + effects.input_wait[gpus],
        COMPUTE * effects.compute[gpus] / place.gpu_speed[gpus] * conduct.compute,
        TRANSFER * float(stretch) * conduct.transfer,
        float(effects.long_sequences[gpus].max()),
        float(effects.collection[gpus].max()),
        float(effects.checkpoint_delay[place.hosts].max()),
    )


class LoggedStep(NamedTuple):
    step: int
    time: float
    mean_s: float  # since the last logged step
    loss: float
    ranks: Floats | None  # rows: step, data, compute and communication time; a column a rank
    batch: int
    samples: int  # so far


class Checkpoint(NamedTuple):
    step: int
    finished: bool


class Validated(NamedTuple):
    step: int
    loss: float


@dataclass
class Progress:
    """What one job did in one interval."""

    job: "Job"
    pace: Pace
    steps: float = 0.0
    checkpoint_s: float = 0.0
    entries: list[LoggedStep | Checkpoint | Validated] = field(default_factory=list)


@dataclass(eq=False)
class Job:
    id: str
    place: Placement
    step_time_s: float
    stages: int
    logs: bool
    step_records: bool
    start: float
    runs_for: float | None
    habit: Habit | None = None
    conduct: Conduct = TRAINING
    step: int = 0
    restarts: int = 0
    state: State = "RUNNING"
    end: float | None = None
    hung_since: float | None = None
    announced: bool = False
    saving: bool = False
    paused_until: float = 0.0
    _first_step: int = 0
    _extra_samples: int = 0  # of batches that were larger than `BATCH`
    _step_done: float = 0.0
    _unlogged_s: float = 0.0
    _unlogged_steps: int = 0

    def __post_init__(self) -> None:
        self.paused_until, self._first_step = self.start + START_UP_S, self.step

    @property
    def checkpoint_every(self) -> int:
        return LOG_EVERY * max(1, round(CHECKPOINT_PERIOD_S / self.step_time_s / LOG_EVERY))

    @property
    def stage_of_rank(self) -> Ints:
        hosts = len(self.place.hosts)
        stage = np.arange(hosts) * self.stages // hosts
        return np.repeat(stage, self.place.cluster.gpus_per_host)

    def stop(self, state: State, time: float) -> None:
        self.state, self.end, self.hung_since, self.saving = state, time, None, False

    def run(self, start: float, end: float, effects: Effects, rng: np.random.Generator) -> Progress:
        if self.habit and self.hung_since is None:
            self.conduct = self.habit.conduct(start, end - start, start - self.start)
        pace = pace_of(self.place, effects, self.conduct)
        progress, now, usual = Progress(self, pace), start, pace.step
        if self.conduct.load is not None:
            return progress
        if self.conduct.validated and self.hung_since is None and self.step >= LOG_EVERY:
            logged = self.step - self.step % LOG_EVERY
            progress.entries.append(Validated(logged, 1.03 * _loss_at(logged)))
        noise = STEP_NOISE * usual + 0.2 * (pace.long_sequences + pace.collection)
        while now < end and self.state == "RUNNING" and self.hung_since is None:
            if now < self.paused_until:
                now = self._sit_out(now, end, progress)
                continue
            took = self.step_time_s * max(usual + noise * rng.standard_normal(), usual / 2)
            took *= FIRST_STEP if self.step == self._first_step else 1
            part = min(1 - self._step_done, (end - now) / took)
            finished = part == 1 - self._step_done
            now = now + part * took if finished else end
            self._step_done = 0.0 if finished else self._step_done + part
            self._unlogged_s += part * took
            progress.steps += part
            if finished:
                self._finish_step(now, took, progress, rng)
        return progress

    def _sit_out(self, now: float, end: float, progress: Progress) -> float:
        until = min(end, self.paused_until)
        if self.saving:
            progress.checkpoint_s += until - now
            if until == self.paused_until:
                self.saving = False
                progress.entries.append(Checkpoint(self.step, finished=True))
        return until

    def _finish_step(
        self, now: float, took: float, progress: Progress, rng: np.random.Generator
    ) -> None:
        self.step += 1
        self._unlogged_steps += 1
        batch = round(BATCH * self.conduct.batch)
        self._extra_samples += batch - BATCH
        if self.step % LOG_EVERY:
            return
        every = LOG_EVERY * (3 if len(self.place.gpus) >= LARGE_JOB else 1)
        recorded = self.step_records and self.step % every == 0
        ranks = _rank_times(progress.pace, took, rng) if recorded else None
        loss = _loss_at(self.step) * rng.normal(1, 0.01)
        mean = self._unlogged_s / self._unlogged_steps
        samples = self.step * BATCH + self._extra_samples
        progress.entries.append(LoggedStep(self.step, now, mean, loss, ranks, batch, samples))
        self._unlogged_s, self._unlogged_steps = 0.0, 0
        if self.step % self.checkpoint_every == 0:
            delay = progress.pace.checkpoint_delay * self.checkpoint_every * self.step_time_s
            self.saving = True
            self.paused_until = now + CHECKPOINT_S * rng.uniform(0.9, 1.1) + delay
            progress.entries.append(Checkpoint(self.step, finished=False))


def _loss_at(step: int) -> float:
    return float(1.9 + 9 * (1 + step / 20) ** -0.5)


def _rank_times(pace: Pace, took: float, rng: np.random.Generator) -> Floats:
    count = len(pace.compute)
    data = pace.data + DATA * rng.normal(0, 0.1, count)
    compute = pace.compute * rng.normal(1, STEP_NOISE, count)
    if pace.long_sequences:
        cost = rng.lognormal(0, 0.5, count)
        compute += pace.long_sequences * (cost - cost.mean()) / (cost.max() - cost.mean())
    if pace.collection:
        compute[rng.integers(count, size=1 + count // 200)] += pace.collection
    step = (data + compute).max() + pace.transfer
    times: Floats = np.stack([np.full(count, step), data, compute, step - data - compute])
    return times * (took / float(step))
