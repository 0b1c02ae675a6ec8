"""Finds hosts whose clocks are off, wherever two sources saw the same moment."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsvc.ingest.collect.clocks.spans import Span, is_of_a_job
from graphsvc.ingest.collect.clocks.zones import nearest_zone
from graphsvc.model.messages import Phrase
from graphsvc.model.records import WHOLE_JOB, EventRecord, Records, StepTable

_LEAST_SKEW_S = 20.0
_MOST_SKEW_S = 1800.0  # of one that a single event shows
_COMPARED_STEPS = 32

_AHEAD = Phrase(
    "clock_ahead",
    "the clock of {whose} is {skew:duration} ahead, and its times were moved back",
    "{whose}的时钟快了 {skew:duration}，其时间已相应回调",
)
_BEHIND = Phrase(
    "clock_behind",
    "the clock of {whose} is {skew:duration} behind, and its times were moved on",
    "{whose}的时钟慢了 {skew:duration}，其时间已相应后移",
)
_HOST = Phrase("clock_of_host", "host {host}", "主机 {host} ")
_RANK = Phrase("clock_of_rank", "rank {rank} of job {job}", "作业 {job} 的 rank {rank} ")
_LOG = Phrase("clock_of_log", "the log of job {job}", "作业 {job} 的日志")


class Clock(NamedTuple):
    """Whatever stamped some steps: a host, or else a job's rank, or else the job's log."""

    host: str
    job: str = ""
    rank: int = WHOLE_JOB

    def note(self, skew: float) -> str:
        whose = _LOG(job=self.job) if self.rank == WHOLE_JOB else _RANK(**self._asdict())
        whose = _HOST(host=self.host) if self.host else whose
        return (_AHEAD if skew > 0 else _BEHIND)(whose=whose, skew=abs(skew))


def correct_clocks(records: Records, span: Span | None) -> tuple[Records, list[str]]:
    """The records on one clock, and a sentence for each clock that was off."""
    hosts = {(each.job, each.rank): each.host for each in records.ranks if each.host}
    by_job: dict[str, list[StepTable]] = {}
    for table in records.steps:
        by_job.setdefault(table.job, []).append(table)
    skews: dict[Clock, float] = {}
    moved: dict[str, dict[int, float]] = {}
    for job, tables in by_job.items():
        rows = pd.concat([table.rows[["step", "rank", "time"]] for table in tables]).dropna()
        clocks = {
            rank: Clock(hosts[job, rank]) if (job, rank) in hosts else Clock("", job, rank)
            for rank in rows["rank"].unique().tolist()
        }
        if found := _by_steps(rows, clocks, span):
            skews |= found
            moved[job] = {rank: found[clock] for rank, clock in clocks.items() if clock in found}
    of_kernels = skews | dict(_by_xids(records, span))
    steps = [moved_back(table, moved.get(table.job, {})) for table in records.steps]
    of_ranks = {(job, str(rank)): skew for job, own in moved.items() for rank, skew in own.items()}

    def on_time(event: EventRecord) -> EventRecord:
        skew = of_kernels.get(Clock(event.part.owner))
        if is_of_a_job(event):
            skew = of_ranks.get((event.part.owner, event.part.local))
        return replace(event, time=event.time - skew) if event.time and skew else event

    events = list(map(on_time, records.events))
    notes = [clock.note(skew) for clock, skew in (of_kernels | skews).items() if skew]
    return replace(records, steps=steps, events=events), notes


def moved_back(table: StepTable, by_rank: dict[int, float]) -> StepTable:
    if not by_rank:
        return table
    rows = table.rows
    return StepTable(
        table.job, rows.assign(time=rows["time"] - rows["rank"].map(by_rank).fillna(0))
    )


def _by_steps(
    rows: pd.DataFrame, clocks: dict[int, Clock], span: Span | None
) -> dict[Clock, float]:
    """The ranks of a job end each step together, so a steady gap between them is their clocks'."""
    different = list(dict.fromkeys(clocks.values()))
    if len(different) < 2:
        return {}
    number = {clock: place for place, clock in enumerate(different)}
    rows = rows.assign(clock=rows["rank"].map({rank: number[c] for rank, c in clocks.items()}))
    shared = rows.groupby("step")["clock"].nunique().loc[lambda count: count > 1].index
    if len(shared) < 3:
        return {}
    chosen = rows[rows["step"].isin(shared[:: -(-len(shared) // _COMPARED_STEPS)])]
    ends = chosen.groupby(["step", "clock"])["time"].median().unstack()
    reference = ends[ends.count().idxmax()].dropna()
    pace = float(np.median(np.diff(reference) / np.diff(reference.index)))
    least = max(_LEAST_SKEW_S, 3 * abs(pace))
    gaps = ends.sub(reference, axis=0)
    offsets = gaps.median()
    offsets = offsets[(gaps.count() >= 3) & ((gaps - offsets).abs().median() < least / 4)]
    if not offsets.max() - offsets.min() > least:
        return {}
    lasts = rows.groupby("clock")["time"].max()

    def support(clock: int) -> tuple[int, float]:
        """Most clocks are right. Of equally many, those that end with the metrics are."""
        agreeing = int(((offsets - offsets[clock]).abs() <= least).sum())
        return agreeing, -abs(lasts[clock] - (span.end if span else 0))

    right = max(offsets.index, key=support)
    skews = {}
    for clock, skew in (offsets - offsets[right]).items():
        # A log may number its steps otherwise than the records do. Then both still end together.
        apart = lasts[clock] - lasts[right]
        if abs(skew) > least and abs(apart - skew) < abs(apart):
            skews[different[clock]] = float(skew)
    return skews


def _by_xids(records: Records, span: Span | None) -> Iterator[tuple[Clock, float]]:
    """An Xid that the kernel logged at one time, and the exporter showed at another."""
    logged: dict[tuple[str, int | None], list[float]] = {}
    for event in records.events:
        if event.kind == "xid" and event.time:
            logged.setdefault((event.part.owner, event.code), []).append(event.time)
    for batch in records.series if logged and span else ():
        if batch.signal != "last_xid" or span is None:
            continue
        before, after = batch.values[:, :-1], batch.values[:, 1:]
        for row, slot in zip(*np.nonzero((after > 0) & (abs(after - before) > 0)), strict=True):
            host = batch.keys[row].part.owner
            if times := logged.get((host, int(after[row, slot]))):
                shown = batch.times[slot : slot + 2].mean()
                skew = min((time - shown for time in times), key=abs)
                # An exporter shows it up to a few scrapes late.
                if -3 * span.slack <= skew <= span.slack:
                    continue
                if zone := nearest_zone(skew) or (abs(skew) < _MOST_SKEW_S and skew):
                    yield Clock(host), float(zone)
