"""The cluster as a whole: how it stands, what changed, and why a job is as it is."""

import json
from dataclasses import dataclass, replace

from graphsvc.graph.clusters import ClusterInfo, list_clusters
from graphsvc.graph.database import Row
from graphsvc.graph.messages import restored
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.findings import JobHealth
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.messages import Phrase
from graphsvc.model.report import PartWarning, Report
from graphsvc.service.assess import assess
from graphsvc.service.intake.polling import SourceStatus
from graphsvc.service.paging import LARGEST_PAGE, checked_size
from graphsvc.service.snapshot import only_job
from graphsvc.service.views.incidents import IncidentViews, StoredIncident
from graphsvc.service.views.jobs import Job, JobViews

_OVER = Phrase("change_over", "over: {what}", "已结束：{what}")
# None where what changed speaks for itself.
_CHANGES = {
    "cable_plugged": Phrase("cable_plugged", "was plugged in", "已接入"),
    "cable_unplugged": Phrase("cable_unplugged", "was unplugged", "已拔出"),
    "cable_missing": Phrase("cable_missing", "is no longer listed", "不再出现在清单中"),
    "device_installed": Phrase("device_installed", "now holds {what}", "现在装有 {what}"),
    "device_removed": Phrase("device_removed", "no longer holds {what}", "不再装有 {what}"),
    "job_started": Phrase("job_started", "started on {what} GPUs", "在 {what} 块 GPU 上启动"),
    "job_ended": Phrase("job_ended", "ended: {what}", "已结束：{what}"),
    "finding_opened": None,
    "finding_closed": _OVER,
    "event": None,
    "incident_opened": None,
    "incident_resolved": _OVER,
}
CHANGE_KINDS = tuple(_CHANGES)
_NOT_CURRENT = Phrase("not_current", "this is not current: {trouble}", "这不是最新情况：{trouble}")
_NO_SAMPLES = Phrase(
    "basis_incidents_only",
    "only its incidents were kept, not the samples of that time",
    "只保留了它的故障记录，没有保留当时的采样数据",
)


@dataclass(frozen=True, slots=True)
class Overview:
    cluster: str
    mode: str  # live or snapshot
    at: float | None  # of the newest diagnosis; None before the first, or with no clock
    incidents: list[StoredIncident]  # the open ones, by GPU-hours lost
    jobs: list[Job]  # those running or harmed by an open incident, the worst first
    warnings: list[PartWarning]
    blind_spots: list[str]
    sources: list[SourceStatus]


@dataclass(frozen=True, slots=True)
class Change:
    time: float
    kind: str  # one of `CHANGE_KINDS`
    subject: str  # the name of a part, or `incident/<id>`
    text: str


class OverviewViews(IncidentViews, JobViews):
    def clusters(self) -> list[ClusterInfo]:
        return list_clusters(self.database)

    def sources(self) -> list[SourceStatus]:
        return self.live.sources() if self.live else []

    def overview(self) -> Overview:
        state = self._state()
        incidents = self.incidents(status="open", first=LARGEST_PAGE).items
        incidents.sort(key=lambda each: (-each.gpu_hours_lost, -each.gpu_hours_lost_per_hour))
        jobs = {job.id: job for job in self.jobs(status="running", first=LARGEST_PAGE).items}
        if ended := {job for incident in incidents for job in incident.jobs} - jobs.keys():
            jobs |= self.jobs_by_id(ended)
        return Overview(
            self.cluster,
            state["mode"],
            state.get("at") or None,
            incidents,
            sorted(jobs.values(), key=lambda job: (job.state not in HARMED_STATES, -job.gpus)),
            _warnings(state),
            self._blind_spots(state),
            self.sources(),
        )

    def changes(
        self,
        since: float,
        until: float | None = None,
        kinds: list[str] | None = None,
        first: int = 200,
    ) -> list[Change]:
        """Newest first."""
        if unknown := [kind for kind in kinds or () if kind not in CHANGE_KINDS]:
            raise InputError(f"{unknown[0]!r} is no change; they are {', '.join(CHANGE_KINDS)}")
        rows = self._read(
            "changes",
            since=since,
            until=float("inf") if until is None else until,
            kinds=kinds or list(CHANGE_KINDS),
            limit=checked_size(first),
        )
        return list(map(_change, rows))

    def diagnose(self, job_id: str, at: float | None = None) -> Report:
        """The newest verdict on a job or, with `at`, a diagnosis of that moment."""
        job = self.job(job_id)
        if at is not None and self.live:
            return self.live.diagnose(job_id, at)
        if at is not None and self._flow:
            alerts = list(self._flow.journal.alerts.values())
            seen = self._flow.observe(at)
            return only_job(assess(self.database, self.cluster, seen, alerts).report, job_id)
        return self._recorded(job, at)

    def _recorded(self, job: Job, at: float | None) -> Report:
        state = self._state()
        past = at is not None and at < state.get("at", 0)
        report = Report(self.cluster, at if past else state.get("at") or None, [_health(job)])
        name = names.job(job.id)
        for incident in self.incidents_of([name])[name]:
            harm = next(victim for victim in incident.victims if victim.job_id == job.id)
            moment = at if at is not None and past else job.end or float("inf")
            if (harm.since or 0) <= moment <= (harm.until or float("inf")):
                report.incidents.append(incident)
        if past:
            report.jobs = [JobHealth(job.id, "unknown", gpus=job.gpus, basis=_NO_SAMPLES())]
            return report
        return replace(report, warnings=_warnings(state), blind_spots=self._blind_spots(state))

    def _blind_spots(self, state: Row) -> list[str]:
        """A cluster that is not being diagnosed must not pass for a healthy one."""
        trouble = self.live.not_ready() if self.live else None
        stale = [_NOT_CURRENT(trouble=trouble)] if trouble else []
        return [*stale, *restored(state.get("blind_spots", []), state)]


def _warnings(state: Row) -> list[PartWarning]:
    stored = json.loads(state.get("warnings", "[]"))
    return restored([PartWarning(**each) for each in stored], state)


def _change(row: Row) -> Change:
    what, phrase = restored(row["what"], row), _CHANGES[row["kind"]]
    return Change(row["time"], row["kind"], row["subject"], phrase(what=what) if phrase else what)


def _health(job: Job) -> JobHealth:
    paces = job.slowdown, job.since, job.step_time_s, job.expected_step_time_s
    return JobHealth(job.id, job.state, *paces, job.gpus, job.end is None, job.basis)
