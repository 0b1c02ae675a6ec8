"""Series, and what was seen in them or in logs."""

import math

import strawberry

from graphsvc.api.types.scalars import Time
from graphsvc.model import findings


@strawberry.type(description="The lists are parallel. A null is a missing sample.")
class Series:
    part: str
    signal: str
    title: str
    unit: str
    axis: str = strawberry.field(
        description="What `times` holds: `time` (epoch seconds), `elapsed` (seconds) or `step`."
    )
    times: list[float]
    values: list[float | None]
    low: list[float | None] | None = strawberry.field(description="Its peers' 10th percentile.")
    high: list[float | None] | None = strawberry.field(description="Its peers' 90th percentile.")


@strawberry.type(description="One anomaly of one part.")
class Finding:
    part: str
    signal: str
    role: str = strawberry.field(description="`cause`, `symptom`, `harm` or `trend`.")
    text: str
    score: float = strawberry.field(description="0 to 1.")
    since: Time
    until: Time | None
    onset_seen: bool = strawberry.field(description="False if it was so when the data began.")

    @strawberry.field
    @staticmethod
    def value(finding: strawberry.Parent[findings.Finding]) -> float | None:
        return _finite(finding.value)

    @strawberry.field
    @staticmethod
    def baseline(finding: strawberry.Parent[findings.Finding]) -> float | None:
        return _finite(finding.baseline)


@strawberry.type(description="Something that a log or an agent reported, such as an Xid.")
class Event:
    part: str
    kind: str
    time: Time | None
    code: int | None
    count: int
    text: str


def _finite(value: float | None) -> float | None:
    """GraphQL has no NaN."""
    return value if value is not None and math.isfinite(value) else None
