"""What a list of things would leave unsaid: what is unknown, and what its codes mean."""

from graphsvc.assistant.answers.measures import KEPT, shown
from graphsvc.assistant.answers.selecting import Result
from graphsvc.assistant.answers.things import Things
from graphsvc.assistant.reading.lexicon import name_of
from graphsvc.assistant.reading.query import (
    ERROR_COUNTERS,
    HARDWARE,
    Query,
    Selection,
)
from graphsvc.assistant.voice import compressed
from graphsvc.faults.xids import UNKNOWN, XIDS
from graphsvc.model.signals import SIGNALS
from graphsvc.service.paging import LARGEST_PAGE


def caveats(things: Things, query: Query, result: Result, signals: list[str]) -> list[str]:
    inquiry, say, head, lines = things.inquiry, things.inquiry.say, query.head, []
    named = head.named.union(*(each.named for each in query.others))
    if head.kind == "error":
        named |= {t for row in result.rows[:3] for t in row.thing.traits if t[:5] == "code:"}
    for code in sorted(
        int(float(each[5:])) for each in named if each.startswith("code:") and len(each) < 15
    ):
        meaning, action = (
            say(*XIDS.get(code, UNKNOWN).meaning),
            say(*XIDS.get(code, UNKNOWN).action),
        )
        lines.append(
            say(
                f"Xid {code} means: {meaning}. {action}",
                f"Xid {code} 的含义：{meaning}。{action}",
            )
        )
    if result.unmeasured and head.kind != "incident":
        count, what = f"{result.unmeasured:,}", name_of("measure", head.measure, say.language)
        lines.append(say(f"The {what} of {count} is unknown.", f"有 {count} 个的{what}未知。"))
    if result.unmeasured and head.kind == "incident":
        lines.append(
            say("The data has no clock, so this is unknown.", "数据没有时间信息，因此未知。")
        )
    if any(each not in KEPT for each in signals) and result.unmeasured:
        kept = say.some((name_of("measure", each, say.language) for each in KEPT), len(KEPT))
        lines.append(say(f"The graph keeps these readings: {kept}.", f"图中保存的读数有：{kept}。"))
    if signals and inquiry.question.period:
        lines.append(
            say(
                "These are the latest readings, not the period's.",
                "以上是最新读数，不是该时段的统计。",
            )
        )
    for counter in sorted(each[8:] for each in named if each.startswith("counter:")):
        key, parts = (
            ERROR_COUNTERS[counter].name,
            ("gpu",) if SIGNALS[counter].part == "gpu" else ("nic", "port"),
        )
        if not any(key in each.facts for kind in parts for each in things.of(kind).values()):
            what = name_of("measure", counter, say.language)
            lines.append(
                say(
                    f"No part reports {what}, so they are unknown.",
                    f"没有部件上报{what}，因此未知。",
                )
            )
    if len(things.incidents) >= LARGEST_PAGE:
        lines.append(
            say(
                f"Only the newest {LARGEST_PAGE:,} incidents were read; name a shorter period.",
                f"只读取了最新的 {LARGEST_PAGE:,} 起故障；请缩短时段。",
            )
        )
    if head.kind == "alert":
        lines.append(
            say(
                "Only alerts that an incident explains are kept.",
                "只保存了能归入某起故障的告警。",
            )
        )
    if "fault:heat" in named and head.kind in ("gpu", "host", "part"):
        gpus = [
            g
            for g in (result.scope if head.kind == "gpu" else things.of("gpu").values())
            if "temperature_c" in g.facts
        ]
        if hottest := max(gpus, key=lambda gpu: gpu.facts["temperature_c"], default=None):
            at = shown("temperature", hottest.facts["temperature_c"])
            lines.append(
                say(
                    f"The hottest GPU is {hottest.name}, at {at}.",
                    f"最热的 GPU 是 {hottest.name}，{at}。",
                )
            )
    if head.kind in HARDWARE:
        lines += _exceptions(things, head, result)
    if head.kind == "switch" and any(n.startswith(("job/", "user/")) for n in inquiry.subjects):
        lines.append(
            say(
                "These are the leaves that its GPUs are cabled to.",
                "以上是其 GPU 直连的接入交换机。",
            )
        )
    return lines


def _exceptions(things: Things, head: Selection, result: Result) -> list[str]:
    """What a bare list would hide."""
    say, listed = things.inquiry.say, {row.thing.name for row in result.rows}
    rest = [each for each in result.scope if each.name not in listed]
    found: dict[str, list[str]] = {}
    if {"idle"} in head.traits or "busy" in head.without:
        unfit = {name for name, host in things.of("host").items() if "unfit" in host.traits}
        hosts = {host for name in listed for host in things.tied(name, "host")}
        found[say("Idle, but unfit for jobs: ", "空闲但不宜使用：")] = sorted(hosts & unfit)
        resting = [each.name for each in rest if "resting" in each.traits]
        found[say("Held by a job, at 0% utilisation: ", "已被作业占用但利用率为 0：")] = resting
        if not things.jobs:
            return [
                say(
                    "No job is known, so they may be in use.",
                    "没有任何作业信息，它们也可能正在使用。",
                )
            ]
    if {"ok"} in head.traits:
        found[say("In trouble: ", "有问题：")] = [
            each.name for each in rest if "bad" in each.traits
        ]
    if head.named - {"idle", "busy", "leaf", "spine", "uplink", "unseen"}:
        unseen = [each.name for each in rest if "unseen" in each.traits]
        found[say("Unknown, for lack of telemetry: ", "缺少遥测，状态未知：")] = unseen
    return [lead + say.some(compressed(parts), 4) for lead, parts in found.items() if parts]
