"""One exchange with an OpenAI-compatible endpoint."""

from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

from graphsvc.service.config import LanguageModel

_LARGEST_REPLY = 1 << 20


class ModelError(Exception):
    """The model's answer cannot be used. Any reader may see the message, so it has no address."""


class Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class ToolCall(BaseModel):
    id: str = "call"
    type: str = "function"
    function: Function
    extra_content: Any = None  # Gemini refuses a call that comes back without its signature


class Message(BaseModel):
    role: str = "assistant"
    content: str | None = None
    reasoning_content: str | None = None  # DeepSeek's thinking mode wants it back
    tool_calls: list[ToolCall] | None = None


class _Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


def http_client(model: LanguageModel) -> httpx.AsyncClient:
    token = model.token()
    bearer = {"Authorization": f"Bearer {token}"} if token and not model.user else {}
    return httpx.AsyncClient(
        base_url=model.url.rstrip("/").removesuffix("/chat/completions"),
        headers=model.headers | bearer,
        auth=(model.user, token) if model.user else None,
        verify=model.tls_context() if model.ca_file or model.cert_file else True,
        timeout=None,  # the whole question has one deadline
    )


async def complete(client: httpx.AsyncClient, request: dict[str, Any]) -> Message:
    body = bytearray()
    try:
        async with client.stream("POST", "chat/completions", json=request) as response:
            if not response.is_success:
                raise ModelError(f"its endpoint answered with status {response.status_code}")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _LARGEST_REPLY:
                    raise ModelError("its reply is too large")
        choice = _Completion.model_validate_json(body).choices[0]
    except httpx.HTTPError as error:
        raise ModelError(f"its endpoint cannot be reached ({type(error).__name__})") from error
    except ValidationError as error:
        raise ModelError("its reply is not a chat completion") from error
    if choice.finish_reason == "length":
        raise ModelError("its reply was cut short")
    return choice.message
