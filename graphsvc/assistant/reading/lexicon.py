"""Cuts a text into the phrases of the vocabulary, and gives the terms that they mean."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.resources import files
from typing import NamedTuple, TypeAlias

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.messages import say
from graphsvc.model.signals import SIGNALS

Phrase: TypeAlias = tuple[str, ...]

HAN = re.compile(r"[\u4e00-\u9fff]")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[a-z][a-z0-9_]*|[<>]=?|[§%°+×≥≤]|[^\W\d_]")
_GPU_MODEL = re.compile(r"([abhvl]\d{2,3}|g[bh]\d{3}|mi\d{3}x?)s?")
_CONTRACTIONS = {
    r"\b(can'?t|cannot)\b": "can not",
    r"\b(is|are|was|were|do|does|did|has|have|had|should|would|could|wo|ai)n'?t\b": "is not",
    r"\b(what|who|where|how|that|there|when)'?s\b|\b(it)'s\b": r"\1\2 is",
    r"'(s|re|ve|ll|d|m)\b": "",
    # 是不是 and 健不健康 ask whether; they deny nothing.
    r"(?!要|该|用)([\u4e00-\u9fff])不\1|([\u4e00-\u9fff]{2})不\2": r"\1\2",
    r"(?<=[\u4e00-\u9fff])(没有?|不)\W*$": "",
    r"(?<=[能以别该要议])(再|继续)(?!等)": "",  # 不能再调度 is 不能调度
}
_LONGEST_PHRASE = 8


class Term(NamedTuple):
    role: str  # such as "kind", "trait", "measure" or "not"; "unknown" for a strange word
    value: str = ""
    said: str = ""
    at: int = 0  # the place of its phrase among those that are not filler
    apart: bool = False  # filler comes just before it


@dataclass(slots=True)
class Heard:
    terms: list[Term] = field(default_factory=list)
    corrected: dict[str, str] = field(default_factory=dict)


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=[a-z]{3})(ing|ed|(?<![s])e?s|e)$", "", word)
    return re.sub(r"(?<=[a-z]{2})([bdgmnp])\1$", r"\1", stem)


def _declared() -> Iterator[tuple[str, str]]:
    for file in sorted(files(__package__).joinpath("vocabulary").iterdir(), key=str):
        for meaning, listed in tomllib.loads(file.read_text("utf-8")).items():
            yield from ((meaning, phrase.strip()) for phrase in listed.split(","))
    for name, signal in SIGNALS.items():
        if signal.unit not in ("code", "mask", "flag"):
            titles = signal.title, say(signal.title, "zh"), name
            yield from ((f"measure:{name}", each) for each in titles)
    for name, fault in CATALOGUE.items():
        # Only as `gpu_memory`: without the underscore, the words mean the thing and not its fault.
        yield from ((f"fault:{each}", each) for each in (fault.kind, name) if "_" in each)


_EXACT: dict[Phrase, str] = {}
_STEMMED: dict[Phrase, str] = {}
_NAMES: dict[tuple[str, bool], str] = {}
for _meaning, _phrase in _declared():
    _words = tuple(_TOKEN.findall(_phrase.lower()))
    _NAMES.setdefault((_meaning, bool(HAN.search(_phrase))), _phrase)
    _EXACT.setdefault(_words, _meaning)
# "Links" is a form of "link" before it is one of "linked", and "nic" is not "nice".
for _words in sorted(
    _EXACT, key=lambda ws: (ws[-1].endswith(("ed", "ing")), _EXACT[ws] == "filler")
):
    _STEMMED.setdefault(tuple(map(_stem, _words)), _EXACT[_words])
_WORDS = frozenset(word for phrase in _EXACT for word in phrase if word.isalpha())
_STEMS = frozenset(map(_stem, _WORDS))
# "Whether" is no misspelling of "weather".
_SPELLINGS = sorted(w for w in _WORDS if w.isascii() and _EXACT.get((w,)) != "foreign")


def name_of(role: str, value: str, language: str) -> str:
    """What an answer calls a term."""
    meaning = f"{role}:{value}"
    if role == "measure" and value in SIGNALS:
        return say(SIGNALS[value].title, "zh") if language == "zh" else SIGNALS[value].title
    english = _NAMES.get((meaning, False), value.rpartition(":")[2])
    return _NAMES.get((meaning, True), english) if language == "zh" else english


def superlative_of(measure: str, order: str, language: str) -> str:
    """Such as "hottest", or "" if there is no word for it."""
    return _NAMES.get((f"measure:{measure} order:{order}", language == "zh"), "")


def is_common_word(word: str) -> bool:
    return _stem(word.lower()) in _STEMS


def hear(text: str) -> Heard:
    text, heard = " ".join(text.lower().replace("’", "'").split()), Heard()
    for contraction, spelt_out in _CONTRACTIONS.items():
        text = re.sub(contraction, spelt_out, text)
    tokens = _TOKEN.findall(text)
    for at, word in enumerate(tokens):
        if (mended := _mended(word)) != word:
            tokens[at] = heard.corrected[word] = mended
    place, apart = 0, False
    for words, meaning in _cut(tokens):
        said = ("" if HAN.search("".join(words)) else " ").join(w for w in words if w != "§")
        last = heard.terms[-1] if heard.terms else Term("")
        if (
            meaning == "unknown" == last.role
            and not apart
            and HAN.match(said)
            and HAN.match(last.said)
        ):
            heard.terms[-1] = last._replace(said=last.said + said)
        elif meaning != "filler" or "§" in words:
            for each in meaning.split() + ["named"] * ("§" in words):
                role, _, value = each.partition(":")
                heard.terms += [Term(role, value, said, place, apart)] * (role != "filler")
            place += 1
        apart = meaning == "filler"
    return heard


def _cut(tokens: list[str]) -> list[tuple[Phrase, str]]:
    """The cut that leaves the fewest tokens unknown, and then has the fewest phrases."""
    stems = [_stem(token) for token in tokens]
    costs, steps = [0.0] * (len(tokens) + 1), [(0, "")] * len(tokens)
    for start in reversed(range(len(tokens))):
        options = [(100 + costs[start + 1], -1, "unknown")]
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(tokens)) + 1):
            if meaning := _meaning_of(tuple(tokens[start:end]), tuple(stems[start:end])):
                cost = 1 + 0.01 * (meaning == "filler")
                options.append((cost + costs[end], start - end, meaning))
        costs[start], back, meaning = min(options)
        steps[start] = -back, meaning
    cut, start = [], 0
    while start < len(tokens):
        length, meaning = steps[start]
        cut.append((tuple(tokens[start : start + length]), meaning))
        start += length
    return cut


def _meaning_of(words: Phrase, stems: Phrase) -> str | None:
    if len(words) == 1:
        if words[0] == "§":
            return "filler"
        if words[0][0].isdecimal():
            return f"number:{words[0]}"
        if model := _GPU_MODEL.fullmatch(words[0]):
            return f"kind:gpu trait:model:{model[1]}"
    return _EXACT.get(words) or _STEMMED.get(stems)


def _mended(word: str) -> str:
    if not (word.isascii() and word.isalpha() and 2 < len(word) < 20) or is_common_word(word):
        return word
    swaps = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))
    if swapped := next(filter(is_common_word, swaps), None):
        return swapped
    # In a short word, one other letter makes another word; and "un-" is no slip of the finger.
    alike = [each for each in _SPELLINGS if each[0] == word[0] and abs(len(each) - len(word)) < 2]
    near = get_close_matches(word, alike, 1, 0.83 if len(word) > 5 else 0.85)
    return near[0] if near else word
