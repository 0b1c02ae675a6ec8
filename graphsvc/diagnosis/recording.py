"""A labelled case as a file: its findings, the answers to its walks, and its true causes."""

import json
import lzma
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, cast

import numpy as np

from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.readings import Readings
from graphsvc.diagnosis.walks import Graph
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.model.errors import InputError
from graphsvc.model.findings import Finding, FindingFacts, JobHealth
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import Pace, Stall

SUFFIX = ".case.xz"
_SCOPE = ("cluster", "at", "moments")  # the same in all of a case's walks


@dataclass(frozen=True, slots=True)
class TrueCause:
    roots: Sequence[str]  # any of these is right, and each may hold wildcards
    kind: str
    jobs: Sequence[str]

    def is_named_by(self, root: str, kind: str, jobs: Sequence[str]) -> bool:
        named = any(fnmatchcase(root, each) for each in self.roots)
        return named and kind == self.kind and not set(jobs).isdisjoint(self.jobs)


class _Tape:
    """Notes what the methods of an object answer or, with no object, answers from its notes."""

    def __init__(self, answers: dict[str, Any], live: object = None) -> None:
        self.answers, self._live = answers, live

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def ask(*args: Any, **named: Any) -> Any:
            own = {name: value for name, value in named.items() if name not in _SCOPE}
            question = json.dumps([method, args, own], default=lambda finding: finding.key)
            if self._live is not None:
                self.answers[question] = getattr(self._live, method)(*args, **named)
            elif question not in self.answers:
                raise InputError(f"the recording holds no answer to {question[:300]}")
            return self.answers[question]

        return ask


def record(
    case: Case, run: Callable[[Case], object], causes: Sequence[TrueCause], path: Path
) -> None:
    """Saves the case, with all that `run` asks of the graph and of the samples."""
    answers: dict[str, Any] = {}
    graph, readings = _Tape(answers, case.graph), _Tape(answers, case.readings)
    gpus = {gpu for each in case.standings.values() for gpu in each.placed.gpus}
    saved = {
        "causes": [asdict(cause) for cause in causes],
        "now": case.now,
        "data_start": case.data_start,
        "step": case.step,
        "findings": [asdict(each) | {"facts": each.facts.given()} for each in case.findings],
        "standings": [asdict(each) for each in case.standings.values()],
        "coverage": case.coverage,
        "seen_parts": sorted(gpus & case.seen_parts),
        "answers": answers,
    }
    run(replace(case, graph=cast(Graph, graph), readings=cast(Readings, readings)))
    text = json.dumps(saved, default=lambda array: array.tolist())
    path.write_bytes(lzma.compress(text.encode()))


def replay(path: Path) -> tuple[Case, list[TrueCause]]:
    try:
        saved = json.loads(lzma.decompress(path.read_bytes()))
    except (OSError, lzma.LZMAError, ValueError) as error:
        raise InputError(f"{path} is not a recorded case: {error}") from error
    tape = _Tape(saved["answers"])
    case = Case(
        path.name.removesuffix(SUFFIX),
        saved["now"],
        saved["data_start"],
        saved["step"],
        [Finding(**each | {"facts": FindingFacts.of(each["facts"])}) for each in saved["findings"]],
        {each["placed"]["id"]: _standing(each) for each in saved["standings"]},
        saved["coverage"],
        set(saved["seen_parts"]),
        CATALOGUE,
        cast(Graph, tape),
        cast(Readings, tape),
    )
    return case, [TrueCause(**each) for each in saved["causes"]]


def _standing(saved: dict[str, Any]) -> JobStanding:
    placed, pace = saved["placed"], saved["pace"]
    placed["stages"] = {int(rank): stage for rank, stage in placed["stages"].items()}
    if pace:
        pace |= {name: np.array(pace[name]) for name in ("times", "costs")}
        pace = Pace(**pace | {"stalls": [Stall(**each) for each in pace["stalls"]]})
    saved |= {"placed": PlacedJob(**placed), "health": JobHealth(**saved["health"]), "pace": pace}
    return JobStanding(**saved)
