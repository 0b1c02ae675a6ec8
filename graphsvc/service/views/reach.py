"""What depends on a part, and how two ranks reach each other."""

from dataclasses import dataclass
from itertools import pairwise

from graphsvc.diagnosis.walks import Exposure, Walks
from graphsvc.graph.database import Row
from graphsvc.model import names
from graphsvc.model.errors import NotFoundError
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views.jobs import Job, JobViews
from graphsvc.service.views.parts import PartViews

MOST_SUSPECTS = 20


@dataclass(frozen=True, slots=True)
class ExposedJob:
    job: Job
    ranks: list[int]  # those that run on or in the part; none if only its traffic crosses it
    route: list[str]  # from one of its ranks toward the part


@dataclass(frozen=True, slots=True)
class BlastRadius:
    part: str
    at: float
    jobs: list[ExposedJob]  # largest first

    @property
    def gpus(self) -> int:
        """All the GPUs of those jobs, since each waits for its slowest rank."""
        return sum(each.job.gpus for each in self.jobs)


@dataclass(frozen=True, slots=True)
class Route:
    """Where parallel links give several routes of the same length, this is one of them."""

    cluster: str
    path: list[str]
    complete: bool  # False if the placement or the cabling between them is not known


@dataclass(frozen=True, slots=True)
class Suspect:
    """An anomalous part that a job depends on."""

    part: str
    score: float
    since: float
    slow_jobs: list[str]  # all that depend on it and are harmed in any way
    healthy_jobs: list[str]
    findings: list[str]


class ReachViews(PartViews, JobViews):
    def suspects(self, job_id: str) -> list[Suspect]:
        """Those that harmed jobs share and healthy jobs avoid come first."""

        def walk() -> list[Suspect]:
            rows = self.database.read("walk/shared_cause", job=[self.cluster, job_id])
            return [
                Suspect(
                    row["part"],
                    row["score"],
                    row["since"].to_native().timestamp(),
                    row["slow_jobs"],
                    row["healthy_jobs"],
                    row["findings"],
                )
                for row in rows[:MOST_SUSPECTS]
            ]

        return self._until_next_diagnosis(("suspects", job_id), walk)

    def blast_radius(self, part: str, at: float | None = None) -> BlastRadius:
        """The jobs that run on a part or whose traffic crosses it."""
        self.part(part)
        at = self.now() if at is None else at
        jobs, after = [], None
        while page := self.jobs(at=at, first=LARGEST_PAGE, after=after):
            jobs += page.items
            if not (after := page.next):
                break
        walks = Walks(self.database, self.cluster, at, {job.id: at for job in jobs})
        exposures = self._exposures(walks, part, at)
        exposed = []
        for job in jobs:
            if own := [each[job.id] for each in exposures if job.id in each]:
                ranks = sorted({rank for each in own for rank in each.ranks})
                exposed.append(ExposedJob(job, ranks, own[0].route))
        return BlastRadius(part, at, exposed)

    def route(self, job_id: str, sender: int, receiver: int, at: float | None = None) -> Route:
        """The way from one rank of a job to another."""
        ends = [names.rank(job_id, number) for number in (sender, receiver)]
        found = {row["rank"]: row for row in self._read("rank_ends", job=job_id, ranks=ends, at=at)}
        if missing := [end for end in ends if end not in found]:
            raise NotFoundError(f"there is no part named {missing[0]!r} in {self.cluster}")
        near, far = found[ends[0]], found[ends[1]]
        between, complete = self._between(near, far, at)
        stops = [ends[0], near["place"], *between, far["place"], ends[1]]
        known = [None, *filter(None, stops)]
        path = [stop for before, stop in pairwise(known) if stop and stop != before]
        return Route(self.cluster, path if sender != receiver else ends[:1], complete)

    def _between(self, near: Row, far: Row, at: float | None) -> tuple[list[str], bool]:
        if not (near["place"] and far["place"]):
            return [], False
        if near["place"] == far["place"]:
            return [], True
        if not near["logged_nic"] or not far["logged_nic"]:
            if near["domain"] and near["domain"] == far["domain"]:
                return [near["domain"]], True
            if names.owner_of(near["place"]) == names.owner_of(far["place"]):
                return [names.host(names.owner_of(near["place"]))], True
        start, end = (each["logged_nic"] or each["nic"] for each in (near, far))
        if not (start and end):
            return [], False
        moment = at if at is not None else (near["until"] or self.now() + 1) - 0.001
        route = Walks(self.database, self.cluster, moment, {}).route(start, end)
        return route, len(route) > 2

    def _exposures(self, walks: Walks, part: str, at: float) -> list[dict[str, Exposure]]:
        kind = names.kind_of(part)
        if kind in ("job", "rank"):
            ranks = [int(names.local_of(part))] if kind == "rank" else []
            return [{names.job_of(part): Exposure([part], ranks)}]
        if kind in ("building", "dpu"):
            around = self.neighbours([part], at, LARGEST_PAGE)[part]
            held = [each.part.name for each in around if each.outgoing]
            return list((walks.nic_users if kind == "dpu" else walks.part_exposure)(held).values())
        if kind == "nic":
            return list(walks.nic_users([part]).values())
        if kind == "switch":
            links = [cable.link for cable in walks.cables_of_switches([part])[part]]
        elif kind == "port":
            links = [cable.link for cable in walks.cables_of([part]).values()]
        elif kind == "link":
            links = [part]
        else:
            return list(walks.part_exposure([part]).values())
        return [crossing.jobs for crossing in walks.crossings(links).values()]
