"""What is wrong now, what changed, what it costs, and what cannot be seen."""

import time
from collections import Counter
from dataclasses import replace

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import about_jobs, about_parts
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.reasoning import MOST_TOLD, explain
from graphsvc.assistant.periods import Period
from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.messages import Phrase
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Change, Overview, Views
from graphsvc.service.views.overview import CHANGE_KINDS
from graphsvc.validation.cabling import check_cabling
from graphsvc.validation.wiring import read_wires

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
    say, period, incidents = inquiry.say, inquiry.question.period, inquiry.incidents()
    count = say.count(len(incidents), "incident" if period else "open incident", "起故障")
    when = say.period(period) if period else say("now", "目前")
    lead = say(f"{count} {when}, the costliest first:", f"{when} 有 {count}，按损失排序：")
    if not incidents:
        english = f"No incident is {'recorded' if period else 'open'} {when}."
        lead = say(english, f"{when} 没有故障记录。")
    answer = explain(say, incidents, lead * (len(incidents) != 1))
    explained = {job for incident in inquiry.overview.incidents for job in incident.jobs}
    harmed = [job for job in inquiry.jobs if job.state in HARMED_STATES and job.id not in explained]
    warnings = inquiry.overview.warnings[:3]
    lines = [answer.answer, *(about_jobs.standing_of(say, job) for job in harmed[:MOST_TOLD])]
    answer.answer = "\n".join([*lines, *map(say.warning, warnings), _job_counts(inquiry)])
    answer.parts += [each.root for each in warnings]
    return answer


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


def cabling(inquiry: Inquiry) -> Answer:
    say, wires = inquiry.say, read_wires(inquiry.views.database, inquiry.views.cluster)
    if not wires:
        return Answer(say("No cable is known.", "没有任何线缆信息。"))
    found = check_cabling(wires)
    cables, faults = f"{found.cables:,}", f"{len(found.faults):,}"
    lead = say(
        f"Of {cables} cables, {faults} depart from their peers' pattern.",
        f"{cables} 条线缆中有 {faults} 处不符合同类线缆的规律。",
    )
    told = found.faults[:_MOST_LINES]
    lines = [lead, *(f"{each.kind}: {each.text}" for each in told)]
    return Answer("\n".join(lines), found.notes, parts=[p for each in told for p in each.parts])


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
