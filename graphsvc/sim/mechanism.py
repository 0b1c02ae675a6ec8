"""How a fault acts. Each variant is a subclass; an instance is one fault, planted in one place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.sim.cluster import Cluster, Ints
from graphsvc.sim.effects import Effects
from graphsvc.sim.jobs import COMPUTE, TRANSFER, Job, Placement
from graphsvc.sim.logs import Journal
from graphsvc.sim.network import Network
from graphsvc.sim.scenario import Fault
from graphsvc.sim.scheduler import Scheduler


@dataclass
class World:
    cluster: Cluster
    network: Network
    scheduler: Scheduler
    journal: Journal
    start_time: float
    rng: np.random.Generator


@dataclass(eq=False)
class Mechanism:
    kind: ClassVar[str]
    needs: ClassVar[Sequence[str]] = ()  # what the files must hold to show it; see `truth`
    slows: ClassVar[str]  # compute, transfer, checkpoints, everything or nothing
    fatal: ClassVar[bool] = False

    fault: Fault
    world: World
    stopped: set[str] = field(default_factory=set)  # the jobs that it hung or ended
    begun: bool = False

    def __post_init__(self) -> None:
        self.cluster, self.rng = self.world.cluster, self.world.rng
        self.place, self.gpu = self._choose()
        self.host = self.gpu // self.cluster.gpus_per_host
        self.nic = int(self.cluster.gpu_nics[self.gpu, 0])
        self.settle()

    @property
    def job(self) -> Job:
        return self.world.scheduler.on(self.place)

    @property
    def rank(self) -> int:
        return int(np.searchsorted(self.place.gpus, self.gpu))

    @property
    def host_gpus(self) -> Ints:
        return self.cluster.gpus_of(np.array([self.host]))

    def candidates(self, place: Placement) -> Ints:
        """The job's GPUs at which this fault could strike."""
        return place.gpus

    def settle(self) -> None:
        """Draws whatever else stays fixed while it lasts."""

    def roots(self) -> list[str]:
        """The names that count as right, the best first. They may hold `*`."""
        return [self.cluster.gpu_name(self.gpu)]

    def apply(self, effects: Effects, level: float) -> None:
        """Changes the hardware, at a strength above 0 and up to 1."""

    def begin(self, now: float) -> None:
        """What happens once, at the onset."""

    def go_on(self, now: float) -> None:
        """What happens in each interval while it lasts."""

    def finish(self, now: float) -> None:
        """What happens once, at its end."""

    def compute_factor(self, level: float) -> float:
        return 1 + self.fault.severity * level / COMPUTE

    def transfer_factor(self, level: float) -> float:
        return 1 + self.fault.severity * level / TRANSFER

    def host_root(self) -> str:
        return names.host(self.cluster.hosts[self.host])

    def rank_root(self) -> str:
        return names.rank(self.job.id, self.rank)

    def _choose(self) -> tuple[Placement, int]:
        fault, jobs = self.fault, self.world.scheduler.jobs
        options = [(job, self.candidates(job.place)) for job in jobs if fault.job in ("", job.id)]
        if fault.near:
            near = self.cluster.find_gpu(fault.near)
            options = [(job, gpus[gpus == near]) for job, gpus in options]
        options = [(job, gpus) for job, gpus in options if len(gpus)]
        options = [option for option in options if option[0].runs_for is None] or options
        if not options:
            where = " ".join(filter(None, [fault.job and names.job(fault.job), fault.near]))
            raise InputError(f"{fault.name} has nothing to strike in {where or 'this cluster'}")
        sizes = np.array([len(gpus) for _, gpus in options])
        job, gpus = options[self.rng.choice(len(options), p=sizes / sizes.sum())]
        return job.place, int(self.rng.choice(gpus))
