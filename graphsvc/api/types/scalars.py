"""Scalars and enums. An enum's words are those of `diagnose --json`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NewType, get_args

import strawberry

from graphsvc.model import kinds, names
from graphsvc.model.errors import InputError
from graphsvc.model.times import iso
from graphsvc.service.views.overview import CHANGE_KINDS

Time = NewType("Time", float)

_YEAR_9999 = 253_370_764_800


def _parse_time(given: object) -> float:
    try:
        if isinstance(given, str):
            moment = datetime.fromisoformat(given)
            given = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        given = None
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 <= given < _YEAR_9999:
        raise InputError("a time is ISO 8601, such as 2026-09-21T14:27:30Z, or epoch seconds")
    return float(given)


SCALARS: dict[Any, Any] = {
    Time: strawberry.scalar(
        name="Time",
        description="ISO 8601 in UTC, to the second. As input, also any zone, or epoch seconds.",
        serialize=iso,
        parse_value=_parse_time,
    )
}


def enum_of(name: str, words: Iterable[str], description: str) -> Any:
    """The views deal in plain words, and each member is equal to its word."""
    members: Any = StrEnum(name, {word: word for word in words})  # type: ignore[misc]
    return strawberry.enum(members, description=description)


PartKind = enum_of("PartKind", names.LABELS, "The first word of a part's name.")
JobState = enum_of("JobState", get_args(kinds.JobState), "`unknown` means too little data.")
Blame = enum_of("Blame", get_args(kinds.Blame), "Whose fault an incident is.")
IncidentStatus = enum_of("IncidentStatus", ("open", "resolved"), "Whether the cause is still seen.")
ChangeKind = enum_of("ChangeKind", CHANGE_KINDS, "What changed.")
