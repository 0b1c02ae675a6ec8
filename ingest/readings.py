"""Collects the readings in a tool's output as series."""

import math
import re
from collections import defaultdict

from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey

_NUMBER = re.compile(r"\s*([+-]?\d{1,30}(?:\.\d{1,30})?(?:[eE][+-]?\d{1,3})?)(?![\d.])")


def leading_number(text: str | None) -> float | None:
    """165.93 of `165.93 W`; None of `N/A`."""
    found = _NUMBER.match(text or "")
    return float(found[1]) if found and math.isfinite(float(found[1])) else None


class Readings:
    def __init__(self) -> None:
        self._values: dict[str, dict[tuple[SeriesKey, float | None], float]] = defaultdict(dict)

    def add(
        self,
        signal: str,
        part: PartRef,
        value: float | None,
        lane: str = "",
        time: float | None = None,
    ) -> None:
        """A value of None is unknown, and is left out."""
        if value is not None:
            self._values[signal][SeriesKey(part, lane), time] = value

    def __len__(self) -> int:
        """The number of series."""
        return sum(len({key for key, _ in values}) for values in self._values.values())

    def batches(self) -> list[SeriesBatch]:
        import numpy as np

        batches = []
        for signal, values in self._values.items():
            rows = {key: row for row, key in enumerate(dict.fromkeys(key for key, _ in values))}
            times: list[float | None] = [*sorted({t for _, t in values if t is not None})] or [None]
            columns = {time: column for column, time in enumerate(times)}
            table = np.full((len(rows), len(times)), np.nan)
            for (key, time), value in values.items():
                if time in columns:
                    table[rows[key], columns[time]] = value
            batches.append(SeriesBatch(signal, list(rows), np.array(times, dtype=float), table))
        return batches
