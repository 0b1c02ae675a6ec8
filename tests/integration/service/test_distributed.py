"""Real Dask workers, each a process on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial

import pytest

from graphsvc.cli.main import main
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.service.runtime import dask_workers
from graphsvc.service.runtime.dask_workers import Workers
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import Fault, Simulation
from graphsvc.sim.folder import FolderWriter
from support.components.daemons import free_ports
from support.components.dask_cluster import running_dask
from support.http_server import http_server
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


def test_the_service_agrees_with_one_process_and_outlives_the_cluster(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(dask_workers, "REST_S", 0)
    simulation = Simulation(two_buildings(Fault("gpu_thermal", 0.4, onset=600, job=SPANNING)))
    writer, answers = FolderWriter(simulation, tmp_path / "site"), {}

    def prometheus(request):
        if request.path.endswith("/values"):
            return 200, {"data": list(answers)}
        return 200, answers[request.query["query"].split('"')[1]]

    def advance(intervals):
        """The blind spots that only the service with workers has."""
        past = [simulation.step() for _ in range(intervals)]
        answers.update((name, b"".join(pieces)) for name, pieces in simulation.range_json(past))
        writer.write_queue()
        shared, whole = (service.tick(simulation.now).report for service in services)
        assert whole.incidents and shared.jobs == whole.jobs
        for ours, theirs in zip(shared.incidents, whole.incidents, strict=True):
            assert (ours.root, ours.confidence) == (theirs.root, theirs.confidence)
            assert ours.evidence == theirs.evidence
        return " ".join(set(shared.blind_spots) - set(whole.blind_spots))

    with running_dask(workers=1) as dask, http_server(prometheus) as server, ExitStack() as cleanup:
        sources = [
            {"name": "prometheus", "kind": "prometheus", "url": server.url},
            {"name": "site", "kind": "files", "paths": [tmp_path / "site"]},
        ]
        services = []
        for name, scheduler in (("shared", dask.address), ("whole", None)):
            config = Config(cluster=f"{cluster}-{name}", sources=sources, dask_scheduler=scheduler)
            services.append(LiveService(config, database, folder=tmp_path / name))
            cleanup.callback(services[-1].stop)
        assert advance(30) == ""
        assert sum(dask.tasks_run().values()) > len(answers)

        with dask.client() as client:
            (worker,) = client.run(os.getpid).values()
            scheduler = client.run_on_scheduler(os.getpid)
        os.kill(worker, signal.SIGKILL)
        assert "has no workers, so its work is done in this process" in advance(1)
        with pytest.raises(ConfigError, match="has no workers"):
            Workers(dask.address)

        dask.start_workers(1)
        dask.wait_for_workers(1)
        assert advance(1) == ""

        monkeypatch.setattr(dask_workers, "REST_S", 3600)
        os.kill(scheduler, signal.SIGKILL)
        assert "so its work is done in this process" in advance(1)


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
