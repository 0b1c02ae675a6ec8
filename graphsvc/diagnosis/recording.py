"""A labelled case as a file: its findings, the answers to its walks, and its true causes."""

import json
import lzma
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np

from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.readings import Readings
from graphsvc.diagnosis.walks import Graph
from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.model.errors import InputError
from graphsvc.model.findings import Finding, FindingFacts, JobHealth
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import Pace, Stall

SUFFIX = ".case.xz"
_SCOPE = ("cluster", "at", "moments")  # the same in all of a case's walks
_Call: TypeAlias = tuple[str, tuple[Any, ...], dict[str, Any], Any]  # and its answer


@dataclass(frozen=True, slots=True)
class TrueCause:
    roots: Sequence[str]  # any of these is right, and each may hold wildcards
    kind: str
    jobs: Sequence[str]

    def is_named_by(self, root: str, kind: str, jobs: Sequence[str]) -> bool:
        named = any(fnmatchcase(root, each) for each in self.roots)
        return named and kind == self.kind and not set(jobs).isdisjoint(self.jobs)


@dataclass(frozen=True, slots=True)
class Judged:
    """What a person said of one verdict. It says nothing of the case's other verdicts."""

    true: TrueCause | None
    wrong: TrueCause | None
    verdicts: Sequence[TrueCause] = ()  # all that the diagnosis made


Labels: TypeAlias = Sequence[TrueCause] | Judged  # a list holds every cause that there was


class _Tap:
    """Notes what the methods of an object are asked, and what they answer."""

    def __init__(self, calls: list[_Call], live: object) -> None:
        self._calls, self._live = calls, live

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def ask(*args: Any, **named: Any) -> Any:
            answer = getattr(self._live, method)(*args, **named)
            self._calls.append((method, args, named, answer))
            return answer

        return ask


class _Tape:
    """Answers in the place of the graph and the samples."""

    def __init__(self, answers: dict[str, Any]) -> None:
        self.answers = answers

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def ask(*args: Any, **named: Any) -> Any:
            if (question := _question(method, args, named)) not in self.answers:
                raise InputError(f"the recording holds no answer to {question[:300]}")
            return self.answers[question]

        return ask


class Recorder:
    """Diagnose its `case`. That costs next to nothing more, until it is `packed`."""

    def __init__(self, case: Case) -> None:
        self._calls: list[_Call] = []
        graph, readings = _Tap(self._calls, case.graph), _Tap(self._calls, case.readings)
        self.case = replace(case, graph=cast(Graph, graph), readings=cast(Readings, readings))

    def packed(self, causes: Sequence[TrueCause], effort: int = 1) -> bytes:
        case = self.case
        gpus = {gpu for each in case.standings.values() for gpu in each.placed.gpus}
        saved = {
            "causes": causes,
            "now": case.now,
            "data_start": case.data_start,
            "step": case.step,
            "findings": case.findings,
            "standings": list(case.standings.values()),
            "coverage": case.coverage,
            "seen_parts": sorted(gpus & case.seen_parts),
            "switched_off": [name for name in CATALOGUE if name not in case.catalogue],
            "answers": {_question(*call[:3]): call[3] for call in self._calls},
        }
        return lzma.compress(json.dumps(saved, default=_plain).encode(), preset=effort)


def record(
    case: Case, run: Callable[[Case], object], causes: Sequence[TrueCause], path: Path
) -> None:
    """Saves the case, with all that `run` asks of the graph and of the samples."""
    recorder = Recorder(case)
    run(recorder.case)
    path.write_bytes(recorder.packed(causes, lzma.PRESET_DEFAULT))


def labelled(packed: bytes, judged: Judged) -> bytes:
    """`packed` has the diagnosis's own verdicts for its causes."""
    saved = json.loads(lzma.decompress(packed))
    saved["judged"] = {"true": judged.true, "wrong": judged.wrong, "verdicts": saved.pop("causes")}
    return lzma.compress(json.dumps(saved, default=_plain).encode())


def replay(path: Path) -> tuple[Case, Labels]:
    try:
        return unpacked(path.name.removesuffix(SUFFIX), path.read_bytes())
    except (OSError, lzma.LZMAError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a recorded case: {error}") from error


def unpacked(name: str, packed: bytes) -> tuple[Case, Labels]:
    saved = json.loads(lzma.decompress(packed))
    tape, off = _Tape(saved["answers"]), saved.get("switched_off", ())
    case = Case(
        name,
        saved["now"],
        saved["data_start"],
        saved["step"],
        [Finding(**each | {"facts": FindingFacts.of(each["facts"])}) for each in saved["findings"]],
        {each["placed"]["id"]: _standing(each) for each in saved["standings"]},
        saved["coverage"],
        set(saved["seen_parts"]),
        Catalogue(fault for fault in CATALOGUE.values() if fault.name not in off),
        cast(Graph, tape),
        cast(Readings, tape),
    )
    if judged := saved.get("judged"):
        true, wrong = (judged[key] and TrueCause(**judged[key]) for key in ("true", "wrong"))
        return case, Judged(true, wrong, [TrueCause(**each) for each in judged["verdicts"]])
    return case, [TrueCause(**each) for each in saved["causes"]]


def _question(method: str, args: tuple[Any, ...], named: dict[str, Any]) -> str:
    own = {name: value for name, value in named.items() if name not in _SCOPE}
    return json.dumps([method, args, own], default=lambda finding: finding.key)


def _plain(value: Any) -> Any:
    """`asdict` would copy a large job's ranks one by one."""
    if isinstance(value, FindingFacts):
        return value.given()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _standing(saved: dict[str, Any]) -> JobStanding:
    placed, pace = saved["placed"], saved["pace"]
    placed["stages"] = {int(rank): stage for rank, stage in placed["stages"].items()}
    if pace:
        pace |= {name: np.array(pace[name]) for name in ("times", "costs")}
        pace = Pace(**pace | {"stalls": [Stall(**each) for each in pace["stalls"]]})
    saved |= {"placed": PlacedJob(**placed), "health": JobHealth(**saved["health"]), "pace": pace}
    return JobStanding(**saved)
