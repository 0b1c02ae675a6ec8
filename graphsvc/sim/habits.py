"""What healthy jobs do besides training at one steady pace."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from graphsvc.sim.cluster import Floats
from graphsvc.sim.scenario import HabitName


@dataclass(frozen=True, slots=True)
class Conduct:
    """What a job does in one interval, against its plain training."""

    batch: float = 1.0
    compute: Floats | float = 1.0  # times the usual time in a step, for each rank
    transfer: float = 1.0
    gradients: float = 1.0  # times the usual bytes that a step sends
    intensity: float = 1.0  # times the usual tensor activity and power while computing
    memory: float = 1.0
    # If it takes no steps: the share of the time in which each GPU runs a kernel.
    load: Floats | None = None
    traffic: float = 0.0  # and what it sends meanwhile
    validated: bool = False  # a validation has just ended


TRAINING = Conduct()


class Habit:
    """Plain training. A job and those that follow it on its hosts share one habit."""

    logs_steps: ClassVar[bool] = True

    def __init__(self, ranks: int, rng: np.random.Generator) -> None:
        self.ranks, self.rng = ranks, rng
        self._turn = int(rng.integers(12))
        self._turn_ends: float | None = None
        self._drifts: dict[str, Floats] = {}
        self._draws = rng.random(ranks)

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        return TRAINING

    def _take_turns(self, now: float, *lengths: tuple[float, float]) -> tuple[int, float]:
        """Which of the stretches it is in, each of a length in its range, and the seconds left."""
        if self._turn_ends is None:
            self._turn_ends = now + self.rng.uniform(0, lengths[self._turn % len(lengths)][1])
        while now >= self._turn_ends:
            self._turn += 1
            self._turn_ends += self.rng.uniform(*lengths[self._turn % len(lengths)])
            self._draws = self.rng.random(self.ranks)
        return self._turn % len(lengths), self._turn_ends - now

    def _drift(self, name: str, seconds: float, memory_s: float, size: int = 1) -> Floats:
        """Standard normal values that forget themselves in `memory_s`."""
        fresh, kept = self.rng.standard_normal(size), np.exp(-seconds / memory_s)
        self._drifts[name] = kept * self._drifts.get(name, fresh) + np.sqrt(1 - kept**2) * fresh
        return self._drifts[name]


class Validation(Habit):
    """Forward passes, with no gradients to send and no steps to log."""

    _was_validating = False

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        validating, _ = self._take_turns(now, (400, 1200), (60, 330))
        ended, self._was_validating = self._was_validating and not validating, bool(validating)
        if not validating:
            return Conduct(validated=ended)
        return Conduct(intensity=0.7, load=np.full(self.ranks, 0.97), traffic=0.05)


class GrowingBatch(Habit):
    """A larger batch takes longer to compute, and its gradients no longer to send."""

    SIZES = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0)

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        size = self.SIZES[self._take_turns(now, *[(500, 1500)] * len(self.SIZES))[0]]
        return Conduct(batch=size, compute=size)


class NewPhase(Habit):
    PHASES = (
        TRAINING,
        Conduct(compute=1.8, transfer=1.3, gradients=1.3, memory=1.12),  # a longer context
        Conduct(compute=0.5, transfer=1.2, memory=0.7),  # fine-tuning
        Conduct(
            compute=1.6, transfer=0.1, gradients=0.1, intensity=0.55, memory=0.85
        ),  # most layers frozen
    )

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        return self.PHASES[self._take_turns(now, *[(700, 2000)] * len(self.PHASES))[0]]


class Experts(Habit):
    """The router favours some experts for minutes, and the all-to-all follows it."""

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        favour = 0.025 * self._drift("favour", seconds, 120, self.ranks)
        exchange = 0.15 * float(self._drift("exchange", seconds, 100)[0])
        return Conduct(compute=np.exp(favour), transfer=float(np.exp(exchange)))


class Rollouts(Habit):
    """Reinforcement learning: each GPU generates until its longest answer ends, then all train."""

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        generating, left = self._take_turns(now, (90, 180), (150, 400))
        if not generating:
            return TRAINING
        finished = left < 140 * np.repeat(self._draws[::4], 4)[: self.ranks]
        return Conduct(intensity=0.3, load=np.where(finished, 0.0, 0.92))


class Serving(Habit):
    """Requests come and go, and some replicas always get more of them."""

    logs_steps = False

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        demand = 0.5 * np.exp(0.6 * self._drift("demand", seconds, 900))
        share = (0.8 + 0.4 * self._draws) * np.exp(
            0.1 * self._drift("own", seconds, 200, self.ranks)
        )
        return Conduct(transfer=0.0, intensity=0.6, load=np.clip(demand * share, 0.02, 1))


class Interactive(Habit):
    """Someone runs things on all of the GPUs, then on a few, and thinks in between."""

    logs_steps = False

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        turn, _ = self._take_turns(now, (200, 1200), (100, 1800), (100, 900), (100, 1800))
        if turn == 0:
            return Conduct(load=np.full(self.ranks, 0.99), traffic=1.0)
        return Conduct(transfer=0.0, load=0.95 * (self._draws < 0.3) * (turn == 2))


class LongStartUp(Habit):
    """It loads, compiles in bursts, and spins at a barrier while rank 0 indexes the data."""

    def conduct(self, now: float, seconds: float, age: float) -> Conduct:
        done = age / (400 + 1000 * self._draws[0])
        if done >= 1:
            return TRAINING
        idle = Conduct(intensity=0.0, load=np.full(self.ranks, 0.02), memory=0.1 + done / 2)
        if done < 0.4:
            return idle
        if done < 0.7:
            return replace(
                idle, intensity=0.3, load=np.where(self.rng.random(self.ranks) < 0.4, 0.5, 0.0)
            )
        return replace(idle, load=np.minimum(np.arange(self.ranks), 1.0))


HABITS: dict[HabitName, type[Habit]] = {
    "validation": Validation,
    "growing_batch": GrowingBatch,
    "new_phase": NewPhase,
    "experts": Experts,
    "rollouts": Rollouts,
    "serving": Serving,
    "interactive": Interactive,
    "long_start_up": LongStartUp,
}
