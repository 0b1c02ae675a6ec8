"""An answer's first line: how the question was understood, and how many things answer it."""

from graphsvc.assistant.answers.measures import shown
from graphsvc.assistant.answers.selecting import Result
from graphsvc.assistant.reading.lexicon import name_of, superlative_of
from graphsvc.assistant.reading.query import HARDWARE, Query, Selection
from graphsvc.assistant.reading.question import Question

TOP = 5  # of an order, unless the question says how many

_HAPPEN_ON = ("job", "user", "rank", "incident", "error", "alert")
_HOLDERS = ("job", "rack", "building", "nvlink")
_SIDES = {
    ">": ("above ", "高于"),
    ">=": ("at least ", "不低于"),
    "<": ("below ", "低于"),
    "<=": ("at most ", "不高于"),
    "=": ("", "为"),
}
_ENDS = {
    "most": ("top", "最高"),
    "least": ("bottom", "最低"),
    "worst": ("worst", "最差"),
    "best": ("best", "最好"),
}


def headline(question: Question, query: Query, result: Result) -> str:
    return _Headline(question, query, result).text()


class _Headline:
    def __init__(self, question: Question, query: Query, result: Result) -> None:
        self._question, self._query, self._result = question, query, result
        self._say, self._head, self._named = question.voice, query.head, question.subjects.named

    def text(self) -> str:
        say, query, head, result = self._say, self._query, self._head, self._result
        # "The rack of n012" is a name, and its count says nothing.
        is_the_one = (
            bool(self._named)
            and len(result.rows) == len(result.scope) == 1
            and head.kind not in ("error", "alert", "part")
            and all(term.role != "count" for term in self._question.terms)
        )
        scope = self._scope(is_the_one)
        ties = [self._tie(each) for each in query.others if each is not query.counted]
        period = say.period(self._question.period) if self._question.period else ""
        if say.language == "zh":
            said = " ".join(filter(None, [period, scope, "、".join(ties), self._things(head)]))
        else:
            things = self._things(head, scope, one=is_the_one)
            said = " ".join(filter(None, ["the" * is_the_one, things, " and ".join(ties), period]))
        said = say(", ", "，").join(filter(None, [said, *self._ranking()]))
        count = "" if is_the_one else self._count()
        return say(
            f"{said[0].upper()}{said[1:]}:{count and f' {count}.'}",
            f"{said}：{count and f'{count}。'}",
        )

    def _name(self, role: str, value: str) -> str:
        return name_of(role, value, self._say.language)

    def _trait(self, trait: str) -> str:
        role, _, value = trait.rpartition(":")
        if role in ("code", "model"):
            return f"Xid {value}" if role == "code" else value.upper()
        return self._name({"": "trait", "counter": "measure"}.get(role, role), value)

    def _things(self, selection: Selection, scope: str = "", *, one: bool = False) -> str:
        """A word goes before its noun, and a phrase after it. In Chinese both go before."""
        say, noun = self._say, self._name("kind", selection.kind)
        before, after = [], []
        has_code = any(t.startswith("code:") for either in selection.traits for t in either)
        for either in selection.traits:
            words = [self._trait(each) for each in sorted(either)]
            said = say(" or ", " 或 ").join(words)
            if all(each.startswith("counter:") for each in either):
                noun = said
            elif either == {"xid"} and has_code:
                continue
            elif say.language == "zh":
                before.append(said if said.isascii() else f"{said} 的")
            elif all(" " not in each or each.startswith("Xid ") for each in words):
                before.append(said)
            else:
                after.append(said if said.startswith(("with", "that")) else f"that are {said}")
        for said in map(self._trait, sorted(selection.without)):
            denied = said.replace("with ", "without ", 1) if said.startswith("with ") else ""
            after.append(say(denied or f"that are not {said}", f"并非 {said} 的"))
        if selection.bounds:
            measure, bounds = self._measure(selection), self._bounds(selection)
            after.append(say(f"whose {measure} is {bounds}", f"{measure} {bounds} 的"))
        if say.language == "zh":
            return " ".join([*after, *before, noun])
        qualified = " and ".join(after)
        if one:
            noun = noun.removesuffix("es" if noun.endswith("ches") else "s")
            qualified = qualified.replace("that are", "that is")
        return " ".join(filter(None, [*before, noun, scope, qualified]))

    def _measure(self, selection: Selection) -> str:
        if selection.measure == "count" and self._query.counted:
            counted = self._things(self._query.counted)
            return self._say(f"number of {counted}", f"{counted} 数量")
        return self._name("measure", selection.measure)

    def _bounds(self, selection: Selection) -> str:
        say = self._say
        sides = (say(*_SIDES[sign]) + say("", " ") for sign, _ in selection.bounds)
        values = (shown(selection.measure, value) for _, value in selection.bounds)
        return say(" and ", " 且").join(map(str.__add__, sides, values))

    def _scope(self, is_the_one: bool) -> str:
        say, query, named = self._say, self._query, self._say.some(self._named)
        same = self._name("kind", query.same)
        if not named:
            return ""
        if query.same == self._head.kind:
            return say(f"shared by {named}", f"{named} 共用的")
        if query.same:
            return say(f"sharing {same} with {named}", f"与 {named} 同 {same} 的")
        if query.excluding:
            return say(f"apart from {named}", f"{named} 以外的")
        if {each.name for each in self._result.scope} == set(self._named):
            return say(named if is_the_one else f"among {named}", f"{named} 中的")
        return say(f"of {named}", f"{named} 的")

    def _tie(self, other: Selection) -> str:
        say, things, kind = self._say, self._things(other), self._head.kind
        if other.order:
            end, limit = say(*_ENDS[other.order]), f"{other.limit} " if other.limit else ""
            measure = self._measure(other) if other.measure else say("number", "数量")
            if word := superlative_of(other.measure, other.order, say.language):
                things = say(
                    f"the {limit}{word} {things}", f"{word.rstrip('的')}的 {limit}{things}"
                )
            else:
                things = say(
                    f"the {end} {limit}{things} by {measure}", f"{measure} {end}的 {limit}{things}"
                )
        link = "with"
        if kind in _HAPPEN_ON and other.kind in HARDWARE:
            link = "on"
        elif kind in ("gpu", "host", "rank") and other.kind in _HOLDERS:
            link = "in"
        if other.negated:
            return say(f"{link} no {things}", f"不涉及 {things} 的")
        return say(f"{link} {things}", f"涉及 {things} 的")

    def _ranking(self) -> list[str]:
        say, head = self._say, self._head
        by = [say("by ", "按 ") + self._measure(head)] if head.measure and not head.bounds else []
        if head.measure == "age" and (word := superlative_of("age", head.order, say.language)):
            return [say(f"{word} first", f"{word}的在前")]
        return by + ([self._name("order", head.order)] if head.order else [])

    def _count(self) -> str:
        say, head, result = self._say, self._head, self._result
        found, scope = len(result.rows), len(result.scope)
        if not found:
            return say("none", "没有")
        if head.kind in ("error", "alert"):
            return f"{sum(row.thing.weight for row in result.rows):,.0f}"
        if head.order and found > (first := head.limit or TOP):
            return say(f"the first {first} of {found:,}", f"共 {found:,}，前 {first} 名")
        if found == scope or head.kind == "part":
            return f"{found:,}"
        return say(f"{found:,} of {scope:,}", f"{found:,}（共 {scope:,}）")
