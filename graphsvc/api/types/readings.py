"""Readings, and the filters that choose parts by them."""

from typing import Any

import strawberry
from strawberry.tools import create_type

from graphsvc.api.types.scalars import Time, enum_of
from graphsvc.model.readings import READINGS, Reading
from graphsvc.service import views
from graphsvc.service.views.readings import SCORE

_BY_NAME = {name: each for kind in READINGS.values() for name, each in kind.items()}

ReadingName: Any = enum_of("ReadingName", (*_BY_NAME, SCORE), "As the graph names the property.")


def _field(reading: Reading) -> Any:
    def resolve(part: strawberry.Parent[views.Part]) -> float | None:
        return part.readings.get(reading.name)

    resolve.__name__ = reading.name
    kinds = ", ".join(kind for kind, readings in READINGS.items() if reading.name in readings)
    unit = {"": "", "share": ", 0 to 1"}.get(reading.unit, f", in {reading.unit}")
    return strawberry.field(resolve, description=f"Of a {kinds}: {reading.title}{unit}.")


@strawberry.field(description="When they were last written. See `readingFreshness`.")
def at(part: strawberry.Parent[views.Part]) -> Time | None:
    return None if part.readings_at is None else Time(part.readings_at)


Readings = create_type(
    "Readings",
    [at, *map(_field, _BY_NAME.values())],
    description="A null is unknown, or a reading that this kind of part does not have.",
)


@strawberry.input(description="Both ends count. A part without the reading is in no range.")
class ReadingRange:
    reading: ReadingName
    min: float | None = None
    max: float | None = None


@strawberry.input(
    description="A property, such as `model` or an inventory column. Case is ignored."
)
class FactFilter:
    name: str
    equals: str


@strawberry.type
class ReadingFreshness:
    at: Time | None = strawberry.field(
        description="When every part's readings were last compared with its samples."
    )
    waiting: int = strawberry.field(
        description="Parts that had then moved beyond a dead band, and are yet to be written."
    )
