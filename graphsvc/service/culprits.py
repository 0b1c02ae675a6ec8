"""Finds the few among many that make some work fail, by halving."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from graphsvc.ingest.storable import printable
from graphsvc.model.errors import GraphsvcError, InputError, RejectedError

T = TypeVar("T")

_MOST_FAILURES = 64  # after so many, a group that fails is not halved again


def is_outage(error: Exception) -> bool:
    """Neo4j, a disk or memory has failed, which is the fault of no record."""
    is_of_machines = isinstance(error, GraphsvcError | OSError | MemoryError)
    return is_of_machines and not isinstance(error, RejectedError | InputError)


def cause_of(error: Exception) -> str:
    said = error.cause if isinstance(error, InputError) else str(error)
    kind = "" if isinstance(error, GraphsvcError) else f"{type(error).__name__}: "
    return printable(kind + " ".join(said.split()), 200).removesuffix(": ")


def drain(
    pending: dict[str, T], work: Callable[[dict[str, T]], object]
) -> list[tuple[str, Exception]]:
    """Removes from `pending` all that the work is done on, and gives the keys that are left."""

    def attempt(keys: list[str]) -> None:
        work({key: pending[key] for key in keys if key in pending})
        for key in keys:
            pending.pop(key, None)

    return [
        (key, error) for keys, error in without_culprits(list(pending), attempt) for key in keys
    ]


def without_culprits(
    items: Sequence[T], attempt: Callable[[list[T]], object]
) -> list[tuple[list[T], Exception]]:
    """Ends with an attempt that succeeds, of all items but those that it gives, with their errors.

    An outage is raised, and so is the error of an attempt that fails with no item at all.
    """
    passed: list[T] = []
    culprits: list[tuple[list[T], Exception]] = []
    groups, failures, is_done = [list(items)], 0, False
    while groups:
        group, is_done = groups.pop(), False
        try:
            attempt([*passed, *group])
            passed, is_done = [*passed, *group], True
        except Exception as error:
            if is_outage(error) or not group:
                raise
            if not failures:
                attempt([])
            failures, half = failures + 1, len(group) // 2
            if half and failures < _MOST_FAILURES:
                groups += [group[half:], group[:half]]
            else:
                culprits.append((group, error))
    if not is_done:
        attempt(passed)
    return culprits
