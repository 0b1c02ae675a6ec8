"""The newest time in a set of records, which a snapshot takes for now."""

import time
from collections.abc import Iterator

import numpy as np

from graphsvc.ingest.timestamps import LATEST
from graphsvc.model.records import Records

_DAY_S = 86_400
_ABSURD_GAP_S = 30 * _DAY_S
_MOST_STRAYS = 2
_ENOUGH_WITNESSES = 5


def newest_time(records: Records) -> float | None:
    """A time or two far beyond all the others come from a wrong clock, and are passed over."""
    arrays = [batch.times for batch in records.series]
    arrays += [table.rows["time"].to_numpy() for table in records.steps if "time" in table.rows]
    arrays.append(np.array(list(_single_times(records)), dtype=np.float64))
    times = np.unique(np.concatenate(arrays))
    times = times[(times > 0) & (times < LATEST)]
    for strays in range(min(_MOST_STRAYS, len(times) - 1), 0, -1):
        first_stray, last_sound = times[-strays], times[-strays - 1]
        is_outvoted = len(times) - strays >= _ENOUGH_WITNESSES
        is_future = first_stray > time.time() + 365 * _DAY_S
        if first_stray - last_sound > _ABSURD_GAP_S and (is_future or (is_outvoted and arrays[1:])):
            return float(last_sound)
    return float(times[-1]) if len(times) else None


def _single_times(records: Records) -> Iterator[float | None]:
    yield from (event.time for event in records.events)
    yield from (collective.time for collective in records.collectives)
    for alert in records.alerts:
        yield alert.start
        yield None if alert.firing else alert.end
    for job in records.jobs:
        if job.status != "pending":  # whose start is only a forecast
            yield job.start
            yield None if job.status == "running" else job.end
