"""Reads a question: its language, period and subjects, and then what it asks of them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo

from graphsvc.assistant.answer import Turn
from graphsvc.assistant.periods import Period, take_period
from graphsvc.assistant.reading.lexicon import HAN, Term, hear
from graphsvc.assistant.reading.query import Query
from graphsvc.assistant.reading.subjects import Subjects, find_subjects
from graphsvc.assistant.reading.topics import choose
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.service.views import Views

_REMEMBERED_TURNS = 4
_MOST_QUESTIONS = 3
_CLAUSE_END = re.compile(
    r"(?<=[?!;。])(?![?!])|(?<=[,.:])(?=\s|[^\x00-\x7f])|(?<=[^\x00-\x7f],)|\s[-—–]+\s|"
    r"\s(?=and (?:who|whose|what|which|where|why|how|when|should|is it|are they)\b)",
    re.IGNORECASE,
)
_CONTENT = {"kind", "trait", "fault", "measure", "field", "topic", "deed", "why", "ever", "when"}
_CONTINUING = ("advice", "placement", "dependents")
_ASKING = {"which", "count", "why", "when", "should"}
# An order may be run, so it is told by its whole shape and never by loose words.
_DEEDS = "drain|cordon|requeue|evict|restart|reboot|disable|fix|propose"
_ORDER = re.compile(
    rf"^ *((ok|okay|yes|please|pls|just|now|then|go ahead and),? )*({_DEEDS}|reset|kill|cancel|"
    r"remediate|approve|do it)\b(?!.*(\?|\b(or|who|which|what|affect\w*|impact\w*|safe\w*)\b))|"
    rf"^ *(can|could|would) you (please )?({_DEEDS})\b|"
    r"^ *(请|帮我|帮忙|麻烦|立即|马上|直接)* *(把.{1,12})?"
    r"(排空|隔离|下线|重启|禁用|杀掉|取消|重新排队|执行|批准|修复)(?!.*(影响|吗|会|是否|还是|哪|不|\?))",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Question:
    voice: Voice
    topic: str  # "" if it is not understood
    subjects: Subjects
    period: Period | None
    query: Query | None = None
    terms: list[Term] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # words that the reading did not use
    then: list[str] = field(default_factory=list)  # further questions in the same text


def read_question(views: Views, text: str, zone: tzinfo, history: Sequence[Turn] = ()) -> Question:
    before = None
    for earlier, _ in history[-_REMEMBERED_TURNS:]:
        before = read_after(views, earlier, zone, before)
    return read_after(views, text, zone, before)


def read_after(views: Views, text: str, zone: tzinfo, before: Question | None) -> Question:
    voice, now = Voice("zh" if HAN.search(text) else "en"), views.now()
    text = re.sub(r"(?ia)\b(top|s?xid)-?(?=\d)", r"\1 ", unicodedata.normalize("NFKC", text))
    text, *then = _questions_in(text)
    period, text = take_period(text, now, zone)
    earlier = before.subjects if before else Subjects()
    subjects = find_subjects(views, text, earlier.found)
    terms, aside = _terms_of(subjects)
    roles = {term.role for term in terms}
    if before and not (subjects.found or subjects.missing) and _goes_on(terms, period):
        subjects.found, subjects.users = earlier.found, earlier.users
    named = [names.kind_of(name) for name in subjects.named]
    # "And 4101?" and "what about yesterday?" ask the last question again.
    is_elliptic = (named or period) and not roles & {*_CONTENT, "unknown"}
    is_alike = set(named) == set(map(names.kind_of, earlier.named))
    if before and before.topic not in ("", "act") and is_elliptic and is_alike:
        terms = before.terms
    question = Question(voice, "", subjects, period if now else None, terms=terms, then=then)
    return _understood(question, named, aside)


def _understood(question: Question, named: list[str], aside: list[str]) -> Question:
    terms, subjects = question.terms, question.subjects
    if foreign := [term.said for term in terms if term.role == "foreign"]:
        return replace(question, unread=foreign)
    known = [term for term in terms if term.role != "unknown"]
    # A lone Chinese character is most often a particle, unless it is what is ranked or denied.
    bound = {term.at + 1 for term in terms if term.role in ("order", "not", "compare")}
    unknown = (term for term in terms if term.role == "unknown")
    strange = [t.said for t in unknown if t.at in bound or not HAN.fullmatch(t.said)]
    if subjects.missing and not subjects.found:
        is_ours = not strange or any(term.role in _CONTENT for term in known)
        return replace(question, topic="unknown_subject" * is_ours, unread=strange * (not is_ours))
    if _ORDER.search(subjects.rest) and not (strange and not named):
        return replace(question, topic="act")
    if question.period and not named and not any(term.role in _CONTENT for term in known):
        known.append(
            Term("topic", "changes" if {t.role for t in known} & {"whole", "which"} else "")
        )
    choice = choose(known, named, question.voice.language == "zh")
    unused = list(dict.fromkeys(term.said for term in choice.unused))
    if unused or not choice.topic or (strange and not choice.lenient):
        return replace(question, unread=strange + unused)
    return replace(question, topic=choice.topic, query=choice.query, unread=aside + strange)


def _asks(clause: str, terms: list[Term]) -> bool:
    roles = {term.role for term in terms}
    marked = roles & _ASKING or re.search(r"[?吗呢]\W*$", clause)
    advises = any(term.value == "advice" for term in terms)
    return bool((marked or advises) and roles & _CONTENT)


def _questions_in(text: str) -> list[str]:
    """What leads up to a question stays with it."""
    questions: list[str] = []
    pending = ""
    for clause in _CLAUSE_END.split(text):
        pending += f" {clause}"
        if _asks(clause, hear(clause).terms) and len(questions) < _MOST_QUESTIONS:
            questions, pending = [*questions, pending], ""
    return [*questions[:-1], "".join([*questions[-1:], pending])]


def _terms_of(subjects: Subjects) -> tuple[list[Term], list[str]]:
    """The terms of the clauses that bear on the question, and the strange words of the others."""
    clauses = [(clause, hear(clause).terms) for clause in _CLAUSE_END.split(subjects.rest)]
    asking = [terms for clause, terms in clauses if _asks(clause, terms)]
    said = {term.role for terms in asking for term in terms}
    # "Which GPUs are idle" needs no other clause; "who owns it" and "how many" do.
    stands_alone = said & {"kind", "trait", "fault"} and "it" not in said
    kept, aside = [], []
    for clause, terms in clauses:
        roles = {term.role for term in terms}
        is_chat = not roles & (_CONTENT - {"ever", "when"}) or (stands_alone and "unknown" in roles)
        narrows = roles & {"named", "except", "above", "below", "order"}
        if terms in asking or (not asking and roles & _CONTENT) or len(clauses) == 1:
            kept.append(clause)
        elif is_chat and (not narrows or ("unknown" in roles and "except" not in roles)):
            aside += [term.said for term in terms if term.role in ("unknown", "foreign")]
        elif narrows or not stands_alone or not roles & {"kind", "trait", "topic"}:
            kept.append(clause)
    heard = hear(" the ".join(kept) if kept else subjects.rest)
    subjects.guessed |= heard.corrected
    return heard.terms, aside


def _goes_on(terms: list[Term], period: Period | None) -> bool:
    """Whether a question that names nothing is about what the last one named."""
    roles = {term.role for term in terms}
    if "whole" in roles:
        return False
    if "it" in roles or any(term.role == "topic" and term.value in _CONTINUING for term in terms):
        return True
    if roles & {"trait", "fault", "order", "topic"}:
        return False
    asks_who = any(term.value == "user" for term in terms)
    return asks_who or ("kind" not in roles and bool(period or roles & _CONTENT))
