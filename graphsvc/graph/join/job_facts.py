"""What all sources together say about each job."""

from collections import defaultdict
from dataclasses import dataclass, field

from graphsvc.model.records import (
    WHOLE_JOB,
    ChannelRecord,
    CommunicatorRecord,
    JobRecord,
    RankRecord,
    Records,
)

# Apart, so that each interval's steps do not have a large job's layout read again.
JOB_LISTS = (("jobs", "ranks", "communicators", "channels"), ("collectives", "steps", "events"))


@dataclass(slots=True)
class JobFacts:
    attempts: list[JobRecord] = field(default_factory=list)
    ranks: list[RankRecord] = field(default_factory=list)
    communicators: list[CommunicatorRecord] = field(default_factory=list)
    channels: list[ChannelRecord] = field(default_factory=list)
    numbers: set[int] = field(default_factory=set)  # every rank that anything mentions
    source: str = ""  # the source whose scheduler listing has it

    @property
    def evidence(self) -> int:
        return len(self.ranks) + len(self.communicators) + len(self.channels) + len(self.numbers)

    def extend(self, other: "JobFacts") -> None:
        self.attempts += other.attempts
        self.ranks += other.ranks
        self.communicators += other.communicators
        self.channels += other.channels
        self.numbers |= other.numbers
        self.source = self.source or other.source


def facts_by_job(source: str, records: Records) -> dict[str, JobFacts]:
    jobs: defaultdict[str, JobFacts] = defaultdict(JobFacts)
    for attempt in records.jobs:
        jobs[attempt.job].attempts.append(attempt)
        jobs[attempt.job].source = source
    for rank in records.ranks:
        jobs[rank.job].ranks.append(rank)
        jobs[rank.job].numbers.add(rank.rank)
    for communicator in records.communicators:
        jobs[communicator.job].communicators.append(communicator)
        jobs[communicator.job].numbers.update(communicator.ranks)
    for channel in records.channels:
        jobs[channel.job].channels.append(channel)
        jobs[channel.job].numbers.update((channel.sender, channel.receiver))
    for collective in records.collectives:
        jobs[collective.job].numbers.add(collective.rank)
    for table in records.steps:
        jobs[table.job].numbers.update(set(table.columns["rank"].tolist()) - {WHOLE_JOB})
    for event in records.events:
        if event.part.kind in ("job", "rank"):
            number = event.part.local
            jobs[event.part.owner].numbers.update([int(number)] if number.isdecimal() else [])
    jobs.pop("", None)
    return dict(jobs)
