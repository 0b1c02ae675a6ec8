"""From nothing but the address of a real Prometheus or VictoriaMetrics to a verdict.

Set GRAPHSVC_TEST_WHOLE_MATRIX=1 for every combination. With the tutorials, the few that run
otherwise cover each store, each fault, each site's labels and each interval, by both commands.
"""

import json
import os
import time
from itertools import product

import pytest

from graphsvc.cli.main import main
from graphsvc.model.times import iso
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.service.store_settings import with_store
from graphsvc.service.views import Views
from support.components.daemons import eventually
from support.components.prometheus import running_prometheus, running_victoria_metrics
from support.scraped_site import BAD_GPU, gone_idle, scraped_site
from support.served import served

pytestmark = pytest.mark.integration

STORES = {"prometheus": running_prometheus, "victoria": running_victoria_metrics}
MATRIX = [("prometheus", "operator", 60, "gpu_failure"), ("victoria", "slurm", 15, "gpu_thermal")]
if os.environ.get("GRAPHSVC_TEST_WHOLE_MATRIX"):
    faults = ("gpu_thermal", "pcie", "gpu_failure", None)
    MATRIX = list(product(STORES, ("slurm", "operator"), (15, 60), faults))
LAST_WEEK = (time.time() - 7 * 86_400) // 60 * 60 + 7


@pytest.fixture
def run(cli_env, cluster, capsys):
    def run(*words):
        assert main([*map(str, words), "--json", "--cluster", f"{cluster}-snapshot"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def verdicts(incidents):
    return [(each["root"], each["kind"], each["jobs"]) for each in incidents]


@pytest.mark.parametrize(("store", "labels", "scrape_s", "fault"), MATRIX)
def test_the_faulty_gpu_is_named(run, cluster, tmp_path, store, labels, scrape_s, fault):
    site = scraped_site(labels, scrape_s, fault)
    expected = [(BAD_GPU, fault, [site.job])] if fault else []
    (tmp_path / "name.toml").write_text(f'cluster = "{cluster}"')
    with STORES[store](history=site.history) as url:
        words = ("serve", "--prometheus", url, "--config", tmp_path / "name.toml")
        with served(tmp_path / "log", *words) as service:
            service.wait_until_ready()

            def incidents():
                time.sleep(0.5)
                return service.query("{ incidents { nodes { root kind jobs } } }")["incidents"]

            # A verdict that is less than sure waits for the next diagnosis to agree.
            eventually(lambda: not fault or incidents()["nodes"], "an incident", 150)
            live = incidents()
        report = run("diagnose", "--prometheus", url)
        of_job = run("diagnose", "--prometheus", url, "--job", site.job)
    assert verdicts(report["incidents"]) == verdicts(of_job["incidents"]) == expected
    assert verdicts(live["nodes"]) == expected
    assert [job["gpus"] for job in report["jobs"]] == [16, 16]
    assert report["fetched"]["scrape_interval_s"] == scrape_s


@pytest.mark.usefixtures("cli_env")
def test_a_large_site_is_not_fetched_again_after_a_stop(cluster, tmp_path):
    site = scraped_site("slurm", 60, hosts=360, minutes=4)
    (tmp_path / "name.toml").write_text(f'cluster = "{cluster}"')
    jobs = []
    with running_prometheus(history=site.history) as url:
        words = ("serve", "--prometheus", url, "--config", tmp_path / "name.toml")
        for _ in range(2):
            with served(tmp_path / "log", *words) as service:
                service.wait_until_ready()
                jobs.append(service.query("{ jobs { nodes { id state } } }")["jobs"]["nodes"])
                service.process.terminate()
                assert service.process.wait() == 0

    assert "the window that was kept at the last stop is taken up" in service.output
    assert jobs[0] == jobs[1] != []


def test_a_post_mortem_fetches_only_the_jobs_period_and_its_peers(run, tmp_path):
    site = scraped_site("slurm", 60, "gpu_failure", hosts=16, minutes=50, onset=1200, end=LAST_WEEK)
    (tmp_path / "hosts.csv").write_text("host,rack\nn0001,r1\nn0002,r1\nn0016,r1\n")
    with running_prometheus(history=site.history) as url:
        report = run("diagnose", "--prometheus", f"{url}/graph?g0.expr=up", "--job", 4096, tmp_path)
        earlier = run("diagnose", "--prometheus", url, "--at", iso(LAST_WEEK - 1900))
        newest = run("diagnose", "--prometheus", url)
    assert verdicts(report["incidents"]) == [(BAD_GPU, "gpu_failure", ["4096"])]
    fetched = report["fetched"]
    assert fetched["series_stored"] == pytest.approx(2 * fetched["series"], rel=0.02)
    assert iso(LAST_WEEK - 1800) < fetched["until"] < iso(LAST_WEEK - 1200)
    assert fetched["hosts_named_by"] == ["node_uname_info"]
    assert [job["state"] for job in earlier["jobs"]] == ["healthy", "healthy"]
    assert "says nothing of the 7.0 days since" in newest["blind_spots"][0]


def test_gpus_that_go_idle_as_one_falls_silent_are_no_pause_by_design(run):
    history = gone_idle(scraped_site("slurm", 60, end=LAST_WEEK).history, LAST_WEEK - 360)
    with running_prometheus(history=history) as url:
        report = run("diagnose", "--prometheus", url)
    assert verdicts(report["incidents"]) == [(BAD_GPU, "gpu_failure", ["4096"])]


def test_without_job_labels_files_name_the_job(run, tmp_path):
    site = scraped_site("none", 60, "gpu_thermal", end=LAST_WEEK)
    (tmp_path / "squeue.json").write_bytes(site.simulation.squeue())
    with running_victoria_metrics(history=site.history) as url:
        alone, doctor = (run(command, "--prometheus", url) for command in ("diagnose", "doctor"))
        report = run("diagnose", "--prometheus", url, "--job", 4096, tmp_path)
    assert not alone["jobs"] and any("hpc_job" in spot for spot in alone["blind_spots"])
    assert not doctor["can_tell"] and "--hpc-job-mapping-dir" in doctor["best_addition"]
    assert verdicts(report["incidents"]) == [(BAD_GPU, "gpu_thermal", ["4096"])]


def test_the_service_sees_a_job_lose_a_gpu_and_then_loses_its_store(database, cluster, tmp_path):
    site = scraped_site("operator", 60, "gpu_failure", onset=1320, end=LAST_WEEK)
    with running_prometheus(history=site.history) as url:
        live = LiveService(with_store(Config(cluster=cluster), url), database, folder=tmp_path)
        reports = [live.tick(LAST_WEEK - 60 * left + 10).report for left in range(9, -1, -1)]
        views = Views(database, cluster, live)
        period = LAST_WEEK - 1200, LAST_WEEK - 660
        (fetched,) = views.past_series(BAD_GPU, *period, ["power"])
        (held,) = views.series(BAD_GPU, ["power"], *period)
    assert all(held.values) and (fetched.times, fetched.values) == (held.times, held.values)
    blind = live.tick(LAST_WEEK + 600).report
    live.stop()
    assert [job.state for job in reports[0].jobs] == ["healthy", "healthy"]
    assert {each.root for report in reports for each in report.incidents} == {BAD_GPU}
    assert any("cannot be reached" in spot for spot in blind.blind_spots)
    assert {job.id: job.state for job in blind.jobs} == {site.job: "failed", "team/bert": "unknown"}
