"""What the hardware's sensors and counters read, given what the jobs and the faults do."""

from dataclasses import dataclass

import numpy as np

from graphsvc.sim.cluster import Cluster, Floats
from graphsvc.sim.effects import Effects
from graphsvc.sim.jobs import CHECKPOINT_S, COMPUTE, DATA, TRANSFER, Progress
from graphsvc.sim.logs import Journal

# Measured on an H100 in training, at 5 Hz: the deviation, and its correlation from one sample on.
NOISE = {"clock": (67.0, 0.42), "power": (9.9, 0.65), "temperature": (1.1, 0.71)}
NOISE_PERIOD_S = 0.2
TRAINING_CLOCK, TOP_CLOCK, IDLE_CLOCK = 1665.0, 1980.0, 345.0
TRAINING_POWER, WAITING_POWER, IDLE_POWER = 692.0, 200.0, 117.0
IDLE_TEMPERATURE, DEGREES_PER_WATT, COOLING_TIME_S = 33.0, 0.0405, 20.0
TENSOR_SHARE = 0.8  # of the time spent computing
LINE_SHARE = 0.8  # of a link's speed, while a transfer runs
WAIT_TICKS_PER_S, PAUSES_PER_S = 2.5e8, 24_000.0  # when blocked all of the time
BLOCKED_WHEN_HEALTHY = 2e-4
RESENT_PER_LOSS = 3  # those in flight behind a lost packet go again too


@dataclass(slots=True)
class Readings:
    """Gauges, and how much each counter grew, named as in `graphsvc.model.signals`."""

    gauges: dict[str, Floats]
    growth: dict[str, Floats]


def _traffic_between_steps(progress: Progress) -> float:
    """The share of the time in which a job sends, although it takes no steps."""
    job = progress.job
    sends = job.state == "RUNNING" and job.hung_since is None
    return job.conduct.traffic * TRANSFER * LINE_SHARE * sends


class Sensors:
    def __init__(
        self, cluster: Cluster, journal: Journal, interval: float, rng: np.random.Generator
    ) -> None:
        self._cluster, self._journal, self._interval, self._rng = cluster, journal, interval, rng
        self._noise = {name: rng.standard_normal(cluster.gpus) for name in NOISE}
        self._warmth = rng.normal(0, 2.5, cluster.gpus)
        self._clock_offset = rng.normal(0, 12, cluster.gpus)
        self._light = rng.normal(0.5, 0.6, cluster.ends)
        self._temperature: Floats | None = None
        self._far = np.arange(cluster.ends) ^ 1

    def read(self, now: float, work: list[Progress], effects: Effects) -> Readings:
        readings = Readings({}, {})
        self._gpus(readings, now, work, effects)
        self._ends(readings, now, work, effects)
        self._hosts(readings, work, effects)
        return readings

    def _jitter(self, name: str) -> Floats:
        deviation, correlation = NOISE[name]
        kept = correlation ** (self._interval / NOISE_PERIOD_S)
        fresh = self._rng.standard_normal(self._cluster.gpus)
        self._noise[name] = kept * self._noise[name] + np.sqrt(1 - kept**2) * fresh
        return deviation * self._noise[name]

    def _activity(
        self, now: float, work: list[Progress], effects: Effects
    ) -> tuple[Floats, Floats, Floats]:
        """For each GPU: the share of time computing, the share with a kernel, and MiB in use."""
        computing, occupied, memory = np.zeros((3, self._cluster.gpus))
        for progress in work:
            job, pace, gpus = progress.job, progress.pace, progress.job.place.gpus
            conduct = job.conduct
            if job.state != "RUNNING":
                continue
            memory[gpus] = (58_000 + 4000 * job.step_time_s % 9000) * conduct.memory
            if job.hung_since is not None:
                occupied[gpus] = 1.0  # NCCL kernels spin while they wait
            elif conduct.load is not None:
                # A slowed GPU needs more of the time for the same requests, and holds up no other.
                occupied[gpus] = np.minimum(conduct.load * effects.compute[gpus], 1)
                computing[gpus] = COMPUTE * conduct.intensity * occupied[gpus]
            elif now >= job.paused_until:
                computing[gpus] = conduct.intensity * pace.compute / pace.step
                occupied[gpus] = 0.995 - (pace.data - DATA) / pace.step
        return computing, occupied, memory

    def _gpus(self, out: Readings, now: float, work: list[Progress], effects: Effects) -> None:
        count, rng, seconds = self._cluster.gpus, self._rng, self._interval
        computing, occupied, memory = self._activity(now, work, effects)
        effort, allocated = computing / COMPUTE, memory > 0
        throttled = allocated & (effects.clock < 1)

        # At its power limit a GPU clocks down, so one that waits runs faster.
        headroom = np.clip(1 - effort, 0, 1)
        clock = TRAINING_CLOCK + 425 * headroom + self._clock_offset
        clock = np.where(throttled, TRAINING_CLOCK * effects.clock, clock)
        clock += self._jitter("clock") * np.where(throttled, 0.3, computing > 0)
        clock = np.where(allocated, np.minimum(clock // 15 * 15, TOP_CLOCK), IDLE_CLOCK)

        dynamic = (TRAINING_POWER - WAITING_POWER) * np.minimum(effort * effects.clock**1.5, 1)
        power = np.where(occupied > 0, WAITING_POWER + dynamic, IDLE_POWER)
        power = np.minimum(power, effects.power_limit - 8)
        heated = IDLE_TEMPERATURE + DEGREES_PER_WATT * (power - IDLE_POWER) + self._warmth
        heated += effects.inlet_heat[self._cluster.gpu_host]
        heated = np.maximum(heated, effects.least_temperature * allocated)
        if self._temperature is not None:
            heated += (self._temperature - heated) * np.exp(-seconds / COOLING_TIME_S)
        self._temperature = heated
        temperature = heated + self._jitter("temperature")

        capped = (effort > 0.9) & ~throttled
        reasons = np.where(allocated, effects.clock_events | 0x4 * capped, 0x1)
        out.gauges |= {
            "clock": clock,
            "memory_clock": np.full(count, 2619.0),
            "power": power + self._jitter("power") * power / TRAINING_POWER,
            "power_limit": effects.power_limit,
            "temperature": temperature,
            "memory_temperature": temperature + 6,
            "utilization": np.clip(occupied * rng.normal(1, 0.005, count), 0, 1),
            "tensor_activity": TENSOR_SHARE * computing * rng.normal(1, 0.02, count),
            "memory_used": memory + effects.tenant_memory,
            "clock_events": reasons.astype(np.float64),
            "pcie_width": effects.pcie_width,
            "last_xid": self._journal.last_xid.copy(),
            "xid_age": now - self._journal.last_xid_time,
        }
        out.growth |= {
            "pcie_replays": self._count(effects.pcie_replays),
            "nvlink_errors": self._count(effects.nvlink_errors),
            "ecc_corrected": self._count(effects.memory_errors),
        }

    def _ends(self, out: Readings, now: float, work: list[Progress], effects: Effects) -> None:
        cluster, rng, seconds, far = self._cluster, self._rng, self._interval, self._far
        busy = np.zeros(cluster.ends)
        for progress in work:
            ends, load = progress.job.place.traffic
            share = progress.steps * progress.job.step_time_s * TRANSFER * LINE_SHARE / seconds
            share *= progress.job.conduct.gradients
            busy[ends] += load * (share + _traffic_between_steps(progress))
        busy[effects.off_rdma] = 0
        busy = np.minimum(busy * rng.normal(1, 0.01, cluster.ends), effects.speed)
        busy[effects.flooded] = 0.97
        scatter = rng.standard_normal(cluster.ends)
        blocked = BLOCKED_WHEN_HEALTHY * busy * 5 * np.exp(0.6 * scatter)
        blocked += effects.blocked * (busy > 0) * (1 + 0.08 * scatter)
        sent = busy * cluster.end_gbps * 1e9 / 8 * seconds
        pauses = np.floor(blocked * PAUSES_PER_S * seconds)
        errors = self._count(effects.link_errors)
        downs = np.repeat(self._count(effects.link_downs[::2]), 2)
        for nic in np.flatnonzero(downs[cluster.nic_ends]).tolist():
            self._journal.link_drop(nic, now - 1)
        light = self._light + rng.normal(0, 0.03, cluster.ends)
        out.gauges |= {
            "link_speed": cluster.end_gbps * effects.speed,
            "nic_load": busy * (cluster.end_tier == 0),
            "raw_ber": 10 ** (-9 + effects.light_loss - light / 2),
            "blocked": blocked,
        }
        out.growth |= {
            "sent_bytes": sent,
            "received_bytes": sent[far],
            "send_wait": blocked * WAIT_TICKS_PER_S * seconds,
            "pauses_received": pauses,
            "pauses_sent": pauses[far],
            "link_errors": errors,
            "link_downs": downs,
            "discards": self._count(effects.discards),
            "retransmits": self._count(RESENT_PER_LOSS * effects.lost_packets),
            "slowdown_requests": np.floor(pauses / 4),
        }

    def _hosts(self, out: Readings, work: list[Progress], effects: Effects) -> None:
        count, rng, seconds = len(self._cluster.hosts), self._rng, self._interval
        writes, reading = rng.poisson(8 * seconds, count).astype(np.float64), np.zeros(count)
        for progress in work:
            hosts, job = progress.job.place.hosts, progress.job
            period = job.checkpoint_every * job.step_time_s
            takes = CHECKPOINT_S + progress.pace.checkpoint_delay * period
            writes[hosts] += np.floor(20_000 * progress.checkpoint_s / takes)
            reading[hosts] = progress.steps
        latency = 5e-4 * (1 + 100 * effects.checkpoint_delay) * rng.lognormal(0, 0.1, count)
        requests = np.floor(40 * reading)
        waited = 0.002 * (1 + 100 * effects.storage_delay) * rng.lognormal(0, 0.1, count)
        out.gauges["inlet_temperature"] = 23 + effects.inlet_heat + rng.normal(0, 0.3, count)
        out.growth |= {
            "disk_writes": writes,
            "disk_write_time": writes * latency,
            "cpu_pressure": (0.01 + effects.cpu_pressure) * seconds * rng.lognormal(0, 0.1, count),
            "storage_requests": requests,
            "storage_wait": requests * waited,
        }

    def _count(self, per_second: Floats) -> Floats:
        counts, where = np.zeros(len(per_second)), np.flatnonzero(per_second)
        counts[where] = self._rng.poisson(per_second[where] * self._interval)
        return counts
