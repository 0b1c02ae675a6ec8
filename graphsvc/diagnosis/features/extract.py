"""The second stage of a diagnosis: from a candidate and a job to features."""

from collections import defaultdict
from collections.abc import Sequence
from math import log

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.exposure import chance_of, exposure_of
from graphsvc.diagnosis.features.features import Answer, Explained, Features, testimony_of
from graphsvc.diagnosis.features.slowdown import of_slowdown
from graphsvc.diagnosis.features.stop import of_stop
from graphsvc.model.findings import FindingKey
from graphsvc.model.messages import Phrase

_ACCOUNTED_FOR = Phrase("accounted_for", "another cause accounts for it", "已由另一个原因解释")
_RECOVERED = Phrase("recovered", "the job recovered by itself", "作业已自行恢复")
_LEAST_TESTIMONY = 0.1


class Extractor:
    def __init__(self, case: Case, candidates: Sequence[Candidate]) -> None:
        self._case = case
        self._onsets: dict[str, list[float]] = defaultdict(list)  # by fault
        self._reasons_given: dict[str, set[FindingKey]] = defaultdict(set)  # by job
        for each in candidates:
            if each.onset_seen and not each.inferred:
                self._onsets[each.fault.name].append(each.since)
            if each.testified and each.can_stop and not each.fault.is_symptom:
                for job in each.jobs:
                    self._reasons_given[job].update(finding.key for finding in each.findings)

    def features(self, candidate: Candidate, explained: Explained) -> dict[str, Features]:
        """For each job that depends on the candidate."""
        if candidate.findings and not explained.fresh(candidate.findings):
            return dict.fromkeys(candidate.jobs, Features(impossible=_ACCOUNTED_FOR()))
        if candidate.fault.corrupts:
            return dict.fromkeys(candidate.jobs, _of_wrong_numbers(candidate))
        case = self._case
        shared = Features(
            exposure=exposure_of(case, candidate),
            chance=chance_of(case, candidate, self._onsets[candidate.fault.name]),
        )
        found = {}
        for job in candidate.jobs:
            standing = case.standings[job]
            state = standing.health.state
            # A job of unknown state cannot have outlived a fatal fault of its own GPU.
            if state in ("hung", "failed") or (state == "unknown" and candidate.fatal):
                found[job] = of_stop(case, candidate, standing, explained, self._reasons_given[job])
            else:
                found[job] = of_slowdown(case, candidate, standing, explained, shared)
        return found


def _of_wrong_numbers(candidate: Candidate) -> Features:
    if all(finding.facts.recovered for finding in candidate.findings):
        return Features(impossible=_RECOVERED())
    # Each independent sign doubles the odds.
    odds = testimony_of(candidate.findings) + candidate.corroboration * log(2)
    return Features(testimony=Answer(max(_LEAST_TESTIMONY, odds)))
