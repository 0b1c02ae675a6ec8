"""An incident's reasoning, step by step."""

from collections.abc import Sequence

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.service.views import StoredIncident

MOST_TOLD = 5
_IN_FULL = 2


def explain(say: Voice, incidents: Sequence[StoredIncident], lead: str = "") -> Answer:
    """The verdicts, and the reasoning of the first few."""
    lines = [lead] if lead else []
    for incident in incidents[:MOST_TOLD]:
        lines.append(say(" ", "").join((say.verdict(incident), say.cause(incident))))
        if len(incidents) <= _IN_FULL and incident.status == "open":
            lines.append(say("Do now: ", "建议：") + say.action(incident))
    if (more := len(incidents) - MOST_TOLD) > 0:
        lines.append(say(f"And {more:,} more.", f"另有 {more:,} 起。"))
    steps = [step for incident in incidents[:_IN_FULL] for step in steps_of(say, incident)]
    parts = [incident.root for incident in incidents[:MOST_TOLD]]
    parts += [each.part for incident in incidents[:_IN_FULL] for each in incident.evidence]
    return Answer("\n".join(lines), steps, list(incidents[:MOST_TOLD]), parts)


def steps_of(say: Voice, incident: StoredIncident) -> list[str]:
    steps = []
    for victim in incident.victims[:3]:
        job, harm = victim.job_id, say.harm(victim.state, victim.slowdown)
        size = say.count(victim.gpus, "GPU", "块 GPU")
        since = say.time(victim.since) if victim.since else ""
        steps.append(
            say(
                f"Job {job} ({size}) {harm}{since and f', since {since}'}.",
                f"作业 {job}（{size}）{harm}{since and f'，始于 {since}'}。",
            )
        )
    if len(incident.path) > 1:
        stops = [p for p in incident.path[:-1] if names.kind_of(p) not in ("port", "link")]
        path = " → ".join([*stops, incident.path[-1]])
        steps.append(say(f"Its way to the cause: {path}.", f"依赖路径：{path}。"))
    # The job's own pace comes first, since the rest explains it.
    for each in sorted(incident.evidence, key=lambda each: each.signal != "pace")[:6]:
        reading = say.reading(each.signal, each.text)
        steps.append(say(f"{each.part}: {reading}.", f"{each.part}：{reading}。"))
    for other in incident.alternatives[:2]:
        odds = f"{other.confidence:.0%}" if other.confidence >= 0.01 else "<1%"
        steps.append(
            say(
                f"{other.root} is less likely ({odds}): {other.why_not}.",
                f"{other.root} 的可能性较低（{odds}；{say.word(other.why_not)}）。",
            )
        )
    if alerts := sum(incident.alert_counts.values()):
        counted = say.count(alerts, "alert", "条告警")
        steps.append(
            say(f"This one cause accounts for {counted}.", f"这一个原因解释了 {counted}。")
        )
    if incident.gpu_hours_lost:
        steps.append(cost_of(say, [incident]))
    if incident.recovery and incident.status == "open":
        steps.append(recovery_of(say, incident))
    if incident.confirm and incident.status == "open":
        steps.append(say("To confirm: ", "确认方法：") + say.confirm(incident))
    return steps


def cost_of(say: Voice, incidents: Sequence[StoredIncident]) -> str:
    lost = f"{sum(each.gpu_hours_lost for each in incidents):,.1f}"
    if rate := sum(each.gpu_hours_lost_per_hour for each in incidents):
        return say(
            f"{lost} GPU-hours are lost so far, and {rate:,.1f} more each hour.",
            f"目前已损失 {lost} GPU 小时，每小时再增加 {rate:,.1f}。",
        )
    return say(f"{lost} GPU-hours were lost.", f"共损失 {lost} GPU 小时。")


def recovery_of(say: Voice, incident: StoredIncident) -> str:
    recovery = incident.recovery
    if recovery is None:
        return ""
    jobs, hosts = say.some(incident.jobs, 3), say.some(recovery.exclude_hosts)
    if recovery.advice == "wait":
        return say(
            f"Wait, and leave job {jobs} running: {recovery.reason}.",
            f"让作业 {jobs} 继续运行，暂不重启（{say.word(recovery.reason)}）。",
        )
    return say(
        f"Restart job {jobs}{hosts and f' without {hosts}'}: {recovery.reason}.",
        f"{hosts and f'避开 {hosts} '}重启作业 {jobs}（{say.word(recovery.reason)}）。",
    )


def joined(answers: Sequence[Answer]) -> Answer:
    return Answer(
        "\n".join(dict.fromkeys(line for each in answers for line in each.answer.split("\n"))),
        list(dict.fromkeys(step for each in answers for step in each.steps)),
        list({one.id: one for each in answers for one in each.incidents}.values()),
        [part for each in answers for part in each.parts],
    )
