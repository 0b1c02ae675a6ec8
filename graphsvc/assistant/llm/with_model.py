"""A model calls the MCP tools and words the answer. The graph decides, and has the last word."""

import asyncio
import json
import logging
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mcp import Client
from mcp.types import TextContent, Tool

from graphsvc.assistant.answer import Answer, Turn
from graphsvc.assistant.answers.about_cluster import gaps
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.reasoning import explain
from graphsvc.assistant.builtin import answer_builtin
from graphsvc.assistant.llm.chat import ModelError, ToolCall, complete, http_client
from graphsvc.assistant.llm.grounding import Ground, names_part, parts_in
from graphsvc.assistant.mcp.server import INSTRUCTIONS, mcp_server
from graphsvc.assistant.mcp.tools import Tools
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import LanguageModel

log = logging.getLogger(__name__)

_PROMPT = (
    f"{INSTRUCTIONS} Call the tools, then answer in a few plain sentences, in the language of the "
    "question. Name the root exactly as the tool does. Use only the parts, figures and commands "
    "that tools returned for this question, and compute nothing. Say so if they do not tell."
)
_LONGEST_ANSWER = 4000
# A slow model must not hold all of the service's threads.
_AT_ONCE = threading.BoundedSemaphore(2)


def answer_with_model(
    inquiry: Inquiry, model: LanguageModel, question: str, history: Sequence[Turn]
) -> Answer:
    builtin = answer_builtin(inquiry)
    missing = inquiry.question.subjects.missing
    if builtin.topic == "unknown_subject" and missing[0].startswith("job "):
        return builtin  # or the model might call it healthy
    conversation = _Conversation(inquiry, model, question, builtin)
    try:
        answer = conversation.answer(history)
    except ModelError as error:
        log.warning("The model was not used: %s", error)
        english = f"The model was not used, because {error}. This is the built-in answer."
        answer = builtin
        if conversation.deeds:  # it would say that nothing was run
            answer = answer_builtin(
                replace(inquiry, question=replace(inquiry.question, topic="advice"))
            )
        answer.notes.insert(0, inquiry.say(english, f"未使用模型（{error}），以上是内置回答。"))
    # Whatever the model says or omits, the user hears of what it ran.
    answer.answer = "\n".join([*conversation.deeds, answer.answer])
    return answer


class _Conversation:
    def __init__(
        self, inquiry: Inquiry, model: LanguageModel, question: str, builtin: Answer
    ) -> None:
        self._inquiry, self._model, self._builtin = inquiry, model, builtin
        self._ground = Ground(question)
        self._calls: list[str] = []
        self.deeds: list[str] = []

    def answer(self, history: Sequence[Turn]) -> Answer:
        messages: list[dict[str, Any]] = [{"role": "system", "content": _PROMPT}]
        for asked, answered in history:
            messages.append({"role": "user", "content": asked})
            messages.append({"role": "assistant", "content": answered})
        messages.append({"role": "user", "content": self._ground.question})
        if not _AT_ONCE.acquire(blocking=False):
            raise ModelError("it is busy with other questions")
        try:
            outcome = asyncio.run(self._talk(messages))
        finally:
            _AT_ONCE.release()
        if isinstance(outcome, ModelError):
            raise outcome
        return self._worded(outcome)

    async def _talk(self, messages: list[dict[str, Any]]) -> str | ModelError:
        """An error is returned, since the client's task group would wrap one that is raised."""
        inquiry = self._inquiry
        tools = Tools(lambda _: inquiry.views, inquiry.config, lambda _: inquiry.asker, "assistant")
        async with Client(mcp_server(tools)) as client:
            try:
                async with asyncio.timeout(self._model.timeout_s):
                    return await self._rounds(client, messages)
            except TimeoutError:
                return ModelError(f"it took more than {self._model.timeout_s:g} s")
            except (ConfigError, OSError) as error:
                log.warning("%s", error)
                return ModelError("its token or certificate cannot be read")
            except ModelError as error:
                return error

    async def _rounds(self, client: Client, messages: list[dict[str, Any]]) -> str:
        offered = {t.name: t for t in (await client.list_tools()).tools if self._may_use(t)}
        request = {"model": self._model.model, "tools": list(map(_function, offered.values()))}
        corrected = False
        async with http_client(self._model) as http:
            while True:
                reply = await complete(http, request | {"messages": messages})
                messages.append(
                    reply.model_dump(exclude_none=True) | {"content": reply.content or ""}
                )
                for call in reply.tool_calls or ():
                    result = await self._call(client, call, offered)
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
                if reply.tool_calls:
                    continue
                text = re.sub(r"(?s)^.*</think>", "", reply.content or "").strip()
                if not (objection := self._objection(text)):
                    return text
                if corrected:
                    raise ModelError(objection[0])
                corrected = True
                messages.append({"role": "user", "content": f"{objection[1]} Answer again."})

    def _may_use(self, tool: Tool) -> bool:
        """Only the user's own words can bring `run_action` within reach, so no log line can."""
        ordered = self._inquiry.question.topic == "act" and self._inquiry.asker.may_act
        return ordered or not (tool.annotations and tool.annotations.destructive_hint)

    async def _call(self, client: Client, call: ToolCall, offered: dict[str, Tool]) -> str:
        if len(self._calls) >= self._model.max_tool_calls:
            raise ModelError(f"it made more than {self._model.max_tool_calls} tool calls")
        name, arguments = call.function.name, _arguments(call)
        self._calls.append(name if name in offered else "")
        if name not in offered or arguments is None:
            return f"Call one of {', '.join(offered)}, with a JSON object of arguments."
        result = await client.call_tool(name, arguments)
        if result.is_error:
            # Not ground, since it repeats whatever name the model made up.
            return " ".join(each.text for each in result.content if isinstance(each, TextContent))
        found = result.structured_content
        self._ground.add(found)
        if name == "run_action":
            outcome = found["blocked"] or found["result"]
            self.deeds.append(f"{found['summary']} [{found['id']}: {found['state']}] {outcome}")
        return json.dumps(found, ensure_ascii=False, separators=(",", ":"))

    def _objection(self, text: str) -> tuple[str, str] | None:
        """What to tell the user, who is not shown the unfounded claims, and what the model."""
        views = self._inquiry.views
        if not 0 < len(text) <= _LONGEST_ANSWER:
            return "its answer was empty or too long", "Write a few sentences."
        if not self._ground.facts:
            return "it looked nothing up", "Call a tool first."
        if claims := self._ground.unfounded(views, text):
            to_model = f"No tool returned {', '.join(claims[:10])}. Leave that out."
            return "it stated a part or figure that no tool returned", to_model
        verdict = self._builtin.incidents[:1] if self._builtin.topic == "job" else []
        if verdict and not names_part(text, parts_in(views, text), verdict[0].root):
            return "it left out the graph's verdict", "Diagnose the job, and name the root."
        return None

    def _worded(self, text: str) -> Answer:
        inquiry, say = self._inquiry, self._inquiry.say
        parts = parts_in(inquiry.views, text)
        returned = inquiry.views.incidents_by_id(self._ground.incident_ids).values()
        incidents = [each for each in returned if names_part(text, parts, each.root)]
        calls = say.some(dict.fromkeys(filter(None, self._calls)))
        steps = [say(f"The model called {calls}.", f"模型调用了 {calls}。")]
        steps += [f"{say.verdict(each)} {say.cause(each)}" for each in incidents]
        reasoned = explain(say, incidents)
        return replace(
            self._builtin,
            answer=text,
            steps=steps + reasoned.steps,
            incidents=incidents,
            parts=list(dict.fromkeys(parts + reasoned.parts)),
            blind_spots=gaps(inquiry),
            notes=[],
            topic="free_form",
            answered_by="model",
        )


def _function(tool: Tool) -> dict[str, Any]:
    """The cluster is the one that the user asked about, so the model is not offered a choice."""
    properties = {k: v for k, v in tool.input_schema["properties"].items() if k != "cluster"}
    parameters = tool.input_schema | {"properties": properties}
    described = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": described}


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    given = call.function.arguments or {}
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None
