"""How an incident was recorded changes no verdict, or lowers it to a stated "I don't know"."""

import gzip
import shutil
from dataclasses import replace

import pytest

from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import Conditions, Fault, JobSpec, Recording, Scenario, write_incident
from graphsvc.sim.recording import record_as

JOBS = [JobSpec("1", 24, 3.0), JobSpec("2", 8, 3.0)]
SCENARIOS = {
    name: Scenario(40, fabric, seed, [Fault(name, 0.3, job="1", near="gpu/n0002/3")], JOBS)
    for name, fabric, seed in (("gpu_clock", "ib", 1), ("host_link_errors", "roce", 2))
}
# Each with a word that the report must then say.
SITES = {
    "60 s scrapes": (Recording(scrape_interval=60), "every 60 s"),
    "two replicas, lost scrapes and a frozen exporter": (
        Recording(replicas=2, lost_share=0.2, frozen_for=600, host="n0004"),
        "",
    ),
    "a store that lags, and a clock behind": (
        Recording(store_lag=180, hides_zeros=True, clock_skew=-420, host="n0002"),
        "end 3 min before",
    ),
    "all at once": (
        Recording(60, replicas=2, zone_hours=-7, clock_skew=300, old_export_age=9e5),
        "UTC-07:00",
    ),
}


@pytest.fixture(scope="module", params=SCENARIOS)
def original(request, tmp_path_factory):
    scenario, folder = SCENARIOS[request.param], tmp_path_factory.mktemp("original")
    (cause,) = write_incident(scenario, folder).causes
    return scenario, folder, cause


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original[1], tmp_path / "copy")


def names_only(report, kind, roots):
    return [(each.kind, each.root in roots, each.jobs) for each in report.incidents] == [
        (kind, True, ["1"])
    ]


@pytest.mark.parametrize("site", SITES)
def test_the_verdict_holds_at_any_site(original, copy, site, database, cluster):
    (scenario, _, cause), (recording, word) = original, SITES[site]
    record_as(copy, recording, scenario.seed)
    report = diagnose_paths([copy], database, cluster=cluster).report

    assert names_only(report, cause.kind, cause.roots), report.incidents
    assert word in " ".join(report.corrections)


def test_too_few_samples_lower_the_verdict_and_say_why(original, copy, database, cluster):
    scenario, _, cause = original
    record_as(copy, Recording(scrape_interval=600), scenario.seed)
    report = diagnose_paths([copy], database, cluster=cluster).report

    (incident,) = report.incidents
    assert incident.root in cause.roots or incident.blame == "unknown"
    assert "every 10 min" in report.corrections[0]


def test_renaming_hosts_renames_the_root(original, copy, database, cluster):
    cause = original[2]
    for path in sorted(copy.rglob("*"), reverse=True):
        if path.is_file():
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            path.write_bytes(data.replace(b"n000", b"mz000").replace(b"n[000", b"mz[000"))
        path.rename(path.with_name(path.name.replace("n000", "mz000").removesuffix(".gz")))
    report = diagnose_paths([copy], database, cluster=cluster).report

    assert names_only(report, cause.kind, [root.replace("n000", "mz000") for root in cause.roots])


def test_fine_scrapes_and_an_unrelated_job_change_nothing(diagnose):
    lossy = Conditions(recording=Recording(lost_share=0.05))
    jobs = [*JOBS, JobSpec("3", 8, 3.0)]
    case = diagnose(replace(SCENARIOS["gpu_clock"], jobs=jobs, interval=5, conditions=lossy))

    assert case.verdicts == case.wanted
    assert case.state("3") == "healthy"


def test_errors_in_another_zone_than_their_jobs_steps_hang_no_other_job(
    tmp_path, database, cluster
):
    fault, site = Fault("hang_watchdog", job="1"), Conditions(recording=Recording(zone_hours=-5))
    (cause,) = write_incident(Scenario(40, "ib", 1, [fault], JOBS, site), tmp_path).causes
    report = diagnose_paths([tmp_path], database, cluster=cluster).report

    assert names_only(report, cause.kind, cause.roots), report.incidents
    assert "another time zone than its steps" in " ".join(report.corrections)
