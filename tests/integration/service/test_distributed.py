"""Real Dask workers, each a process on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from graphsvc.cli.main import main
from graphsvc.model.errors import ConfigError
from graphsvc.scoring.score import score
from graphsvc.service import assess
from graphsvc.service.runtime import dask_workers
from graphsvc.service.runtime.dask_workers import Workers
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import Fault
from support.components.daemons import eventually, free_ports
from support.components.dask_cluster import running_dask
from support.twin_services import assert_alike, holders, twin_services
from support.two_buildings import SPANNING, two_buildings, write_two_buildings

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def dask():
    with running_dask(workers=2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def aggregation_fault(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aggregation") / "case"
    (cause,) = write_two_buildings(folder, Fault("aggregation_errors", 0.5, job=SPANNING)).causes
    return folder, cause.roots


def verdict(folder, cluster, capsys, *more):
    assert main(["diagnose", str(folder), "--json", "--cluster", cluster, *more]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_fault_in_the_aggregation_layer_is_one_incident(
    dask, aggregation_fault, cli_env, cluster, capsys
):
    folder, roots = aggregation_fault
    before = dask.tasks_run()
    shared = verdict(folder, cluster, capsys, "--dask-scheduler", dask.address)
    (incident,) = shared["incidents"]
    assert incident["root"] in roots and "agg" in incident["root"]
    assert shared == verdict(folder, cluster, capsys)
    assert all(count > before[worker] for worker, count in dask.tasks_run().items())


def test_a_worker_that_is_killed_in_a_task_loses_no_verdict(
    dask, aggregation_fault, database, cluster, tmp_path
):
    killed = tmp_path / "killed"
    # The first task kills the worker that runs it, once.
    once = f"[ -e {killed} ] || {{ touch {killed}; kill -KILL $PPID; }}"

    def with_a_killing(tasks):
        results = workers([partial(subprocess.call, ["sh", "-c", once]), *tasks])
        assert next(results) == 0
        return results

    diagnose = partial(diagnose_paths, [aggregation_fault[0]], database, cluster=cluster)
    with closing(Workers(dask.address)) as workers:
        report = diagnose(spread=with_a_killing).report
        assert workers.trouble is None
    assert len(dask.tasks_run()) == 1
    assert report.incidents and report.to_json() == diagnose().report.to_json()
    dask.start_workers(1)
    dask.wait_for_workers(2)


def test_shards_agree_with_one_process_and_outlive_their_workers(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(dask_workers, "REST_S", 0)
    faults = (Fault("gpu_thermal", 0.4, onset=450, job=SPANNING), Fault("pcie", onset=300, job="2"))

    def advance(intervals=1):
        """The blind spots that only the service with shards has."""
        sharded, whole = twins.advance(intervals)
        assert_alike(sharded, whole)
        incidents.update(each.id for each in sharded.report.incidents)
        return " ".join(set(sharded.report.blind_spots) - set(whole.report.blind_spots))

    def workers():
        with dask.client() as client:
            return client.run(os.getpid, on_error="ignore")

    with (
        running_dask(workers=2) as dask,
        twin_services(two_buildings(*faults), database, cluster, tmp_path, dask.address) as twins,
    ):
        incidents = set()
        assert advance(26) == advance() == ""
        before, (victim, survivor) = set(incidents), workers().items()
        assert before and holders(twins.sharded) == {victim[0], survivor[0]}

        def kill_before_scoring(*arguments):
            monkeypatch.setattr(assess, "score", score)
            os.kill(victim[1], signal.SIGKILL)
            return score(*arguments)

        monkeypatch.setattr(assess, "score", kill_before_scoring)
        blind, _ = twins.advance()
        assert blind.report.blind_spots[0].startswith("a shard is being rebuilt")
        assert {each.id for each in blind.report.incidents} == before
        assert not any(part.startswith("gpu/") for part in blind.assessment.scores.seen_parts)
        assert advance() == ""
        assert holders(twins.sharded) == {survivor[0]}

        os.kill(survivor[1], signal.SIGKILL)
        eventually(lambda: not workers(), "the scheduler to notice")
        assert "has no workers, so its work is done in this process" in advance()
        with pytest.raises(ConfigError, match="has no workers"):
            Workers(dask.address)

        dask.start_workers(1)
        dask.wait_for_workers(1)
        assert advance() == ""
        assert holders(twins.sharded) == workers().keys()

        with dask.client() as client:
            scheduler = client.run_on_scheduler(os.getpid)
        monkeypatch.setattr(dask_workers, "REST_S", 3600)
        os.kill(scheduler, signal.SIGKILL)
        assert "so its work is done in this process" in advance()
        assert incidents == before


def test_a_worker_of_another_version_is_refused(dask, monkeypatch):
    monkeypatch.setattr(dask_workers, "__version__", "0.0.0")
    with pytest.raises(ConfigError, match=r"a worker has graphsvc .*, not 0\.0\.0"):
        Workers(dask.address)


def test_a_scheduler_that_cannot_be_reached_is_one_line(aggregation_fault, cli_env):
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    words = ["diagnose", aggregation_fault[0], "--dask-scheduler", address]
    ended = subprocess.run(
        [sys.executable, "-m", "graphsvc", *words], capture_output=True, text=True
    )
    (line,) = ended.stderr.splitlines()
    assert line.startswith(f"graphsvc: the Dask scheduler at {address} cannot be reached")
    assert ended.returncode == 2
