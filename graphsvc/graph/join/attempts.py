"""A job's attempts: what the graph holds, brought up to date by the scheduler's records."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from graphsvc.graph.join.drawing import Properties
from graphsvc.model.records import Allocation, JobRecord

# The status of a job that left the scheduler's listing without a word on how.
ENDED = "ended"
_UNDER_WAY = ("running", "suspended")


@dataclass(slots=True)
class Attempt:
    job: str
    start: float  # 0 where nothing says
    status: str = "running"
    end: float | None = None
    number: int = 1
    scheduler: str = ""  # none for a job that is known only from its logs or its GPUs' labels
    source: str = ""
    gpus: int = 0
    hosts: tuple[str, ...] = ()
    evidence: int = 0  # how many facts its stored ranks were drawn from
    layout: str = ""  # a digest of those ranks
    allocations: tuple[Allocation, ...] = ()
    facts: Properties = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"attempt/{self.job}/{self.start:.0f}"


def merge_attempts(
    job: str, stored: list[Attempt], records: list[JobRecord], source: str, now: float
) -> list[Attempt]:
    """Oldest first. An attempt known only from logs or labels gives way to the scheduler's."""
    if any(each.scheduler for each in stored) or any(each.scheduler for each in records):
        records = [record for record in records if record.scheduler]
        kept = [each for each in stored if each.scheduler]
    else:
        kept = [each for each in stored if each.source]
    if not records:
        return [replace(attempt) for attempt in stored]
    attempts = {round(each.start): replace(each) for each in kept}
    started = [record for record in records if _has_started(record)]
    for record in sorted(started, key=lambda record: record.status not in _UNDER_WAY):
        start = round(record.start) if record.start else max(attempts, default=0)
        attempt = attempts.setdefault(start, Attempt(job, record.start or 0.0))
        _take(attempt, record, source, now)
    ordered = [attempts[start] for start in sorted(attempts)]
    for earlier, later in pairwise(ordered):
        later.number = max(later.number, earlier.number + 1)
        if earlier.end is None:
            earlier.status, earlier.end = "requeued", later.start
        earlier.end = min(earlier.end, later.start)
    if ordered and not started and ordered[-1].end is None:
        ordered[-1].status, ordered[-1].end = "requeued", now
    return ordered


def _has_started(record: JobRecord) -> bool:
    ran = record.start is not None and record.end is not None and record.end > record.start
    return record.status != "pending" and (
        ran or bool(record.allocations) or record.status == "running"
    )


def _take(attempt: Attempt, record: JobRecord, source: str, now: float) -> None:
    attempt.status, attempt.scheduler, attempt.source = record.status, record.scheduler, source
    attempt.end = None if record.status in _UNDER_WAY else record.end or attempt.end or now
    attempt.number = max(attempt.number, record.restarts + 1)
    attempt.facts = attempt.facts | record.facts
    if detail(record.allocations) >= detail(attempt.allocations):
        attempt.allocations = record.allocations


def detail(allocations: tuple[Allocation, ...]) -> int:
    return sum(1 + (each.gpus is not None) + (each.gpu_count is not None) for each in allocations)
