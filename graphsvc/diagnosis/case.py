"""Everything that a diagnosis may look at. It can be recorded, and replayed with no database."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from graphsvc.diagnosis.readings import Readings
from graphsvc.diagnosis.walks import Graph, Walks
from graphsvc.faults.catalogue import Catalogue
from graphsvc.model.findings import Finding
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import Scores

_FINE_STEP_S = 30.0


@dataclass(frozen=True, slots=True)
class Tolerances:
    """In seconds. Each grows with the time between samples, which blurs every onset."""

    lead: float  # a cause may come this long before the harm is measured
    lag: float  # and be dated this long after it
    together: float  # parts fail together when their onsets are this close
    creeping: float  # a fault that creeps in may do harm only this long after its first sign

    @classmethod
    def at(cls, step: float) -> "Tolerances":
        blur = 1.5 * max(0.0, step - _FINE_STEP_S)
        return cls(150 + blur, 100 + blur, 240 + blur, 600 + blur)


@dataclass(frozen=True)
class Case:
    cluster: str
    now: float
    data_start: float
    step: float  # the time between the samples of the slowest source
    findings: Sequence[Finding]
    standings: Mapping[str, JobStanding]
    coverage: Mapping[str, int]  # how many parts report each signal
    seen_parts: Set[str]
    catalogue: Catalogue
    graph: Graph
    readings: Readings

    @cached_property
    def walks(self) -> Walks:
        moments = {job: s.placed.moment for job, s in self.standings.items() if s.current}
        return Walks(self.graph, self.cluster, self.now, moments)

    @cached_property
    def within(self) -> Tolerances:
        return Tolerances.at(self.step)

    @cached_property
    def causes(self) -> list[Finding]:
        """The findings that suggest a declared fault."""
        return [f for f in self.findings if f.role == "cause" and f.kind in self.catalogue]


def case_of(graph: Graph, cluster: str, seen: Observations, scores: Scores) -> Case:
    return Case(
        cluster,
        seen.now,
        float(seen.times[0]) if len(seen.times) else 0.0,
        seen.coarsest_step,
        scores.findings,
        scores.standings,
        scores.coverage,
        scores.seen_parts,
        seen.catalogue,
        graph,
        Readings(seen),
    )
