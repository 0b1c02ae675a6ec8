"""The tools that MCP clients and the assistant's model call. Docstrings are their descriptions."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from graphsvc.actions.model import Channel
from graphsvc.assistant.answer import Answer, Asker
from graphsvc.assistant.answers import about_fleet, about_hosts
from graphsvc.assistant.answers.about_actions import remediation_for
from graphsvc.assistant.answers.about_cluster import blind_spots_of, recent_changes
from graphsvc.assistant.answers.about_parts import family_of, findings_of, readings_of
from graphsvc.assistant.answers.inquiry import Inquiry, incidents_about
from graphsvc.assistant.answers.reasoning import recovery_of
from graphsvc.assistant.mcp import results
from graphsvc.assistant.mcp.results import MOST_ITEMS, Happening, IncidentBrief, JobResult
from graphsvc.assistant.periods import Period
from graphsvc.assistant.reading.question import Question
from graphsvc.assistant.reading.subjects import Subjects, find_subjects
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.times import iso
from graphsvc.service.config import Config
from graphsvc.service.remediation import Caller, RefusedError
from graphsvc.service.views import StoredIncident, Views

Name = Annotated[str, Field(min_length=1, max_length=300)]
Cluster = Annotated[str, Field(max_length=300, description="Leave out for the usual one.")]
PartName = Annotated[
    Name, Field(description="Such as gpu/n012/3, n012, 'leaf-03 port 17', or a UUID or serial.")
]
Minutes = Annotated[
    float, Field(gt=0, le=366 * 1440, description="Back from the newest diagnosis.")
]

_ENGLISH = Voice("en")
_FLEET_REPORTS = {
    "goodput": about_fleet.goodput,
    "reliability": about_fleet.reliability,
    "spares": about_fleet.spares,
    "power": about_fleet.power,
}


@dataclass(frozen=True)
class Tools:
    views_of: Callable[[str], Views]  # by the cluster's name; "" is the usual one
    config: Config
    asker_of: Callable[[Context], Asker]
    channel: Channel = "mcp"

    def cluster_status(self, cluster: Cluster = "") -> results.ClusterStatus:
        """What is wrong now: open incidents, jobs, warnings and blind spots. Start here."""
        views = self._views(cluster)
        seen = views.overview()
        others = [each.name for each in views.clusters() if each.name != seen.cluster]
        return results.ClusterStatus(
            cluster=seen.cluster,
            mode=seen.mode,
            now=results.when(seen.at),
            open_incidents=len(seen.incidents),
            incidents=list(map(IncidentBrief.of, seen.incidents[:MOST_ITEMS])),
            jobs_by_state=Counter(job.state for job in seen.jobs),
            jobs=list(map(JobResult.of, seen.jobs[:MOST_ITEMS])),
            warnings=list(map(Happening.of_warning, seen.warnings[:MOST_ITEMS])),
            blind_spots=blind_spots_of(views, seen),
            other_clusters=others[:MOST_ITEMS] if self.channel == "mcp" else [],
        )

    def diagnose_job(self, job: Name | int, cluster: Cluster = "") -> results.JobDiagnosis:
        """Why a job, given by its id, is slow, hung, failed or corrupt: the part to blame, the
        evidence and what to do."""
        views = self._views(cluster)
        found = views.job(str(job).removeprefix("job/"))
        attempts = views.attempts([found.id])[found.id]
        incidents = sorted(incidents_about(views, found.name), key=lambda i: i.status != "open")
        return results.JobDiagnosis(
            cluster=views.cluster,
            job=JobResult.of(found),
            hosts=[names.host(host) for last in attempts[-1:] for host in last.hosts[:MOST_ITEMS]],
            incidents=list(map(_in_full, incidents[:3])),
            blind_spots=blind_spots_of(views, views.overview()),
        )

    def get_incident(self, incident: Name, cluster: Cluster = "") -> results.IncidentResult:
        """One incident by its id: its path, evidence, what was ruled out, and the advice."""
        return _in_full(self._views(cluster).incident(incident.removeprefix("incident/")))

    def describe_part(self, part: PartName, cluster: Cluster = "") -> results.PartResult:
        """The state and history of a GPU, host, NIC, port, cable, switch, rack or rank."""
        views = self._views(cluster)
        family = family_of(views, _one_part(views, part))
        name = family[0].name
        logged = [e for each in views.events(p.name for p in family).values() for e in each]
        logged.sort(key=lambda event: -(event.time or 0))
        return results.PartResult(
            cluster=views.cluster,
            name=name,
            scored=any(each.anomaly_score is not None for each in family),
            facts={key: str(value) for key, value in list(family[0].properties.items())[:20]},
            incidents=list(map(IncidentBrief.of, incidents_about(views, name)[:MOST_ITEMS])),
            findings=list(map(Happening.of_finding, findings_of(views, family)[:MOST_ITEMS])),
            events=[
                Happening(time=results.when(e.time), part=e.part, kind=e.kind, log_text=e.text)
                for e in logged[:MOST_ITEMS]
            ],
            readings=readings_of(_ENGLISH, views, name),
            neighbours=[n.part.name for n in views.neighbours([name], first=20)[name]],
        )

    def blast_radius(self, part: PartName, cluster: Cluster = "") -> results.Dependents:
        """The jobs that run on a part or send traffic across it, and would suffer without it."""
        views = self._views(cluster)
        radius = views.blast_radius(_one_part(views, part))
        return results.Dependents(
            cluster=views.cluster,
            part=radius.part,
            total_jobs=len(radius.jobs),
            total_gpus=radius.gpus,
            jobs=[
                results.Dependent(job=JobResult.of(each.job), ranks_there=len(each.ranks))
                for each in radius.jobs[:MOST_ITEMS]
            ],
        )

    def recent_changes(self, minutes: Minutes = 60, cluster: Cluster = "") -> results.Changes:
        """What changed: incidents, anomalies, log events, cables, devices, and jobs' starts and
        ends."""
        views = self._views(cluster)
        if not (now := views.now()):
            raise InputError("the data has no clock, so what changed when is not known")
        period = Period(now - minutes * 60, now)
        found = recent_changes(views, period)
        return results.Changes(
            cluster=views.cluster,
            since=iso(period.since),
            until=iso(period.until),
            total=len(found),
            changes=list(map(Happening.of_change, found[: 2 * MOST_ITEMS])),
        )

    def fleet_report(
        self,
        report: Literal["goodput", "reliability", "spares", "power"],
        about: Annotated[str, Field(max_length=300, description="A job, rack or domain.")] = "",
        minutes: Minutes | None = None,
        cluster: Cluster = "",
    ) -> results.FleetReport:
        """goodput: where GPU-hours went, what faults cost, and a job's checkpoint interval.
        reliability: time between interruptions, and repeat offenders. spares: NVLink domains and
        replacements. power: draw against budgets. `minutes` limits the first two."""
        return self._report(_FLEET_REPORTS[report], report, about, minutes, cluster)

    def host_fitness(
        self, host: Annotated[str, Field(max_length=300)] = "", cluster: Cluster = ""
    ) -> results.FleetReport:
        """Which hosts to keep jobs off, why, and what clears each. With `host`, whether that one is
        faulty, suspect, fit or unknown."""
        return self._report(about_hosts.fitness, "fitness", host, None, cluster)

    def propose_actions(
        self, incident: Name, context: Context, cluster: Cluster = ""
    ) -> results.Proposed:
        """The smallest actions that answer an incident, given by its id, with their blast radius.
        They are recorded for approval; nothing is run."""
        views, asker = self._views(cluster), self.asker_of(context)
        remediation = remediation_for(views, self.config)
        if asker.may_act:
            proposal = remediation.propose(incident, Caller(asker.name, self.channel))
            actions, note = proposal.actions, proposal.note
        else:
            actions = remediation.actions(incident, limit=MOST_ITEMS)[::-1]
            note = "without the act right, only what the service has proposed is listed"
        listed = list(map(results.ActionResult.of, actions))
        return results.Proposed(
            cluster=views.cluster, dry_run=remediation.dry_run, actions=listed, note=note
        )

    def run_action(
        self, action: Name, context: Context, cluster: Cluster = ""
    ) -> results.ActionResult:
        """Runs a proposed action by its id, such as a drain, if the site's policy grants it to this
        channel. Call it only when the user has asked for that action."""
        views, asker = self._views(cluster), self.asker_of(context)
        if not asker.may_act:
            raise RefusedError(f"the token {asker.name} lacks the act right")
        caller = Caller(asker.name, self.channel)
        return results.ActionResult.of(remediation_for(views, self.config).approve(action, caller))

    def _report(
        self,
        tell: Callable[[Inquiry], Answer],
        report: str,
        about: str,
        minutes: float | None,
        cluster: str,
    ) -> results.FleetReport:
        views = self._views(cluster)
        subjects = Subjects([_one_part(views, about)] if about else [])
        period = Period(views.now() - minutes * 60, views.now()) if minutes else None
        question = Question(_ENGLISH, report, subjects, period)
        answer = tell(Inquiry(views, question, self.config, Asker()))
        incidents = list(map(IncidentBrief.of, answer.incidents))
        return results.FleetReport(
            cluster=views.cluster, summary=answer.answer, details=answer.steps, incidents=incidents
        )

    def _views(self, cluster: str) -> Views:
        views = self.views_of(cluster)
        views.now()  # a misspelt cluster must not look like one without incidents
        return views


def _in_full(incident: StoredIncident) -> results.IncidentResult:
    return results.IncidentResult.in_full(incident, recovery_of(_ENGLISH, incident))


def _one_part(views: Views, said: str) -> str:
    if said in views.parts_named([said]):
        return said
    subjects = find_subjects(views, said)
    found = [name for name in subjects.found if names.kind_of(name) != "incident"]
    if len(found) == 1 and not subjects.missing:
        return found[0]
    near = found or [hit.name for hit in views.search(said, 5)]
    hint = f"; is it one of {', '.join(near[:5])}?" if near else ", so its state is unknown"
    raise NotFoundError(f"no one part of {views.cluster} is named {said!r}{hint}")
