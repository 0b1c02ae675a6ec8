"""What to do. A sentence may be misread, so these answers propose and never run anything."""

import time

from graphsvc.actions.model import Action
from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.listing import incidents_asked_about, listing
from graphsvc.assistant.answers.reasoning import MOST_TOLD, explain, recovery_of
from graphsvc.assistant.voice import Voice
from graphsvc.service.config import Config
from graphsvc.service.remediation import Caller, Remediation
from graphsvc.service.views import StoredIncident, Views

_MOST_ACTIONS = 10


def remediation_for(views: Views, config: Config) -> Remediation:
    clock = views.live.clock if views.live else time.time
    return Remediation.configured(config, views.database, views.cluster, clock)


def advice(inquiry: Inquiry) -> Answer:
    say = inquiry.say
    query = inquiry.question.query
    narrowed = query and (query.head.named or query.others or query.head.kind != "incident")
    if query and narrowed:
        query.head.traits = query.head.traits or [{"bad"}]
    incidents = incidents_asked_about(inquiry, query) if query and narrowed else inquiry.incidents()
    incidents = [each for each in incidents if each.status == "open"][:MOST_TOLD]
    if query and narrowed and not incidents:
        return listing(inquiry)
    if not incidents:
        about = say.some(inquiry.subjects) or inquiry.views.cluster
        text = say(
            f"No open incident involves {about}, so the evidence calls for no action.",
            f"{about} 没有未解决的故障，现有证据不支持任何操作。",
        )
        return Answer(text, parts=inquiry.subjects)
    answer, lines = explain(say, incidents), []
    if inquiry.question.topic == "act":
        lines.append(
            say("I have run nothing. This is what I advise:", "我没有执行任何操作。建议如下：")
        )
    for incident in incidents:
        todo = say(" ", "").join((say.action(incident), recovery_of(say, incident)))
        lines += [say.verdict(incident), say("Do now: ", "建议：") + todo.strip()]
        lines += _proposals(inquiry, incident)
    answer.answer = "\n".join(lines)
    return answer


def _proposals(inquiry: Inquiry, incident: StoredIncident) -> list[str]:
    if inquiry.overview.mode != "live":
        return []
    say, remediation = inquiry.say, remediation_for(inquiry.views, inquiry.config)
    if inquiry.question.topic == "act" and inquiry.asker.may_act:
        actions = remediation.propose(incident.id, Caller(inquiry.asker.name, "assistant")).actions
    else:
        actions = remediation.actions(incident.id, limit=MOST_TOLD)[::-1]
    return _told(say, actions)


def actions(inquiry: Inquiry) -> Answer:
    """Of the named things, or else of the cluster, where those that are not over come first."""
    say, remediation = inquiry.say, remediation_for(inquiry.views, inquiry.config)
    if about := say.some(inquiry.subjects):
        hosts = [name for name in inquiry.subjects if name.startswith("host/")]
        answered = [*(each.id for each in inquiry.incidents(ever=True)[:MOST_TOLD]), *hosts]
        found = [a for each in answered for a in remediation.actions(each, limit=_MOST_ACTIONS)]
    else:
        found = [
            *remediation.unsettled(_MOST_ACTIONS)[0],
            *remediation.actions(limit=_MOST_ACTIONS),
        ]
    listed = list({each.id: each for each in found}.values())[:_MOST_ACTIONS]
    scope = about and say(f" for {about}", f"针对 {about} ")
    lead = say(f"graphsvc's newest actions{scope}:", f"graphsvc {scope}最近的操作：")
    none = say(
        f"graphsvc has proposed and run no action{scope}.",
        f"graphsvc 没有{scope}提议或执行过任何操作。",
    )
    unseen = say("What people did in the scheduler is not seen.", "看不到人工在调度器中的操作。")
    return Answer("\n".join([lead if listed else none, *_told(say, listed), unseen]))


def _told(say: Voice, actions: list[Action]) -> list[str]:
    lines = []
    for action in actions:
        line = say(
            f"Action {action.id} ({action.state}): ", f"操作 {action.id}（{action.state}）："
        )
        command = f"graphsvc action approve {action.id} --config FILE"
        approval = say(f" To approve it: `{command}`", f" 批准：`{command}`") * action.waiting
        lines.append(f"{line}{action.summary.rstrip('.')}.{approval}")
    return lines
