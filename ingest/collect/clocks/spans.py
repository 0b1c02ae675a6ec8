"""When the sources in a set of records begin and end."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphsvc.model.records import EventRecord, Records, SeriesBatch

HOUR_S = 3600.0
FURTHEST_ZONE_S = 14 * HOUR_S
_LEAST_SLACK_S = 60.0


class Span(NamedTuple):
    start: float
    end: float
    step: float  # between its samples

    @property
    def slack(self) -> float:
        """Times that are no further apart than this cannot be told apart."""
        return max(_LEAST_SLACK_S, 2 * self.step)


def metrics_span(batches: Iterable[SeriesBatch]) -> Span | None:
    """The span that most series have. A single scrape has none."""
    spans: dict[tuple[str, str], list[SeriesBatch]] = {}
    for batch in batches:
        if batch.values.size and np.isfinite(batch.times[0]):
            spans.setdefault((batch.signal, batch.keys[0].part.kind), []).append(batch)
    found = []
    for group in spans.values():
        times = np.unique(np.concatenate([batch.times for batch in group]))
        if len(times) > 2:
            found.append(Span(times[0], times[-1], float(np.median(np.diff(times)))))
    return Span(*np.quantile(found, 0.5, axis=0, method="higher").tolist()) if found else None


def last_steps(records: Records) -> dict[str, float]:
    """When each job logged its last step."""
    found: dict[str, float] = {}
    for table in records.steps:
        if np.isfinite(last := table.rows["time"].max()):
            found[table.job] = max(float(last), found.get(table.job, 0.0))
    return found


def is_of_a_job(event: EventRecord) -> bool:
    return event.part.kind in ("job", "rank")
