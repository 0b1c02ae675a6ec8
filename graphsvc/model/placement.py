"""Where a job runs, as the graph has it at one moment."""

from dataclasses import dataclass, field

from graphsvc.model.memo import remembered

LARGE_JOBS = 8  # of so many, what follows from the placement is remembered


@dataclass(slots=True)
class PlacedJob:
    """One attempt of a job. The lists are parallel, one entry a rank."""

    id: str
    status: str
    start: float | None
    end: float | None
    moment: float  # when the placement holds: now, or just before the attempt ended
    ranks: list[int] = field(default_factory=list)
    gpus: list[str] = field(default_factory=list)  # "" where not known
    hosts: list[str] = field(default_factory=list)
    peer_groups: list[str] = field(default_factory=list)  # pipeline stage and GPU model
    stages: dict[int, int] = field(default_factory=dict)
    tcp_ranks: list[int] = field(default_factory=list)
    no_gpudirect_ranks: list[int] = field(default_factory=list)
    gpudirect_ranks: int = 0

    @property
    def gpu_count(self) -> int:
        return _count(self.gpus)


@remembered(LARGE_JOBS)
def _count(gpus: list[str]) -> int:
    return len(set(gpus) - {""}) + gpus.count("")
