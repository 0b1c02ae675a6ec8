"""Finds the few lines of interest in a block of a log."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

_LARGE = 500_000  # characters; from here on it pays to import Arrow
_LONGEST_SEARCHED = 4000


class Lines:
    """Methods give indexes in the block that these lines were first taken from."""

    def __init__(self, text: str, texts: list[str], indexes: Sequence[int] | None = None) -> None:
        self._text, self.texts = text, texts
        self.indexes = range(len(texts)) if indexes is None else indexes

    @classmethod
    def of(cls, block: str) -> "Lines":
        return cls(block, block.split("\n"))

    def narrowed(self, markers: tuple[str, ...]) -> "Lines":
        """At least the lines that hold a marker. Arrow's RE2 looks for them all in one pass."""
        if len(self._text) <= _LARGE:
            return self
        found = self._found_by_arrow(_any_of(markers))
        texts = [self.texts[at] for at in found]
        return Lines("\n".join(texts), texts, [self.indexes[at] for at in found])

    def holding(self, markers: tuple[str, ...]) -> list[int]:
        if len(self._text) > _LARGE:
            return self.matching(_any_of(markers))
        if not (present := tuple(marker for marker in markers if marker in self._text)):
            return []
        search = _any_of(present).search
        return [at for at, text in zip(self.indexes, self.texts, strict=True) if search(text)]

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        if len(self._text) > _LARGE:
            try:
                return [self.indexes[at] for at in self._found_by_arrow(pattern)]
            except ValueError:  # a site's pattern, with syntax that RE2 lacks
                pass
        pairs = zip(self.indexes, self.texts, strict=True)
        return [at for at, text in pairs if pattern.search(text, 0, _LONGEST_SEARCHED)]

    def _found_by_arrow(self, pattern: re.Pattern[str]) -> list[int]:
        import pyarrow.compute as pc

        found = pc.match_substring_regex(self._array, pattern.pattern)
        return list(pc.indices_nonzero(found).to_pylist())

    @cached_property
    def _array(self) -> Any:
        import pyarrow as pa

        return pa.array(self.texts, pa.string())


@lru_cache(maxsize=256)
def _any_of(markers: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, markers)))
