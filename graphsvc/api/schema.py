"""The GraphQL schema. Each module brings its own queries and mutations; they are joined here.

After a change, write the committed copy again with `python -m graphsvc.api.schema`.
"""

from pathlib import Path

import strawberry
from graphql import GraphQLError
from strawberry.schema.config import StrawberryConfig
from strawberry.tools import merge_types
from strawberry.types import ExecutionContext

from graphsvc.api.graphql.errors import public_errors
from graphsvc.api.graphql.guards import Guards
from graphsvc.api.types.actions import ActionMutations, ActionQueries
from graphsvc.api.types.assistant import AssistantMutations, AssistantQueries
from graphsvc.api.types.fitness import FitnessMutations, FitnessQueries
from graphsvc.api.types.fleet import FleetQueries
from graphsvc.api.types.incident_feed import IncidentSubscriptions
from graphsvc.api.types.incidents import IncidentMutations, IncidentQueries
from graphsvc.api.types.jobs import JobQueries
from graphsvc.api.types.overview import OverviewQueries
from graphsvc.api.types.part_kinds import PART_TYPES
from graphsvc.api.types.parts import PartQueries
from graphsvc.api.types.quarantine import QuarantineMutations, QuarantineQueries
from graphsvc.api.types.reach import ReachQueries
from graphsvc.api.types.roots import RootQueries
from graphsvc.api.types.scalars import SCALARS

QUERIES = (
    OverviewQueries,
    IncidentQueries,
    RootQueries,
    JobQueries,
    PartQueries,
    ReachQueries,
    AssistantQueries,
    FleetQueries,
    ActionQueries,
    FitnessQueries,
    QuarantineQueries,
)
MUTATIONS = (
    IncidentMutations,
    ActionMutations,
    AssistantMutations,
    FitnessMutations,
    QuarantineMutations,
)

COMMITTED = Path(__file__).with_name("schema.graphql")


class _Schema(strawberry.Schema):
    def process_errors(
        self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None
    ) -> None:
        """Every error passes here, on any transport, in the list that is then sent."""
        errors[:] = public_errors(errors)


schema = _Schema(
    merge_types("Query", QUERIES),
    merge_types("Mutation", MUTATIONS),
    merge_types("Subscription", (IncidentSubscriptions,)),
    types=PART_TYPES,
    extensions=[Guards],
    config=StrawberryConfig(scalar_map=SCALARS),
)

if __name__ == "__main__":
    COMMITTED.write_text(f"{schema}\n", "utf-8")
