"""The telemetry of one job's GPUs, side by side."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from graphsvc.model.findings import Finding, FindingFacts, Role
from graphsvc.model.memo import remembered
from graphsvc.model.placement import LARGE_JOBS, PlacedJob
from graphsvc.scoring.job.interludes import interludes_in
from graphsvc.scoring.job.traffic import sent_by
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import (
    Flags,
    Floats,
    Rows,
    Shift,
    by_group,
    median,
    quantile,
    quantiles,
    sample,
    strength,
)

# A job's first minutes are spent loading, compiling and warming up.
START_UP_S = 180.0
_WARM_AFTER_STEPS = 20
# Below this share of its usual activity, a job is doing no work.
STANDSTILL = 0.1
_ENOUGH_SAMPLES = 8
WAITING = 0.9  # the least utilisation of a GPU that waits in a collective
MORE_LOAD = 1.03  # times the power


def doubt(values: Floats) -> float:
    """How much more a GPU must differ from its peers while there are few samples of them."""
    slots = int(np.isfinite(sample(values)).any(axis=0).sum())
    return float(np.sqrt(max(1.0, _ENOUGH_SAMPLES / max(slots, 1))))


def _warm_at(seen: Observations, job: PlacedJob) -> float:
    """When its start-up was over: after a few minutes, or sooner if its steps say so."""
    latest = (job.start or -np.inf) + START_UP_S
    steps = seen.job_steps(job) if len(seen.times) and latest > seen.times[0] else None
    if steps is None:
        return latest
    warm = steps["time"][steps["step"] >= steps["step"].min() + _WARM_AFTER_STEPS].min()
    return float(np.fmin(latest, warm + seen.step))


@remembered(LARGE_JOBS)
def _laid_out(gpus: list[str], peers: list[str]) -> tuple[list[str], dict[str, int], list[Rows]]:
    group_of = dict(zip(gpus, peers, strict=True))
    group_of.pop("", None)
    labels = np.unique(list(group_of.values()), return_inverse=True)[1]
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return list(group_of), {name: row for row, name in enumerate(group_of)}, groups


class JobGpus:
    def __init__(self, seen: Observations, job: PlacedJob) -> None:
        self.seen, self.job = seen, job
        self.names, self.row_of, self.groups = _laid_out(job.gpus, job.peer_groups)
        self.running = (seen.times >= _warm_at(seen, job)) & (seen.times < (job.end or np.inf))
        self.frozen_from: dict[str, int] = {}  # by GPU, the slot since which its readings repeat
        self._matrices: dict[str, Floats | None] = {}
        self._typical: dict[str, Floats | None] = {}

    def values(self, signal: str) -> Floats | None:
        """One row a GPU, NaN outside the job's run."""
        if signal not in self._matrices:
            self._matrices[signal] = self._read(signal, self.names)
        return self._matrices[signal]

    def typical(self, signal: str) -> Floats | None:
        """The job's median GPU, slot by slot."""
        if signal not in self._typical:
            # Only the sample is read, since the rest may be on another shard.
            some = self._read(signal, self._sampled) if self._sampled else None
            values = self.values(signal) if some is None else some
            self._typical[signal] = None if values is None else median(sample(values), axis=0)
        return self._typical[signal]

    def leave_out(self, frozen_from: dict[str, int]) -> None:
        """What a frozen exporter repeats is no reading, and no yardstick for other GPUs."""
        if frozen_from:
            self.frozen_from, self._matrices, self._typical = frozen_from, {}, {}

    def _read(self, signal: str, gpus: list[str]) -> Floats | None:
        values = self.seen.matrix(signal, gpus)
        if values is None:
            return None
        values[:, ~self.running] = np.nan
        for row, gpu in enumerate(gpus if self.frozen_from else ()):
            values[row, self.frozen_from.get(gpu, len(self.running)) :] = np.nan
        return values if np.isfinite(values).any() else None

    @cached_property
    def _sampled(self) -> list[str]:
        """Empty if the sample would be all of them."""
        rows = sample(np.arange(len(self.names)))
        return [self.names[row] for row in rows.tolist()] if len(rows) < len(self.names) else []

    def working(self, signal: str) -> Floats | None:
        """The values of the slots in which the job was at work."""
        values = self.values(signal)
        if values is None or not self.standstill.any():
            return values
        return np.where(self.standstill, np.nan, values)

    def peers(self, values: Floats, share: float = 0.5) -> Floats:
        """For each GPU and slot, a quantile of the GPUs of the same stage and model."""
        return by_group(values, self.groups, lambda peers: quantiles(peers, share, axis=0))

    def finding(
        self, shift: Shift, signal: str, role: Role, kind: str, text: str, effect: float
    ) -> Finding:
        return Finding(
            self.names[shift.row],
            signal,
            role,
            self.seen.onset_time(shift.slot),
            text,
            strength(shift.size, effect),
            kind=kind,
            onset_seen=shift.slot > 0,
            facts=FindingFacts(reference=shift.before),
        )

    @cached_property
    def activity_signal(self) -> str | None:
        """The best signal at hand of useful work. Utilisation is none: waiting counts as busy."""
        for signal in ("tensor_activity", "core_activity"):
            typical = self.typical(signal)
            if typical is not None and quantile(typical, 0.9) > 0.02:
                return signal
        return None

    @cached_property
    def work(self) -> Floats | None:
        """In proportion to the job's rate of work, slot by slot."""
        activity = self.typical(self.activity_signal) if self.activity_signal else None
        if activity is None:
            power = self.typical("power")
            # A GPU that only waits draws about a fifth of what it does under load.
            return None if power is None else np.maximum(power - 0.2 * quantile(power, 0.9), 0)
        clock = self.typical("clock")
        if clock is None:
            return activity
        # Activity counts cycles, so it misses a clock that has fallen on every GPU.
        early = clock[np.isfinite(clock)][: max(3, len(clock) // 5)]
        fall = np.nan_to_num(clock / quantile(early), nan=1.0)
        if (power := self.typical("power")) is not None:
            # A GPU that is given more to do also clocks down, but draws more power.
            fall[power > MORE_LOAD * quantile(power[np.isfinite(clock)][: len(early)])] = 1.0
        return activity * np.where(fall < 0.93, fall, 1.0)

    @cached_property
    def standstill(self) -> Flags:
        if self.work is None:
            return np.zeros(len(self.running), dtype=np.bool_)
        return self.work < STANDSTILL * quantile(self.work, 0.9)

    @cached_property
    def interludes(self) -> Flags:
        if self.work is None:
            return self.standstill
        traffic = partial(sent_by, self.seen, set(self.job.hosts))
        return interludes_in(self.work, self.standstill, self.seen.step, traffic)

    def over_turns(self, find: Callable[[Floats], list[Shift]], values: Floats) -> list[Shift]:
        """What `find` makes of the slots that are left when the interludes are cut out."""
        if not self.interludes.any():
            return find(values)
        kept = np.flatnonzero(~self.interludes)
        shifts = find(values[:, kept])
        return [replace(each, slot=each.slot and int(kept[each.slot])) for each in shifts]
