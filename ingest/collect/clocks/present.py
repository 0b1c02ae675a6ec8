"""What "now" is in a set of files: the moment at which the bulk of the sources end."""

from dataclasses import replace

import numpy as np

from graphsvc.ingest.collect.clocks.spans import FURTHEST_ZONE_S, Span, is_of_a_job, last_steps
from graphsvc.ingest.collect.newest import newest_time
from graphsvc.model.messages import Phrase
from graphsvc.model.records import Records

# Metrics that nothing else ends with may lag by this much. Beyond that, the clocks disagree.
_LONGEST_LAG_S = 900.0
_CHECKPOINTS = ("checkpoint_start", "checkpoint_end", "checkpoint_load")

_HOST_AHEAD = Phrase(
    "host_log_ahead",
    "{host} logged events up to {lead:duration} after the other data end; its clock or time zone "
    "may be off, so their times were set aside",
    "{host} 记录的事件比其他数据的结束时间晚至多 {lead:duration}；其时钟或时区可能有误，"
    "这些事件的时间已被搁置",
)
_ERRORS_AHEAD = Phrase(
    "job_errors_ahead",
    "job {job} logged errors long after the other data end; they may be in another time zone than "
    "its steps, so their times were set aside",
    "作业 {job} 的报错时间远晚于其他数据的结束时间；其时区可能与训练步不同，这些时间已被搁置",
)
_JOB_AHEAD = Phrase(
    "job_log_ahead",
    "job {job} logged steps for {lead:duration} after the other data end; its clock may be ahead, "
    "so those steps were set aside",
    "作业 {job} 在其他数据结束后又记录了 {lead:duration}的训练步；其时钟可能偏快，这些步已被搁置",
)


def up_to_the_present(
    records: Records, span: Span | None
) -> tuple[Records, float | None, list[str]]:
    """The records less the times that lie beyond now, that moment, and what was set aside."""
    records, undated = _without_another_zones_errors(records, span) if span else (records, [])
    newest = newest_time(records)
    if span is None or newest is None or newest <= span.end + span.slack:
        return records, newest, undated
    lasts = last_steps(records)
    ahead = {job: last for job, last in lasts.items() if last > span.end + span.slack}
    level = [job for job, last in lasts.items() if abs(last - span.end) <= span.slack]
    # One job against all the rest is outvoted, unless it tells how it ended.
    if not level or len(ahead) > 1 or ahead.keys() & _stopped(records):
        ahead = {}
    # The scheduler has the last word on a job's end: one log may mix two zones.
    unheard = ahead.keys() | {job.job for job in records.jobs if job.end and level}
    bulk = Records(
        series=[batch for batch in records.series if len(batch.times) > 1],
        steps=[table for table in records.steps if table.job not in ahead],
        events=[e for e in records.events if is_of_a_job(e) and e.part.owner not in unheard],
        collectives=[each for each in records.collectives if each.job not in unheard],
        jobs=records.jobs,
    )
    now = max(span.end, newest_time(bulk) or 0.0)
    if newest <= now + span.slack or (
        not level and not now + _LONGEST_LAG_S < newest < now + FURTHEST_ZONE_S
    ):
        now, ahead = newest, {}
    notes: list[str] = [_JOB_AHEAD(job=job, lead=last - now) for job, last in ahead.items()]
    leads: dict[str, float] = {}
    events = []
    for event in records.events:
        lead = (event.time or now) - now
        if lead <= 0 or is_of_a_job(event):
            events.append(event)
        elif lead <= span.slack:
            events.append(replace(event, time=now))
        else:
            events.append(replace(event, time=None))
            leads[event.part.owner] = max(lead, leads.get(event.part.owner, 0.0))
    notes += [_HOST_AHEAD(host=host, lead=lead) for host, lead in leads.items()]
    # A tool's output that was saved afterwards is the newest word on its parts.
    series = [
        replace(batch, times=np.array([now])) if batch.times[0] > now else batch
        for batch in records.series
        if len(batch.times) == 1 or not batch.times[0] > now
    ]
    return replace(records, events=events, series=series), now, undated + notes


def _without_another_zones_errors(records: Records, span: Span) -> tuple[Records, list[str]]:
    """A library may stamp its errors in another zone than the program does its steps.

    Had hours really passed, the jobs that ran to the end of the metrics would have logged them too.
    """
    lasts, limit = last_steps(records), span.end + span.slack + _LONGEST_LAG_S
    late = {e.part.owner for e in records.events if is_of_a_job(e) and (e.time or 0) > limit}
    late = {job for job in late if lasts.get(job, np.inf) <= span.end + span.slack}
    if not late or not any(
        abs(last - span.end) <= span.slack for job, last in lasts.items() if job not in late
    ):
        return records, []
    events = [
        replace(each, time=None) if each.part.owner in late and (each.time or 0) > limit else each
        for each in records.events
    ]
    collectives = [
        replace(each, time=None) if each.job in late and (each.time or 0) > limit else each
        for each in records.collectives
    ]
    notes: list[str] = [_ERRORS_AHEAD(job=job) for job in sorted(late)]
    return replace(records, events=events, collectives=collectives), notes


def _stopped(records: Records) -> set[str]:
    told = {e.part.owner for e in records.events if is_of_a_job(e) and e.kind not in _CHECKPOINTS}
    return told | {job.job for job in records.jobs if job.end}
