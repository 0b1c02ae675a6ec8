"""A node keeps its text in English, and the messages behind it in the property `messages`."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from graphsvc.model.messages import messages_of, with_messages

T = TypeVar("T")


def messages_property(*holders: object) -> dict[str, str]:
    return {"messages": json.dumps(messages_of(*holders), ensure_ascii=False)}


def restored(holder: T, node: Mapping[str, Any]) -> T:
    """The text of a node without the property stays English."""
    return with_messages(holder, json.loads(node.get("messages") or "[]"))
