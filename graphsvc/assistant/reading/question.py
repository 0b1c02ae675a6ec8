"""Reads a question: its language, period, subjects and topic."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from graphsvc.assistant.answer import Turn
from graphsvc.assistant.periods import Period, take_period
from graphsvc.assistant.reading.subjects import Subjects, find_subjects
from graphsvc.assistant.topics import Cues, read_cues
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.service.views import Views

_REMEMBERED_TURNS = 4
# Asked with no subject, these go on about the last one.
_CONTINUING = ("advice", "act", "cost", "placement", "dependents", "history")


@dataclass(frozen=True, slots=True)
class Question:
    voice: Voice
    topic: str  # "" if it is not understood
    subjects: Subjects
    period: Period | None
    cues: Cues


def read_question(views: Views, text: str, zone: tzinfo, history: Sequence[Turn] = ()) -> Question:
    now, before = views.now(), None
    for earlier, _ in history[-_REMEMBERED_TURNS:]:
        before = _read(views, earlier, now, zone, before)
    return _read(views, text, now, zone, before)


def _read(views: Views, text: str, now: float, zone: tzinfo, before: Question | None) -> Question:
    voice = Voice("zh" if re.search(r"[\u4e00-\u9fff]", text) else "en")
    period, text = take_period(unicodedata.normalize("NFKC", text), now, zone)
    earlier = before.subjects.found if before else []
    subjects = find_subjects(views, text, earlier)
    cues = read_cues(subjects.rest)
    says_little = not (cues.topics or cues.states or cues.faults or cues.trouble)
    if not (subjects.found or subjects.missing or cues.about_the_whole) and cues.on_topic:
        continues = any(topic in _CONTINUING for topic in cues.topics[:1])
        if cues.refers_back or continues or (says_little and (cues.asks_why or period)):
            subjects.found = earlier
    topic = "" if cues.is_foreign else _topic(cues, subjects, period)
    is_elliptic = says_little and cues.on_topic and not (cues.asks_why or cues.is_foreign)
    if before and before.topic not in ("", "unknown_subject") and is_elliptic:
        # "And 4101?" and "what about yesterday?" keep the topic, though never an order.
        alike = _sort_of(subjects.found) == _sort_of(earlier) and not subjects.missing
        if alike and (subjects.found or period) and before.topic != "act":
            topic = before.topic
    return Question(voice, topic, subjects, period if now else None, cues)


def _topic(cues: Cues, subjects: Subjects, period: Period | None) -> str:
    sort = _sort_of(subjects.found)
    topic = cues.topic(sort)
    if sort:
        # "What happened to job 4096?" asks why.
        what_happened = "happen" in subjects.rest.lower() or "发生" in subjects.rest
        asks_why = cues.asks_why or (what_happened and sort != "part" and not period)
        return sort if not topic or (topic == "changes" and asks_why) else topic
    if subjects.missing:
        return "unknown_subject" if cues.on_topic or cues.topics or cues.states else ""
    if not cues.on_topic:
        return ""
    return topic or ("overview" if cues.states or cues.trouble or cues.names_a_fault else "")


def _sort_of(found: list[str]) -> str:
    kinds = {names.kind_of(name) for name in found}
    if not kinds:
        return ""
    return "part" if kinds - {"job", "incident"} else "job" if "job" in kinds else "incident"
