"""What a diagnosis says of one cause. The fields are those of `diagnose --json`."""

import strawberry
from strawberry.scalars import JSON

from graphsvc.api.types.scalars import Blame, Time
from graphsvc.model import report


@strawberry.type
class Evidence:
    part: str
    text: str
    signal: str = strawberry.field(description="Empty unless a series shows it.")


@strawberry.type
class Alternative:
    root: str
    confidence: float
    why_not: str


@strawberry.type
class Recovery:
    advice: str = strawberry.field(description="`restart` or `wait`.")
    reason: str
    exclude_hosts: list[str]


@strawberry.type
class NextStep:
    do: str = strawberry.field(
        description="`fix`, `restart_without_hosts`, `restart`, `collect` or `wait`."
    )
    what: str
    exclude_hosts: list[str]
    command: str = strawberry.field(description="For `collect`, a command that does so.")


@strawberry.type
class AlertCount:
    name: str
    count: int


@strawberry.type(description="One cause that harms at least one job.")
class Cause:
    summary: str
    root: str = strawberry.field(description="The name of the part to blame.")
    kind: str = strawberry.field(description="Such as `link_errors`. More may be added.")
    blame: Blame
    confidence: float = strawberry.field(description="The chance that `root` is right.")
    since: Time | None = strawberry.field(description="Its first sign, or the start of the data.")
    jobs: list[str] = strawberry.field(description="The ids of the jobs that it harms.")
    ranks: list[int] = strawberry.field(description="The ranks at fault, never their victims.")
    path: list[str] = strawberry.field(description="Along the graph, from a job to `root`.")
    evidence: list[Evidence]
    alternatives: list[Alternative]
    action: str = strawberry.field(description="What to do about it.")
    confirm: str = strawberry.field(description="A check that would confirm it.")
    recovery: Recovery | None
    next_step: NextStep | None
    fault: str = strawberry.field(
        description="Its name in the catalogue, which is finer than `kind`."
    )
    ticket: JSON = strawberry.field(description="What a repair ticket needs, such as a serial.")
    gpu_hours_lost: float
    gpu_hours_lost_per_hour: float

    @strawberry.field(description="The alerts folded into it, by name.")
    @staticmethod
    def alert_counts(cause: strawberry.Parent[report.Incident]) -> list[AlertCount]:
        return [AlertCount(name=name, count=count) for name, count in cause.alert_counts.items()]


@strawberry.type(name="Warning", description="A part that looks bad and harms no job yet.")
class PartWarning:
    root: str
    kind: str
    text: str
    trend: str = strawberry.field(description="`rising`, `new`, `steady` or `past`.")
    since: Time | None
