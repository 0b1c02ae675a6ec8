"""How many racks a number of active GPUs takes."""

import math
from dataclasses import dataclass
from fractions import Fraction

from graphsvc.model.errors import InputError

RACK_GPUS = 72
SLICE_GPUS = 64
RESERVE_PERCENT = 2.0


@dataclass(frozen=True, slots=True)
class Plan:
    racks: int
    gpus: int
    active_gpus: int  # rounded up to whole slices
    slices: int
    active_racks: int
    reserve_racks: int
    spare_gpus: int  # beside the slices, in the active racks
    reserve_gpus: int


def plan(
    gpus: int,
    slice_gpus: int = SLICE_GPUS,
    rack_gpus: int = RACK_GPUS,
    reserve_percent: float = RESERVE_PERCENT,
) -> Plan:
    if gpus < 1:
        raise InputError("the number of GPUs must be 1 or more")
    if not 1 <= slice_gpus <= rack_gpus:
        raise InputError(f"a slice of {slice_gpus} GPUs does not fit a rack of {rack_gpus}")
    if not 0 <= reserve_percent <= 100:
        raise InputError("the reserve must be 0 to 100 percent")
    slices = math.ceil(Fraction(gpus, slice_gpus))
    active_racks = math.ceil(Fraction(slices, rack_gpus // slice_gpus))
    # In floats, 7% of 100 racks rounds up to 8.
    reserve_racks = math.ceil(active_racks * Fraction(str(reserve_percent)) / 100)
    racks, active_gpus = active_racks + reserve_racks, slices * slice_gpus
    return Plan(
        racks=racks,
        gpus=racks * rack_gpus,
        active_gpus=active_gpus,
        slices=slices,
        active_racks=active_racks,
        reserve_racks=reserve_racks,
        spare_gpus=active_racks * rack_gpus - active_gpus,
        reserve_gpus=reserve_racks * rack_gpus,
    )
