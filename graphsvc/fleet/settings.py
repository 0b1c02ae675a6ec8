"""The `[fleet]` section of the configuration."""

from typing import Annotated

from pydantic import Field, field_validator

from graphsvc.fleet.plan import SLICE_GPUS
from graphsvc.ingest.collect.settings import Section
from graphsvc.model import names

_BUDGETED = ("building", "rack", "job")
_Amount = Annotated[float, Field(gt=0, le=1e9, strict=True)]


class FleetSettings(Section):
    gpu_hour_price: _Amount = 2.5
    currency: str = Field(default="USD", min_length=1, max_length=8)
    target_gpu_hours: _Amount = 100_000
    slice_gpus: int = Field(default=SLICE_GPUS, ge=1, le=100_000, strict=True)
    power_budget_kw: dict[str, _Amount] = Field(default_factory=dict)

    @field_validator("power_budget_kw")
    @classmethod
    def _of_known_kinds(cls, budgets: dict[str, float]) -> dict[str, float]:
        for name in budgets:
            if names.kind_of(name) not in _BUDGETED:
                raise ValueError(f'{name!r} is not building, rack, job or a name like "rack/r003"')
        return budgets

    def budget_kw(self, part: str) -> float | None:
        return self.power_budget_kw.get(part) or self.power_budget_kw.get(names.kind_of(part))
