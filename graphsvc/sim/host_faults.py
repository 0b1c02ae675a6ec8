"""Faults of GPUs, hosts, racks and workloads that slow a job down."""

import numpy as np

from graphsvc.model import names
from graphsvc.sim.cluster import DISK, Ints
from graphsvc.sim.effects import POWER_LIMIT, Effects
from graphsvc.sim.jobs import Placement
from graphsvc.sim.mechanism import Mechanism
from graphsvc.sim.metrics import STORAGE

SOFTWARE_POWER_CAP, HARDWARE_SLOWDOWN, SOFTWARE_THERMAL, POWER_BRAKE = 0x4, 0x8, 0x20, 0x80
THROTTLE_TEMPERATURE = 87.0


class GpuClock(Mechanism):
    kind, slows, needs = "gpu_clock", "compute", ("telemetry",)
    reasons = 0

    def struck(self) -> Ints:
        return np.array([self.gpu])

    def apply(self, effects: Effects, level: float) -> None:
        gpus, factor = self.struck(), self.compute_factor(level)
        effects.compute[gpus] *= factor
        effects.clock[gpus] /= factor
        effects.clock_events[gpus] |= self.reasons


class GpuThermal(GpuClock):
    kind, reasons = "gpu_thermal", SOFTWARE_THERMAL

    def apply(self, effects: Effects, level: float) -> None:
        super().apply(effects, level)
        effects.least_temperature[self.struck()] = THROTTLE_TEMPERATURE - 4 + 6 * level


class RackPower(GpuClock):
    kind, reasons = "power", HARDWARE_SLOWDOWN | POWER_BRAKE

    def rack_hosts(self) -> Ints:
        return np.flatnonzero(self.cluster.host_rack == self.cluster.host_rack[self.host])

    def struck(self) -> Ints:
        return self.cluster.gpus_of(self.rack_hosts())

    def roots(self) -> list[str]:
        return [names.rack(self.cluster.rack(self.host))]


class RackCooling(GpuThermal, RackPower):
    kind = "cooling"

    def apply(self, effects: Effects, level: float) -> None:
        super().apply(effects, level)
        effects.inlet_heat[self.rack_hosts()] += 10 + 8 * level


class PowerCap(GpuClock):
    kind, reasons, needs = "power_cap", SOFTWARE_POWER_CAP, ("history",)

    def struck(self) -> Ints:
        return np.arange(self.cluster.gpus)

    def roots(self) -> list[str]:
        return ["job/*", "building/*"]

    def apply(self, effects: Effects, level: float) -> None:
        super().apply(effects, level)
        effects.power_limit[:] = round(POWER_LIMIT / self.compute_factor(level) ** 1.3)


class SlowRank(Mechanism):
    kind, slows, needs = "slow_rank", "compute", ("step_records",)

    def roots(self) -> list[str]:
        return [self.rank_root(), *super().roots()]

    def apply(self, effects: Effects, level: float) -> None:
        effects.compute[self.gpu] *= self.compute_factor(level)


class GpuContention(SlowRank):
    kind, needs = "gpu_contention", ("telemetry",)

    def apply(self, effects: Effects, level: float) -> None:
        super().apply(effects, level)
        effects.tenant_memory[self.gpu] += 6000


class Pcie(Mechanism):
    kind, slows, needs = "pcie", "transfer", ("telemetry", "history")

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.transfer[self.gpu] *= factor
        effects.pcie_replays[self.gpu] += 40 * (factor - 1)
        effects.pcie_width[self.gpu] = 16 if factor < 2 else 8 if factor < 4 else 4


class NvlinkErrors(Mechanism):
    kind, slows, needs = "nvlink", "transfer", ("telemetry", "extra_counters", "history")

    def struck(self) -> Ints:
        return np.array([self.gpu])

    def apply(self, effects: Effects, level: float) -> None:
        factor = self.transfer_factor(level)
        effects.transfer[self.struck()] *= factor
        effects.nvlink_errors[self.struck()] += 25 * (factor - 1)


class NvlinkDomain(NvlinkErrors):
    def struck(self) -> Ints:
        return np.flatnonzero(self.cluster.gpu_domain == self.cluster.gpu_domain[self.gpu])

    def roots(self) -> list[str]:
        return [f"nvlink/{self.cluster.domain(self.gpu)}"]


class SlowDisk(Mechanism):
    kind, slows, needs = "disk", "checkpoints", ("telemetry", "logs", "history")

    def roots(self) -> list[str]:
        return [names.disk(self.cluster.hosts[self.host], DISK), self.host_root()]

    def apply(self, effects: Effects, level: float) -> None:
        effects.checkpoint_delay[self.host] += self.fault.severity * level


class InputStall(Mechanism):
    kind, slows, needs = "input_stall", "compute", ("telemetry",)

    def roots(self) -> list[str]:
        return [self.host_root()]

    def apply(self, effects: Effects, level: float) -> None:
        effects.input_wait[self.host_gpus] += self.fault.severity * level
        effects.cpu_pressure[self.host] += 0.6 * level


class SharedStorage(Mechanism):
    kind, slows, needs = "input_stall", "compute", ("history",)

    def roots(self) -> list[str]:
        return [f"storage/{STORAGE}"]

    def apply(self, effects: Effects, level: float) -> None:
        effects.input_wait += self.fault.severity * level
        effects.storage_delay += self.fault.severity * level


class GpuDirectOff(Mechanism):
    """NCCL picks its transport at start-up, so the job restarts at the onset and at the end."""

    kind, slows, needs = "config", "transfer", ("logs", "history")
    transport = "host_memory"

    def candidates(self, place: Placement) -> Ints:
        return place.gpus if place.partners else place.gpus[:0]

    def roots(self) -> list[str]:
        return [self.host_root()]

    def apply(self, effects: Effects, level: float) -> None:
        effects.transfer[self.host_gpus] *= self.transfer_factor(1.0)

    def begin(self, now: float) -> None:
        self.world.journal.transports[self.host] = self.transport
        if now > self.world.start_time:
            self.world.scheduler.requeue(self.job, now)

    def finish(self, now: float) -> None:
        self.world.journal.transports.pop(self.host, None)
        self.world.scheduler.requeue(self.job, now)


class TcpFallback(GpuDirectOff):
    transport = "tcp"

    def apply(self, effects: Effects, level: float) -> None:
        super().apply(effects, level)
        ends = 2 * self.cluster.gpu_nics[self.host_gpus]
        effects.off_rdma[ends] = effects.off_rdma[ends + 1] = True
        effects.cpu_pressure[self.host] += 0.2


class WholeJob(Mechanism):
    slows = "compute"

    def roots(self) -> list[str]:
        return [names.job(self.job.id)]


class SequenceImbalance(WholeJob):
    kind, needs = "sequence_imbalance", ("step_records",)

    def apply(self, effects: Effects, level: float) -> None:
        effects.long_sequences[self.place.gpus] += self.fault.severity * level


class GcPause(WholeJob):
    kind, needs = "gc_pause", ("step_records",)

    def apply(self, effects: Effects, level: float) -> None:
        effects.collection[self.place.gpus] += self.fault.severity * level


class StageImbalance(WholeJob):
    kind, needs = "stage_imbalance", ("step_records",)

    def candidates(self, place: Placement) -> Ints:
        return place.gpus if len(place.hosts) > 1 else place.gpus[:0]

    def settle(self) -> None:
        self.job.stages = max(self.job.stages, 4 if len(self.place.hosts) >= 8 else 2)

    def apply(self, effects: Effects, level: float) -> None:
        last = self.job.stage_of_rank == self.job.stages - 1
        effects.compute[self.place.gpus[last]] *= self.compute_factor(level)


class Unexplained(Mechanism):
    """Transfers slow down for a reason that no counter shows."""

    kind, slows, needs = "unexplained", "transfer", ("history",)

    def roots(self) -> list[str]:
        return [names.job(self.job.id)]

    def apply(self, effects: Effects, level: float) -> None:
        effects.transfer[self.place.gpus] *= self.transfer_factor(level)
