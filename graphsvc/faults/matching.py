"""Finds what the catalogue says about one line of a job's output."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from graphsvc.faults.catalogue import Catalogue
from graphsvc.faults.echoes import ECHOES, ENDINGS, Echo, Ending
from graphsvc.faults.spec import Signature

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\{[\d,]+\}|.", re.S)
_GLOBAL_FLAGS = re.compile(r"\(\?[a-zA-Z]+\)")
_SHORTEST_LITERAL = 4


class Sign(NamedTuple):
    fault: str
    signature: Signature


class Matched(NamedTuple):
    """A line may be both: what shows a fault at start-up is an echo later on."""

    sign: Sign | None
    echo: Echo | Ending | None
    groups: dict[str, str]  # those of an echo begin with `peer_`


class Matcher:
    def __init__(
        self, signs: tuple[Sign, ...], others: tuple[Echo | Ending, ...] = (*ENDINGS, *ECHOES)
    ) -> None:
        ordered = sorted(signs, key=lambda sign: (sign.signature.warns, -sign.signature.certainty))
        self._rules: list[tuple[re.Pattern[str], Sign | Echo | Ending]] = [
            *((re.compile(sign.signature.pattern), sign) for sign in ordered),
            *((re.compile(pattern), each) for each in others for pattern in each.patterns),
        ]
        self._by_literal: dict[str, list[int]] = defaultdict(list)
        for index, (pattern, _) in enumerate(self._rules):
            self._by_literal[required_literal(pattern.pattern)].append(index)
        # A line that matches holds one of the literals, or matches one of the other patterns.
        self.literals = tuple(filter(None, self._by_literal))
        self.without_literal = [self._rules[index][0] for index in self._by_literal[""]]

    def match(self, text: str, frames: Sequence[str] = ()) -> Matched:
        """`frames` are those of the traceback that the line ends."""
        sign, echo = None, None
        groups: dict[str, str] = {}
        for meaning, found in self._matches(text):
            if isinstance(meaning, Sign) and sign is None:
                where = meaning.signature.raised_in
                if where and not any(re.search(where, frame) for frame in frames):
                    continue
                sign, prefix = meaning, ""
            elif not isinstance(meaning, Sign) and echo is None:
                echo, prefix = meaning, "peer_"
            else:
                continue
            groups |= {prefix + name: said for name, said in found.groupdict().items() if said}
        return Matched(sign, echo, groups)

    def _matches(self, text: str) -> Iterator[tuple[Sign | Echo | Ending, re.Match[str]]]:
        likely = (i for word, indexes in self._by_literal.items() if word in text for i in indexes)
        for index in sorted(likely):
            pattern, meaning = self._rules[index]
            if found := pattern.search(text):
                yield meaning, found


@lru_cache(maxsize=4)
def kernel_matcher(catalogue: Catalogue) -> Matcher:
    signs = ((name, each) for name, fault in catalogue.items() for each in fault.signatures)
    return Matcher(tuple(Sign(name, each) for name, each in signs if each.log == "kernel"), ())


@lru_cache(maxsize=4)
def job_matcher(catalogue: Catalogue) -> Matcher:
    signs = ((name, each) for name, fault in catalogue.items() for each in fault.signatures)
    return Matcher(tuple(Sign(name, each) for name, each in signs if each.log == "job"))


def required_literal(pattern: str) -> str:
    """The longest plain text that every match holds, or "". It lets most lines be skipped."""
    runs, depth = [""], 0
    for token in _TOKEN.findall(pattern):
        depth += (token == "(") - (token == ")")
        if depth:
            runs.append("")
        elif token == "|":
            return ""
        elif token in "?*" or token.startswith("{"):
            runs[-1:] = runs[-1][:-1], ""
        elif token.startswith("\\") and token[1] in "xuUN0123456789":
            return ""
        elif token in ".^$+)" or token.startswith("[") or token[1:].isalpha():
            runs.append("")
        else:
            runs[-1] += token[-1]
    longest = max(runs, key=len)
    return "" if len(longest) < _SHORTEST_LITERAL or _GLOBAL_FLAGS.match(pattern) else longest
