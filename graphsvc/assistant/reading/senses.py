"""Settles what an ambiguous phrase means, from the phrases around it."""

from graphsvc.assistant.reading.lexicon import Term
from graphsvc.assistant.reading.query import HARDWARE, NETWORK

_HOW_MANY = {"most", "fewest", "最多", "最少"}
_USAGE = ("usage", "使用率", "占用率")


def settled(terms: list[Term], named: list[str]) -> list[Term]:
    """`named` has the kind of each thing that the question names."""
    return _Senses(terms, named).settled()


class _Senses:
    def __init__(self, terms: list[Term], named: list[str]) -> None:
        self._terms, self._named = terms, named
        if self._has("can") or self._has("trait", "idle", "fit"):
            self._terms = _without_the_need(terms)
        self._measures = {term.value for term in terms if term.role == "measure"}
        ranked = self._has("order") or self._has("above") or self._has("below")
        faulty = self._has("trait", "bad") or self._has("kind", "incident")
        self._troubled = (faulty or self._has("why")) and not ranked

    def settled(self) -> list[Term]:
        kept = [self._meant(term) for term in self._terms if not self._is_idle(term)]
        if not self._has("kind", "job"):  # "the last incident" may be over
            latest = (t for t in kept if t.value == "least" and self._is_latest(t))
            kept += [term._replace(role="ever", value="") for term in latest]
        return sorted(kept, key=lambda term: term.at)

    def _has(self, role: str, *values: str) -> bool:
        return any(t.role == role and (not values or t.value in values) for t in self._terms)

    def _roles(self, *places: int) -> set[str]:
        return {term.role for term in self._terms if term.at in places}

    def _is_latest(self, term: Term) -> bool:
        return {t.value for t in self._terms if t.at == term.at} == {"age", "least"}

    def _meant(self, term: Term) -> Term:
        if term.role == "unit" and not self._measures and "count" in self._roles(term.at - 1):
            return term._replace(role="measure")  # "how many watts"
        beside = {t.said for t in self._terms if abs(t.at - term.at) == 1}
        if term.value == "bad" and beside & _HOW_MANY and self._has("kind", *HARDWARE):
            return term._replace(role="kind", value="incident")  # "the most failures"
        if term.role != "measure":
            return term
        if term.said == "corrected" and not self._has("kind", "error", *HARDWARE):
            return term._replace(role="trait", value="corrected")  # a verdict, and no bit
        if term.value == "hours" and ("lost" in self._measures or self._troubled):
            return term._replace(value="lost")
        if term.value == "size" and self._has("trait", "bad") and not self._has("kind", "job"):
            return term._replace(value="lost")  # "the biggest problem"
        networked = self._has("kind", *NETWORK) or set(self._named) & set(NETWORK)
        if term.value == "utilization" and networked and not self._has("kind", "gpu", "job"):
            return term._replace(value="sent_bytes")
        return term

    def _is_idle(self, term: Term) -> bool:
        """Whether it adds nothing here."""
        if self._roles(term.at) >= {"measure", "fault"}:
            # "Temperature problems" are faults, and "the temperature" is a reading.
            return term.role == ("measure" if self._troubled else "fault")
        if self._is_latest(term):  # "the latest temperature"
            return len(self._measures) > 1 or self._has("topic", "changes", "status")
        if term.said in ("who", "谁"):  # "who is to blame"
            return self._has("why") and not self._has("topic", "advice")
        if (term.role, term.value) == ("fault", "network"):  # "network congestion"
            return any(t.role == "fault" and t.value != "network" for t in self._terms)
        if (term.role, term.value) == ("topic", "changes"):  # "how long has it been going on"
            return self._has("when") and (self._has("trait") or self._has("kind"))
        return self._only_names(term) or (term.said in _USAGE and len(self._measures) > 1)

    def _only_names(self, term: Term) -> bool:
        """As "job" does in "job 4096", and "leaf" in "leaf switch leaf-02"."""
        kinds = {t.value for t in self._terms if t.at == term.at and t.role == "kind"}
        if not kinds & {*self._named, *(["job"] * ("rank" in self._named))}:
            return False
        if any(t.role == "named" and t.at == term.at + 1 and not t.apart for t in self._terms):
            return term.said[-1:] != "s" or "which" not in self._roles(term.at - 1)
        asked = self._roles(term.at - 1, term.at) & {"which", "count", "whole", "same", "each"}
        return "named" in self._roles(term.at - 1, term.at + 1) and not asked


def _without_the_need(terms: list[Term]) -> list[Term]:
    """To ask whether there is room for a 16-GPU job is to ask what is idle."""
    for at, number in enumerate(terms[:-2]):
        if (number.role, terms[at + 1].value, terms[at + 2].value) == ("number", "gpu", "job"):
            rest = [t for t in (*terms[:at], *terms[at + 3 :]) if t.value not in ("running", "fit")]
            noun = [] if any(t.role == "kind" for t in rest) else [terms[at + 1]]
            return [*rest, *noun, Term("trait", "idle", at=number.at)]
    return terms
