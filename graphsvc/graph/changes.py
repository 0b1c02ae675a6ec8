"""Tells which of the lists that sources hand over are news."""

from collections.abc import Hashable
from typing import Any


class Changes:
    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[list[Any], int]] = {}

    def is_news(self, key: Hashable, items: list[Any], *, comparable: bool = True) -> bool:
        """The same list object costs nothing to check; an equal one is still not news."""
        last, length = self._last.get(key, ([], 0))
        self._last[key] = items, len(items)
        if len(items) != length:
            return True
        return bool(items) and items is not last and not (comparable and items == last)
