"""Faults of cables, NICs and switches. `end` sends into the fault; `end ^ 1` counts the errors."""

from functools import cached_property
from math import log2

import numpy as np

from graphsvc.model import names
from graphsvc.sim.cluster import NIC, Floats, Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.jobs import Placement
from graphsvc.sim.mechanism import Mechanism


class CableFault(Mechanism):
    slows, needs = "transfer", ("history",)
    uplink = False
    lost_share = 1.0  # of its errors, those that cost a packet

    def candidates(self, place: Placement) -> Ints:
        used, cluster = place.traffic[0], self.world.cluster
        if not self.uplink:
            return place.gpus if len(used) else place.gpus[:0]
        rising = used[(cluster.end_tier[used] == 1) & (cluster.end_tier[used ^ 1] == 2)]
        leaves = cluster.end_switch[2 * cluster.gpu_nics[place.gpus, 0] + 1]
        return place.gpus[np.isin(leaves, cluster.end_switch[rising])]

    def settle(self) -> None:
        self.end = self.pick_end()
        self.error_rate = float(self.rng.lognormal(1.0, 0.8))

    def pick_end(self) -> int:
        lower = self.world.network.uplinks_above(self.nic) if self.uplink else [2 * self.nic]
        both = np.concatenate([lower, np.bitwise_xor(lower, 1)])
        return int(self.rng.choice(np.intersect1d(both, self.place.traffic[0])))

    @property
    def both_ends(self) -> list[int]:
        return [self.end, self.end ^ 1]

    @cached_property
    def behind(self) -> Floats:
        return self.pressure_behind(self.end)

    def pressure_behind(self, *ends: int) -> Floats:
        held = np.zeros(self.cluster.ends)
        for job in self.world.scheduler.jobs:
            for end in np.intersect1d(ends, job.place.traffic[0]).tolist():
                held = np.maximum(held, self.world.network.behind(end, job.place.flows))
        return held

    @cached_property
    def senders(self) -> Floats:
        """Each NIC's share of the traffic that enters the fault."""
        sent = np.zeros(self.cluster.ends)
        for job in self.world.scheduler.jobs:
            if self.end in job.place.traffic[0]:
                sent += self.world.network.senders(self.end, job.place.flows)
        return sent / (float(sent.sum()) or 1.0)

    def corrupt(self, effects: Effects, per_second: float) -> None:
        effects.link_errors[self.end ^ 1] += per_second
        effects.lost_packets += self.senders * per_second * self.lost_share

    def roots(self) -> list[str]:
        return [self.cluster.link_name(self.end), *map(self.cluster.end_name, self.both_ends)]

    def hold_back(self, effects: Effects, factor: float) -> None:
        np.maximum(effects.blocked, self.behind * blocked_share(factor), out=effects.blocked)


def blocked_share(factor: float) -> float:
    """The share of a step spent waiting, when its transfers take `factor` times as long."""
    return (factor - 1) / (factor + 3)


class LossyCable(CableFault):
    kind = "link_errors"

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.stretch[self.end] *= factor
        self.corrupt(effects, self.error_rate * factor * level)
        effects.light_loss[self.end ^ 1] += 4 + 2 * level
        if self.fault.back_pressure:
            self.hold_back(effects, factor)
            if self.cluster.end_switch[self.end] == NIC:  # the only queue behind it is its own
                effects.blocked[self.end] = blocked_share(factor)


class LossyUplink(LossyCable):
    uplink = True


class FlappingCable(CableFault):
    kind = "link_flap"

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.stretch[self.both_ends] *= factor
        effects.link_downs[self.both_ends] += 0.01 + 0.03 * level
        effects.discards[self.both_ends] += 5 * level
        self.hold_back(effects, 1 + (factor - 1) / 3)


class FlappingUplink(FlappingCable):
    uplink = True


class SlowCable(CableFault):
    """A link trains to a half, a quarter or an eighth, whichever is nearest the severity."""

    kind = "link_speed"

    @cached_property
    def behind(self) -> Floats:
        return self.pressure_behind(*self.both_ends)

    def apply(self, effects: Effects, level: float) -> None:
        factor = 2.0 ** min(max(round(log2(self.transfer_factor(1.0))), 1), 3)
        effects.stretch[self.both_ends] *= factor
        effects.speed[self.both_ends] /= factor
        self.hold_back(effects, factor)


class SlowUplink(SlowCable):
    uplink = True


class PauseStorm(CableFault):
    kind = "pause_storm"

    def pick_end(self) -> int:
        return 2 * self.nic + 1

    def roots(self) -> list[str]:
        return [self.cluster.end_name(self.end ^ 1), self.cluster.link_name(self.end)]

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.stretch[self.end] *= factor
        self.hold_back(effects, factor)
        effects.blocked[self.end] = blocked_share(factor)


class Congestion(CableFault):
    """Outside traffic fills one healthy port, which is never paused itself."""

    kind, uplink = "congestion", True

    def roots(self) -> list[str]:
        return [self.cluster.end_name(self.end), self.cluster.link_name(self.end)]

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.stretch[self.end] *= factor
        effects.flooded[self.end] = True
        self.hold_back(effects, factor)


class FailingLeaf(CableFault):
    """The switch corrupts and drops what it forwards, on most of its ports."""

    kind = "switch"

    def settle(self) -> None:
        super().settle()
        sides = self.cluster.end_switch[self.both_ends]
        self.switch = int(max(sides, key=lambda s: 0 if s == NIC else self.cluster.switch_tier[s]))
        ports = np.flatnonzero(self.cluster.end_switch == self.switch)
        self.ports = ports[(self.rng.random(len(ports)) < 0.85) | np.isin(ports, self.both_ends)]
        self.rates = self.error_rate * self.rng.lognormal(0, 0.4, len(self.ports))

    @cached_property
    def behind(self) -> Floats:
        return self.pressure_behind(*np.intersect1d(self.ports, self.place.traffic[0])[:8])

    def roots(self) -> list[str]:
        return [names.switch(self.cluster.switches[self.switch])]

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.stretch[np.concatenate([self.ports, self.ports ^ 1])] *= factor
        effects.link_errors[self.ports ^ 1] += self.rates * level
        effects.discards[self.ports] += self.rates * level
        self.hold_back(effects, factor)


class FailingSpine(FailingLeaf):
    uplink = True
