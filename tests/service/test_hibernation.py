"""A large cluster's service goes on after a stop from what it had in memory."""

import logging
import pickle
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest

from graphsvc.graph.clusters import drop_cluster
from graphsvc.service import hibernation
from graphsvc.service.stores import backup
from graphsvc.service.stores.sqlite import HIBERNATION
from graphsvc.sim import Fault, demo_scenario
from support.live_cluster import JOB, live_cluster
from support.twin_services import assert_alike, twin_services

IN_ANOTHER_PROCESS = """
import pickle, sys
from graphsvc.graph.database import Database
from graphsvc.service.live import LiveService
from graphsvc.service import hibernation

hibernation.FEWEST_SERIES = 0
config, address, folder, now = pickle.load(sys.stdin.buffer)
service = LiveService(config, Database(address), clock=lambda: now, folder=folder)
service.tick(now)
service.stop()
"""


@pytest.fixture(autouse=True)
def every_cluster_is_large(monkeypatch):
    monkeypatch.setattr(hibernation, "FEWEST_SERIES", 0)


@pytest.fixture
def twins(database, cluster, tmp_path):
    scenario = replace(demo_scenario(64), faults=[])
    with twin_services(scenario, database, cluster, tmp_path, None) as twins:
        twins.advance(20)
        twins.prometheus.requests.clear()
        yield twins


def asked_for_history(twins):
    queries = [each.query for each in twins.prometheus.requests if "step" in each.query]
    return any(float(each["end"]) - float(each["start"]) > 300 for each in queries)


def test_a_service_that_was_stopped_finds_what_one_that_ran_on_finds(twins):
    roots = twins.simulation.start_fault(Fault("uplink_errors", severity=1.0, job=JOB))

    for _ in range(4):
        twins.restart()
        restarted, running = twins.advance(2)
        assert_alike(restarted, running)

    (incident,) = restarted.report.incidents
    assert incident.root in roots
    assert not asked_for_history(twins)
    assert not (twins.data / HIBERNATION).exists()


def test_what_another_process_has_kept_is_as_good(twins, database, monkeypatch):
    service = twins.sharded
    service.stop()
    given = pickle.dumps((service.config, database.address, twins.data, twins.clock()))
    subprocess.run([sys.executable, "-c", IN_ANOTHER_PROCESS], input=given, check=True)
    monkeypatch.setattr(service, "stop", lambda: None)
    twins.restart()
    with (twins.data.with_name("site") / "inventory.csv").open("a") as inventory:
        inventory.write("n9999\n")
    compared = []
    read = database.read
    monkeypatch.setattr(
        database,
        "read",
        lambda name, **given: compared.append((name, given)) or read(name, **given),
    )

    restarted, running = twins.advance()

    assert_alike(restarted, running)
    assert not asked_for_history(twins)
    assert twins.sharded.flow.window.series_count() == twins.whole.flow.window.series_count()
    ours, theirs = (
        [g["names"] for name, g in compared if name == "read/stored_nodes" and g["cluster"] == own]
        for own in (twins.sharded.cluster, twins.whole.cluster)
    )
    assert ours == theirs != []


@pytest.mark.parametrize("change", ["configuration", "graph", "cut short", "damaged"])
def test_what_no_longer_fits_is_read_again(twins, database, monkeypatch, caplog, change):
    service, kept = twins.sharded, twins.data / HIBERNATION
    service.stop()
    monkeypatch.setattr(service, "stop", lambda: None)
    content = kept.read_bytes()
    if change == "graph":
        drop_cluster(database, service.cluster)
    elif change != "configuration":
        kept.write_bytes(bytes(32) + content[32:] if change == "cut short" else content[:-999])

    with caplog.at_level(logging.INFO):
        twins.restart(**{"job_labels": ("run",)} if change == "configuration" else {})
    restarted, running = twins.advance()

    assert "the window that was kept at the last stop is not used" in caplog.text
    assert asked_for_history(twins)
    assert restarted.report.jobs == running.report.jobs


def test_an_upgrade_that_is_installed_before_the_stop_reads_all_again(twins, monkeypatch):
    monkeypatch.setattr(hibernation, "_installed_code", lambda: ("a newer graphsvc",))

    twins.restart()
    twins.advance()

    assert asked_for_history(twins)


def test_a_window_from_the_future_is_filled_again(twins):
    twins.restart()

    twins.sharded.tick(twins.clock() - 300)

    assert asked_for_history(twins)
    assert twins.sharded.flow.window.times[-1] < twins.clock() - 300


def test_no_secret_is_kept(twins):
    store, files = twins.sharded.config.sources
    twins.restart(sources=[store.model_copy(update={"headers": {"X-Key": "hush-hush"}}), files])
    twins.advance()

    twins.restart()
    twins.advance()
    twins.sharded.stop()
    twins.sharded.stop = lambda: None

    assert b"hush-hush" not in (twins.data / HIBERNATION).read_bytes()


def test_an_incident_lives_through_a_long_stop_and_the_silence_is_no_hang(
    database, cluster, tmp_path, caplog
):
    with live_cluster(database, cluster, tmp_path) as live:
        incident = live.break_cable()

        live.restart(away=10)
        assert live.service.flow.window.series_count()
        states = {job.state for _ in range(3) for job in live.advance().report.jobs}

    assert live.changes == [("opened", incident.id)]
    assert "hung" not in states
    assert "not kept" not in caplog.text


def test_no_backup_carries_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_NEO4J_URI", "bolt://127.0.0.1:1")
    monkeypatch.setenv("GRAPHSVC_NEO4J_PASSWORD", "unused")
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "home"))
    folder = tmp_path / "home" / "live" / "main"
    folder.mkdir(parents=True)
    for name in (HIBERNATION, "inbox.sqlite"):
        (folder / name).write_text("content")

    backup.back_up(path := tmp_path / "backup.tar")
    with tarfile.open(path) as archive:
        assert not any(HIBERNATION in name for name in archive.getnames())
    with tarfile.open(path, "a") as archive:
        archive.add(folder / HIBERNATION, f"live/main/{HIBERNATION}")
    backup.restore(path, replace=True)

    assert [each.name for each in folder.iterdir()] == ["inbox.sqlite"]
