"""What the service asks of each kind of source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.source import Origin
from graphsvc.model.records import JobRecord, Records


@dataclass(frozen=True, slots=True)
class Site:
    """What a collector knows of the service around it."""

    step_s: float = 30
    window_s: float = 1800
    timezone: tzinfo = UTC
    job_labels: tuple[str, ...] = field(default=(), kw_only=True)
    metrics: Sequence[Metric] = ()
    scheduled: Callable[[], list[JobRecord]] = list  # what the schedulers last listed
    catalogue: Catalogue = field(default_factory=lambda: CATALOGUE)
    has_scheduler: bool = False  # a source lists the jobs, so none is taken from labels

    def origin(self, name: str, now: float, host: str = "", switch: str = "") -> Origin:
        return Origin(
            name,
            host,
            switch,
            timezone=self.timezone,
            near=now,
            job_labels=self.job_labels,
            catalogue=self.catalogue,
        )


class Collector(ABC):
    # A collector whose first answer takes long tells this beforehand what the answer is about:
    # its topology, its placement and a sample of each series.
    on_outline: Callable[[Records], None] | None = None

    @abstractmethod
    def collect(self, now: float) -> Records:
        """Topology and placement whole, and the samples that are new. Raises `GraphsvcError`."""

    def close(self) -> None:  # noqa: B027 - not every collector holds something
        """May be called from another thread, while `collect` runs."""
