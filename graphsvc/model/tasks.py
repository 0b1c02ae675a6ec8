"""Work that may be done here or on other machines."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")


class Spread(Protocol):
    def __call__(self, tasks: Iterable[Callable[[], T]], /) -> Iterator[T]:
        """Each task's result, in their order.

        A task can be pickled, carries all that it reads, and may be run more than once.
        """
