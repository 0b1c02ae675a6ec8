"""A line of a log as evidence."""

from graphsvc.model.findings import Event
from graphsvc.model.messages import Phrase

_QUOTE = Phrase("quoted_line", "{file}:{line}: {text}", "{file}:{line}：{text}")


def quoted(event: Event) -> str:
    file = event.facts.get("file")
    return _QUOTE(file=file, line=event.line, text=event.text) if file else event.text
