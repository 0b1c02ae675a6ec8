"""Faults that hang or end a job."""

from typing import ClassVar

from graphsvc.sim import hangs
from graphsvc.sim.effects import Effects
from graphsvc.sim.jobs import State
from graphsvc.sim.mechanism import Mechanism

TEAR_DOWN_S = 1200.0  # after the watchdog, until the launcher gives up on the stuck ranks


class Crash(Mechanism):
    slows, fatal = "everything", True
    state: ClassVar[State] = "FAILED"
    error: ClassVar[str]

    def begin(self, now: float) -> None:
        self.report(now)
        if self.job.end is None:
            self.stopped.add(self.job.id)
            self.world.journal.log(self.job, f"[rank{self.rank}]: {self.error}\n")
            self.job.stop(self.state, now)

    def report(self, now: float) -> None:
        """What the kernel logs."""


class GpuFailure(Crash):
    kind, state = "gpu_failure", "NODE_FAIL"
    error = "RuntimeError: CUDA error: unspecified launch failure"

    def report(self, now: float) -> None:
        self.world.journal.xid(self.gpu, 79, now)

    def apply(self, effects: Effects, level: float) -> None:
        effects.lost[self.gpu] = True


class GpuMemory(Crash):
    kind = "gpu_memory"
    error = "RuntimeError: CUDA error: uncorrectable ECC error encountered"

    def report(self, now: float) -> None:
        for code in (63, 48) if self.rng.random() < 0.5 else (63, 95):
            self.world.journal.xid(self.gpu, code, now)

    def apply(self, effects: Effects, level: float) -> None:
        effects.memory_errors[self.gpu] += 0.5


class NvlinkXid(Crash):
    """On NVL72, one Xid 149 and an Xid 145 on each peer, some of them logged first."""

    kind = "nvlink"
    error = "RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution"

    def report(self, now: float) -> None:
        if self.cluster.fabric != "nvl72":
            self.world.journal.xid(self.gpu, 74, now)
            return
        gpus, domain = self.place.gpus, self.cluster.gpu_domain
        for gpu in gpus[domain[gpus] == domain[self.gpu]].tolist():
            code = 149 if gpu == self.gpu else 145
            self.world.journal.xid(gpu, code, now + self.rng.uniform(0, 2))


class OutOfMemory(Crash):
    kind, needs = "out_of_memory", ("logs",)
    error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB."

    def roots(self) -> list[str]:
        return [self.rank_root(), *super().roots()]


class Hang(Mechanism):
    """One rank never reaches a collective, and the watchdogs of the others time out."""

    kind, slows, needs, fatal = "absent_rank", "everything", ("logs",), True
    dumps: ClassVar[hangs.Dumps] = "none"
    mismatch = False
    reported = False

    def roots(self) -> list[str]:
        return [self.rank_root(), *super().roots()]

    def begin(self, now: float) -> None:
        if self.job.end is None:
            self.stopped.add(self.job.id)
            self.job.hung_since = now

    def go_on(self, now: float) -> None:
        job = self.job
        if job.hung_since is None:
            return
        if not self.reported and now >= job.hung_since + hangs.TIMEOUT_S:
            self.reported = True
            stuck = hangs.Stuck(job, job.hung_since, self.rank, self.mismatch)
            hangs.report(self.world.journal, stuck, self.dumps, self.rng)
        if now >= job.hung_since + hangs.TIMEOUT_S + TEAR_DOWN_S:
            job.stop("FAILED", now)

    def finish(self, now: float) -> None:
        if self.job.hung_since is not None:
            self.job.stop("FAILED", now)


class HangWithDumps(Hang):
    dumps = "all"


class HangWithMissingDump(Hang):
    dumps = "all_but_culprit"


class CollectiveMismatch(HangWithDumps):
    kind, mismatch = "collective_mismatch", True
