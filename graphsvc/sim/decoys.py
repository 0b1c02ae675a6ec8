"""Things that look bad and harm no job."""

import numpy as np

from graphsvc.sim.cluster import Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.fabric_faults import CableFault
from graphsvc.sim.jobs import Placement
from graphsvc.sim.mechanism import Mechanism


class HarmlessErrors(CableFault):
    """A trickle of errors on a cable that a job uses, too few to hold it up."""

    kind, slows = "link_errors", "nothing"
    scale = 0.01
    lost_share = 0.05  # the link mends the rest

    def candidates(self, place: Placement) -> Ints:
        return place.gpus

    def pick_end(self) -> int:
        uplinks = self.world.network.uplinks_above(self.nic)
        on_uplink = len(uplinks) and self.rng.random() < 0.5
        lower = self.rng.choice(uplinks) if on_uplink else 2 * self.nic
        return int(lower ^ self.rng.integers(2))

    def apply(self, effects: Effects, level: float) -> None:
        self.corrupt(effects, self.scale * self.error_rate * level)


class NoisyCable(HarmlessErrors):
    scale = 0.3


class UnusedErrors(HarmlessErrors):
    """Loud errors on the cable of a host that runs nothing."""

    scale = 10.0

    def _idle_gpus(self) -> Ints:
        busy = np.concatenate([job.place.gpus for job in self.world.scheduler.jobs])
        return np.setdiff1d(np.arange(self.world.cluster.gpus), busy)

    def candidates(self, place: Placement) -> Ints:
        return self._idle_gpus()

    def pick_end(self) -> int:
        return 2 * self.nic + int(self.rng.integers(2))


class FadingOptics(HarmlessErrors):
    """The light fades and the raw bit error rate climbs, while FEC still hides every error."""

    def pick_end(self) -> int:
        return super().pick_end() & ~1  # a switch receives, since only switches export the rate

    def apply(self, effects: Effects, level: float) -> None:
        effects.light_loss[self.end ^ 1] += 4 * level


class WarmGpu(Mechanism):
    kind, slows = "gpu_thermal", "nothing"

    def apply(self, effects: Effects, level: float) -> None:
        effects.least_temperature[self.gpu] = max(effects.least_temperature[self.gpu], 78 * level)


class CorrectedMemoryErrors(Mechanism):
    kind, slows = "gpu_memory", "nothing"

    def apply(self, effects: Effects, level: float) -> None:
        effects.memory_errors[self.gpu] += 0.02 * level


class ApplicationXid(Mechanism):
    kind, slows = "", "nothing"

    def begin(self, now: float) -> None:
        self.world.journal.xid(self.gpu, int(self.rng.choice([13, 31, 43])), now)


class StaleXid(Mechanism):
    """A failure that was mended days ago, and that the gauge still shows."""

    kind, slows = "", "nothing"

    def begin(self, now: float) -> None:
        code = int(self.rng.choice([48, 79, 119]))
        self.world.journal.xid(self.gpu, code, self.world.start_time - 3 * 86_400)
