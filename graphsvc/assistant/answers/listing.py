"""Words a query and its result."""

from collections import Counter
from statistics import fmean

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers.caveats import caveats
from graphsvc.assistant.answers.headline import TOP, headline
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.measures import ADDITIVE, combination, shown
from graphsvc.assistant.answers.reasoning import cost_of, explain
from graphsvc.assistant.answers.selecting import Result, Row, Selector
from graphsvc.assistant.answers.things import Thing, incident_traits
from graphsvc.assistant.reading.lexicon import name_of
from graphsvc.assistant.reading.query import HARDWARE, Query, kind_measured
from graphsvc.assistant.voice import compressed
from graphsvc.ingest.hostlist import compress_hostlist
from graphsvc.model import names
from graphsvc.model.signals import SIGNALS
from graphsvc.service.views import StoredIncident

_MOST_ROWS = 16
_NEUTRAL = {
    "idle",
    "resting",
    "busy",
    "running",
    "started",
    "pending",
    "ended",
    "ok",
    "fit",
    "leaf",
    "spine",
    "uplink",
    "unseen",
}


def listing(inquiry: Inquiry) -> Answer:
    assert inquiry.question.query
    return _Listing(inquiry, inquiry.question.query).answer()


def incidents_asked_about(inquiry: Inquiry, query: Query) -> list[StoredIncident]:
    listed = _Listing(inquiry, query)
    listed.answer()
    return list(listed.incidents.values())


class _Listing:
    def __init__(self, inquiry: Inquiry, query: Query) -> None:
        self._inquiry, self._say, self._query, self._head = inquiry, inquiry.say, query, query.head
        self._selector = Selector(inquiry, query)
        self._things = self._selector.things
        self.incidents: dict[str, StoredIncident] = {}

    def answer(self) -> Answer:
        say, head, period = self._say, self._head, self._inquiry.question.period
        signals = [e.measure for e in (head, *self._query.others) if e.measure in SIGNALS]
        if signals and period and period.until < self._inquiry.views.now():
            return Answer(
                say(
                    "The graph keeps only the latest readings, so those are unknown.",
                    "图中只保存最新读数，无法回答当时的数值。",
                )
            )
        result = self._selector.run()
        rows = result.rows[: head.limit or (TOP if head.order else _MOST_ROWS)]
        lead = headline(self._inquiry.question, self._query, result)
        lines = [lead, *self._summary(result), *self._lines(rows, result)]
        if head.kind == "error" and not result.rows:
            # The errors of a cable show at its other end, and other faults leave none.
            lines += [
                t for name in self._inquiry.subjects for t in self._troubles(Thing(name), set())
            ]
        lines += caveats(self._things, self._query, result, signals)
        answer = explain(say, list(self.incidents.values()))
        answer.answer = "\n".join(dict.fromkeys(filter(None, lines)))
        listed = (row.thing.facts.get("part", row.thing.name) for row in rows)
        answer.parts = [n for n in listed if names.kind_of(n) in names.LABELS] + answer.parts
        return answer

    def _name(self, role: str, value: str) -> str:
        return name_of(role, value, self._say.language)

    def _summary(self, result: Result) -> list[str]:
        say, head, rows = self._say, self._head, result.rows
        if head.measure == "lost" and head.kind == "incident" and rows and not head.order:
            every = [self._things.incidents[row.thing.name] for row in rows]
            return [cost_of(say, every)] if len(rows) > result.unmeasured else []
        lines, values = [], [row.value for row in rows if row.value is not None]
        if len(values) > 1 and head.measure not in ("count", "age", "score") and not head.order:
            mean, low, high = (shown(head.measure, f(values)) for f in (fmean, min, max))
            line = say(
                f"Mean {mean}, from {low} to {high}", f"平均 {mean}，最低 {low}，最高 {high}"
            )
            if head.measure in ADDITIVE:
                line += say(", in all ", "，合计 ") + shown(head.measure, sum(values))
            lines.append(line + say(".", "。"))
        fields = self._query.fields or (["kind"] if head.kind in ("error", "alert") else [])
        for key in fields if len(rows) > 1 else ():
            tally: Counter[str] = Counter()
            for row in rows:
                tally[self._fact(row.thing, key)] += round(row.thing.weight)
            if len(tally) < len(rows) or key == "kind":
                lines.append(
                    say.some(f"{v}: {n:,}" for v, n in tally.most_common()) + say(".", "。")
                )
        return lines

    def _fact(self, thing: Thing, key: str) -> str:
        key = "model" if key == "kind" and thing.kind in HARDWARE else key
        values = [thing.facts[key]] if thing.facts.get(key) else []
        if not values and thing.kind not in ("gpu", "nic", "switch", "link", "port"):
            gpus = self._things.of("gpu")
            values = [gpus[n].facts.get(key) for n in sorted(self._things.tied(thing.name, "gpu"))]
        flat = (each for v in values if v for each in (v if isinstance(v, list) else [v]))
        return self._say.some(dict.fromkeys(map(str, flat))) or self._say.word("unknown")

    def _lines(self, rows: list[Row], result: Result) -> list[str]:
        say, head = self._say, self._head
        if head.measure in SIGNALS and result.unmeasured >= len(result.rows) and not head.order:
            rows = rows if head.bounds else []
        plain = not (head.measure or self._query.fields or self._query.others)
        if (
            head.kind in (*HARDWARE, "rank")
            and plain
            and head.named <= _NEUTRAL | {t for t in head.named if t.startswith("model:")}
        ):
            listed = compressed([row.thing.name for row in result.rows])
            return [say.some(listed, 2 * _MOST_ROWS)]
        lines = [self._line(row) for row in rows]
        if (more := len(result.rows) - len(rows)) > 0 and rows and not head.order:
            rest = say.some(compressed([row.thing.name for row in result.rows[len(rows) :]]))
            rest = f": {rest}" if head.kind in HARDWARE and not head.measure else ""
            lines.append(say(f"And {more:,} more{rest}.", f"另有 {more:,} 个{rest}。"))
        return lines

    def _line(self, row: Row) -> str:
        say, thing, head = self._say, row.thing, self._head
        details = self._values(row)
        details += [
            f"{self._name('field', key)} {self._fact(thing, key)}"
            for key in self._query.fields
            if key != "kind" or thing.kind in HARDWARE
        ]
        if incident := self._things.incidents.get(thing.name):
            self.incidents[incident.id] = incident
            if who := incident.acknowledged_by:
                details.append(say(f"Acknowledged by {who}.", f"已由 {who} 认领。"))
            return " ".join([say.verdict(incident), say.cause(incident), say.some(details)]).strip()
        details += self._about(thing)
        details += self._ties(row)
        text = (
            f"{self._title(thing)}{say(': ', '：') * bool(details)}{say('; ', '；').join(details)}"
        )
        wanted = head.named - _NEUTRAL - {"bad", "failed", "harmed", "unfit", "faulty", "suspect"}
        told = (
            self._troubles(thing, wanted)
            if head.named - _NEUTRAL or head.measure in (*SIGNALS, "score", "slowdown", "step_time")
            else []
        )
        if thing.kind == "error":
            told = self._troubles(Thing(thing.facts["part"]), set())
        for each in row.tied[:TOP]:
            if any(
                other.named - _NEUTRAL or other.kind == "incident" for other in self._query.others
            ):
                told += self._troubles(each.thing, set())
        told = list(dict.fromkeys(told))[:3]
        if told and told[0].startswith((f"{text} ", f"{text}:")):  # it names the part itself
            text = told.pop(0)
        return "\n  ".join([text, *told])

    def _title(self, thing: Thing) -> str:
        if thing.kind in ("error", "alert"):
            return f"{thing.facts['part']}: {thing.facts['kind']} ×{thing.weight:,.0f}"
        if job := self._things.jobs.get(thing.name):
            return self._say.job(job)
        return names.id_of(thing.name) if thing.kind == "user" else thing.name

    def _values(self, row: Row) -> list[str]:
        head, measures, thing = self._head, self._selector.measures, row.thing
        if head.measure == "count":
            return [f"{row.value or 0:,.0f}"]
        listed = list(dict.fromkeys(filter(None, [head.measure, *self._query.measures])))
        listed += ["temperature"] * (
            "fault:heat" in head.named and thing.kind == "gpu" and not listed
        )
        listed += ["lost"] * (listed == ["hours"])
        said = []
        for measure in listed:
            value = row.value if measure == head.measure else measures.of(thing, measure)
            text = self._say.word("unknown") if value is None else shown(measure, value)
            if measure in SIGNALS and measures.members(thing, measure) != [thing]:
                way = "mean" if self._query.total == "mean" else combination(measure)
                kind = kind_measured(measure)
                of = self._name("kind", "port" if kind == "link" else kind)
                text += self._say(f" ({way} of its {of})", f"（各 {of} 的{self._say.word(way)}）")
            said.append(f"{self._name('measure', measure)} {text}")
        return said

    def _about(self, thing: Thing) -> list[str]:
        say = self._say
        if job := self._things.jobs.get(thing.name):
            hosts = compress_hostlist(map(names.id_of, self._things.tied(job.name, "host")))
            size = say.count(job.gpus, "GPU", "块 GPU") + (
                hosts and say(f" on {hosts}", f"，位于 {hosts}")
            )
            owner = job.user and say(f"user {job.user}", f"用户 {job.user}")
            start = job.start and say("started ", "开始于 ") + say.time(job.start)
            status = job.status != "running" and job.status
            return [each for each in (job.title, owner, size, status, start) if each]
        if thing.kind == "user" and not any(o.kind == "job" for o in self._query.others):
            own = self._things.tied(thing.name, "job")
            named = {name for name in self._inquiry.subjects if name in own}
            current = (
                n
                for n in sorted(named or own)
                if named or "current" in self._things.of("job").get(n, thing).traits
            )
            told = say.some(self._title(Thing(name)) for name in current)
            return [told] if told else []
        if last := thing.facts.get("last"):
            return [say("last at ", "最近一次 ") + say.time(last)]
        if thing.kind == "host" and (
            self._head.named & {"unfit", "faulty", "suspect", "bad"} or "unfit" in thing.traits
        ):
            fitness = thing.facts.get("fitness", "unknown")
            return [say.word(fitness)] * (fitness != "fit")
        return []

    def _ties(self, row: Row) -> list[str]:
        say, said = self._say, []
        for other in self._query.others:
            tied = [
                each for each in row.tied if each.thing.kind == other.kind or other.kind == "part"
            ]
            if other.measure and other.measure != "count":
                said.append(
                    say.some(
                        f"{e.thing.name} {shown(other.measure, e.value)}"
                        for e in tied
                        if e.value is not None
                    )
                )
            elif other.kind in ("job", "error", "alert"):
                titles = (self._title(each.thing) for each in tied)
                said.append(say.some(each.removeprefix(f"{row.thing.name}: ") for each in titles))
            elif other.kind != "incident":
                said.append(say.some(compressed([each.thing.name for each in tied])))
        return list(filter(None, said))

    def _troubles(self, thing: Thing, wanted: set[str]) -> list[str]:
        """Those that made it pass the filters, or else all."""
        if own := self._things.incidents.get(thing.name):
            incidents, remarks = [own], []
        elif trouble := self._things.troubles.get(thing.name):
            incidents = [i for i in trouble.incidents if wanted & incident_traits(i)]
            remarks = [text for text, traits in trouble.remarks.items() if wanted & traits]
            if not (incidents or remarks):
                incidents, remarks = trouble.incidents, list(trouble.remarks)
        else:
            return []
        self.incidents |= {each.id: each for each in incidents}
        return [*(f"{self._say.verdict(i)} {self._say.cause(i)}" for i in incidents), *remarks]
