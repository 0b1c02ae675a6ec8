"""The assistant that needs no model."""

from collections.abc import Callable
from dataclasses import replace

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import (
    about_actions,
    about_cluster,
    about_fleet,
    about_hosts,
    about_jobs,
    about_parts,
)
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.listing import listing
from graphsvc.assistant.answers.reasoning import joined
from graphsvc.assistant.reading.lexicon import name_of
from graphsvc.assistant.reading.question import Question, read_after
from graphsvc.assistant.reading.subjects import MOST_SUBJECTS

_NAMED_AS = dict.fromkeys(("job", "incident", "part", "overview"), "status") | {"act": "advice"}


def answer_builtin(inquiry: Inquiry) -> Answer:
    """A text may hold several questions, and a later one may refer to an earlier one's answer."""
    question, answers = inquiry.question, [_answer(inquiry)]
    for text in inquiry.question.then:
        found = question.subjects.found or answers[-1].parts[: _referred_to(question)]
        before = replace(question, subjects=replace(question.subjects, found=found))
        question = read_after(inquiry.views, text, inquiry.config.zone, before)
        answers.append(_answer(replace(inquiry, question=replace(question, voice=inquiry.say))))
    answer = joined(answers) if answers[1:] else answers[0]
    answer.notes = [note for each in answers for note in each.notes]
    answer.topic = next((each.topic for each in answers if each.topic), "")
    if answer.topic not in ("", "help", "unknown_subject", "blind_spots"):
        answer.blind_spots = about_cluster.gaps(inquiry)
    answer.parts = list(dict.fromkeys(answer.parts))
    answer.cluster, answer.language = inquiry.views.cluster, inquiry.say.language
    return answer


def _referred_to(question: Question) -> int:
    """How many of an answer's parts a later "it" or "them" means."""
    head = question.query.head if question.query else None
    return head.limit or 1 if head and head.order else MOST_SUBJECTS


def _answer(inquiry: Inquiry) -> Answer:
    say, question = inquiry.say, inquiry.question
    is_listed = question.query and question.topic != "advice"
    answer = listing(inquiry) if is_listed else _TOPICS.get(question.topic, _help)(inquiry)
    answer.topic = question.topic
    if question.topic in ("", "help", "unknown_subject"):
        return answer
    if question.subjects.missing:
        answer.answer += f"\n{_not_found(inquiry)}"
    if not is_listed:
        answer.notes.append(_reading(inquiry))
        if left := question.subjects.found[MOST_SUBJECTS:]:
            answer.notes.append(say(f"Left out: {say.some(left)}.", f"未回答：{say.some(left)}。"))
    for said, name in question.subjects.guessed.items():
        answer.notes.append(say(f'"{said}" was read as {name}.', f"已将“{said}”理解为 {name}。"))
    if words := say.some(question.unread):
        answer.notes.append(say(f"These words were not used: {words}.", f"未用到这些词：{words}。"))
    return answer


def _reading(inquiry: Inquiry) -> str:
    say, question = inquiry.say, inquiry.question
    topic = _NAMED_AS.get(question.topic, question.topic)
    said = [name_of("topic", topic, say.language), say.some(inquiry.subjects)]
    said += [say.period(question.period)] if question.period else []
    return say("Read as: ", "理解为：") + say("; ", "；").join(filter(None, said)) + say(".", "。")


def _not_found(inquiry: Inquiry) -> str:
    missing, cluster = inquiry.say.some(inquiry.question.subjects.missing), inquiry.views.cluster
    return inquiry.say(
        f"I cannot find {missing} in {cluster}, so its state is unknown.",
        f"在 {cluster} 中找不到 {missing}，因此其状态未知。",
    )


def _unknown_subject(inquiry: Inquiry) -> Answer:
    say, missing = inquiry.say, inquiry.question.subjects.missing
    if missing[0].startswith("job "):
        known = say.some(job.id for job in inquiry.views.jobs().items)
        hint = say(f"Its jobs include {known}.", f"已知的作业有 {known}。") if known else ""
    else:
        hint = say(
            'Name a part with its host, switch or job, as in "gpu 3 on n012".',
            "请同时给出部件所属的主机、交换机或作业，例如“n012 的 GPU 3”。",
        )
    return Answer(f"{_not_found(inquiry)}\n{hint}".strip())


def _help(inquiry: Inquiry) -> Answer:
    say, views = inquiry.say, inquiry.views
    job = next((each.id for each in inquiry.jobs), "4096")
    host = next((each.caption for each in views.parts(kind="host", first=1).items), "n012")
    words = say.some(say(f'"{word}"', f"“{word}”") for word in inquiry.question.unread)
    puzzled = say(
        f"I did not understand {words or 'that'}, so I have not answered. ",
        f"我没有理解{words or '这个问题'}，因此没有作答。",
    )
    lead = puzzled * (not inquiry.question.topic) + say("You can ask:", "可以这样问：")
    examples = [
        say("What is wrong now?", "现在有什么问题？"),
        say(f"Why is job {job} slow?", f"作业 {job} 为什么变慢？"),
        say("What should we do?", "应该怎么处理？"),
        say(f"What runs on {host}?", f"{host} 上在跑什么？"),
        say("Which GPU is hottest?", "哪块 GPU 最热？"),
        say("Who owns the slow jobs?", "变慢的作业是谁的？"),
        say("How many GPUs are idle in each rack?", "每个机柜有多少空闲 GPU？"),
        say(f"Has {host} failed before?", f"{host} 以前出过故障吗？"),
        say("What changed in the last hour?", "最近一小时有什么变化？"),
    ]
    return Answer("\n".join([lead, *examples]))


_TOPICS: dict[str, Callable[[Inquiry], Answer]] = {
    "job": about_jobs.why,
    "incident": about_jobs.why,
    "part": about_hosts.part_standing,
    "dependents": about_parts.dependents,
    "placement": about_parts.placement,
    "history": about_parts.history,
    "overview": about_cluster.overview,
    "inventory": about_cluster.inventory,
    "changes": about_cluster.changes,
    "cabling": about_cluster.cabling,
    "maintenance": about_hosts.maintenance,
    "actions": about_actions.actions,
    "blind_spots": about_cluster.blind_spots,
    "fitness": about_hosts.fitness,
    "goodput": about_fleet.goodput,
    "reliability": about_fleet.reliability,
    "track_record": about_fleet.track_record,
    "spares": about_fleet.spares,
    "power": about_fleet.power,
    "advice": about_actions.advice,
    "act": about_actions.advice,
    "unknown_subject": _unknown_subject,
}
