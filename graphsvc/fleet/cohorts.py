"""Whether hosts of one firmware, driver, model or rack fail more often than the rest.

A host counts once for each setup that it has had, and is exposed until its first fault in it.
Counting every fault would let one bad host condemn its whole cohort.
"""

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
    rate_ratio: float | None  # its rate over the rest's; None if the rest had no fault
    low: float  # the ratio's 95% interval, before any correction
    high: float | None
    p_value: float  # corrected for every comparison that was made
    verdict: str  # "worse", "not shown to be worse" or "too little data"


@dataclass(slots=True)
class _Tally:
    hosts: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    gpu_hours: float = 0.0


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
        host, value = setup["host"], setup.get(factor)
        if not value or host in tallies[value].failed:
            continue
        tally, begin, end = tallies[value], setup["from"], setup.get("until", float("inf"))
        if during := [start for start in starts.get(host, ()) if begin <= start < end]:
            end = min(during)
            tally.failed.add(host)
        seconds = sum(max(0.0, min(end, stop) - max(begin, start)) for start, stop in watched)
        if seconds or during:
            tally.hosts.add(host)
            tally.gpu_hours += setup["gpus"] * seconds / 3600
    return {value: tally for value, tally in tallies.items() if tally.gpu_hours}


def _compare(factor: str, tallies: dict[str, _Tally]) -> Iterator[Cohort]:
    if len(tallies) < 2:
        return
    total = sum(len(tally.failed) for tally in tallies.values())
    exposure = sum(tally.gpu_hours for tally in tallies.values())
    for value, tally in tallies.items():
        count, share = len(tally.failed), tally.gpu_hours / exposure
        ratio = count / share * (1 - share) / (total - count) if count < total else None
        enough = total * min(share, 1 - share) >= _FEWEST_EXPECTED
        yield Cohort(
            factor,
            value,
            len(tally.hosts),
            count,
            tally.gpu_hours,
            ratio,
            *ratio_interval(count, total, share),
            excess_p_value(count, total, share),
            "not shown to be worse" if enough else "too little data",
        )
