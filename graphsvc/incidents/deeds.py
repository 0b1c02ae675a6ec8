"""The entries of an incident's history: who did what, and when."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from graphsvc.model.errors import InputError

GRAPHSVC = "graphsvc"  # the author of what the diagnosis does
LONGEST_NOTE = 4000
MOST_DEEDS = 500  # of people, on one incident; the oldest go first
# The same deed by the same person within this time is a double click, or a retry.
_REPEAT_S = 10.0


@dataclass(frozen=True, slots=True)
class Deed:
    time: float
    by: str
    event: str
    text: str = ""

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Deed":
        return cls(**json.loads(text))

    def parameters(self) -> dict[str, Any]:
        """For a statement that adds it to the history, unless it only repeats the last one."""
        key = json.dumps([self.by, self.event, self.text])
        deed = {"entry": self.to_text(), "key": key, "time": self.time}
        return {"deed": deed | {"repeats_after": self.time - _REPEAT_S, "most": MOST_DEEDS}}


def checked_note(text: str, least: int = 1) -> str:
    text = text.replace("\r\n", "\n").strip()
    if not least <= len(text) <= LONGEST_NOTE:
        raise InputError(f"a note has {least} to {LONGEST_NOTE} characters")
    return text.encode(errors="replace").decode()
