"""The third stage of a diagnosis: one logistic model, shared by all faults, turns features to odds.

A score is the log odds that the candidate is the cause, against "nothing that can be seen is".
`refit.py` fits the weights, which ship in `weights.toml`.
"""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from math import inf
from typing import NamedTuple

from graphsvc.diagnosis.features.features import Answer, Features
from graphsvc.faults.spec import Fault
from graphsvc.model.messages import Phrase

_COINCIDENCE = Phrase(
    "coincidence",
    "only its timing fits: no symptom or size ties it to the harm",
    "只有时间吻合：没有症状或量级把它与损害联系起来",
)
# What a coincidence scores at best: a lead to follow, never a verdict.
_A_LEAD = -1.0


class Column(NamedTuple):
    answer: Callable[[Features], Answer]
    side: int  # 1 takes the answer's yes, -1 its no, and 0 both
    by_hand: float  # the weight that a fit is shrunk toward, and whose sign it keeps
    meaning: str

    def value(self, features: Features) -> float:
        answer = self.answer(features)
        return (answer.value or 0.0, answer.yes, answer.no)[self.side]


COLUMNS = {
    "timing_fits": Column(lambda f: f.timing, 1, 3.0, "it began with the harm"),
    "timing_conflicts": Column(lambda f: f.timing, -1, -3.5, "it began at another time"),
    "symptom_present": Column(lambda f: f.symptom, 1, 5.0, "the job shows its symptom"),
    "symptom_absent": Column(lambda f: f.symptom, -1, -3.0, "its symptom would show, and does not"),
    "size_fits": Column(lambda f: f.size, 1, 2.0, "its measured cost accounts for the harm"),
    "size_short": Column(lambda f: f.size, -1, -12.0, "it is too small for the harm"),
    "pattern_off": Column(lambda f: f.pattern, -1, -4.0, "the symptoms lie elsewhere"),
    "others_harmed": Column(lambda f: f.exposure, 1, 0.7, "other jobs on it are harmed too"),
    "others_healthy": Column(lambda f: f.exposure, -1, -2.5, "other jobs on it are healthy"),
    "testimony": Column(lambda f: f.testimony, 0, 1.0, "a log or the device names it"),
    "chance": Column(lambda f: Answer(f.chance), 0, -1.0, "harmless parts often look like this"),
}


class Score(NamedTuple):
    odds: float  # in natural logarithms
    doubt: str  # what speaks most against it
    features: Features


@dataclass(frozen=True, slots=True)
class Ranker:
    weights: Mapping[str, float]

    def score(self, fault: Fault, features: Features) -> Score:
        if features.impossible:
            return Score(-inf, features.impossible, features)
        terms = [
            (self.weights[name] * column.value(features), column.answer(features).doubt)
            for name, column in COLUMNS.items()
        ]
        odds = sum(points for points, _ in terms)
        # No weight can be fitted so as to send someone to hardware on a coincidence.
        if fault.blame == "hardware" and features.is_coincidence and odds > _A_LEAD:
            return Score(_A_LEAD, _COINCIDENCE(), features)
        doubts = [(points, doubt) for points, doubt in terms if doubt and points]
        return Score(odds, min(doubts, default=(0, ""))[1], features)


BY_HAND = Ranker({name: column.by_hand for name, column in COLUMNS.items()})
WEIGHTS_FILE = files("graphsvc.diagnosis") / "weights.toml"
RANKER = Ranker(tomllib.loads(WEIGHTS_FILE.read_text("utf-8")))
