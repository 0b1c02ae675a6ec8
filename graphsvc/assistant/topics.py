"""Tells what a question is about, from the words of `vocabulary.toml`."""

import re
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files

from graphsvc.faults.catalogue import CATALOGUE


def _either(entries: list[str]) -> re.Pattern[str]:
    at_word_start = (rf"(?<![a-z]){e}" if re.match(r"\(?[a-z]", e) else e for e in entries)
    return re.compile("|".join(f"(?:{each})" for each in at_word_start), re.ASCII)


_TEXT = files("graphsvc.assistant").joinpath("vocabulary.toml").read_text("utf-8")
_VOCABULARY = tomllib.loads(_TEXT)
_FILLER = frozenset(_VOCABULARY["words"].pop("filler").split())
_TOPICS, _STATES, FAULT_TOPICS, _WORDS = (
    {name: _either(entries) for name, entries in _VOCABULARY[table].items()}
    for table in ("topics", "states", "faults", "words")
)
_PATTERNS = [each for table in (_TOPICS, _STATES, FAULT_TOPICS, _WORDS) for each in table.values()]
_KEYWORDS = frozenset(
    word + plural
    for pattern in _PATTERNS
    for stem, suffix in re.findall(r"(?<![\\a-z])([a-z]{3,})(\?)?", pattern.pattern)
    for word, plural in ((stem, ""), (stem[:-1] if suffix else stem, ""))
)
# "Whether" is no misspelling of "weather".
_SPELLINGS = sorted(word for word in _KEYWORDS | _FILLER if not _WORDS["foreign"].match(word))
_CHINESE_FILLER = "|".join(sorted((w for w in _FILLER if not w.isascii()), key=len, reverse=True))

# The kinds of subject that a topic can be about. Any other topic suits them all.
_SUITS = {
    "help": ("",),
    "fitness": ("", "part"),
    "dependents": ("part",),
    "placement": ("job", "part"),
    "inventory": ("",),
    "jobs": ("",),
    "reliability": ("",),
    "blind_spots": ("", "job"),
}


@dataclass(frozen=True, slots=True)
class Cues:
    topics: list[str]
    states: list[str]
    fault_topic: str  # "" if it names none
    trouble: bool
    asks_why: bool
    refers_back: bool
    about_the_whole: bool
    is_foreign: bool
    on_topic: bool  # about a cluster, or made only of words that we know

    @property
    def faults(self) -> list[str]:
        """The names of the faults that it asks about."""
        return [name for name, fault in CATALOGUE.items() if self.fault_topic in fault.topics]

    @property
    def names_a_fault(self) -> bool:
        """The bare word "GPU" is in too many other questions to count."""
        return self.fault_topic not in ("", "gpu")

    def topic(self, subject: str) -> str:
        """`subject` is "job", "part", "incident" or "". Gives "" if the words do not say."""
        narrowed = bool(self.states or (self.trouble and self.topics[-1:] != ["changes"]))
        for topic in self.topics:
            only_counts = topic in ("inventory", "jobs")
            if subject in _SUITS.get(topic, (subject,)) and not (only_counts and narrowed):
                return topic
        return ""


def is_common_word(word: str) -> bool:
    return word.lower() in _FILLER or word.lower() in _KEYWORDS


def read_cues(text: str) -> Cues:
    text = re.sub(r"[a-z]{3,}", _corrected, " ".join(text.lower().replace("’", "'").split()))
    heard = {name for name, pattern in _WORDS.items() if pattern.search(text)}
    return Cues(
        topics=[name for name, pattern in _TOPICS.items() if pattern.search(text)],
        states=[name for name, pattern in _STATES.items() if pattern.search(text)],
        fault_topic=next(
            (name for name, pattern in FAULT_TOPICS.items() if pattern.search(text)), ""
        ),
        trouble="trouble" in heard,
        asks_why="why" in heard,
        refers_back="pronouns" in heard,
        about_the_whole="whole" in heard,
        is_foreign="foreign" in heard,
        on_topic="domain" in heard or not _has_strange_words(text),
    )


def _corrected(found: re.Match[str]) -> str:
    word = found[0]
    if is_common_word(word) or any(pattern.match(word) for pattern in _PATTERNS):
        return word
    swaps = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))
    # In a short word, one other letter makes another word.
    near = get_close_matches(word, _SPELLINGS, 1, 0.85) if len(word) > 4 else []
    return next(filter(is_common_word, swaps), near[0] if near else word)


def _has_strange_words(text: str) -> bool:
    heard = {
        at for each in _PATTERNS for found in each.finditer(text) for at in range(*found.span())
    }
    for word in re.finditer(r"[a-z]{2,}", text):
        if word.start() not in heard and not is_common_word(word[0]):
            return True
    rest = "".join(letter for at, letter in enumerate(text) if at not in heard)
    return len(re.findall(r"[^\W\x00-\x7f]", re.sub(_CHINESE_FILLER, "", rest))) > 1
