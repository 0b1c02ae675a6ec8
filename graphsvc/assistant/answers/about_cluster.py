"""What is wrong now, what changed, what it costs, and what cannot be seen."""

import time
from collections import Counter
from dataclasses import replace

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import about_jobs, about_parts
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.reasoning import MOST_TOLD, cost_of, explain
from graphsvc.assistant.periods import Period
from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.messages import Phrase
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Change, Overview, Views
from graphsvc.service.views.overview import CHANGE_KINDS

_RECENT_S = 3600.0
_NO_DIAGNOSIS = Phrase("no_diagnosis_yet", "no diagnosis has been made yet", "还没有做过诊断")
_STALE = Phrase(
    "diagnosis_is_stale",
    "the newest diagnosis is {age:duration} old, so nothing since then is known",
    "最近一次诊断在 {age:duration}之前，此后的情况未知",
)
_STALE_S = 600.0
_MOST_LINES = 15


def overview(inquiry: Inquiry) -> Answer:
    say, cues, every = inquiry.say, inquiry.question.cues, inquiry.incidents()
    wanted = inquiry.narrowed(every)
    answer = explain(say, wanted or every, _tally(inquiry, len(wanted), len(every)))
    explained = {job for incident in inquiry.overview.incidents for job in incident.jobs}
    harmed = [job for job in inquiry.jobs if job.state in HARMED_STATES and job.id not in explained]
    warnings = [w for w in inquiry.overview.warnings if not cues.faults or w.kind in cues.faults]
    warnings = [] if cues.states and wanted else warnings[:3]
    lines = [answer.answer, *(about_jobs.standing_of(say, job) for job in harmed[:MOST_TOLD])]
    lines += map(say.warning, warnings)
    answer.answer = "\n".join(lines if wanted else [*lines, _job_counts(inquiry)])
    answer.parts += [each.root for each in warnings]
    return answer


def _tally(inquiry: Inquiry, wanted: int, every: int) -> str:
    say, period = inquiry.say, inquiry.question.period
    count = say.count(every, "incident" if period else "open incident", "起故障")
    when = say.period(period) if period else say("now", "目前")
    if not every:
        return say(
            f"No incident is {'recorded' if period else 'open'} {when}.", f"{when} 没有故障记录。"
        )
    if not wanted:
        return say(
            f"No incident is of that sort. Of other sorts, {count} {when}:",
            f"{when} 没有这一类的故障，但有其他 {count}：",
        )
    if wanted < every:
        return say(
            f"Of that sort, {wanted} of {count} {when}:",
            f"{when} 的 {count}中有 {wanted} 起属于这一类：",
        )
    if every == 1:
        return ""
    return say(f"{count} {when}, the costliest first:", f"{when} 有 {count}，按损失排序：")


def jobs(inquiry: Inquiry) -> Answer:
    say, listed = inquiry.say, inquiry.jobs[:_MOST_LINES]
    lines = [f"{say.job(job)} ({say.count(job.gpus, 'GPU', '块 GPU')})" for job in listed]
    return Answer("\n".join([_job_counts(inquiry), *lines]), parts=[job.name for job in listed])


def inventory(inquiry: Inquiry) -> Answer:
    size = next(each for each in inquiry.views.clusters() if each.name == inquiry.views.cluster)
    return Answer(
        inquiry.say(
            f"Known in {size.name}: hosts {size.hosts:,}, GPUs {size.gpus:,}, "
            f"switches {size.switches:,}, jobs {size.jobs:,}.",
            f"{size.name} 中已知有 {size.hosts:,} 台主机、{size.gpus:,} 块 GPU、"
            f"{size.switches:,} 台交换机和 {size.jobs:,} 个作业。",
        )
    )


def changes(inquiry: Inquiry) -> Answer:
    say, views, now = inquiry.say, inquiry.views, inquiry.views.now()
    if not now:
        text = "The data has no clock, so what changed when is not known."
        return Answer(say(text, "数据没有时间信息，无法知道何时发生了变化。"))
    period = inquiry.question.period or Period(now - _RECENT_S, now)
    found = recent_changes(views, period)
    incidents = replace(inquiry, question=replace(inquiry.question, period=period)).incidents()
    if inquiry.subjects:
        related = _related(views, inquiry.subjects) | {f"incident/{each.id}" for each in incidents}
        related |= {each.root for each in incidents}
        found = [c for c in found if {c.subject, names.job(names.job_of(c.subject))} & related]
    else:
        changed = {change.subject for change in found}
        incidents = [each for each in incidents if f"incident/{each.id}" in changed]
    counts = Counter(change.kind for change in found)
    tally = say.some(f"{say(k.replace('_', ' '), say.word(k))} {n}" for k, n in counts.items())
    span = say.period(period)
    if found:
        lead = say(f"Changes {span}: {tally}.", f"{span} 的变化：{tally}。")
    else:
        lead = say(f"No change is recorded {span}.", f"{span} 没有记录到变化。")
    answer = explain(say, incidents, lead)
    answer.steps = [
        f"{say.time(c.time)}  {c.subject}"
        + say(f": {c.text}", f"：{say.word(c.kind)}（{say.word(c.text)}）")
        for c in reversed(found[:_MOST_LINES])
    ]
    return answer


def recent_changes(views: Views, period: Period) -> list[Change]:
    """Newest first. A log line that many ranks repeat is kept once, and crowds nothing out."""
    kinds = [kind for kind in CHANGE_KINDS if kind != "event"]
    found = views.changes(period.since, period.until, kinds, LARGEST_PAGE)
    events = {
        (names.job_of(each.subject) or each.subject, each.text.partition(":")[0]): each
        for each in views.changes(period.since, period.until, ["event"], LARGEST_PAGE)
    }
    found += [replace(each, text=each.text[:160]) for each in events.values()]
    return sorted(found, key=lambda change: -change.time)


def cost(inquiry: Inquiry) -> Answer:
    say, incidents = inquiry.say, inquiry.incidents(ever=True)
    if inquiry.question.cues.names_a_fault:
        incidents = inquiry.narrowed(incidents) or incidents
    if not incidents:
        return Answer(say("No loss is charged to an incident.", "没有记到任何故障上的损失。"))
    if not any(each.since or each.gpu_hours_lost for each in incidents):
        lead = say("The data has no clock, so the loss is unknown.", "数据没有时间信息，损失未知。")
        return explain(say, incidents, lead)
    answer = explain(say, incidents, cost_of(say, incidents))
    answer.steps = [f"{each.root}: {cost_of(say, [each])}" for each in incidents[:_MOST_LINES]]
    text = "Each incident counts whole: all its jobs, from its start."
    answer.steps.append(say(text, "每起故障按整体计算：包含它的所有作业，从它开始时算起。"))
    return answer


def blind_spots(inquiry: Inquiry) -> Answer:
    say, spots = inquiry.say, gaps(inquiry)
    if not spots:
        return Answer(
            say("The newest diagnosis found no blind spot.", "最近一次诊断没有发现盲区。")
        )
    return Answer("\n".join([say("This cannot be seen:", "以下情况看不到："), *spots]))


def gaps(inquiry: Inquiry) -> list[str]:
    return [inquiry.say.word(spot) for spot in blind_spots_of(inquiry.views, inquiry.overview)]


def blind_spots_of(views: Views, seen: Overview) -> list[str]:
    if seen.mode != "live":
        return seen.blind_spots
    if seen.at is None:
        return [_NO_DIAGNOSIS(), *seen.blind_spots]
    age = (views.live.clock() if views.live else time.time()) - seen.at
    stale = _STALE(age=age)
    return [stale, *seen.blind_spots] if age > _STALE_S else seen.blind_spots


def _job_counts(inquiry: Inquiry) -> str:
    say, listed = inquiry.say, inquiry.jobs
    if not listed:
        return say("No running job is known.", "没有已知的运行中作业。")
    states = Counter(job.state for job in listed)
    tally = say.some(say(f"{n} {s}", f"{n} 个{say.word(s)}") for s, n in states.items())
    return say(f"Jobs: {tally}.", f"作业：{tally}。")


def _related(views: Views, subjects: list[str]) -> set[str]:
    parts = [name for name in subjects if names.kind_of(name) != "incident"]
    return {each.name for name in parts for each in about_parts.family_of(views, name)}
