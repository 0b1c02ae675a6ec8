"""Whether hosts of one firmware, driver, model or rack fail more often than the rest.

A host fails at most once in each cohort, and is weighed by how long it was in it.
Counting every fault would let one bad host condemn its whole cohort.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from graphsvc.fleet.faults import Fault
from graphsvc.fleet.statistics import SIGNIFICANCE, excess_p_value, holm, ratio_interval
from graphsvc.graph.database import Row

FACTORS = ("firmware", "driver", "model", "nic_firmware", "rack")
# With fewer faults than this to be expected, even a threefold rate would mostly go unnoticed.
_FEWEST_EXPECTED = 3.0

Span = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Cohort:
    factor: str  # one of `FACTORS`
    value: str
    hosts: int
    failed_hosts: int
    gpu_hours: float
    rate_ratio: float | None  # failed over expected, against the rest's; None if they had none
    low: float  # the ratio's 95% interval, before any correction
    high: float | None
    p_value: float  # corrected for every comparison that was made
    verdict: str  # "worse", "not shown to be worse" or "too little data"


@dataclass(slots=True)
class _Tally:
    gpu_hours: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by host
    failed: set[str] = field(default_factory=set)
    gpu_hours_unfailed: float = 0.0  # until each host's first fault


def compare_cohorts(
    setups: Sequence[Row], faults: Iterable[Fault], watched: Sequence[Span]
) -> list[Cohort]:
    """`watched` is when faults were being recorded. The most suspicious cohort comes first."""
    starts = defaultdict(list)
    for fault in faults:
        starts[fault.host].append(fault.start)
    in_order = sorted(setups, key=lambda setup: setup["from"])
    cohorts = [
        cohort
        for factor in FACTORS
        for cohort in _compare(factor, _tally(factor, in_order, starts, watched))
    ]
    corrected = [
        replace(cohort, p_value=p, verdict="worse" if p < SIGNIFICANCE else cohort.verdict)
        for cohort, p in zip(cohorts, holm([each.p_value for each in cohorts]), strict=True)
    ]
    return sorted(corrected, key=lambda c: (c.p_value, -c.low, c.factor, c.value))


def _tally(
    factor: str, setups: list[Row], starts: dict[str | None, list[float]], watched: Sequence[Span]
) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for setup in setups:
        host, begin, end = setup["host"], setup["from"], setup.get("until", math.inf)
        hours = _overlap(begin, end, watched) / 3600
        if not (setup.get(factor) and hours):
            continue
        tally = tallies[setup[factor]]
        tally.gpu_hours[host] += setup["gpus"] * hours
        if host not in tally.failed:
            first = min(
                (start for start in starts.get(host, ()) if begin <= start < end), default=end
            )
            tally.gpu_hours_unfailed += setup["gpus"] * _overlap(begin, first, watched) / 3600
            tally.failed.update([host] if first < end else ())
    return tallies


def _overlap(begin: float, end: float, spans: Sequence[Span]) -> float:
    return sum(max(0.0, min(end, stop) - max(begin, start)) for start, stop in spans)


def _compare(factor: str, tallies: dict[str, _Tally]) -> Iterator[Cohort]:
    if len(tallies) < 2:
        return
    total = sum(len(tally.failed) for tally in tallies.values())
    rate = max(1, total) / max(1.0, sum(tally.gpu_hours_unfailed for tally in tallies.values()))
    # If all hosts were alike, this many of each cohort would fail in the time that they ran.
    expected = {
        value: sum(-math.expm1(-rate * hours) for hours in tally.gpu_hours.values())
        for value, tally in tallies.items()
    }
    all_expected = sum(expected.values())
    for value, tally in tallies.items():
        count, share = len(tally.failed), expected[value] / all_expected
        ratio = count / share * (1 - share) / (total - count) if count < total else None
        enough = total * min(share, 1 - share) >= _FEWEST_EXPECTED
        yield Cohort(
            factor,
            value,
            len(tally.gpu_hours),
            count,
            sum(tally.gpu_hours.values()),
            ratio,
            *ratio_interval(count, total, share),
            excess_p_value(count, total, share),
            "not shown to be worse" if enough else "too little data",
        )
