"""Takes the best cause, removes what it explains, and repeats. That finds two faults at once."""

from dataclasses import dataclass, field
from math import exp

from graphsvc.diagnosis.suspect import Suspect
from graphsvc.diagnosis.weighing import IMPOSSIBLE, Scales, Weight
from graphsvc.model.report import Alternative

MOST_CONFIDENT = 0.99
_MOST_ALTERNATIVES = 5


@dataclass
class Choice:
    suspect: Suspect
    weights: dict[str, Weight]  # by harmed job, the best supported first
    # The suspects of the same jobs, as they weighed when this one was chosen.
    rivals: list[tuple[Suspect, Weight]] = field(default_factory=list)
    confidence: float = 0.0
    alternatives: list[Alternative] = field(default_factory=list)


def choose(suspects: list[Suspect], scales: Scales) -> list[Choice]:
    weights = {suspect: _weigh_all(suspect, scales) for suspect in suspects}
    choices: list[Choice] = []
    while weights:
        best = max(weights, key=lambda suspect: (_best(weights[suspect]).points, suspect.root))
        if _best(weights[best]).points <= 0:
            break
        ranked = sorted(weights.pop(best).items(), key=lambda item: -item[1].points)
        choice = Choice(best, {job: w for job, w in ranked if w.points > 0})
        affected = [other for other in weights if other.jobs.keys() & choice.weights.keys()]
        choice.rivals = [(other, _best(weights[other])) for other in affected]
        choices.append(choice)
        scales.explained.findings.update(map(id, best.findings + best.blocked + best.stragglers))
        for job, weight in choice.weights.items():
            scales.explained.costs[job] = scales.explained.costs.get(job, 0) + (weight.costs or 1)
            scales.explained.onsets.setdefault(job, []).append(best.since)
        weights.update((other, _weigh_all(other, scales)) for other in affected)
    chosen = {choice.suspect for choice in choices}
    for choice in choices:
        _settle(choice, chosen)
    return choices


def ruled_out(rivals: list[tuple[Suspect, Weight]], total: float) -> list[Alternative]:
    """The nearest rivals, each with its share of the odds and the main reason that it lost."""
    ranked = sorted(rivals, key=lambda rival: -rival[1].points)
    return [
        Alternative(
            suspect.root,
            round(exp(weight.points) / total, 2),
            weight.main_doubt or "the evidence fits it nearly as well",
        )
        for suspect, weight in ranked[:_MOST_ALTERNATIVES]
        if weight.points > IMPOSSIBLE / 2
    ]


def _weigh_all(suspect: Suspect, scales: Scales) -> dict[str, Weight]:
    return {job: scales.weigh(suspect, job) for job in suspect.jobs}


def _best(weights: dict[str, Weight]) -> Weight:
    return max(weights.values(), key=lambda w: w.points, default=Weight(IMPOSSIBLE))


def _settle(choice: Choice, chosen: set[Suspect]) -> None:
    winner = choice.suspect
    consequences = set(map(id, winner.findings + winner.stragglers))
    # A second true cause is no rival, nor is the late rank that this cause accounts for.
    rivals = [
        (suspect, weight)
        for suspect, weight in choice.rivals
        if suspect not in chosen
        and suspect.root != winner.root
        and not (suspect.findings and consequences.issuperset(map(id, suspect.findings)))
    ]
    own = exp(_best(choice.weights).points)
    total = 1 + own + sum(exp(weight.points) for _, weight in rivals)
    choice.confidence = round(min(MOST_CONFIDENT, own / total), 2)
    choice.alternatives = ruled_out(rivals, total)
