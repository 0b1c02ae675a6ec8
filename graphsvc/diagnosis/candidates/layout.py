"""Which rank runs where."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from graphsvc.model import names
from graphsvc.scoring.job.health import JobStanding

_IN_A_HOST = ("host", "gpu", "nic", "dpu", "disk", "nvswitch")
_SAME_CLOCK = 1.03


class Layout:
    def __init__(self, standings: Mapping[str, JobStanding]) -> None:
        self._jobs = [standing.placed for standing in standings.values() if standing.current]
        self._places: dict[str, dict[int, tuple[str, str]]] = {}
        self._standings = standings
        self.job_ids = [job.id for job in self._jobs]

    def place_of(self, rank: str) -> tuple[str, str]:
        """The GPU and the host of a rank, each "" if not known."""
        job = names.owner_of(rank)
        if job not in self._standings:  # its last words have outlived it
            return "", ""
        if job not in self._places:
            placed = self._standings[job].placed
            places = zip(placed.gpus, placed.hosts, strict=True)
            self._places[job] = dict(zip(placed.ranks, places, strict=True))
        return self._places[job].get(int(names.local_of(rank)), ("", ""))

    def gpu_of(self, part: str) -> str:
        """A rank's GPU if it has one to itself; any other part as it is."""
        gpu = self.place_of(part)[0] if part.startswith("rank/") else ""
        return gpu if gpu and self._ranks_on_gpu[gpu] == 1 else part

    def host_of(self, part: str) -> str:
        """The host that a part is in; "" for a part that is in none, or in no known one."""
        if part.startswith("rank/"):
            return self.place_of(part)[1]
        return names.owner_of(part) if names.kind_of(part) in _IN_A_HOST else ""

    def stage_of(self, job: str, rank: int) -> set[str]:
        """The GPUs of a rank's pipeline stage."""
        placed = self._standings[job].placed
        own = placed.stages.get(rank, 0)
        places = zip(placed.ranks, placed.gpus, strict=True)
        return {gpu for each, gpu in places if gpu and placed.stages.get(each, 0) == own}

    def jobs_with_unplaced_ranks(self, host: str) -> set[str]:
        """The jobs that have a rank in this host whose GPU is not known."""
        return {job.id for job in self._jobs if ("", host) in zip(job.gpus, job.hosts, strict=True)}

    def gpus_under_ceiling(self, clock: float) -> set[str]:
        """Those of the jobs that run at this clock. None if any job runs faster."""
        known = [(job, own) for job in self._jobs if (own := self._standings[job.id].clock)]
        if any(own > clock * _SAME_CLOCK for _, own in known):
            return set()
        return {gpu for job, own in known if own * _SAME_CLOCK > clock for gpu in job.gpus} - {""}

    @cached_property
    def ranks_on_host(self) -> Counter[str]:
        return Counter(host for job in self._jobs for host in job.hosts)

    @cached_property
    def steadily_working_gpus(self) -> set[str]:
        """Only they can show that their clock has not fallen, since it follows their load."""
        steady = (each for each in self._standings.values() if each.current and each.works_steadily)
        return {gpu for each in steady for gpu in each.placed.gpus} - {""}

    @cached_property
    def _ranks_on_gpu(self) -> Counter[str]:
        return Counter(gpu for job in self._jobs for gpu in job.gpus)
