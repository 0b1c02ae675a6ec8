"""Reads values of untrusted JSON or pickles: one of the wrong type counts as absent."""

import math
import re
from typing import Any

MAX_RANK = 10_000_000
_INTEGER = re.compile(r"-?[0-9]{1,19}")


def as_dict(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def as_dicts(value: object) -> list[dict[Any, Any]]:
    return [each for each in as_list(value) if isinstance(each, dict)]


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if (number := as_int(value)) is None else str(number)


def as_int(value: object) -> int | None:
    if isinstance(value, str):
        value = int(value) if _INTEGER.fullmatch(value) else None
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) < 1 << 63 else None


def as_rank(value: object) -> int | None:
    number = as_int(value)
    return number if number is not None and 0 <= number < MAX_RANK else None


def as_float(value: object) -> float:
    """NaN if there is no number. A NaN that was logged is infinity, as `StepTable` has it."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.inf


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = as_dict(value).get(key)
    return value
