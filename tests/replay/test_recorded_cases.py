"""Recorded findings and walks, through the whole diagnosis, with no database."""

import copy
from dataclasses import asdict
from pathlib import Path

import pytest

from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.diagnosis.recording import SUFFIX, replay
from graphsvc.model.errors import InputError

CASES = sorted((Path(__file__).parent / "cases").rglob(f"*{SUFFIX}"))
each_case = pytest.mark.parametrize("path", CASES, ids=lambda p: p.name.removesuffix(SUFFIX))
KNOWN_MISSES = {
    "shared_storage-523": "a job on a host without telemetry has no known mount, so is unexplained",
}


@each_case
def test_every_true_cause_is_named_and_nothing_else(path, request):
    if reason := KNOWN_MISSES.get(path.name.removesuffix(SUFFIX)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    case, causes = replay(path)

    incidents = diagnose(case).report.incidents

    for cause in causes:
        assert any(cause.is_named_by(each.root, each.kind, each.jobs) for each in incidents), cause
    assert len(incidents) == len(causes)


@each_case
def test_being_open_raises_no_incidents_confidence(path):
    case, _ = replay(path)
    new = {(each.root, each.kind): each.confidence for each in diagnose(case).report.incidents}

    old = diagnose(case, frozenset(new)).report.incidents

    assert {(each.root, each.kind) for each in old} <= new.keys()
    assert all(each.confidence <= new[each.root, each.kind] for each in old)


@pytest.mark.parametrize("path", CASES[::8], ids=lambda path: path.name.removesuffix(SUFFIX))
def test_a_diagnosis_changes_nothing_that_it_is_given(path):
    case, _ = replay(path)
    standings = copy.deepcopy(case.standings)

    first, second = diagnose(case).report, diagnose(case).report

    assert asdict(first) == asdict(second)
    for job, before in standings.items():
        after = case.standings[job]
        assert (after.health, after.stopped) == (before.health, before.stopped)


def test_another_file_is_refused_by_name(tmp_path):
    (path := tmp_path / f"notes{SUFFIX}").write_text("no case")

    with pytest.raises(InputError, match=r"notes\.case\.xz is not a recorded case"):
        replay(path)
