"""Step times from two gauges that a training job exports: its step, and how long that took."""

import math
from collections import defaultdict
from statistics import median

from graphsvc.ingest.collect.store.api import QueryApi, newest, rows_of
from graphsvc.ingest.collect.store.directory import Directory, Period
from graphsvc.ingest.jobs.step_tables import step_table
from graphsvc.model.records import WHOLE_JOB, Problem, Records

_MAX_STEP = 2**53
_COLUMNS = ("step", "rank", "time", "step_time_s")
_Samples = dict[str, dict[float, list[float]]]  # by job and time, one value a series


class Progress:
    """A gauge repeats itself while a job hangs, so only a new step is a record."""

    def __init__(self, api: QueryApi, directory: Directory) -> None:
        self._api, self._directory = api, directory
        self._last: dict[str, float] = {}

    def steps(self, period: Period, step_s: float) -> Records:
        settings, records = self._api.settings, Records()
        if not settings.step_metric:
            return records
        steps = self._samples(settings.step_metric, period, step_s)
        seconds = self._samples(settings.step_time_metric, period, step_s)
        if steps.pop("", None):
            cause = "names no job; give it a label job_id, or pod and namespace"
            records.problems.append(Problem(settings.step_metric, cause))
        self._last = {job: self._last.get(job, -1) for job in steps}
        for job, samples in steps.items():
            rows = []
            for time, values in sorted(samples.items()):
                # The slowest rank's step is the job's.
                if (step := min(values)) != self._last[job] and (took := seconds[job].get(time)):
                    self._last[job] = step
                    rows.append((step, WHOLE_JOB, time, median(took)))
            if rows:
                columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
                records.steps.append(step_table(job, columns))
            elif not seconds[job]:
                cause = f"has no sample for job {job}, so its steps are not read"
                records.problems.append(Problem(settings.step_time_metric, cause))
        return records

    def _samples(self, name: str, period: Period, step_s: float) -> _Samples:
        query = newest(self._api.selector(name), self._api.settings.stale_after_s)
        samples: _Samples = defaultdict(lambda: defaultdict(list))
        for row in rows_of(self._api.range(query, period.start, period.end, step_s)):
            of_job = samples[self._directory.job(row.labels)]
            for time, text in row.points:
                # Both gauges read 0 until the first step has ended.
                if math.isfinite(value := float(text)) and 0 < value < _MAX_STEP:
                    of_job[time].append(value)
        return samples
