"""Incidents, and what people add to them."""

from typing import Annotated, TypeAlias, get_args

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.causes import Cause
from graphsvc.api.types.jobs import Job, load_job
from graphsvc.api.types.paging import After, Connection, First, connection
from graphsvc.api.types.parts import Part, load_part, load_parts
from graphsvc.api.types.scalars import Blame, IncidentStatus, JobState, Time, enum_of
from graphsvc.api.types.series import Series
from graphsvc.model import report
from graphsvc.service import judging, views
from graphsvc.service.paging import PAGE
from graphsvc.service.views import Views

_Incident: TypeAlias = strawberry.Parent[views.StoredIncident]

Outcome = enum_of("Outcome", get_args(report.Outcome), "What a person made of a verdict.")


@strawberry.type(description="`root`, `kind`, `confidence` and `summary` are the verdict judged.")
class Judgement:
    outcome: str = strawberry.field(graphql_type=Outcome)
    by: str
    at: Time
    note: str
    root: str
    kind: str
    confidence: float
    summary: str


@strawberry.input(description="The verdict that a person looked at.")
class ShownVerdict:
    root: str
    kind: str


@strawberry.type(description="One entry of an incident's history.")
class Deed:
    time: Time
    by: str = strawberry.field(description="A token's or a user's name, or `graphsvc`.")
    event: str = strawberry.field(description="Such as `silenced` or `action_approved`.")
    text: str


@strawberry.type(description="How the verdicts of one kind were judged.")
class KindRecord:
    kind: str = strawberry.field(description="As graphsvc diagnosed it.")
    confirmed: int
    corrected: int
    rejected: int
    unjudged: int
    right: float | None = strawberry.field(description="The share confirmed, of those judged.")


@strawberry.type
class Note:
    by: str
    time: Time
    text: str


@strawberry.type
class Alert:
    fingerprint: str
    name: str
    part: str = strawberry.field(description="Empty if its labels name no known part.")
    summary: str
    firing: bool
    start: Time | None
    end: Time | None


@strawberry.type(description="One harmed job, standing for all its ranks.")
class Victim:
    job_id: str
    gpus: int
    hosts: int
    state: JobState
    slowdown: float | None
    since: Time | None
    until: Time | None

    @strawberry.field(graphql_type=Job | None)
    @staticmethod
    async def job(victim: strawberry.Parent[views.Victim], info: Info) -> object:
        return await load_job(info, victim.cluster, victim.job_id)


@strawberry.type(description="A cause, followed from its first sign until it is gone.")
class Incident(Cause):
    id: str
    cluster: str
    status: IncidentStatus
    opened: Time
    last_seen: Time
    until: Time | None
    victims: list[Victim]
    acknowledged_by: str | None
    acknowledged_at: Time | None
    silenced_by: str | None
    silenced_until: Time | None
    resolved_by: str | None = strawberry.field(description="Only if it was resolved by hand.")
    notes: list[Note]
    judgement: Judgement | None = strawberry.field(
        description="With one, `root`, `kind` and the rest of the verdict are the person's."
    )
    cypher: str = strawberry.field(description="Draws the incident in Neo4j Browser.")

    @strawberry.field(graphql_type=Part | None)
    @staticmethod
    async def root_part(incident: _Incident, info: Info) -> object:
        return await load_part(info, incident.cluster, incident.root)

    @strawberry.field(graphql_type=list[Part], description="Those of `path` still in the graph.")
    @staticmethod
    async def path_parts(incident: _Incident, info: Info) -> object:
        return await load_parts(info, incident.cluster, incident.path)

    @strawberry.field(
        graphql_type=list[Series],
        description="Kept with the incident: its job's `pace`, then the culprit's signals.",
    )
    @staticmethod
    async def series(incident: _Incident, info: Info) -> object:
        return await info.context.load(incident.cluster, Views.evidence_series, incident.id)

    @strawberry.field(
        graphql_type=list[Deed], description="Who did what to it and to its actions, oldest first."
    )
    @staticmethod
    async def history(incident: _Incident, info: Info) -> object:
        return await info.context.load(incident.cluster, Views.histories, incident.id)

    @strawberry.field(
        graphql_type=list[Series],
        description="The `pastSeries` of a part, by default the root, around this incident.",
    )
    @staticmethod
    async def part_series(
        incident: _Incident, info: Info, part: str | None = None, signals: list[str] | None = None
    ) -> object:
        read = info.context.read
        return await read(incident.cluster, Views.incident_series, incident, part, signals)

    @strawberry.field(description="Those that the live service still holds, oldest first.")
    @staticmethod
    async def alerts(
        incident: _Incident, info: Info, first: First = PAGE, after: After = None
    ) -> Connection[Alert]:
        page = await info.context.read(incident.cluster, Views.alerts, incident, first, after)
        return connection(page)


@strawberry.type
class IncidentQueries:
    @strawberry.field(graphql_type=Incident | None)
    async def incident(self, info: Info, id: str, cluster: Cluster = None) -> object:
        return (await info.context.read(cluster, Views.incidents_by_id, [id])).get(id)

    @strawberry.field(
        description="Newest first. `at` keeps those open then; `since` and `until`, those open "
        "at some time in that period."
    )
    async def incidents(
        self,
        info: Info,
        status: IncidentStatus | None = None,
        kind: str | None = None,
        blame: Blame | None = None,
        job: str | None = None,
        # Strawberry keeps the name `root` for itself.
        blamed: Annotated[str | None, strawberry.argument(name="root")] = None,
        at: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        first: First = PAGE,
        after: After = None,
        cluster: Cluster = None,
        costliest_first: bool = False,
    ) -> Connection[Incident]:
        page = await info.context.read(
            cluster,
            Views.incidents,
            status=status,
            kind=kind,
            blame=blame,
            job=job,
            root=blamed,
            costliest_first=costliest_first,
            at=at,
            since=since,
            until=until,
            first=first,
            after=after,
        )
        return connection(page)

    @strawberry.field(
        graphql_type=list[KindRecord],
        description="How often graphsvc was right, by kind, of the incidents opened since a time.",
    )
    async def track_record(
        self, info: Info, since: Time | None = None, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, judging.track_record, since)


@strawberry.type
class IncidentMutations:
    @strawberry.mutation(
        graphql_type=Incident,
        description="Confirms, rejects or corrects its verdict. A correction gives `trueRoot`, "
        "`trueKind` or both. With `shown`, it is refused if the verdict has changed since.",
    )
    async def judge_incident(
        self,
        info: Info,
        id: str,
        outcome: Annotated[str, strawberry.argument(graphql_type=Outcome)],
        true_root: str = "",
        true_kind: str = "",
        note: str = "",
        shown: ShownVerdict | None = None,
        cluster: Cluster = None,
    ) -> object:
        return await info.context.read(
            cluster,
            judging.judge,
            id,
            info.context.caller.name,
            str(outcome),
            root=true_root,
            kind=true_kind,
            note=note,
            shown=(shown.root, shown.kind) if shown else None,
        )

    @strawberry.mutation(graphql_type=Incident, description="Says that the caller is on it.")
    async def acknowledge_incident(self, info: Info, id: str, cluster: Cluster = None) -> object:
        return await info.context.read(cluster, Views.acknowledge, id, info.context.caller.name)

    @strawberry.mutation(
        graphql_type=Incident, description="No notification for up to 30 days. 0 ends a silence."
    )
    async def silence_incident(
        self, info: Info, id: str, seconds: int, cluster: Cluster = None
    ) -> object:
        by = info.context.caller.name
        return await info.context.read(cluster, Views.silence, id, by, seconds)

    @strawberry.mutation(graphql_type=Incident, description="Adds a note.")
    async def annotate_incident(
        self, info: Info, id: str, text: str, cluster: Cluster = None
    ) -> object:
        return await info.context.read(cluster, Views.annotate, id, info.context.caller.name, text)

    @strawberry.mutation(
        graphql_type=Incident,
        description="If the next diagnosis still finds its cause, it is open again.",
    )
    async def resolve_incident(self, info: Info, id: str, cluster: Cluster = None) -> object:
        return await info.context.read(cluster, Views.resolve, id, info.context.caller.name)
