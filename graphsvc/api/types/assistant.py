"""The assistant."""

import strawberry

from graphsvc.api.graphql.context import Cluster, Info
from graphsvc.api.types.incidents import Incident
from graphsvc.assistant.answer import Asker
from graphsvc.assistant.ask import ask

# The rest of the operation's time is left for the built-in answer.
_MODELS_SHARE_OF_TIME = 0.8


@strawberry.input(description="An earlier question, and the answer that it got.")
class Turn:
    question: str
    answer: str = ""


@strawberry.type(description="All of it is plain text, and may quote names and log lines.")
class Answer:
    answer: str
    understood: bool
    steps: list[str] = strawberry.field(description="The reasoning, in order.")
    incidents: list[Incident] = strawberry.field(description="Those that it rests on.")
    parts: list[str] = strawberry.field(description="The names of those that it rests on.")
    blind_spots: list[str]
    notes: list[str] = strawberry.field(description="On how the question was read and answered.")
    topic: str
    cluster: str
    language: str = strawberry.field(description="en or zh")
    answered_by: str = strawberry.field(description="built-in or model")


async def _answer(
    info: Info, cluster: str | None, question: str, history: list[Turn] | None, may_act: bool
) -> object:
    config = info.context.live.config
    if model := config.assistant:
        timeout_s = min(model.timeout_s, config.graphql.timeout_s * _MODELS_SHARE_OF_TIME)
        hurried = model.model_copy(update={"timeout_s": timeout_s})
        config = config.model_copy(update={"assistant": hurried})
    turns = [(turn.question, turn.answer) for turn in history or ()]
    asker = Asker(info.context.caller.name, may_act)
    return await info.context.read(cluster, ask, question, config, turns, asker)


@strawberry.type
class AssistantQueries:
    @strawberry.field(graphql_type=Answer, description="In English or Chinese. It changes nothing.")
    async def ask(
        self, info: Info, question: str, history: list[Turn] | None = None, cluster: Cluster = None
    ) -> object:
        return await _answer(info, cluster, question, history, may_act=False)


@strawberry.type
class AssistantMutations:
    @strawberry.mutation(
        graphql_type=Answer,
        description="As `ask`, but it may propose actions, and a model may run those that the "
        "site's policy grants to the assistant.",
    )
    async def ask_to_act(
        self, info: Info, question: str, history: list[Turn] | None = None, cluster: Cluster = None
    ) -> object:
        return await _answer(info, cluster, question, history, may_act=True)
