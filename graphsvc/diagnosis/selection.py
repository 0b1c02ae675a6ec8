"""The fourth stage of a diagnosis: take the best cause, remove what it explains, and repeat."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from math import exp, inf

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.extract import Extractor
from graphsvc.diagnosis.features.features import Explained, Features
from graphsvc.diagnosis.ranker import Ranker, Score
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Alternative

MOST_CONFIDENT = 0.99
# An open incident keeps its cause until a rival's log odds are better by this much.
HOLDING_MARGIN = 2.5
_EVEN = 0.5
_CLEAR_LEAD = 2.0  # times the odds of all its rivals
_MOST_ALTERNATIVES = 5
_WORTH_MENTIONING = -12.0  # log odds
_NEARLY_AS_WELL = Phrase(
    "nearly_as_well", "the evidence fits it nearly as well", "证据与它也几乎同样吻合"
)
_NO_JOB = Score(-inf, "", Features())

Verdicts = Set[tuple[str, str]]  # each a root and a kind
Rival = tuple[Candidate, Score]


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    scores: Mapping[str, Score]  # by job, the best supported first

    @property
    def best(self) -> Score:
        return next(iter(self.scores.values()), _NO_JOB)


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    scores: Mapping[str, Score]  # by harmed job
    rivals: Sequence[Rival]  # the candidates of the same jobs, as they stood when it was chosen

    @property
    def total_odds(self) -> float:
        return 1 + self._odds + sum(exp(score.odds) for _, score in self.rivals)

    @property
    def confidence(self) -> float:
        return round(min(MOST_CONFIDENT, self._odds / self.total_odds), 2)

    @property
    def is_close(self) -> bool:
        of_rivals = self.total_odds - 1 - self._odds
        return self.confidence <= _EVEN or self._odds < _CLEAR_LEAD * of_rivals

    @property
    def _odds(self) -> float:
        return exp(max(score.odds for score in self.scores.values()))


@dataclass(frozen=True)
class Selection:
    choices: Sequence[Choice]
    rest: Sequence[Ranked]  # scored against what the choices leave unexplained
    explained: Explained


def select(
    case: Case, candidates: Sequence[Candidate], ranker: Ranker, held: Verdicts = frozenset()
) -> Selection:
    """`held` are the open incidents. They settle close calls, and change no score."""
    leads: set[str] = set()
    while True:
        selection = _select(case, candidates, ranker, held, leads)
        choices = selection.choices
        toss_ups = [each for each in choices if _is_toss_up(case, each, choices, held)]
        if not toss_ups:
            return selection
        for choice in toss_ups:
            leads.add(choice.candidate.root)
            leads.update(each.root for each, _ in choice.rivals if each.fault.blame == "hardware")


def _is_toss_up(case: Case, choice: Choice, choices: Sequence[Choice], held: Verdicts) -> bool:
    """No one is sent to a part that may well be healthy, while its job still runs."""
    cause = choice.candidate
    is_new = cause.fault.blame == "hardware" and (cause.root, cause.fault.kind) not in held
    runs = all(case.standings[job].health.state in ("slow", "healthy") for job in choice.scores)
    is_doubtful = choice.is_close or any(_covers(case, each.candidate, cause) for each in choices)
    return is_new and runs and not cause.fault.corrupts and is_doubtful


def _covers(case: Case, wider: Candidate, narrower: Candidate) -> bool:
    """Whether one began with the other, and accounts for all of its back-pressure and more."""
    own, others = ({finding.key for finding in each.blocked} for each in (narrower, wider))
    return bool(own) and own < others and abs(wider.since - narrower.since) <= case.within.lead


def _select(
    case: Case, candidates: Sequence[Candidate], ranker: Ranker, held: Verdicts, leads: Set[str]
) -> Selection:
    """The parts in `leads` are scored, and never chosen."""
    extractor, explained = Extractor(case, candidates), Explained()

    def ranked(candidate: Candidate) -> Ranked:
        features = extractor.features(candidate, explained)
        scores = {job: ranker.score(candidate.fault, each) for job, each in features.items()}
        return Ranked(candidate, dict(sorted(scores.items(), key=lambda item: -item[1].odds)))

    def standing(each: Ranked, job: str) -> float:
        score, fault = each.scores[job], each.candidate.fault
        # A verdict without a reason gives way at once to one that has it.
        stands = (each.candidate.root, fault.kind) in held and fault.blame != "unknown"
        stands = stands and case.standings[job].health.state == "slow"
        return score.odds + HOLDING_MARGIN * (stands and not score.features.is_coincidence)

    def order(each: Ranked) -> tuple[float, str]:
        jobs = () if each.candidate.root in leads else each.scores
        return max((standing(each, job) for job in jobs), default=-inf), each.candidate.root

    rest, choices = [ranked(candidate) for candidate in candidates], []
    while rest and order(best := max(rest, key=order))[0] > 0:
        harmed = {job: score for job, score in best.scores.items() if standing(best, job) > 0}
        others = [each for each in rest if each is not best]
        affected = [each for each in others if each.scores.keys() & harmed.keys()]
        choices.append(Choice(best.candidate, harmed, [(r.candidate, r.best) for r in affected]))
        explained = explained.including(best.candidate, {j: s.features for j, s in harmed.items()})
        rest = [ranked(r.candidate) if r.scores.keys() & harmed.keys() else r for r in others]
    return Selection([_with_true_rivals(each, choices) for each in choices], rest, explained)


def alternatives(rivals: Sequence[Rival], total_odds: float) -> list[Alternative]:
    """The nearest rivals, each with its share of the odds and the main reason that it lost."""
    nearest = sorted(rivals, key=lambda rival: -rival[1].odds)[:_MOST_ALTERNATIVES]
    return [
        Alternative(
            candidate.root,
            round(exp(score.odds) / total_odds, 2),
            score.doubt or _NEARLY_AS_WELL(),
        )
        for candidate, score in nearest
        if score.odds > _WORTH_MENTIONING
    ]


def _with_true_rivals(choice: Choice, choices: Sequence[Choice]) -> Choice:
    """A second true cause is no rival, nor is the late rank that this cause accounts for."""
    winner = choice.candidate
    roots = {each.candidate.root for each in choices}
    follows = {finding.key for finding in (*winner.findings, *winner.symptoms, *winner.nearby)}
    rivals = [
        (rival, score)
        for rival, score in choice.rivals
        if rival.root not in roots
        and not (rival.findings and all(finding.key in follows for finding in rival.findings))
    ]
    return replace(choice, rivals=rivals)
