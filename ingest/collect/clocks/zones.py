"""Finds the time zone of logs that state none, from the sources whose times are absolute."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import timedelta, timezone, tzinfo
from typing import TypeVar

import numpy as np

from graphsvc.ingest.collect.clocks.spans import HOUR_S, Span, is_of_a_job, last_steps, metrics_span
from graphsvc.ingest.collect.combining import together
from graphsvc.model.messages import Phrase
from graphsvc.model.records import Records

File = TypeVar("File")

_ZONES = HOUR_S * np.array([*range(-12, 15), -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5])
_NEAR_S = 150.0
_SETTLED = 2  # the votes that a zone needs
_WORKING = {"tensor_activity": 0.05, "power": 200.0}  # what only a GPU at work reaches

READ_AS = Phrase(
    "zone_inferred",
    "times without a time zone were read as {zone}, where they agree with the other data "
    "(files: {count}, such as {file}); --timezone overrides that",
    "未注明时区的时间已按 {zone} 读取，这样才与其他数据吻合（共 {count} 个文件，如 {file}）；"
    "可用 --timezone 另行指定",
)


def nearest_zone(offset: float, within: float = _NEAR_S) -> float | None:
    """The offset of a zone that is in use, in seconds east of UTC."""
    nearest = float(_ZONES[np.abs(_ZONES - offset).argmin()])
    return nearest if abs(nearest - offset) <= within else None


def settle_zone(
    files: Mapping[File, Records],
    logs: Container[File],
    read_in: Callable[[tzinfo], Mapping[File, Records]],
) -> tuple[tzinfo, list[File]] | None:
    """The zone that the files were not read in but should be, and those whose times it changes."""
    with_steps = [file for file, records in files.items() if records.steps]
    guesses = ([file for file in with_steps if file in logs], with_steps)
    offset = next(filter(None, (_elected(files, set(guess)) for guess in guesses if guess)), None)
    if offset is None:
        return None
    zone = timezone(timedelta(seconds=offset))
    again = read_in(zone)
    local = {file for file in again if _times(again[file]) != _times(files[file])}
    if _elected(files, local) != offset:
        return None
    # A container often keeps another zone than its host does.
    of_hosts = {file for file in local if _is_a_hosts_log(files[file])}
    span = metrics_span(together(files[file] for file in files.keys() - local).series)
    if span and _events_in(span, files, of_hosts) > _events_in(span, again, of_hosts):
        local -= of_hosts
    return zone, [file for file in files if file in local]


def _elected(files: Mapping[File, Records], local: Container[File]) -> float:
    """The offset by which the local files agree best with the others; 0 unless that is clear."""
    logged = together(records for file, records in files.items() if file in local)
    absolute = together(records for file, records in files.items() if file not in local)
    votes: Counter[float] = Counter()
    for offset, slack, weight in _coincidences(logged, absolute):
        if (zone := nearest_zone(offset, slack)) is not None:
            votes[zone] += weight
    (best, most), (_, second) = [*votes.most_common(2), (0.0, 0), (0.0, 0)][:2]
    return best if most >= _SETTLED and most > second else 0.0


def _coincidences(logged: Records, absolute: Records) -> Iterator[tuple[float, float, int]]:
    """Pairs of times that may be one moment: their difference, its slack, and a weight."""
    span = metrics_span(absolute.series)
    slack = min(max(_NEAR_S, span.slack if span else 0.0), HOUR_S / 6)
    ends = {job.job: job.end for job in absolute.jobs if job.end}
    work_ends = _work_ends(absolute)
    for job, last in last_steps(logged).items():
        yield from ((offset, _NEAR_S, 4) for offset in _same_steps(job, logged, absolute))
        if job in ends:
            yield last - ends[job], slack, 1
        if span and span.start - slack <= last <= span.end + slack:
            yield 0.0, slack, 1
        elif span:
            # A log that ends early may be that of a hung job. One from the future cannot be.
            weight = 2 if last > span.end else 1
            zones = {nearest_zone(last - end, slack) for end in work_ends} - {None}
            yield last - span.end, slack, 0 if job in ends else weight
            yield from ((zone, slack, weight) for zone in zones if zone)
            yield from _before_its_start(job, last, absolute, span)


def _before_its_start(
    job: str, last: float, absolute: Records, span: Span
) -> Iterator[tuple[float, float, int]]:
    """No step comes before its job began, so any zone that puts it among the metrics will do."""
    starts = [each.start for each in absolute.jobs if each.job == job and each.start]
    if starts and last < min(starts):
        yield last - (span.start + span.end) / 2, (span.end - span.start) / 2 + span.slack, 1


def _same_steps(job: str, logged: Records, absolute: Records) -> Iterator[float]:
    one, other = (
        next((t.rows for t in each.steps if t.job == job and t.rows["time"].notna().any()), None)
        for each in (logged, absolute)
    )
    if one is not None and other is not None:
        gaps = one.groupby("step")["time"].median() - other.groupby("step")["time"].median()
        if gaps.notna().any():
            yield float(gaps.median())


def _work_ends(records: Records) -> set[float]:
    """The moments at which some GPU was last seen at work."""
    found: set[float] = set()
    for batch in records.series:
        if batch.signal in _WORKING and len(batch.times) > 2:
            peaks = np.fmax.reduce(batch.values, axis=1)
            busy = peaks > _WORKING[batch.signal]
            working = batch.values[busy] > 0.5 * peaks[busy, None]
            found.update(batch.times[-1 - working[:, ::-1].argmax(axis=1)].tolist())
    return found


def _times(records: Records) -> list[object]:
    """Enough of its times to tell whether reading it in another zone has changed them."""
    return [
        last_steps(records),
        [event.time for event in records.events],
        [each.time for each in records.collectives],
        [(job.start, job.end) for job in records.jobs],
        [np.nan_to_num(batch.times[:1]).tolist() for batch in records.series],
    ]


def _is_a_hosts_log(records: Records) -> bool:
    return bool(records.events) and not (records.steps or any(map(is_of_a_job, records.events)))


def _events_in(span: Span, files: Mapping[File, Records], chosen: Iterable[File]) -> int:
    times = (event.time or 0.0 for file in chosen for event in files[file].events)
    return sum(span.start <= time <= span.end + span.slack for time in times)
