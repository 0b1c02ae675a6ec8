"""Sets aside the exports and logs of another day that were left among an incident's files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphsvc.ingest.collect.clocks.spans import FURTHEST_ZONE_S, HOUR_S, last_steps, metrics_span
from graphsvc.ingest.collect.combining import together
from graphsvc.model.messages import Phrase
from graphsvc.model.records import Records, SeriesBatch

_LEAST_BREAK_S = HOUR_S / 2

_SET_ASIDE = Phrase(
    "old_file_set_aside",
    "{file} was set aside: it is an old file, which ends {age:duration} before the other data",
    "{file} 已被搁置：这是旧文件，比其他数据早 {age:duration}结束",
)


def without_leftovers(
    files: Sequence[tuple[str, Records]], job: str | None = None
) -> tuple[list[Records], list[str]]:
    """What is left of each file, and a sentence for each old one. `job` is the one asked about."""
    whole = together(records for _, records in files)
    lasts = last_steps(whole)
    asked = [each.end for each in whole.jobs if each.job == job and each.end]
    start = _start_of_period(whole.series, max(asked, default=lasts.get(job or "")))
    if start is None:
        return [records for _, records in files], []
    listed = {each.job for each in whole.jobs} | {job}
    others_ran = any(last >= start for last in lasts.values())
    kept, notes = list[Records](), list[str]()
    for file, records in files:
        steps = last_steps(records)
        ends = [float(batch.times[-1]) for batch in records.series if batch.values.size]
        is_old = bool(ends) and all(end < start for end in ends) and not steps
        if others_ran and steps and listed.isdisjoint(steps):
            ends = list(steps.values())
            is_old = max(ends) < start - FURTHEST_ZONE_S
        if not is_old:
            kept.append(records)
            continue
        notes.append(_SET_ASIDE(file=file, age=start - max(ends)))
        # A tool's output also lists the hardware, which may be known from nothing else.
        is_history = steps or metrics_span(records.series)
        kept.append(Records() if is_history else replace(records, series=[]))
    return kept, notes


def _start_of_period(batches: list[SeriesBatch], moment: float | None) -> float | None:
    """Where the newest unbroken run of metrics begins, or the run that holds the moment."""
    timed = [batch for batch in batches if batch.values.size and np.isfinite(batch.times[0])]
    periods: list[list[SeriesBatch]] = []
    end = -np.inf
    for batch in sorted(timed, key=lambda batch: batch.times[0]):
        if batch.times[0] - end > _LEAST_BREAK_S:
            periods.append([])
        periods[-1].append(batch)
        end = max(end, batch.times[-1])
    starts = [float(period[0].times[0]) for period in periods if metrics_span(period)]
    earlier = [start for start in starts if moment is None or start <= moment]
    return max(earlier, default=min(starts, default=None))
