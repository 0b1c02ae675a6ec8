"""Composes a question's terms into a query."""

import math

from graphsvc.assistant.reading.lexicon import Term
from graphsvc.assistant.reading.query import (
    ERROR_COUNTERS,
    HARDWARE,
    JUDGED,
    NETWORK,
    Query,
    Selection,
    kind_measured,
)

_PARTS = ("part", "rank", *HARDWARE)
_HOLD_GPUS = ("gpu", "host", "rack", "building", "nvlink")
# The kinds that can have each trait. The first is meant where the question names none of them.
_TRAITS = {
    "bad": ("incident", "job", "error", "alert", *_PARTS),
    "ok": ("job", *_PARTS),
    "down": ("part", "job", *HARDWARE),
    **dict.fromkeys(("slow", "hung", "failed", "corrupt"), ("job", "incident", *_PARTS)),
    **dict.fromkeys(("running", "pending", "ended", "harmed"), ("job",)),
    **dict.fromkeys(("idle", "busy"), _HOLD_GPUS),
    **dict.fromkeys(("fit", "unfit"), ("host",)),
    **dict.fromkeys(("faulty", "suspect"), ("host", *_PARTS)),
    "unseen": ("host", "job", *HARDWARE),
    "warned": _PARTS,
    **dict.fromkeys(("open", "resolved"), ("incident", "alert")),
    **dict.fromkeys(("acknowledged", "silenced", *JUDGED), ("incident",)),
    **dict.fromkeys(("hardware", "workload"), ("incident", "job", "error", *_PARTS)),
    **dict.fromkeys(("leaf", "spine"), ("switch",)),
    "uplink": ("link",),
    **dict.fromkeys(("xid", "fatal", "code", "counter"), ("error",)),
    "model": ("gpu",),
    "fault": ("part", "incident", "job", "error", "alert", *_PARTS),
}
# A thing has one of each family at most, so "slow and hung jobs" means either.
_FAMILIES = (
    {"slow", "hung", "failed", "corrupt", "running", "pending", "ended"},
    {"faulty", "suspect"},
    {"open", "resolved"},
    set(JUDGED),
    {"hardware", "workload"},
    {"leaf", "spine"},
    {"idle", "busy"},
)
_COMPOUNDS = {
    "gpu": ("host", "job"),
    "switch": ("port", "link"),
    "nic": ("port", "link"),
    "job": ("user",),
}
_MEASURES_OF_TRAITS = {"slow": "slowdown", "fault:heat": "temperature", "busy": "utilization"}
_FIELD_KINDS = {"guid": "nic", "aliases": "host", "title": "job", "kind": "incident"}


def compose(terms: list[Term], named: list[str], chinese: bool) -> Query | None:
    """`named` has the kind of each thing that the question names. None if it asks for nothing."""
    return _Composer(terms, named, chinese).compose()


class _Composer:
    """Each step takes the terms that it uses, and what is left at the end was not understood."""

    def __init__(self, terms: list[Term], named: list[str], chinese: bool) -> None:
        self._all = [each for term in terms for each in _as_errors(term)]
        self._left, self._named, self._chinese = list(self._all), named, chinese
        self._nouns: dict[str, Selection] = {}

    def compose(self) -> Query | None:
        for term in self._take("kind"):
            self._noun(term.value).places.append(term.at)
        measures, fields = self._take("measure"), [t.value for t in self._take("field")]
        self._drop_nouns_that_qualify(measures)
        same, excluding = self._same(), self._excluding()
        head = self._asked_for([term.value for term in measures])
        self._attach_traits(head)
        if not (head := head or self._implied([term.value for term in measures], fields)):
            return None
        if same and len(self._nouns) > 1 and head.kind != same:
            del self._nouns[same]
        same = "" if same == head.kind and len(self._named) < 2 else same
        query = Query(head, fields=fields, excluding=excluding, same=same)
        query.each, query.ever = bool(self._take("each")), bool(self._take("ever"))
        query.total = next((term.value for term in self._take("total")), "")
        if head.kind == "job" and not self._named and any(t.value == "start" for t in self._all):
            head.traits.append({"started"})
        self._negate_nouns(head)
        self._attach_measures(query, measures)
        query.others = [each for each in self._nouns.values() if each is not head]
        self._attach_bounds(query)
        self._attach_order(query)
        self._count_the_ties(query)
        self._choose_measures()
        if self._says("or") and self._says("trait"):
            self._take("compare")  # "hardware vs workload"
        if len(self._named) > 1:
            self._take("compare", "than", "above", "below")
        self._take("which", "count", "named", "it", "whole", "and", "or", "why", "share", "can")
        if any(other.named or other.order for other in query.others):
            self._take("same")  # "on the same node as the hot GPU"
        self._take("meaning", "when", "unit", "scale", "should", "if", "topic")
        query.unused = self._left
        return query

    def _take(self, *roles: str) -> list[Term]:
        taken = [term for term in self._left if term.role in roles]
        self._left = [term for term in self._left if term.role not in roles]
        return taken

    def _use(self, role: str, *places: int) -> Term | None:
        found = (t for at in places for t in self._left if (t.role, t.at) == (role, at))
        if term := next(found, None):
            self._left.remove(term)
        return term

    def _noun(self, kind: str) -> Selection:
        return self._nouns.setdefault(kind, Selection(kind))

    def _noun_from(self, at: int, *skipped: str) -> Selection | None:
        """The noun that a phrase leads up to, as "which" does in "which idle leaf ports"."""
        found = None
        for place in range(at, self._all[-1].at + 1):
            here = [each for each in self._nouns.values() if place in each.places]
            roles = {term.role for term in self._all if term.at == place}
            if here and (not found or self._is_compound(found.kind, here[0].kind, place)):
                found = here[0]
            elif found or (place > at and not roles & {"trait", "fault", "number", *skipped}):
                break
        return found

    def _at(self, place: int) -> list[Term]:
        return [term for term in self._all if term.at == place]

    def _is_compound(self, first: str, second: str, place: int) -> bool:
        """As "GPU errors" is, unlike 哪个节点报错, which asks for hosts."""
        before, here = self._at(place - 1), self._at(place)
        if here[0].apart or before[0].said.endswith("s") or before[0].role == "which":
            return False
        is_verb = second == "error" and not here[0].said.endswith("s")
        if is_verb or (self._chinese and second in ("error", "incident", "alert")):
            return self._at(place - 2)[:1] == [] or self._at(place - 2)[0].role != "which"
        return second in _COMPOUNDS.get(first, ()) or second in ("incident", "error", "alert")

    def _drop_nouns_that_qualify(self, measures: list[Term]) -> None:
        """In "the GPU temperature of each rack", only racks are spoken of."""
        for term in measures:
            noun = self._nouns.get(kind_measured(term.value))
            lead = {each.role for each in self._at(term.at - 2)}
            qualifies = noun and noun.places == [term.at - 1] and len(self._nouns) > 1
            if (
                qualifies
                and not self._is_ordered(term.at)
                and not lead & {"which", "count", "trait", "each"}
            ):
                del self._nouns[kind_measured(term.value)]

    def _same(self) -> str:
        for term in self._left:
            noun = self._noun_from(term.at) if term.role == "same" and self._named else None
            if noun:
                self._left.remove(term)
                return noun.kind
        return ""

    def _excluding(self) -> bool:
        places = [term.at for term in self._all if term.role == "named"]
        if not places or places[-1] - places[0] >= 2 * len(places) or len(set(self._named)) > 1:
            return False
        before = places[0] - 1
        between = {"running", "busy", "user", "placement"}
        while before >= 0 and {t.value for t in self._at(before)} <= between:
            before -= 1
        return bool(self._use("except", before) or self._use("not", before))

    def _asked_for(self, measures: list[str]) -> Selection | None:
        if "lost" in measures and any(term.said in ("compute", "算力") for term in self._all):
            self._nouns.pop("gpu", None)
        for role in ("each", "which", "count"):
            for term in (each for each in self._left if each.role == role):
                if noun := self._noun_from(term.at, "order", "not", "whole", "it"):
                    return noun
        if "lost" in measures and not any(term.role == "order" for term in self._left):
            return self._noun("incident")
        spoken = sorted(self._nouns.values(), key=lambda noun: noun.places[0])
        if not spoken:
            return None
        return spoken[-1] if self._chinese else self._noun_from(spoken[0].places[0])

    def _implied(self, measures: list[str], fields: list[str]) -> Selection | None:
        units = [term.value for term in self._all if term.role == "unit"]
        kinds = [kind_measured(each) for each in measures or units * (not self._nouns)]
        kinds = [] if self._nouns and set(measures) <= {"age", "size", "score"} else kinds
        kinds += [_FIELD_KINDS.get(each, "gpu") for each in fields]
        if kinds and self._named:
            compared = len(self._named) > 1 and len(set(self._named)) == 1
            own = self._named[0]
            if (
                compared
                or own == "incident"
                or (own in NETWORK[1:3] and kinds[0] in ("link", "gpu"))
            ):
                kinds[0] = own
        kinds += [*self._nouns, *("job" if each == "user" else each for each in self._named)]
        return self._noun(kinds[0]) if kinds else None

    def _attach_traits(self, head: Selection | None) -> None:
        terms = self._take("trait", "fault")
        if (errors := self._nouns.get("error")) and any(t.value == "xid" for t in terms):
            codes = [self._use("number", at, at + 1) for at in errors.places]
            codes += [self._use("number", each.at + 2) for each in codes if each]
            terms += [Term("trait", f"code:{each.value}", "", each.at) for each in codes if each]
        for term in terms:
            trait = term.value if term.role == "trait" else f"fault:{term.value}"
            denial = self._use("not", term.at, term.at - 1) or self._use("except", term.at - 1)
            if trait in ("hardware", "workload") and any(t.value[:5] == "code:" for t in terms):
                continue  # "is Xid 31 a hardware fault?" is answered by what the code means
            measured = self._says("measure") or self._says("unit")
            if (
                trait == "running"
                and "job" not in self._nouns
                and (self._nouns or self._named or measured or len(terms) > 1)
            ):
                # A mere verb, as in "running hot", unless nothing else is said of the hosts.
                if not denial and (len(terms) > 1 or self._named or measured):
                    continue
                trait = "busy" if head and head.kind in _HOLD_GPUS else trait
            if trait == "busy" and not denial and not self._nouns.keys() & set(_HOLD_GPUS):
                continue
            if trait == "fit" and "gpu" in self._nouns and "host" not in self._nouns:
                trait = "idle" if not denial else "ok"  # GPUs that can be used, or cannot
            if trait == "unfit" and "gpu" in self._nouns and "host" not in self._nouns:
                trait = "bad"
            if trait == "ok" and not denial and not self._lists_the_sound(head):
                if measured or (head and head.kind == "job") or "user" in self._named:
                    continue
                trait = "bad"
            noun = self._bearer(trait.partition(":")[0], term.at)
            if denial and head and noun is not head and noun.places and noun.places[0] > term.at:
                noun.negated, denial = True, None
            if denial:
                noun.without.add(trait)
            elif trait in noun.named or (trait == "bad" and noun.kind in ("incident", "error")):
                continue
            elif kin := next((each for each in noun.traits if self._akin(trait, each)), None):
                kin.add(trait)
            else:
                noun.traits.append({trait})
        for noun in self._nouns.values():
            # "Is it hardware or software?" asks which, and "network problems" is one filter.
            noun.traits = [each for each in noun.traits if each != {"hardware", "workload"}]
            if {"idle", "busy"} in noun.traits and not self._says("or"):
                noun.traits[noun.traits.index({"idle", "busy"})] = {"resting"}
            if any(trait.startswith("fault:") for each in noun.traits for trait in each):
                noun.traits = [each for each in noun.traits if each != {"bad"}]

    def _lists_the_sound(self, head: Selection | None) -> bool:
        """ "Which GPUs are fine?" does. "Is the network fine?" asks what is not."""
        asks = self._says("which") or self._says("count")
        return bool(head and not self._says("measure") and (asks or head.kind in HARDWARE))

    def _says(self, role: str) -> bool:
        return any(term.role == role for term in self._all)

    def _bearer(self, trait: str, at: int) -> Selection:
        kinds = _TRAITS[trait]
        able = [noun for noun in self._nouns.values() if noun.kind in kinds]

        def distance(noun: Selection) -> float:
            # "Hosts with slow jobs": an adjective comes before its noun, unless it is a predicate.
            gaps = [(p - at - 0.5 if p > at else at - p) for p in noun.places]
            return min(gaps, default=math.inf)

        return min(able, key=distance) if able else self._noun(kinds[0])

    def _akin(self, trait: str, others: set[str]) -> bool:
        group = trait.partition(":")[0] if ":" in trait else ""
        if self._says("or") or (group and any(each.startswith(group) for each in others)):
            return True
        return any(trait in family and others & family for family in _FAMILIES)

    def _negate_nouns(self, head: Selection) -> None:
        for term in [each for each in self._left if each.role == "not"]:
            noun = self._noun_from(term.at, "which", "topic")
            if noun and noun is not head:
                noun.negated = True
                self._left.remove(term)

    def _attach_measures(self, query: Query, measures: list[Term]) -> None:
        for term in measures:
            # "Who owns the hottest GPU" measures the GPU, and "the hottest rack" the rack.
            own = self._nouns.get(kind_measured(term.value))
            ranks = self._says("order") or self._says("above") or self._says("below")
            near = self._noun_from(term.at) if self._is_ordered(term.at) else None
            noun = near or (own if own and own.places and ranks else query.head)
            noun = query.head if query.each or noun.negated else noun
            noun.measure = noun.measure or term.value
            if noun is query.head and term.value not in query.measures:
                query.measures.append(term.value)

    def _is_ordered(self, place: int) -> bool:
        return any(term.role == "order" for term in self._at(place))

    def _measured(self, query: Query) -> Selection:
        return next((each for each in self._nouns.values() if each.measure), query.head)

    def _attach_bounds(self, query: Query) -> None:
        for number in [term for term in self._left if term.role == "number"]:
            at, value = number.at, float(number.value)
            unit, scale = self._use("unit", at + 1), self._use("scale", at + 1)
            after = [t.at for t in self._left if t.role == "after" and at < t.at <= at + 2]
            places = after[:1] or [at - 1]
            side = self._use("above", *places) or self._use("below", *places)
            inclusive = self._use("inclusive", *places) or not side
            self._use("after", *places)
            tied = None if unit else self._noun_from(at + 1) if self._at(at + 1) else None
            noun = self._measured(query)
            if tied and tied is not query.head and (side or not self._says("order")):
                noun, query.counted = query.head, tied
                noun.measure = "count"
            elif unit and not noun.measure:
                slower = "slow" in noun.named and unit.value == "utilization"
                noun = self._nouns.get(kind_measured(unit.value), noun)
                noun.measure = "slowdown" if slower else unit.value
            elif not (noun.measure and (side or unit or not value)):
                self._left += [side] if side else []
                continue
            self._left.remove(number)
            sign = (">" if side.role == "above" else "<") if side else ""
            if unit and unit.value == "utilization":
                if noun.measure not in ("utilization", "goodput", "confidence", "slowdown"):
                    self._left.append(number._replace(said=f"{number.value}%"))
                value = value / 100 + (noun.measure == "slowdown")
            elif noun.measure in ("utilization", "goodput", "confidence") and value > 1:
                value /= 100
            value *= float(scale.value) if scale else 1
            noun.bounds.append((sign + "=" * bool(inclusive), value))
            if sign != "<":
                noun.low = value if inclusive else math.nextafter(value, math.inf)
            if sign != ">":
                noun.high = value if inclusive else math.nextafter(value, -math.inf)

    def _attach_order(self, query: Query) -> None:
        orders = self._take("order")
        noun = self._measured(query)
        if orders:
            # "Sorted by power, lowest first": the more particular word decides.
            term = next((each for each in orders if each.value != "most"), orders[0])
            near = self._noun_from(term.at)
            if not noun.measure and near and term.value in ("worst", "best"):
                noun = near
            noun.order = term.value
        for number in [term for term in self._left if term.role == "number"]:
            counts_the_head = self._noun_from(number.at) is query.head
            if (orders or counts_the_head) and float(number.value) >= 1:
                noun.limit = int(min(float(number.value), 1000)) if orders else None
                self._left.remove(number)

    def _choose_measures(self) -> None:
        """What "the worst" and "the most" are measured by, where the question does not say."""
        for noun in self._nouns.values():
            if not noun.order or noun.measure or noun.kind in ("error", "alert"):
                continue
            implied = [_MEASURES_OF_TRAITS[t] for t in noun.named if t in _MEASURES_OF_TRAITS]
            if implied and (implied[0] != "slowdown" or noun.kind == "job"):
                noun.measure = implied[0]
            elif (
                noun.kind in ("job", "user")
                and noun.order in ("most", "least")
                and not noun.named & {"bad", "harmed"}
            ):
                noun.measure = "size"
            elif noun.kind in ("job", "user", "incident") or noun.named & {"bad", "slow"}:
                noun.measure = "lost"
            elif noun.order in ("worst", "best"):
                noun.measure = "score"
            elif noun.named:
                noun.order = ""
            else:
                self._left += [term for term in self._all if term.role == "order"]

    def _count_the_ties(self, query: Query) -> None:
        """ "Which rack has the most idle GPUs", and "jobs per user"."""
        head, tied = query.head, [each for each in query.others if not each.negated]
        wanted = query.each or head.order in ("most", "least") or self._says("count")
        if tied and wanted and not head.measure and not any(each.order for each in tied):
            marks = [t.at for t in self._all if t.role in ("count", "order")]
            near = (self._noun_from(at) for at in marks)
            spoken = next((each for each in near if each in tied), None)
            if spoken or query.each or head.order:
                query.counted, head.measure = spoken or tied[-1], "count"


def _as_errors(term: Term) -> list[Term]:
    """A counter of errors is a sort of error, so that it is listed and counted with the rest."""
    if term.role == "measure" and term.value in ERROR_COUNTERS:
        counter = term._replace(role="trait", value=f"counter:{term.value}")
        return [term._replace(role="kind", value="error"), counter]
    return [term]
