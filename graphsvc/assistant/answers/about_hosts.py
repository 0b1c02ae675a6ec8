"""Which hosts to keep jobs off."""

from collections import Counter

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import about_parts
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.periods import Period
from graphsvc.assistant.voice import Voice
from graphsvc.ingest.hostlist import compress_hostlist
from graphsvc.model import names
from graphsvc.model.fitness import UNFIT, WORST_FIRST, HostFitness
from graphsvc.service.hosts import Hosts

_MOST_HOSTS = 10


def fitness(inquiry: Inquiry) -> Answer:
    say, hosts = inquiry.say, Hosts(inquiry.views).fitness()
    asked = {names.host(names.owner_of(part)) for part in inquiry.subjects}
    told, lines = [host for host in hosts if host.name in asked], []
    if not told:
        counts = Counter(host.fitness for host in hosts)
        tally = say.some(
            say(f"{counts[f]:,} {f}", f"{say.word(f)} {counts[f]:,} 台") for f in WORST_FIRST
        )
        lines.append(say(f"Hosts: {tally}.", f"主机：{tally}。"))
        told = [host for host in hosts if host.fitness in UNFIT]
        if listed := compress_hostlist(names.id_of(host.name) for host in told):
            lines.append(say(f"Keep jobs off {listed}.", f"请勿在 {listed} 上运行作业。"))
    told = told[:_MOST_HOSTS]
    lines += [_standing(say, host) for host in told]
    if not asked and (fit := [names.id_of(h.name) for h in hosts if h.fitness == "fit"]):
        lines.append(say("Fit: ", "可用：") + compress_hostlist(fit))
    steps = [
        say(
            f"{each.root} clears when {each.clears}.",
            f"{each.root} 的解除条件：{say.word(each.clears)}。",
        )
        for host in told
        for each in host.reasons[:2]
    ]
    return Answer("\n".join(lines), steps, parts=[host.name for host in told])


def maintenance(inquiry: Inquiry) -> Answer:
    say, windows = inquiry.say, Hosts(inquiry.views).windows()
    lines = [
        f"{each.part}: {say.period(Period(each.since, each.until))} ({each.who}) {each.note}"
        for each in windows[:_MOST_HOSTS]
    ]
    count = say.count(len(windows), "maintenance window", "个维护窗口")
    lead = say(f"{count}, current or planned.", f"当前或计划中的有 {count}。")
    return Answer("\n".join([lead, *lines]), parts=[each.part for each in windows[:_MOST_HOSTS]])


def part_standing(inquiry: Inquiry) -> Answer:
    """A fault that shows only under load leaves an idle host unfit, with nothing abnormal now."""
    answer, asked = about_parts.standing(inquiry), set(inquiry.subjects)
    unfit = (
        _standing(inquiry.say, host)
        for host in Hosts(inquiry.views).fitness(UNFIT)
        if not asked.isdisjoint([host.name, *(reason.root for reason in host.reasons)])
    )
    answer.answer = "\n".join([answer.answer, *unfit])
    return answer


def _standing(say: Voice, host: HostFitness) -> str:
    why = say.some(
        (f"{each.root}: {say.word(each.text).rstrip('.。')}" for each in host.reasons), 2
    )
    if host.fitness == "unknown" and not why:
        why = say("not all its GPUs report", "并非所有 GPU 都在上报数据")
    since = say.time(host.since) if host.since and host.reasons else ""
    return say(
        f"{host.name} is {host.fitness}{since and f' since {since}'}{why and f' ({why})'}.",
        f"{host.name} {say.word(host.fitness)}"
        f"{since and f'，始于 {since}'}{why and f'（{why}）'}。",
    )
