"""Ties what a host's files show to a job that stopped there.

Every host has old errors and unused ports. One of them accounts for a job only if it came as the
job stopped, or if the job's own errors are those that it would cause.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from graphsvc.faults.spec import Fault
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.stop.timeline import Timeline, timeline_of
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

CORROBORATED = 0.95
_CLOCKS_DIFFER_S = 150.0  # `dmesg -T` drifts
_LONGEST_TIME_OUT_S = 1900.0  # a job without step times is first seen to stop when it times out

_JOB_AGREES = Phrase(
    "job_error_fits", "the job's own error fits: {quote}", "作业自身的报错与此相符：{quote}"
)
_ASSUMED = Phrase(
    "host_assumed",
    "no file says that the job ran on {host}; it is the only job, so that is assumed",
    "没有文件表明该作业运行在 {host} 上；因为只有这一个作业，故作此假定",
)


def data_start(seen: Observations) -> float:
    return float(seen.times[0] if len(seen.times) else seen.now)


@dataclass
class Witnesses:
    """The jobs that are judged now, and the hosts that they ran on."""

    seen: Observations
    standings: Sequence[JobStanding]
    _timelines: dict[str, Timeline] = field(default_factory=dict, init=False)

    def on_host_of(self, part: str) -> list[JobStanding]:
        if placed := self._by_host.get(names.owner_of(part)):
            return [standing for standing in placed if _may_use(standing.placed, part)]
        # Whoever brings one job's log and a host's files means that the job ran there.
        is_only = len(self.seen.jobs) == 1
        return [each for each in self.standings if is_only and _may_have_more_hosts(each.placed)]

    def with_job(self, finding: Finding) -> Finding:
        """Names the job, where the graph has no path from it to the part."""
        jobs, host = self.on_host_of(finding.part), names.owner_of(finding.part)
        if not jobs or host in self._by_host:
            return finding
        remarks = (*finding.facts.remarks, _ASSUMED(host=host))
        return finding.knowing(job=jobs[0].placed.id, remarks=remarks)

    def tie(self, finding: Finding, certainty: float, *, lasts: bool) -> Finding | None:
        """The finding as the cause of a job's stop; None if it is not tied to any.

        `certainty` is the chance of that without the job's errors. What `lasts` until it is
        repaired also stops a job that starts later.
        """
        fault = self.seen.catalogue.get(finding.kind)
        for standing in self.on_host_of(finding.part):
            if fault is None or standing.health.state not in ("hung", "failed"):
                continue
            errors = list(self._fitting_errors(standing, fault, finding.part))
            is_timely = finding.facts.untimed or self._came_with_the_stop(finding, standing)
            is_earlier = finding.since < (standing.placed.end or np.inf)
            if errors and (is_timely or (lasts and is_earlier and standing.pace is None)):
                return self._tied(finding, standing, CORROBORATED, errors)
            if certainty and is_timely:
                return self._tied(finding, standing, certainty, [])
        return None

    def _tied(
        self, finding: Finding, standing: JobStanding, score: float, errors: list[Event]
    ) -> Finding:
        finding, fault = self.with_job(finding), self.seen.catalogue[finding.kind]
        # An error that is no echo is quoted by the job's own finding.
        agrees = [_JOB_AGREES(quote=quoted(each)) for each in errors[:1] if "echo" in each.facts]
        ranks = {event.part for event in errors if names.kind_of(event.part) == "rank"}
        is_one_ranks = (
            len(ranks) == 1 and "rank" in fault.sits_on and finding.part.startswith("host/")
        )
        part = ranks.pop() if is_one_ranks else finding.part
        return replace(finding, part=part, role="cause", score=score).knowing(
            tied=True,
            stops=True,
            job=standing.placed.id,
            remarks=(*finding.facts.remarks[:1], *agrees, *finding.facts.remarks[1:]),
        )

    def _came_with_the_stop(self, finding: Finding, standing: JobStanding) -> bool:
        job, slack = standing.placed, max(_CLOCKS_DIFFER_S, self.seen.step)
        steps = self.seen.job_steps(job)
        last_step = np.nan if steps is None else float(steps["time"].max())
        stopped = standing.stopped or job.end or self.seen.now
        earliest = np.fmin(last_step, stopped) - (slack if standing.pace else _LONGEST_TIME_OUT_S)
        errors = [e.time for e in self.seen.job_events(job) if e.time and e.time >= stopped]
        latest = min(job.end or np.inf, max(errors, default=stopped + _LONGEST_TIME_OUT_S)) + slack
        return finding.last_sign >= max(earliest, job.start or -np.inf) and finding.since <= latest

    def _fitting_errors(self, standing: JobStanding, fault: Fault, part: str) -> Iterator[Event]:
        job, signs = standing.placed, {fault.name, *fault.surfaces_as}
        if job.id not in self._timelines:
            self._timelines[job.id] = timeline_of(self.seen, job)
        timeline = self._timelines[job.id]
        first = timeline.failure.fault if timeline.failure else None
        if first and first.name not in signs and first.blame != "unknown":
            return  # what fits is only an echo of that
        gpus = dict(zip(job.ranks, job.gpus, strict=True))
        for entry in timeline.entries:
            if entry.is_warning or signs.isdisjoint((entry.fault and entry.fault.name, entry.echo)):
                continue
            gpu = "" if entry.rank is None else gpus.get(entry.rank, "")
            is_elsewhere = entry.host not in ("", names.owner_of(part)) or (
                names.kind_of(part) == "gpu" and gpu not in ("", part)
            )
            if fault.of_the_network or not is_elsewhere:
                yield entry.event

    def pooled(self, findings: list[Finding]) -> list[Finding]:
        """A mistake or a loss of storage that several hosts share is the job's, and no host's."""
        hosts: dict[tuple[str, str], set[str]] = defaultdict(set)
        for each in findings:
            if each.facts.tied and names.kind_of(each.part) == "host":
                hosts[each.facts.job, each.kind].add(each.part)
        shared = {
            (job, name)
            for (job, name), parts in hosts.items()
            if len(parts) > 1 and _can_be_shared(self.seen.catalogue[name])
        }
        return [
            replace(each, part=names.job(each.facts.job), signal=f"{each.signal} {each.part}")
            if each.facts.tied and (each.facts.job, each.kind) in shared
            else each
            for each in findings
        ]

    @cached_property
    def _by_host(self) -> dict[str, list[JobStanding]]:
        by_host: dict[str, list[JobStanding]] = {}
        for standing in self.standings:
            for host in set(standing.placed.hosts) - {""}:
                by_host.setdefault(host, []).append(standing)
        return by_host


def _may_use(job: PlacedJob, part: str) -> bool:
    host = names.owner_of(part)
    gpus = {gpu for gpu, its_host in zip(job.gpus, job.hosts, strict=True) if its_host == host}
    return names.kind_of(part) != "gpu" or not gpus.isdisjoint((part, ""))


def _may_have_more_hosts(job: PlacedJob) -> bool:
    """Without a scheduler's list, a log may name only the ranks that failed."""
    if not job.hosts or "" in job.hosts:
        return True
    is_partial = len(set(job.hosts)) == 1 or job.ranks[-1] >= len(job.ranks)
    return job.start is None and is_partial


def _can_be_shared(fault: Fault) -> bool:
    return "job" in fault.sits_on and (fault.blame == "workload" or "storage" in fault.sits_on)
