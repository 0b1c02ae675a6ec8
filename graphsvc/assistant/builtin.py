"""The assistant that needs no model."""

from collections.abc import Callable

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
from graphsvc.assistant.reading.subjects import MOST_SUBJECTS


def answer_builtin(inquiry: Inquiry) -> Answer:
    say, question = inquiry.say, inquiry.question
    answer = _TOPICS.get(question.topic, _help)(inquiry)
    if question.topic not in ("", "help", "unknown_subject"):
        if question.subjects.missing:
            answer.answer += f"\n{_not_found(inquiry)}"
        if question.topic != "blind_spots":
            answer.blind_spots = about_cluster.gaps(inquiry)
    for said, name in question.subjects.guessed.items():
        answer.notes.append(say(f'"{said}" was read as {name}.', f"已将“{said}”理解为 {name}。"))
    if left := question.subjects.found[MOST_SUBJECTS:]:
        answer.notes.append(say(f"Left out: {say.some(left)}.", f"未回答：{say.some(left)}。"))
    answer.parts = list(dict.fromkeys(answer.parts))
    answer.topic, answer.cluster = question.topic, inquiry.views.cluster
    answer.language = say.language
    return answer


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
    puzzled = say("I did not understand that. ", "我没有理解这个问题。")
    lead = puzzled * (not inquiry.question.topic) + say("You can ask:", "可以这样问：")
    examples = [
        say("What is wrong now?", "现在有什么问题？"),
        say(f"Why is job {job} slow?", f"作业 {job} 为什么变慢？"),
        say("What should we do?", "应该怎么处理？"),
        say(f"What runs on {host}?", f"{host} 上在跑什么？"),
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
    "jobs": about_cluster.jobs,
    "inventory": about_cluster.inventory,
    "changes": about_cluster.changes,
    "cost": about_cluster.cost,
    "blind_spots": about_cluster.blind_spots,
    "fitness": about_hosts.fitness,
    "goodput": about_fleet.goodput,
    "reliability": about_fleet.reliability,
    "spares": about_fleet.spares,
    "power": about_fleet.power,
    "advice": about_actions.advice,
    "act": about_actions.advice,
    "unknown_subject": _unknown_subject,
}
