"""Fits the ranker's weights to labelled cases, and prints them.

    python -m graphsvc.diagnosis.refit tests/replay/cases [--write]

The model is a logistic regression on pairs: a true cause should score above each of its rivals and
above zero, and once the true causes are removed, nothing else should score above zero.
A case from `graphsvc verdict export` speaks only of the one verdict that a person judged.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.find import find_candidates
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.extract import Extractor
from graphsvc.diagnosis.features.features import Explained, Features
from graphsvc.diagnosis.ranker import BY_HAND, COLUMNS, WEIGHTS_FILE, Ranker
from graphsvc.diagnosis.recording import SUFFIX, Judged, Labels, TrueCause, replay
from graphsvc.diagnosis.selection import select
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.scoring.stats.shifts import Floats

# Each hand-set weight counts as this many cases, so that a simulator's quirks cannot move it far.
TRUST_IN_HAND = 100.0
# A witness's certainty is in log odds already, and written cases seldom have one that errs.
_TRUST = np.array([TRUST_IN_HAND * (100 if name == "testimony" else 1) for name in COLUMNS])

Labelled = tuple[Case, Labels]
Option = tuple[Candidate, str, Features]  # as the cause of one job's harm


def refit(cases: Sequence[Labelled]) -> Ranker:
    pairs = np.array([pair for case, labels in cases for pair in pairs_of(case, labels)])
    by_hand = np.array(list(BY_HAND.weights.values()))
    weights, free = np.zeros(len(by_hand)), np.ones(len(by_hand), dtype=np.bool_)
    while free.any():
        weights[free] = _fit(pairs.reshape(-1, len(by_hand))[:, free], by_hand[free], _TRUST[free])
        # Physics fixes each sign. A weight that the cases would turn round is left at zero.
        turned = weights * by_hand < 0
        if not turned.any():
            break
        weights[turned], free = 0.0, free & ~turned
    return Ranker(dict(zip(COLUMNS, weights.round(2).tolist(), strict=True)))


def pairs_of(case: Case, labels: Labels) -> list[Floats]:
    """Each is the features of what should win less those of what should lose."""
    try:
        return list(_judged(case, labels) if isinstance(labels, Judged) else _pairs(case, labels))
    except InputError as error:
        raise InputError(f"case {case.cluster} cannot be replayed: {error}") from error


def is_candidate(case: Case, cause: TrueCause) -> bool:
    return any(_is(cause, each) for each in _candidates(case))


def is_right(case: Case, causes: Labels, ranker: Ranker) -> bool:
    choices = select(case, _candidates(case), ranker).choices
    if isinstance(causes, Judged):
        true, wrong = (
            cause and any(_is(cause, each.candidate) for each in choices)
            for cause in (causes.true, causes.wrong)
        )
        if causes.true and causes.true.kind == UNEXPLAINED.kind:
            return all(each.scores.keys().isdisjoint(causes.true.jobs) for each in choices)
        return true is not False and not wrong
    wanted = [cause for cause in causes if cause.kind != UNEXPLAINED.kind]
    found = all(any(_is(cause, each.candidate) for each in choices) for cause in wanted)
    return found and len(choices) == len(wanted)


def as_toml(ranker: Ranker) -> str:
    lines = [
        "# Log odds for one unit of each feature. `python -m graphsvc.diagnosis.refit` fits them."
    ]
    for name, column in COLUMNS.items():
        weight = f"{name} = {ranker.weights[name]:.2f}"
        lines.append(f"{weight:<25} # {column.meaning} (by hand: {column.by_hand:g})")
    return "\n".join(lines) + "\n"


def _fit(pairs: Floats, by_hand: Floats, trust: Floats) -> Floats:
    """The shrinking is done by made-up pairs, for which the hand-set weights are the best fit."""
    made_up = np.diag(1 / by_hand)  # each scores 1 by hand
    agreeing = 1 / (1 + np.exp(-1))
    rows = np.vstack([pairs, made_up, -made_up])
    counts = np.concatenate([np.ones(len(pairs)), trust * agreeing, trust * (1 - agreeing)])
    model = LogisticRegression(fit_intercept=False, C=1e6, tol=1e-8, max_iter=10_000)
    model.fit(np.vstack([rows, -rows]), np.repeat([1, 0], len(rows)), np.tile(counts, 2))
    weights: Floats = model.coef_[0]
    return weights


def _candidates(case: Case) -> list[Candidate]:
    return find_candidates(case, Layout(case.standings), Pressure(case))


def _is(cause: TrueCause, candidate: Candidate) -> bool:
    roots = [candidate.root] if candidate.root else map(names.job, candidate.jobs)
    jobs = list(candidate.jobs)
    return any(cause.is_named_by(root, candidate.fault.kind, jobs) for root in roots)


def _row(features: Features) -> Floats:
    return np.array([column.value(features) for column in COLUMNS.values()])


def _options(
    extractor: Extractor, candidates: Sequence[Candidate], explained: Explained
) -> list[Option]:
    """The likeliest first."""
    options = [
        (candidate, job, features)
        for candidate in candidates
        for job, features in extractor.features(candidate, explained).items()
        if not features.impossible
    ]
    return sorted(options, key=lambda option: -BY_HAND.score(option[0].fault, option[2]).odds)


def _judged(case: Case, judged: Judged) -> Iterator[Floats]:
    candidates, true, wrong = _candidates(case), judged.true, judged.wrong
    jobs = {job for cause in (true, wrong) if cause for job in cause.jobs}
    best: dict[tuple[str, str], tuple[Candidate, Floats]] = {}
    for each, job, features in _options(Extractor(case, candidates), candidates, Explained()):
        if job in jobs:
            best.setdefault((each.root, each.fault.name), (each, _row(features)))
    winner = next((row for each, row in best.values() if true and _is(true, each)), None)
    if winner is not None:
        yield winner
    for each, row in best.values():
        is_wrong = wrong is not None and _is(wrong, each)
        # A late rank that was corrected to its reason was vague, and not false.
        if is_wrong and not (true and each.fault.is_symptom):
            yield -row
        may_be_true = any(_is(cause, each) for cause in (*judged.verdicts, true) if cause)
        if winner is not None and (is_wrong or not may_be_true):
            yield winner - row


def _pairs(case: Case, causes: Sequence[TrueCause]) -> Iterator[Floats]:
    candidates = _candidates(case)
    extractor, explained, left = Extractor(case, candidates), Explained(), list(causes)
    while True:
        options = _options(extractor, candidates, explained)
        rivals = {
            (candidate.root, candidate.fault.name): (job, features)
            for candidate, job, features in reversed(options)
            if not any(_is(cause, candidate) for cause in left)
        }
        true = (
            (c, each) for each in options for c in left if _is(c, each[0]) and each[1] in c.jobs
        )
        if (found := next(true, None)) is None:
            yield from (-_row(features) for _, features in rivals.values())
            return
        cause, (winner, _, best) = found
        yield _row(best)
        yield from (_row(best) - _row(other) for job, other in rivals.values() if job in cause.jobs)
        harmed = {job: f for each, job, f in options if each is winner and job in cause.jobs}
        explained = explained.including(winner, harmed)
        candidates = [each for each in candidates if each is not winner]
        left.remove(cause)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", help=f"each holds *{SUFFIX} files")
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    options = parser.parse_args()
    paths = sorted(path for folder in options.folders for path in folder.rglob(f"*{SUFFIX}"))
    if not paths:
        parser.error(f"there is no *{SUFFIX} file in {', '.join(map(str, options.folders))}")
    try:
        cases = [replay(path) for path in paths]
        ranker = refit(cases)
    except InputError as error:
        parser.error(str(error))
    print(as_toml(ranker), end="")
    right = [sum(is_right(*case, each) for case in cases) for each in (ranker, BY_HAND)]
    print(f"# Of {len(cases)} cases, these weights get {right[0]} right; by hand, {right[1]}.")
    if options.write:
        Path(str(WEIGHTS_FILE)).write_text(as_toml(ranker), "utf-8")


if __name__ == "__main__":
    main()
