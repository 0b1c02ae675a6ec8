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
    newest = newest_time(records)
    if span is None or newest is None or newest <= span.end + span.slack:
        return records, newest, []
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
    return replace(records, events=events, series=series), now, notes


def _stopped(records: Records) -> set[str]:
    told = {e.part.owner for e in records.events if is_of_a_job(e) and e.kind not in _CHECKPOINTS}
    return told | {job.job for job in records.jobs if job.end}
