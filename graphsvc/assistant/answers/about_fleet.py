"""Goodput, reliability, spares and power."""

from dataclasses import replace

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers import about_parts
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.listing import listing
from graphsvc.assistant.answers.reasoning import MOST_TOLD, joined
from graphsvc.assistant.reading.query import Query, Selection
from graphsvc.assistant.voice import Voice
from graphsvc.fleet.power import Draw
from graphsvc.fleet.reliability import Rate
from graphsvc.model import names
from graphsvc.service import judging
from graphsvc.service.fleet import Fleet


def goodput(inquiry: Inquiry) -> Answer:
    jobs = [job for job in map(names.job_of, inquiry.subjects) if job]
    return joined([_goodput(inquiry, job) for job in jobs] or [_goodput(inquiry, None)])


def _goodput(inquiry: Inquiry, job: str | None) -> Answer:
    say, report = inquiry.say, _fleet(inquiry).goodput(job, *inquiry.span)
    total, whose = report.total, say.place(names.job(job)) if job else report.cluster
    if total.goodput is None:
        text = say(f"The goodput of {whose} is unknown.", f"{whose} 的有效训练时间占比未知。")
        return Answer(text, report.notes)
    hours, lost = f"{total.gpu_hours:,.1f}", f"{total.lost_gpu_hours:,.1f}"
    money = f"{total.lost_cost:,.0f} {report.currency}"
    lines = [
        say(
            f"The goodput of {whose} is {total.goodput:.1%} of {hours} GPU-hours. "
            f"Faults cost {lost} GPU-hours, or {money}.",
            f"{whose} 的有效训练时间占比为 {total.goodput:.1%}（共 {hours} GPU 小时）。"
            f"故障损失 {lost} GPU 小时，约合 {money}。",
        )
    ]
    if job and report.jobs:
        lines.append(say("Checkpoints: ", "检查点：") + report.jobs[0].checkpoint.text)
    unit = say("GPU-hours", "GPU 小时")
    steps = [
        f"{say.word(each.category)}: {each.gpu_hours:,.1f} {unit} ({each.share:.1%})"
        for each in total.parts
        if each.gpu_hours
    ]
    losses = [each for each in report.losses if each.incident and each.part][:MOST_TOLD]
    steps += [f"{each.part} ({each.kind}): {each.gpu_hours:,.1f} {unit}" for each in losses]
    incidents = inquiry.views.incidents_by_id(str(each.incident) for each in losses).values()
    roots = [each.root for each in incidents]
    return Answer("\n".join(lines), steps + report.notes, list(incidents), roots)


def reliability(inquiry: Inquiry) -> Answer:
    say, report = inquiry.say, _fleet(inquiry).reliability(*inquiry.span)
    target, verdict = f"{report.target_gpu_hours:,.0f}", say.word(report.verdict)
    lines = [
        _interruptions(say, report.interruptions),
        say(f"Against a target of {target}: {verdict}.", f"目标为 {target}：{verdict}。"),
    ]
    offenders = report.offenders[:MOST_TOLD]
    retire = say(", retire it early", "，建议提前退役")
    listed = say.some(
        f"{each.part} ({say.count(each.faults, 'fault', '次故障')}{retire * each.retire})"
        for each in offenders
    )
    lines.append(
        say(f"Repeat offenders: {listed}.", f"反复出故障的部件：{listed}。")
        if offenders
        else say("No part has had more than one fault.", "没有部件出过一次以上的故障。")
    )
    lines += [
        say(
            f"Hosts with {c.factor} {c.value} fail more often: {c.failed_hosts} of {c.hosts} have.",
            f"{c.factor} 为 {c.value} 的主机故障率偏高：{c.hosts} 台中有 {c.failed_hosts} 台。",
        )
        for c in report.cohorts
        if c.verdict == "worse"
    ][:MOST_TOLD]
    steps = [
        f"{each.kind}: {say.count(each.count, 'fault', '次故障')} ({each.share:.0%})"
        for each in report.faults.causes[:MOST_TOLD]
    ]
    if (hours := report.repair.median_hours) is not None:
        steps.append(
            say(f"The median repair takes {hours:.1f} h.", f"修复耗时中位数 {hours:.1f} 小时。")
        )
    return Answer("\n".join(lines), steps + report.notes, parts=[each.part for each in offenders])


def _interruptions(say: Voice, rate: Rate) -> str:
    count, hours = say.count(rate.count, "interruption", "次中断"), f"{rate.gpu_hours:,.0f}"
    counted = say(f"{count} in {hours} GPU-hours", f"{hours} GPU 小时内有 {count}")
    if rate.gpu_hours_between is None or rate.low is None or rate.high is None:
        return counted + say(".", "。")
    mean, low, high = (f"{each:,.0f}" for each in (rate.gpu_hours_between, rate.low, rate.high))
    return say(
        f"{counted}: one in {mean} GPU-hours (95% interval {low} to {high}).",
        f"{counted}：平均每 {mean} GPU 小时一次（95% 置信区间 {low} 至 {high}）。",
    )


def spares(inquiry: Inquiry) -> Answer:
    say, report = inquiry.say, _fleet(inquiry).spares()
    asked = set(inquiry.subjects)
    domains = [d for d in report.domains if asked & {d.name, *d.racks}] or report.domains
    if not domains:
        size = report.slice_gpus
        text = f"No NVLink domain is known that can field a slice of {size} GPUs."
        idle = replace(inquiry.question, query=Query(Selection("gpu", traits=[{"idle"}])))
        none = Answer(say(text, f"没有已知的、能组成 {size} 卡切片的 NVLink 域。"), report.notes)
        return joined([listing(replace(inquiry, question=idle)), none])
    count = say.count(len(domains), "NVLink domain", "个 NVLink 域")
    spare = say.count(sum(each.spare for each in domains), "spare GPU", "块备用 GPU")
    lines = [say(f"{spare} in {count}.", f"{count}共有 {spare}。")]
    for heading, listed in (
        (say("Cannot field a slice: ", "已无法组成切片："), report.lost),
        (say("One failure from losing a slice: ", "再坏一处就会失去切片："), report.at_risk),
        (say("In reserve: ", "备用："), report.reserve),
    ):
        lines += [heading + say.some(listed)] if listed else []
    for each in sorted(report.replacements, key=lambda each: each.part not in asked)[:MOST_TOLD]:
        chinese = (
            f"用 {each.use} 替换 {each.part}。" if each.use else f"没有可替换 {each.part} 的备件。"
        )
        lines.append(say(f"{each.part}: {each.text}", chinese))
    steps = [
        say(
            f"{d.name}: {d.healthy} healthy, {d.faulty} faulty, {d.unknown} unknown; "
            f"{d.active} active, {d.spare} spare",
            f"{d.name}：正常 {d.healthy}，故障 {d.faulty}，未知 {d.unknown}；"
            f"在用 {d.active}，备用 {d.spare}",
        )
        for d in domains[:MOST_TOLD]
    ]
    return Answer(
        "\n".join(lines), steps + report.notes, parts=[d.name for d in domains[:MOST_TOLD]]
    )


def power(inquiry: Inquiry) -> Answer:
    if any(names.kind_of(each) not in ("job", "rack", "building") for each in inquiry.subjects):
        return about_parts.standing(inquiry)
    say, report = inquiry.say, _fleet(inquiry).power()
    draws = {each.part: each for each in (*report.buildings, *report.racks, *report.jobs)}
    if report.total:
        draws[report.cluster] = report.total
    over = [name for name, each in draws.items() if each.status == "over"][:MOST_TOLD]
    asked = inquiry.subjects or list(dict.fromkeys([report.cluster, *over]))
    lines = [_draw(say, name, draws.get(name)) for name in asked]
    if not (inquiry.subjects or over):
        budgets = sum(each.budget_kw is not None for each in draws.values())
        lines.append(
            say(f"Budgets set: {budgets}. None is exceeded.", f"已设 {budgets} 项预算，均未超出。")
        )
    incidents = list(inquiry.views.incidents_by_id(cap.incident for cap in report.caps).values())
    steps = [_draw(say, each.part, each) for each in (*report.racks[:3], *report.jobs[:3])]
    text = "\n".join([*lines, *map(say.verdict, incidents)])
    return Answer(text, steps + report.notes, incidents, [*inquiry.subjects, *over])


def _draw(say: Voice, name: str, draw: Draw | None) -> str:
    if draw is None or draw.kw is None:
        return say(f"The power draw of {name} is unknown.", f"{name} 的功耗未知。")
    now, peak, swing = (f"{each:,.1f} kW" for each in (draw.kw, draw.peak_kw, draw.swing_kw))
    metered = say(
        f"{draw.coverage:.0%} of its {draw.basis}", f"{draw.coverage:.0%} 的 {say.word(draw.basis)}"
    )
    budget = ""
    if draw.budget_kw is not None:
        kw, status = f"{draw.budget_kw:,.1f} kW", draw.status
        budget = say(f" Its budget is {kw}: {status}.", f"预算 {kw}：{say.word(status)}。")
    return say(
        f"{name} draws {now} (peak {peak}, swing {swing}), measured on {metered}.{budget}",
        f"{name} 当前功耗 {now}（峰值 {peak}，波动 {swing}），测自 {metered}。{budget}",
    )


def _fleet(inquiry: Inquiry) -> Fleet:
    return Fleet(inquiry.views, inquiry.config.fleet)


def track_record(inquiry: Inquiry) -> Answer:
    say, period = inquiry.say, inquiry.question.period
    since = period.since if period else None
    kinds = [each for each in judging.track_record(inquiry.views, since) if each.judged]
    right, judged = sum(each.confirmed for each in kinds), sum(each.judged for each in kinds)
    lead = say(
        f"{right:,} of {judged:,} judged verdicts were right",
        f"已评判的 {judged:,} 条结论中有 {right:,} 条正确",
    )
    if not judged:
        lead = say("Nobody has judged a verdict", "没有人评判过结论")
    if since:
        lead += say(f", of those since {say.time(since)}", f"（{say.time(since)} 以来）")
    lines = [
        say(
            f"{e.kind}: {e.confirmed} confirmed, {e.corrected} corrected, {e.rejected} rejected",
            f"{e.kind}：确认 {e.confirmed}，更正 {e.corrected}，否决 {e.rejected}",
        )
        for e in kinds
    ]
    return Answer("\n".join([lead + say(".", "。"), *lines]))
