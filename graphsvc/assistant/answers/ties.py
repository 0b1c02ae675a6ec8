"""Which parts, jobs and users go together."""

from collections import defaultdict
from collections.abc import Iterable

from graphsvc.model import names
from graphsvc.service.views import Job, Views

_IN_A_HOST = ("host", "rack", "building")
# The kinds of thing that answer for a part's faults and errors.
_HOLDERS = {
    "gpu": (*_IN_A_HOST, "nvlink", "rank", "job", "user"),
    "rank": (*_IN_A_HOST, "gpu", "job", "user"),
    "nic": (*_IN_A_HOST, "link", "job", "user"),
    "port": ("link",),
    "link": (*_IN_A_HOST, "port", "nic", "switch"),
    "host": ("rack", "building", "job", "user"),
    "disk": _IN_A_HOST,
    "nvswitch": _IN_A_HOST,
    "rack": ("building",),
    "job": ("user",),
}


def user_of(job: Job | None) -> list[str]:
    return [f"user/{job.user}"] if job and job.user else []


class Ties:
    """A strand runs through one GPU, NIC or cable: a user, a job, a rank, its GPU, their host and
    rack, the GPU's NIC, cable, port and switch. Two things are tied if a strand has both."""

    def __init__(self, views: Views, jobs: dict[str, Job]) -> None:
        self._strands: dict[str, list[list[str]]] = defaultdict(list)
        self.ends: dict[str, list[str]] = {}  # of each cable
        self.taken: set[str] = set()  # the GPUs that running jobs hold, and what holds those
        beyond: dict[str, list[str]] = {}
        for row in views.database.read("read/cable_ends", cluster=views.cluster):
            ends = self.ends[row["link"]] = row["ends"]
            ports = [end for end in ends if end.startswith("port/")]
            strand = [row["link"], *ends, *(names.switch(names.owner_of(p)) for p in ports)]
            beyond |= dict.fromkeys(ends, strand)
            self._add(strand)

        def placed(ranks: Iterable[str]) -> list[str]:
            live = [(rank, jobs.get(names.job(names.job_of(rank)))) for rank in ranks]
            return [n for r, j in live if j and j.end is None for n in (r, j.name, *user_of(j))]

        places = {}
        for row in views.database.read("read/host_ties", cluster=views.cluster):
            above = places[row["host"]] = [row["host"], *row["places"]]
            somewhere = placed(row["ranks"])  # on GPUs that are not known, so it may be any
            held: list[list[str]] = [*row["parts"], []]
            for own in held:
                work = placed(n for n in own if n.startswith("rank/")) or somewhere
                fixed = [name for name in own if not name.startswith("rank/")]
                self._add([*above, *fixed, *work, *(n for e in fixed for n in beyond.get(e, ()))])
                self.taken.update([*above, *fixed] if work else ())
        ended = [job.id for job in jobs.values() if job.end is not None]
        for job_id, attempts in (views.attempts(ended) if ended else {}).items():
            for host in attempts[-1].hosts if attempts else ():
                self._add([names.job(job_id), *places.get(names.host(host), ())])
        for job in jobs.values():
            self._add([job.name, *user_of(job)])

    def _add(self, strand: list[str]) -> None:
        for name in strand:
            self._strands[name].append(strand)

    def of(self, name: str, kind: str) -> set[str]:
        # A switch's strands also have the ports at its cables' far ends.
        start = (
            f"port/{names.id_of(name)}/"
            if (kind, names.kind_of(name)) == ("port", "switch")
            else f"{kind}/"
        )
        return {n for strand in self._strands.get(name, ()) for n in strand if n.startswith(start)}

    def holders(self, part: str) -> set[str]:
        """With the part itself."""
        kind = names.kind_of(part)
        found = {part}.union(*(self.of(part, each) for each in _HOLDERS.get(kind, ())))
        return found | {names.switch(names.owner_of(part))} if kind == "port" else found
