"""Incidents that our simulator did not make, against the answers that come with them."""

import json
import re
import shutil
from fnmatch import fnmatchcase

import pytest

from graphsvc.diagnosis.recording import TrueCause
from graphsvc.service.snapshot import diagnose_paths
from support import FIXTURES, ROOT, SHARED, needs_shared
from support.true_evidence import assert_evidence_is_true

INCIDENTS = SHARED / "incidents"
BLIND = FIXTURES / "blind"
NEXT_STEPS = {
    "a-17": ("restart", []),
    "b-02": ("restart_without_hosts", ["ber-211"]),
    "b-04": ("restart_without_hosts", ["tx-cn120"]),
    "b-14": ("restart", []),
}


def answers(folder):
    path = INCIDENTS / folder / "answers.json"  # an absolute `folder` stands alone
    cases = json.loads(path.read_text()) if path.exists() else {}
    return [pytest.param(case, answer, id=case) for case, answer in cases.items()]


@needs_shared
@pytest.mark.parametrize(("case", "answer"), answers("real"))
def test_real_jobs(database, cluster, case, answer):
    report = diagnose_paths([INCIDENTS / "real" / case], database, cluster=cluster).report

    assert sorted(rank for each in report.incidents for rank in each.ranks) == answer["ranks"]
    assert {each.blame for each in report.incidents} <= set(answer["blame"])
    assert set(answer.get("kinds", ())) <= {each.kind for each in report.incidents}


@needs_shared
@pytest.mark.parametrize(
    ("folder", "case", "answer"),
    [
        pytest.param(folder, *each.values, id=each.id)
        for folder in ("public", "field")
        for each in answers(folder)
    ],
)
def test_failed_jobs_from_the_few_files_that_people_have(database, cluster, folder, case, answer):
    report = diagnose_paths([INCIDENTS / folder / case], database, cluster=cluster).report
    assert_is_the_answer(report, answer)


@pytest.fixture(scope="module")
def blind_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    shutil.unpack_archive(BLIND / "cases.tar.gz", folder, filter="data")
    return folder


@pytest.mark.parametrize(("case", "answer"), answers(BLIND))
def test_failed_jobs_that_were_written_blind(database, cluster, blind_cases, case, answer):
    report = diagnose_paths([blind_cases / case], database, cluster=cluster).report

    assert_is_the_answer(report, answer)
    if case in NEXT_STEPS:
        step = report.jobs[0].next_step
        assert (step.do, step.exclude_hosts) == NEXT_STEPS[case]


def assert_is_the_answer(report, answer):
    assert len(report.incidents) == bool(answer["roots"])
    for incident in report.incidents:
        words = (incident.summary, incident.action, *(each.text for each in incident.evidence))
        assert any(fnmatchcase(incident.root, root) for root in answer["roots"])
        assert incident.blame in answer["blame"]
        assert re.search(answer.get("says", ""), " ".join(words), re.IGNORECASE)


@needs_shared
@pytest.mark.parametrize(("case", "answer"), answers("practice"))
def test_another_simulators_clusters(database, cluster, case, answer):
    archive = INCIDENTS / "practice" / f"{case}.tar.gz"
    diagnosed = diagnose_paths([archive], database, cluster=cluster)
    report = diagnosed.report
    assert_evidence_is_true(report, diagnosed.tick.assessment)

    found = {incident.kind: incident for incident in report.incidents}
    assert len(report.incidents) == len(answer["faults"])
    for fault in answer["faults"]:
        assert any(fnmatchcase(found[fault["kind"]].root, root) for root in fault["roots"])
        assert sorted(found[fault["kind"]].jobs) == fault["jobs"]
    folded = {alert for incident in report.incidents for alert in incident.alerts}
    assert len(folded) >= 0.98 * answer["alerts"]["caused"]
    assert not folded & set(answer["alerts"]["unrelated"])
    unjoined = "MATCH (c:Cluster {cluster: $cluster, name: $cluster}) RETURN c.unjoined AS parts"
    assert not database.run(unjoined, {"cluster": cluster})[0]["parts"]


@needs_shared
@pytest.mark.parametrize(
    ("folder", "case", "answer"),
    [
        pytest.param(folder, *each.values, id=each.id)
        for folder in ("recorded", "lively")
        for each in answers(folder)
    ],
)
def test_real_sites_habits_and_lively_jobs(database, cluster, folder, case, answer):
    archive = INCIDENTS / folder / f"{case}.tar.gz"
    diagnosed = diagnose_paths([archive], database, cluster=cluster)
    incidents = diagnosed.report.incidents

    assert_evidence_is_true(diagnosed.report, diagnosed.tick.assessment)
    assert len(incidents) == len(answer["faults"])
    for fault in answer["faults"]:
        cause = TrueCause(fault["roots"], fault["kind"], fault["jobs"])
        assert any(cause.is_named_by(each.root, each.kind, each.jobs) for each in incidents)


@needs_shared
@pytest.mark.parametrize(
    ("case", "flaw"),
    [
        ("case-f0a5", "scrapes_60s"),
        ("case-f0a5", "experts"),
        ("case-0a9e", "tenant"),
        ("case-ef19", "scrapes_2min"),
        ("case-ef19", "lost_and_filled"),
        ("case-f439", "many_at_once"),
    ],
)
def test_a_slight_fault_or_a_decoy_under_a_flaw(database, monkeypatch, case, flaw):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from accuracy_flaws import run_case

    folder = INCIDENTS / "practice"
    answer = json.loads((folder / "answers.json").read_text())[case]

    assert run_case(database, folder / f"{case}.tar.gz", answer, flaw, seed=0) == "right"
