"""Chooses who answers: one of the reports, or else the query that the terms compose."""

from dataclasses import dataclass, field

from graphsvc.assistant.reading.composer import compose
from graphsvc.assistant.reading.lexicon import Term
from graphsvc.assistant.reading.query import HARDWARE, Query
from graphsvc.assistant.reading.senses import settled

# A report cannot honour these, so a question that has one is declined unless the report says so.
_DEMANDING = {"not", "except", "than", "above", "below", "each", "order", "measure", "field"}
_HARM = {"bad", "ok", "slow", "hung", "failed", "corrupt", "down", "hardware", "workload", "harmed"}
_FITNESS = {"fit", "unfit", "faulty", "suspect"}
_IN_PASSING = {"running", "busy", "down", "failed", "ok", "harmed", "idle", "fit"}
_PACE = {"slowdown", "step_time", "confidence", "age"}
# Reports on the whole fleet, with what each can honour.
_REPORTS = {
    "track_record": {"each", "field"},
    "blind_spots": {"not"},
    "cabling": set(),
    "actions": set(),
    "maintenance": set(),
    "spares": {"each"},
    "reliability": {"order", "each", "field"},
    "goodput": {"measure"},
}


@dataclass(slots=True)
class Choice:
    topic: str  # "" if the terms ask for nothing
    query: Query | None = None
    unused: list[Term] = field(default_factory=list)
    lenient: bool = False  # it tells all about what is named, so a strange word changes little


def choose(terms: list[Term], named: list[str], chinese: bool) -> Choice:
    """`named` has the kind of each thing that the question names."""
    return _Chooser(settled(terms, named), named, chinese).choose()


class _Chooser:
    def __init__(self, terms: list[Term], named: list[str], chinese: bool) -> None:
        self._terms, self._named, self._chinese = terms, named, chinese
        self._roles = {term.role for term in terms}
        self._topics, self._kinds, self._traits, self._measures, self._deeds = (
            {term.value for term in terms if term.role == role}
            for role in ("topic", "kind", "trait", "measure", "deed")
        )
        self._ranked = bool(self._roles & {"order", "above", "below", "each"})
        self._of_parts = bool(set(named) - {"job", "incident", "user"})
        self._of_jobs = bool(named) and not self._of_parts and "user" not in named

    def choose(self) -> Choice:
        if self._topics == {"help"} and self._roles <= {"topic", "which", "can"}:
            return Choice("help")
        self._topics.discard("help")
        return (
            self._about_deeds() or self._fleet_report() or self._about_the_named() or self._list()
        )

    def _report(self, topic: str, *honoured: str, lenient: bool = False) -> Choice:
        unused = [term for term in self._terms if term.role in _DEMANDING - set(honoured)]
        return Choice(topic, unused=unused, lenient=lenient)

    def _says(self, *roles: str) -> bool:
        return not self._roles.isdisjoint(roles)

    def _said(self, *starts: str) -> bool:
        return any(word.startswith(starts) for t in self._terms for word in t.said.split())

    def _asks_for(self, kind: str) -> bool:
        places = {term.at for term in self._terms if term.role in ("which", "count")}
        return any(t.value == kind and {t.at, t.at - 1} & places for t in self._terms)

    def _recast(self, topic: str, trait: str) -> None:
        self._topics.discard(topic)
        self._traits.add(trait)
        self._terms = [
            term._replace(role="trait", value=trait) if term.value == topic else term
            for term in self._terms
        ]

    def _about_deeds(self) -> Choice | None:
        """What a deed would hit, or whether to do it."""
        supposes = self._says("if") or (self._says("can") and bool(self._deeds))
        of_work = bool(self._kinds & {"job", "user"})
        if "placement" in self._topics and not (of_work or supposes):
            self._topics.discard("dependents")  # "what is on the other end"
        depends = "dependents" in self._topics
        advised = "advice" in self._topics or (self._says("should") and not (depends or of_work))
        narrowed = self._traits - _IN_PASSING and not supposes
        unfit = self._traits & _FITNESS and not self._deeds
        hits = depends or (supposes and not unfit) or (self._deeds and of_work)
        if self._of_parts and hits and not (advised or narrowed):
            return self._report("dependents", *("measure", "not") * supposes, lenient=True)
        if not (self._deeds or "advice" in self._topics) or self._topics & _REPORTS.keys():
            return None
        if "withhold" in self._deeds and not self._named and "host" in self._kinds:
            return self._report("fitness")
        if "xid" in self._traits or ("lost" in self._measures and self._named):
            return None  # each Xid is listed with what to do about it
        choice = self._report("advice", "not", "order", "than", "measure")
        choice.lenient = bool(self._named)
        if not self._named:
            about = [t for t in self._terms if t.role in ("kind", "trait", "fault")]
            about = [t for t in about if t.value not in ("user", "running")]
            choice.query = compose(about, [], self._chinese)
        return choice

    def _fleet_report(self) -> Choice | None:
        kinds, traits, named = self._kinds, self._traits, set(self._named)
        if self._measures == {"goodput"} and not (self._ranked or kinds & {"job", "user"}):
            self._topics.add("goodput")
        if "unseen" in traits and not (kinds - {"part"} or named):
            self._topics.add("blind_spots")
        if "blind_spots" in self._topics and kinds & set(HARDWARE):
            self._recast("blind_spots", "unseen")
        if "track_record" in self._topics and named:  # "are you right about 4096?"
            return Choice("part" if self._of_parts else "job", lenient=True)
        if "reliability" in self._topics and named:
            return self._report("history", "order", lenient=True)
        if topic := next((each for each in _REPORTS if each in self._topics), ""):
            return self._report(topic, *_REPORTS[topic])
        whole = not (self._ranked or kinds - {"building"} or traits - {"running"})
        metered = whole and named <= {"job", "rack", "building"}
        if self._measures == {"power"} and (metered or self._said("budget", "预算")):
            return self._report("power", "measure", "above")
        of_fitness = traits & _FITNESS and traits <= _FITNESS | {"running", "ok", "bad", "busy"}
        for_jobs = traits & {"fit", "unfit"} and not self._asks_for("job")
        of_hosts = (kinds | named) - ({"job"} - named if for_jobs else set()) <= {"host"}
        if of_fitness and of_hosts and not (self._ranked or self._says("measure", "except")):
            return self._report("fitness", "not")
        narrowed = kinds & {"error", "alert"} or self._says("measure", "why")
        asks_why = self._of_jobs and self._said("happen", "发生", "出了")
        if "changes" in self._topics and not (narrowed or asks_why):
            return self._report("changes")
        return None

    def _about_the_named(self) -> Choice | None:
        if not self._named or self._says("field", "except"):
            return None
        troubled = bool(self._traits & _HARM) or self._says("fault", "why")
        troubled |= self._of_jobs and "dependents" in self._topics  # "which cable affects it"
        as_it_was = self._of_jobs and (self._traits - {"bad", "failed"} or self._measures)
        plain = self._kinds <= {"incident"} and self._measures <= {"age"}
        if self._says("ever") and plain and not (as_it_was or self._says("why")):
            return self._report("history", "order", "measure", lenient=True)
        if self._of_parts:
            return None if self._ranked or self._says("same") else self._about_parts(troubled)
        narrowed = self._kinds or self._says("which", "count", "order")
        if self._of_jobs or self._says("why") or (troubled and not narrowed):
            return self._about_jobs(troubled)
        return None

    def _about_jobs(self, troubled: bool) -> Choice | None:
        kinds, measures = self._kinds, self._measures
        if troubled and not self._asks_for("user"):
            kinds = kinds - {"user"}  # "a user says that it is slow"
        listed = kinds & {"user", "error", "alert"} or self._traits - _HARM - {"running", "ended"}
        if listed or (kinds and self._says("count")):
            return None
        sort = "incident" if set(self._named) == {"incident"} else "job"
        why = self._says("why") and not kinds and "lost" not in measures
        if why or (troubled and measures <= _PACE):
            return Choice(sort, lenient=True)
        if measures or self._says("same"):
            return None
        if kinds <= {"host"} and (kinds or "placement" in self._topics) and not self._ranked:
            return self._report("placement")
        if kinds <= {"incident"} and not self._says("when"):
            return Choice(sort, lenient=bool(self._topics))
        return None

    def _about_parts(self, troubled: bool) -> Choice | None:
        kinds, traits = self._kinds, self._traits
        bare = not (kinds or self._measures)
        if "placement" in self._topics and not troubled and (bare or self._named == ["port"]):
            return self._report("placement")
        if bare and traits and traits <= {"running", "busy", "idle"} and not self._says("count"):
            return self._report("dependents", "not")
        if bare and not traits & {"idle", "busy"}:
            return Choice("part", lenient=troubled or "status" in self._topics)
        of_work = kinds and kinds <= {"job", "user"} and traits <= {"running", "busy"}
        if of_work and len(set(self._named)) == 1 and not self._says("measure", "fault", "not"):
            return self._report("dependents")
        is_current = kinds <= {"incident"} and "resolved" not in traits
        if troubled and is_current and (self._says("why") or not self._measures):
            return Choice("part", lenient=True)
        return None

    def _list(self) -> Choice:
        kinds, traits = self._kinds, self._traits
        asks_whom = "incident" not in kinds or kinds & {"job", "user"}
        if "dependents" in self._topics and asks_whom and not self._of_parts:
            self._recast("dependents", "harmed")
        unnamed = not (kinds or self._named or self._says("fault", "field"))
        bare = unnamed and not self._measures
        if unnamed and not self._ranked and (self._measures == {"size"} or self._said("inventory")):
            return Choice("inventory")
        asks_how = traits or "status" in self._topics or self._says("why")
        general = traits <= {"bad", "ok", "open"} and not self._says("count", "ever")
        if bare and asks_how and general and not self._ranked:
            return self._report("overview", "not")
        terms, end = self._terms, max((term.at + 1 for term in self._terms), default=0)
        if bare and not traits and (self._says("ever") or any(t.value == "worst" for t in terms)):
            terms = [*terms, Term("kind", "incident", at=end)]
        filtered = self._named or self._says("trait", "measure", "fault", "field", "count", "each")
        if "status" in self._topics and kinds and kinds <= set(HARDWARE) and not filtered:
            terms = [*terms, Term("trait", "bad", at=end)]
        if (query := compose(terms, self._named, self._chinese)) is None:
            return Choice("")
        return Choice(self._label(query), query, [t for t in query.unused if t.role != "deed"])

    def _label(self, query: Query) -> str:
        """The topics that were released keep their names."""
        head = query.head
        if head.measure == "lost" and head.kind == "incident":
            return "cost"
        if head.measure or query.fields:
            return "list"
        if head.kind == "incident" and query.ever:
            return "history"
        troubled = head.kind == "incident" or head.named & _HARM or "fault" in self._roles
        if troubled and not self._named:
            return "overview"
        if self._of_jobs and head.kind in HARDWARE and not head.named:
            return "placement"
        return "jobs" if head.kind == "job" else "list"
