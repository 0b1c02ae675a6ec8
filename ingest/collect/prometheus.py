"""Range queries against Prometheus, or any store with its query API."""

import math
import re
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

import numpy as np

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.http import StatusError
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.collect.store.api import QueryApi, Row, newest, rows_of
from graphsvc.ingest.collect.store.directory import POD_INFO, UNAME, Directory, Period
from graphsvc.ingest.collect.store.progress import Progress
from graphsvc.ingest.collect.store.survey import NO_GPU_METRIC, roll_calls
from graphsvc.ingest.collect.store.tenancy import HAS_TENANT, Tenancy
from graphsvc.ingest.metrics.labels import Labels
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.metrics.table import Table, name_regex
from graphsvc.ingest.source import Parsed
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Problem, Records, SeriesBatch
from graphsvc.model.signals import SIGNALS

_MOST_POINTS = 11_000  # Prometheus refuses more for one series
_MOST_SAMPLES = 2_000_000  # in one answer, which is then about 50 MB
_TOO_MANY_SAMPLES = 422
# A scrape is stamped when it begins, and can be queried only once it has ended.
SETTLING = 1 / 6
_LONGEST_LAG_S = 900.0  # whatever is older, a store has it by now

# The records of each metric, and with `allow_partial` why they are not whole.
Answers = tuple[dict[str, list[Records]], str]


class PrometheusCollector(Collector):
    """The first call fills the window. Each later one asks only for the slots since."""

    def __init__(
        self,
        settings: PrometheusSource,
        site: Site,
        api: QueryApi | None = None,
        directory: Directory | None = None,
    ) -> None:
        self._settings, self._site = settings, site
        self._api = api or QueryApi(settings)
        self._directory = directory or Directory(self._api, site.job_labels)
        self._tenancy = Tenancy(self._directory, site.step_s, settings.stale_after_s)
        self._progress = Progress(self._api, self._directory)
        self._learns_jobs = not site.has_scheduler
        self._parser = RangeParser(site.metrics)
        self._table = Table(site.metrics)
        self._wanted = re.compile(name_regex(site.metrics))
        self._series: dict[str, int] = {}  # how many each metric has
        self._roll_calls: list[bytes] = []  # answers that have yet to be read for hosts and jobs
        self._next_slot = self._oldest = 0
        self._newest, self._newest_since = 0.0, 0.0  # of the store's samples

    def collect(self, now: float) -> Records:
        step = self._site.step_s
        last = math.floor(now / step - SETTLING + 1e-6)
        oldest = self._oldest = last - math.ceil(self._site.window_s / step)
        self._api.gap = ""
        stored = self._api.names(oldest * step, (last + 1) * step)
        names = [name for name in stored if self._wanted.fullmatch(name)]
        calls = roll_calls(names, self._table)
        if names and abs(time.time() - now) < _LONGEST_LAG_S:
            last = min(last, self._last_stored_slot((calls or names)[0], now) or last)
        first = min(last, max(self._next_slot, oldest))
        gap, placement = self._api.gap, None
        if self.on_outline and not self._next_slot and first < last:
            # The roll calls come whole, since they name every host and job of the window.
            firsts = {name: first if name in calls else last for name in names}
            fetched, _ = self.fetch(firsts, last, calls)
            if outline := _if_any_series(fetched):
                placement = self._placement(stored, first, last)
                self.on_outline(together([*outline, placement]))
            gap, rest = self._api.gap or gap, [name for name in names if name not in calls]
            fetched |= self.fetch(dict.fromkeys(rest, first), last, ())[0]
        else:
            fetched, self._api.gap = self.fetch(dict.fromkeys(names, first), last, calls)
        if not (answers := _if_any_series(fetched)):
            cause = "has no recent sample of a metric that docs/metrics.md lists"
            raise SourceError(cause if calls else NO_GPU_METRIC)
        if placement:
            records = together([*answers, placement, self._steps(first, last)])
        else:
            records = together([*answers, self.hosts_and_jobs(stored, first, last)])
        if gap := self._api.gap or gap:
            records.problems.insert(0, Problem("", gap))
        self._next_slot = last + 1
        return records

    @property
    def gap(self) -> str:
        """With `allow_partial`, why an answer since the last `fetch` began was not whole."""
        return self._api.gap

    def close(self) -> None:
        self._api.close()

    def fetch(self, firsts: Mapping[str, int], last: int, roll_calls: Sequence[str]) -> Answers:
        """Each of these metrics, from its own first slot."""
        self._api.gap, self._roll_calls, answers = "", [], {}
        for name, first in firsts.items():
            try:
                answers[name] = self.metric(name, first, last, is_roll_call=name in roll_calls)
            except StatusError as error:
                # A limit on series does not shrink with the range, so this metric is lost.
                is_refusal = error.status in (HTTPStatus.BAD_REQUEST, _TOO_MANY_SAMPLES)
                if not (is_refusal and self._settings.allow_partial):
                    raise
                self._api.gap = f"answered only in part: for {name} it {error}"
        return answers, self._api.gap

    def size_of(self, name: str, slot: int) -> int:
        """The bytes of one slot of a metric."""
        query = newest(self._api.selector(name), self._settings.stale_after_s)
        return len(self._api.range(query, self._time(slot), self._time(slot), self._site.step_s))

    def metric(
        self,
        name: str,
        first: int,
        last: int,
        matchers: Sequence[str] | None = None,
        size: int | None = None,
        is_roll_call: bool = False,
    ) -> list[Records]:
        """Some slots of the series that any of the matchers selects, or of all."""
        selectors = [self._api.selector(name, each) for each in matchers or ()]
        if matchers is None:
            selectors = [self._api.selector(name)]
            if size is None and first < last and name not in self._series:
                self._range(name, selectors[0], last, last, False)  # to learn its size
        size = self._series.get(name, 1) if size is None else size // max(1, len(selectors))
        points = min(_MOST_POINTS, max(1, _MOST_SAMPLES // max(1, size)))
        return [
            parsed.records
            for selector in selectors
            for start in range(first, last + 1, points)
            for parsed in self._range(
                name, selector, start, min(last, start + points - 1), is_roll_call
            )
        ]

    def hosts_and_jobs(
        self, stored: Container[str], first: int, last: int, others: Iterable[Labels] = ()
    ) -> Records:
        """From the roll calls that were fetched. `others` are the labels of GPUs that were not."""
        placement = self._placement(stored, first, last, others)
        return replace(self._steps(first, last), hosts=placement.hosts, jobs=placement.jobs)

    def _placement(
        self, stored: Container[str], first: int, last: int, others: Iterable[Labels] = ()
    ) -> Records:
        answers, self._roll_calls = self._roll_calls, []
        self._learns_jobs &= not any(job.scheduler for job in self._site.scheduled())
        # The end of the last job shows only in that its labels are gone.
        has_jobs = self._learns_jobs and (self._tenancy or any(map(HAS_TENANT.search, answers)))
        rows: list[Row] = []
        if has_jobs or UNAME in stored or POD_INFO in stored:
            rows = [row for body in answers for row in rows_of(body)]
            period = Period(self._time(first), self._time(last))
            self._directory.learn([*others, *(row.labels for row in rows)], stored, period)
        records = Records(hosts=self._directory.hosts())
        if self._learns_jobs:
            self._tenancy.add(rows)
            now = self._time(last)
            records.jobs = self._tenancy.jobs(now - self._site.window_s, now)
        return records

    def _steps(self, first: int, last: int) -> Records:
        return self._progress.steps(Period(self._time(first), self._time(last)), self._site.step_s)

    def _last_stored_slot(self, name: str, now: float) -> int | None:
        """A store that lags fills later slots with copies, and they would never be corrected.

        VictoriaMetrics does so for the last 30 s. None if the samples have stopped coming.
        """
        rows = self._api.at(f"max(timestamp({self._api.selector(name)}))", now)
        if rows and (stored := float(rows[0].points[-1][1])) != self._newest:
            self._newest, self._newest_since = stored, now
        if not rows or now - self._newest_since > self._settings.stale_after_s:
            return None
        return math.floor(self._newest / self._site.step_s)

    def _time(self, slot: int) -> float:
        return slot * self._site.step_s

    def _range(
        self, name: str, selector: str, first: int, last: int, is_roll_call: bool
    ) -> list[Parsed]:
        query = newest(selector, self._settings.stale_after_s)
        try:
            body = self._api.range(query, self._time(first), self._time(last), self._site.step_s)
        except StatusError as error:
            if error.status != _TOO_MANY_SAMPLES or first == last:
                raise
            middle = (first + last) // 2
            halves = (first, middle), (middle + 1, last)
            return [p for half in halves for p in self._range(name, selector, *half, is_roll_call)]
        parsed = self._parser.parse(body, self._site.origin(name, self._time(last)))
        if first < last:
            parsed.records.series = list(map(_compact, parsed.records.series))
        self._series[name] = parsed.counts["series"]
        if is_roll_call:
            self._roll_calls.append(body)
        return [parsed]


def _if_any_series(fetched: Mapping[str, list[Records]]) -> list[Records]:
    """All the answers, or none if none has a series."""
    answers = [records for answer in fetched.values() for records in answer]
    return answers if any(each.series for each in answers) else []


def _compact(batch: SeriesBatch) -> SeriesBatch:
    """A whole window's samples wait for the graph. As doubles, they would be twice the window."""
    values, signal = batch.values, SIGNALS.get(batch.signal)
    if (values == values[:, :1]).all():  # as most error counters are
        return replace(batch, values=np.broadcast_to(values[:, :1].copy(), values.shape))
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    # The window keeps a gauge in single precision too.
    is_exact = (signal and not signal.counter) or np.array_equal(narrow, values, equal_nan=True)
    return replace(batch, values=narrow) if is_exact else batch
