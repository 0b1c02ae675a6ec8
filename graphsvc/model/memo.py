"""A large cluster lists the same parts in pass after pass, so what follows from a list is kept."""

from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Work = TypeVar("Work", bound=Callable[..., Any])

FEWEST_ITEMS = 2048  # less is quickly worked out, and would only push out what is not


def remembered(calls: int = 1) -> Callable[[Work], Work]:
    """Like `lru_cache`, for collections. Neither they nor the result may be changed afterwards.

    They are compared and not hashed, which costs nothing while they are the same objects.
    """

    def decorate(work: Work) -> Work:
        kept: deque[tuple[tuple[Any, ...], Any]] = deque(maxlen=calls)

        @wraps(work)
        def recall(*collections: Any) -> Any:
            if sum(map(len, collections)) < FEWEST_ITEMS:
                return work(*collections)
            for given, result in tuple(kept):
                if given == collections:
                    return result
            kept.append((collections, result := work(*collections)))
            return result

        return cast(Work, recall)

    return decorate
