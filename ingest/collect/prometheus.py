"""Range queries against Prometheus, or any store with its query API."""

import json
import math
import re

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.combining import together
from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.remote import RemoteRangeParser
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.metrics.table import name_regex
from graphsvc.ingest.source import Parsed
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Records

_MOST_POINTS = 11_000  # Prometheus refuses more for one series
_MOST_SAMPLES = 2_000_000  # in one answer, which is then about 50 MB
_TOO_MANY_SAMPLES = 422
# A scrape is stamped when it begins, and can be queried only once it has ended.
SETTLING = 1 / 6


class PrometheusCollector(Collector):
    """The first call fills the window. Each later one asks only for the slots since."""

    def __init__(self, settings: PrometheusSource, site: Site) -> None:
        self._settings, self._site = settings, site
        self._api = f"{settings.url.rstrip('/')}/api/v1"
        self._http = Http(settings, settings.timeout_s)
        self._parser = (
            RemoteRangeParser(site.metrics, site.spread)
            if site.spread
            else RangeParser(site.metrics)
        )
        self._wanted = re.compile(name_regex(site.metrics))
        self._series: dict[str, int] = {}  # how many each metric has
        self._next_slot = 0

    def collect(self, now: float) -> Records:
        step = self._site.step_s
        last = math.floor(now / step - SETTLING + 1e-6)
        oldest = last - math.ceil(self._site.window_s / step)
        first = min(last, max(self._next_slot, oldest))
        answers = [
            parsed.records
            for name in self._names(oldest, last)
            for parsed in self._metric(name, first, last)
        ]
        records = together(answers)
        if not records.series:
            raise SourceError("has no recent sample of a metric that docs/metrics.md lists")
        self._next_slot = last + 1
        return records

    def close(self) -> None:
        self._http.close()

    def _names(self, first: int, last: int) -> list[str]:
        step = self._site.step_s
        period = {"start": first * step, "end": (last + 1) * step}
        names = self._http.get_json(f"{self._api}/label/__name__/values", period).get("data")
        listed = names if isinstance(names, list) else []
        return sorted(name for name in map(str, listed) if self._wanted.fullmatch(name))

    def _metric(self, name: str, first: int, last: int) -> list[Parsed]:
        if first < last and name not in self._series:
            self._range(name, last, last)  # to learn its size
        points = min(_MOST_POINTS, max(1, _MOST_SAMPLES // max(1, self._series.get(name, 1))))
        return [
            parsed
            for start in range(first, last + 1, points)
            for parsed in self._range(name, start, min(last, start + points - 1))
        ]

    def _range(self, name: str, first: int, last: int) -> list[Parsed]:
        step = self._site.step_s
        query = {"query": self._query(name), "start": first * step, "end": last * step}
        try:
            body = self._http.get(f"{self._api}/query_range", query | {"step": step})
        except StatusError as error:
            if error.status != _TOO_MANY_SAMPLES or first == last:
                raise
            middle = (first + last) // 2
            return self._range(name, first, middle) + self._range(name, middle + 1, last)
        parsed = self._parser.parse(body, self._site.origin(name, last * step))
        self._series[name] = parsed.counts["series"]
        return [parsed]

    def _query(self, name: str) -> str:
        """A bare selector would repeat a dead series' last value for five minutes."""
        labels = {**self._settings.labels, "__name__": name}
        matchers = (f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in labels.items())
        stale_after_ms = math.ceil(self._settings.stale_after_s * 1000)
        return f"last_over_time({{{','.join(matchers)}}}[{stale_after_ms}ms])"
