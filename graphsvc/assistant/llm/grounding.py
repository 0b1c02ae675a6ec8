"""Checks a model's words against what the tools returned."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from graphsvc.assistant.reading.subjects import find_subjects
from graphsvc.model import names
from graphsvc.service.views import Views

_FLAGS = re.ASCII | re.MULTILINE
_WORD = re.compile(r"[a-z][\w-]*", _FLAGS)
_CLOCK = re.compile(r"(?<![\d:])(\d\d?:\d\d)(?::\d\d)?", _FLAGS)
_FIGURE = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*(?:\.(\d+))?(?:e[+-]?\d+)?)(\s*%)?", _FLAGS)
_LIST_MARK = re.compile(r"^\s*\d+[.)]\s", _FLAGS)
_LINK = re.compile(r"https?://\S+")
_CODE = re.compile(r"`+(?:\w+\n)?([^`]+)`+")


@dataclass
class Ground:
    """All that the tools have said. A name that only a log line holds is no fact."""

    question: str
    facts: list[str] = field(default_factory=list)
    quoted: list[str] = field(default_factory=list)
    incident_ids: list[str] = field(default_factory=list)

    def add(self, result: Any, key: str = "") -> None:
        if isinstance(result, dict):
            if "root" in result and "id" in result:
                self.incident_ids.append(result["id"])
            for name, value in result.items():
                self.add(value, name)
        elif isinstance(result, list):
            self.facts.append(str(len(result)))
            for each in result:
                self.add(each, key)
        elif result is not None:
            (self.quoted if key == "log_text" else self.facts).append(str(result).lower())

    def unfounded(self, views: Views, text: str) -> list[str]:
        """The parts, figures, times, commands and links in the text that no tool returned."""
        text = _LIST_MARK.sub("", unicodedata.normalize("NFKC", text))
        facts = "\n".join(self.facts)
        said = "\n".join([facts, *self.quoted, self.question])
        claims = _LINK.findall(text)
        commands = [code.strip() for code in _CODE.findall(text) if " " in code.strip()]
        claims += [each for each in commands if each.lower() not in facts]
        for each in (*claims, *commands):
            text = text.replace(each, " ")
        claims += [part for part in parts_in(views, text) if not _is_among(part, facts)]
        words = set(_WORD.findall(facts.replace("--", " ")))
        named = _WORD.findall(text.lower().replace("--", " "))
        claims += [w for w in named if re.search(r"\d", w) and w not in words and w not in facts]
        claims += [each for each in _CLOCK.findall(text) if each not in said]
        claims += _unfounded_figures(_CLOCK.sub(" ", text), _CLOCK.sub(" ", said))
        return list(dict.fromkeys(claims))


def parts_in(views: Views, text: str) -> list[str]:
    sentences = re.split(r"\n|[.;](?:\s|$)|[。；]", text.replace("`", " ").replace("*", " "))
    found: list[str] = []
    for sentence in filter(str.strip, sentences):
        subjects = find_subjects(views, sentence, found[::-1])
        found += subjects.found + [name for name in subjects.missing if "/" in name]
    return list(dict.fromkeys(found))


def names_part(text: str, parts: list[str], root: str) -> bool:
    """Whether the text names that root; for a cable, one end or both devices will do."""
    ends = names.id_of(root).split("--") if names.kind_of(root) == "link" else []
    held = {names.id_of(part).replace("/", ":", 1) for part in parts}
    by_devices = bool(ends) and all(end.partition(":")[0] in held for end in ends)
    return root in parts or root in text or by_devices or any(end in held for end in ends)


def _is_among(part: str, facts: str) -> bool:
    spellings = [part, names.id_of(part).replace("/", ":", 1)]  # the second as a cable's end
    if names.kind_of(part) == "incident":
        spellings = [names.id_of(part)]
    return any(re.search(rf"(?<!\w){re.escape(each.lower())}(?!\w)", facts) for each in spellings)


def _unfounded_figures(text: str, said: str) -> Iterator[str]:
    """A figure may be rounded, and a share or a slowdown may be given as a percentage."""
    known = {float(figure.replace(",", "")) for figure, _, _ in _FIGURE.findall(said)}
    shares = {100 * each for value in known if value % 1 for each in (value, value - 1)}
    for figure, decimals, percent in _FIGURE.findall(text):
        value, slack = float(figure.replace(",", "")), 0.5001 * 10 ** -len(decimals)
        if not any(abs(value - each) <= slack for each in known | (shares if percent else set())):
            yield figure + percent
