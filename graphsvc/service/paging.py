"""A cursor holds the sort key of an item, so paging neither skips nor repeats as items arrive."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from graphsvc.model.errors import InputError, LimitError

T = TypeVar("T")

PAGE = 50
LARGEST_PAGE = 1000


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    cursors: list[str]
    total: int  # on all pages
    has_next: bool

    @property
    def next(self) -> str | None:
        """Pass it as `after` for the next page."""
        return self.cursors[-1] if self.has_next else None


def checked_size(first: int) -> int:
    if not 1 <= first <= LARGEST_PAGE:
        raise LimitError(f"a page holds 1 to {LARGEST_PAGE} items, not {first}")
    return first


def bounds(first: int, after: str | None, *shape: type) -> dict[str, Any]:
    """A statement's `$limit` and `$after`. `shape` gives the types in the sort key."""
    return {"limit": checked_size(first) + 1, "after": _key_in(after, shape) if after else None}


def page_of(items: Sequence[T], total: int, first: int, key: Callable[[T], list[Any]]) -> Page[T]:
    """`items` runs one past the page if there is more."""
    shown = list(items[:first])
    cursors = [base64.urlsafe_b64encode(json.dumps(key(item)).encode()).decode() for item in shown]
    return Page(shown, cursors, total, len(items) > first)


def _key_in(cursor: str, shape: tuple[type, ...]) -> list[Any]:
    try:
        key = json.loads(base64.urlsafe_b64decode(cursor))
    except (ValueError, RecursionError):
        key = None
    is_sound = isinstance(key, list) and tuple(map(type, key)) == shape
    if not is_sound or not all(isinstance(each, str) or abs(each) < 2**63 for each in key):
        raise InputError("`after` is not a cursor of this list")
    return list(key)
