"""How a part stands, what depends on it, where it is, and what has happened to it."""

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import about_jobs
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.reasoning import explain, joined
from graphsvc.assistant.answers.things import Things
from graphsvc.assistant.voice import Voice, compressed
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.readings import READINGS
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Part, Views

_MOST_LINES = 10
_MOST_CABLES = 64
_PLACES = ("gpu", "host", "switch", "rack", "building")
_NOT_PARTS = ("job", "incident")


def standing(inquiry: Inquiry) -> Answer:
    return joined([_standing(inquiry, subject) for subject in inquiry.subjects])


def dependents(inquiry: Inquiry) -> Answer:
    parts = [each for each in inquiry.subjects if names.kind_of(each) not in _NOT_PARTS]
    return joined([_dependents(inquiry, part) for part in parts])


def placement(inquiry: Inquiry) -> Answer:
    placed = [each for each in inquiry.subjects if names.kind_of(each) != "incident"]
    return joined([_placement(inquiry, subject) for subject in placed])


def history(inquiry: Inquiry) -> Answer:
    return joined([_history(inquiry, subject) for subject in inquiry.subjects])


def family_of(views: Views, name: str) -> list[Part]:
    """A part with the parts whose signals speak for it: what it holds, or a cable's ends."""
    family = {name: views.part(name)}
    kind, fringe = names.kind_of(name), [name]
    for _ in range(2 if kind in ("rack", "switch") else 1):
        around = [n for each in views.neighbours(fringe, first=LARGEST_PAGE).values() for n in each]
        added = {
            each.part.name: each.part
            for each in around
            if (each.relationship == "CONTAINS" and each.outgoing)
            or each.relationship == "PLUGGED_INTO"
            or (kind, each.relationship) in (("nvlink", "MEMBER_OF"), ("rank", "RUNS_ON"))
        }
        family, fringe = added | family, list(added)
    return [family.pop(name), *family.values()]


def findings_of(views: Views, family: list[Part]) -> list[Finding]:
    """Newest first."""
    listed = views.findings(part.name for part in family).values()
    found = {(f.part, f.signal, f.since): f for each in listed for f in each}
    return sorted(found.values(), key=lambda finding: -finding.since)


def _standing(inquiry: Inquiry, name: str) -> Answer:
    if names.kind_of(name) in _NOT_PARTS:
        return about_jobs.why_job(inquiry, name)
    say, views = inquiry.say, inquiry.views
    if incidents := inquiry.incidents(name):
        count = say.count(len(incidents), "incident", "起故障")
        lead = say(f"{name} is involved in {count}.", f"{name} 涉及 {count}。")
        answer = explain(say, incidents, lead)
    else:
        family = family_of(views, name)
        members = {part.name for part in family}
        findings = [each for each in findings_of(views, family) if each.until is None]
        lines = [say.warning(each) for each in inquiry.overview.warnings if each.root in members]
        lines = lines[:3] or [_unblamed(say, family, findings)]
        dark = [p.name for p in family[1:] if p.kind == "gpu" and p.anomaly_score is None]
        if listed := say.some(dark, 3):
            english = f"There is no telemetry for {listed}, whose state is unknown."
            lines.append(say(english, f"{listed} 没有遥测数据，状态未知。"))
        answer = Answer("\n".join(lines), [_told(say, each) for each in findings[:_MOST_LINES]])
    answer.steps.append(_dependents(inquiry, name).answer)
    if readings := readings_of(say, views, name):
        answer.steps.append(say("Latest readings: ", "最新读数：") + say(", ", "、").join(readings))
    answer.parts.insert(0, name)
    return answer


def _unblamed(say: Voice, family: list[Part], findings: list[Finding]) -> str:
    name = family[0].name
    if any(each.role != "symptom" for each in findings):
        return say(
            f"{name} has an anomaly, but no incident is blamed on it.",
            f"{name} 有异常，但不是任何故障的根因。",
        )
    if findings:
        return say(
            f"{name} is not blamed for anything. It shows only symptoms of a fault elsewhere.",
            f"{name} 不是任何故障的根因，它只表现出别处故障的症状。",
        )
    if any(part.anomaly_score is not None for part in family):
        return say(
            f"Nothing abnormal is seen on {name}, and no incident is blamed on it.",
            f"{name} 未见异常，也不是任何故障的根因。",
        )
    return say(
        f"The state of {name} is unknown: there is no current telemetry for it.",
        f"{name} 的状态未知：没有它当前的遥测数据。",
    )


def readings_of(say: Voice, views: Views, name: str) -> list[str]:
    readings = []
    for series in views.series(name):
        if series.values and series.values[-1] is not None and series.unit not in ("mask", "code"):
            title = say.word(series.title)
            end = f"{series.part} " * (series.part != name)
            readings.append(f"{end}{title} {series.values[-1]:,.5g} {series.unit}".strip())
    if not readings:  # with no running service, those on its node
        part = views.part(name)
        readings = [
            f"{say.word(each.title)} {part.readings[key]:,.5g} {each.unit}".strip()
            for key, each in READINGS.get(part.kind, {}).items()
            if key in part.readings
        ]
    return readings[: 2 * _MOST_LINES]


def _dependents(inquiry: Inquiry, name: str) -> Answer:
    say, period = inquiry.say, inquiry.question.period
    at = min(period.until, inquiry.views.now()) if period else None
    radius = inquiry.views.blast_radius(name, at)
    if not radius.jobs:
        text = say(
            f"No job is known to run on {name} or to send traffic across it.",
            f"没有已知的作业运行在 {name} 上或有流量经过它。",
        )
        return Answer(text, parts=[name])
    count, gpus = say.count(len(radius.jobs), "job", "个作业"), f"{radius.gpus:,}"
    owners = {
        e.job.id: e.job.user and say(f", user {e.job.user}", f"，用户 {e.job.user}")
        for e in radius.jobs
    }
    listed = say.some(
        f"{e.job.id} ({say.word(e.job.state)}{owners[e.job.id] or ''})" for e in radius.jobs
    )
    verb = "depends" if len(radius.jobs) == 1 else "depend"
    text = say(
        f"{count}, with {gpus} GPUs in all, {verb} on {name}: {listed}.",
        f"{count}（共 {gpus} 块 GPU）依赖 {name}：{listed}。",
    )
    steps = []
    for exposed in radius.jobs[:_MOST_LINES]:
        job, ranks = exposed.job.id, say.some(map(str, exposed.ranks))
        steps.append(
            say(
                f"Job {job} has these ranks there: {ranks}.", f"作业 {job} 在其上的 rank：{ranks}。"
            )
            if ranks
            else say(f"The traffic of job {job} crosses it.", f"作业 {job} 的流量经过它。")
        )
    return Answer(text, steps, parts=[name, *(e.job.name for e in radius.jobs[:_MOST_LINES])])


def _placement(inquiry: Inquiry, name: str) -> Answer:
    if names.kind_of(name) == "job":
        return about_jobs.placement(inquiry, name)
    say, ties, own = inquiry.say, Things(inquiry, ever=False).ties, names.kind_of(name)
    holders = ties.holders(name) - {name}
    above = [
        n for kind in _PLACES if own != "link" for n in sorted(holders) if names.kind_of(n) == kind
    ]
    lines = [say(f"{name} is in {say.some(above)}.", f"{name} 位于 {say.some(above)}。")] * bool(
        above
    )
    if own in ("rack", "building", "nvlink"):
        hosts = say.some(compressed(sorted(ties.of(name, "host"))), _MOST_CABLES)
        lines.append(say(f"{name} holds {hosts}.", f"{name} 包含 {hosts}。"))
    else:
        near = names.owner_of(name)
        cables = [
            sorted(ties.ends[link], key=lambda end: names.owner_of(end) != near)
            for link in ties.of(name, "link")
        ]
        cables.sort(key=lambda ends: (len(ends[0]), ends))
        lines += [say(" is cabled to ", " 连接到 ").join(ends) for ends in cables[:_MOST_CABLES]]
        if (more := len(cables) - _MOST_CABLES) > 0:
            lines.append(say(f"And {more:,} more.", f"另有 {more:,} 条。"))
    unknown = say(f"The place of {name} is not known.", f"{name} 的位置未知。")
    return Answer("\n".join(lines) or unknown, parts=[name])


def _history(inquiry: Inquiry, name: str) -> Answer:
    say, views, period = inquiry.say, inquiry.views, inquiry.question.period
    incidents = inquiry.incidents(name, ever=True)
    if names.kind_of(name) == "incident":
        return explain(say, incidents)
    family = family_of(views, name)
    members = [part.name for part in family]
    entries = [(f.since, _told(say, f)) for f in findings_of(views, family) if f.role != "symptom"]
    for event in (each for listed in views.events(members).values() for each in listed):
        if not event.kind.startswith("checkpoint"):
            entries.append((event.time or 0, f"{event.part}: {event.kind}: {event.text[:160]}"))
    for part, devices in views.devices(members).items():
        entries += [
            (d.since, say(f"{part} now holds {d.id}", f"{part} 装入了 {d.id}"))
            for d in devices
            if d.since
        ]
    entries = [each for each in entries if not period or period.overlaps(each[0], each[0])]
    count = say.count(len(incidents), "incident", "起故障")
    others = say.count(len(entries), "observation", "条异常或事件记录")
    lead = say(
        f"The record of {name} holds {count} and {others}.", f"{name} 有 {count}、{others}。"
    )
    answer = explain(say, incidents, lead)
    newest = sorted(entries, reverse=True)[:_MOST_LINES]
    answer.steps = [f"{say.time(time)}  {text}" if time else text for time, text in newest]
    answer.parts.insert(0, name)
    return answer


def _told(say: Voice, finding: Finding) -> str:
    text = f"{finding.part}{say(': ', '：')}{say.reading(finding.signal, finding.text)}"
    if finding.until is None:
        return text
    return text + say(
        f" (over at {say.time(finding.until)})", f"（{say.time(finding.until)} 结束）"
    )
