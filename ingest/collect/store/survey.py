"""What a store holds, found from nothing but its address."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from graphsvc.ingest.collect.store.api import QueryApi, Row, equals, rows_of
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.errors import SourceError
from graphsvc.model.times import iso

NO_GPU_METRIC = "holds no GPU metric; have it scrape dcgm-exporter or `graphsvc agent`"
USUAL_SCRAPE_S = 30.0
FINEST_SEARCH_S = 60

# Every GPU has these, whether or not it is divided by MIG.
ROLL_CALLS = ("temperature", "power", "utilization", "clock")
# Each look reaches further back, and costs the store nothing where it finds nothing.
_LOOKS_S = (0, *(3600 * 4**power for power in range(8)))
_BUCKETS = 60


@dataclass(frozen=True, slots=True)
class Survey:
    names: list[str]  # of all its metrics
    roll_calls: list[str]
    newest: float  # the time of its newest GPU sample
    scrape_s: float


def roll_calls(names: Iterable[str], table: Table) -> list[str]:
    """The metrics in which every GPU answers, with its host and its job: one for each vendor."""
    of_gpus = [
        (name, row.signal)
        for name in names
        for row, _ in table.rows_for(name)
        if row.part == "gpu" and row.signal
    ]
    for signal in ROLL_CALLS:
        if found := [name for name, its in of_gpus if its == signal]:
            return found
    return [name for name, _ in of_gpus[:1]]


def survey(api: QueryApi, metrics: Sequence[Metric], at: float) -> Survey:
    table = Table(metrics)
    calls: list[str] = []
    for nearest, furthest in pairwise(_LOOKS_S):
        calls = roll_calls(api.names(max(1, at - furthest), at - nearest), table)
        rows = last_sightings(api, [api.selector(name) for name in calls], (), at, furthest)
        if rows:
            end = min(at, max(row.last for row in rows))
            times = next(filter(None, (_sample_times(api, name, end) for name in calls)), [end])
            gaps = [later - earlier for earlier, later in pairwise(times)]
            scrape_s = max(1, round(median(gaps))) if gaps else USUAL_SCRAPE_S
            names = api.names(end - 86_400, end)
            return Survey(names, calls, min(at, times[-1]), scrape_s)
    if roll_calls(api.names(1, at + _LOOKS_S[-1]), table):
        chosen = " with the labels of its source" if api.settings.labels else ""
        raise SourceError(f"holds no GPU metric{chosen} from before {iso(at)}")
    raise SourceError(NO_GPU_METRIC)


def sightings(
    api: QueryApi, selectors: Iterable[str], by: Sequence[str], start: float, end: float, step: int
) -> list[Row]:
    """For each value of some labels, the ends of the steps in which it had samples."""
    first, last = math.ceil(max(1, start) / step) * step, math.ceil(end / step) * step
    grouping = f"count by ({','.join(dict.fromkeys(by))})" if by else "count"
    # A store does not answer for the future, so the last step is asked for by itself.
    rows = []
    for selector in selectors:
        query = f"{grouping} (count_over_time({selector}[{step}s]) > 0)"
        if first < last:
            rows += rows_of(api.range(query, first, last - step, step))
        rows += [Row(row.labels, [(end, "")]) for row in api.at(query, end)]
    return rows


def last_sightings(
    api: QueryApi,
    selectors: Sequence[str],
    by: Sequence[str],
    at: float,
    furthest: float = _LOOKS_S[-1],
    keep: Callable[[list[Row]], list[Row]] = list,
) -> list[Row]:
    """The rows of the last few minutes, up to `at`, in which the selectors found something."""
    for near, far in pairwise(each for each in _LOOKS_S if each <= furthest):
        start, end = at - far, at - near
        while True:
            step = max(FINEST_SEARCH_S, math.ceil((end - start) / _BUCKETS))
            rows = keep(sightings(api, selectors, by, start, end, step))
            if not rows:
                break
            if step == FINEST_SEARCH_S:
                return rows
            end = max(row.last for row in rows)
            start = end - step
    return []


def _sample_times(api: QueryApi, name: str, end: float) -> list[float]:
    """The raw samples of one GPU. A store's answers at even steps would hide their spacing."""
    recent = f"count_over_time({api.selector(name)}[{FINEST_SEARCH_S + 1}s]) > 0"
    fullest = f"topk(1, count_over_time({api.selector(name)}[20m]) and {recent})"
    for chosen in api.at(fullest, end):
        own = (equals(*each) for each in chosen.labels.items() if each[0].isidentifier())
        for row in api.at(f"{api.selector(name, *own)}[20m]", end):
            return [time for time, _ in row.points]
    return []
