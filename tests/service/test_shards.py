"""A service with shards gives what one process gives. Real workers are in integration/."""

import traceback

import pytest

from graphsvc.scoring import partitioning
from graphsvc.scoring.stats import shifts
from graphsvc.series.remote_rows import RemoteRows
from graphsvc.service import live
from graphsvc.service.shards.dealing import HERE
from graphsvc.service.shards.shard import address_of
from graphsvc.service.views import Views
from graphsvc.sim import Fault
from support.twin_services import PicklingWorkers, assert_alike, holders, twin_services
from support.two_buildings import SPANNING, two_buildings

FAULTS = [
    Fault("gpu_thermal", 0.4, onset=450, job=SPANNING),
    Fault("uplink_errors", 0.5, onset=450, job=SPANNING),
    Fault("pcie", onset=300, job="2"),
]
SITE = {"pcie": {"limits": {"pcie_replays": 1}}}  # a shard must go by the site's limits
FROM_A_FILE = ["DCGM_FI_DEV_GPU_TEMP"]


@pytest.fixture
def workers(monkeypatch):
    workers = PicklingWorkers("a", "b", "c")
    monkeypatch.setattr(live, "Workers", lambda _: workers)
    # One of the two jobs is then large, and is judged by a sample of its GPUs.
    monkeypatch.setattr(partitioning, "LARGE_JOB_GPUS", 64)
    monkeypatch.setattr(shifts, "PEER_SAMPLE", 64)
    return workers


@pytest.fixture
def twins(workers, database, cluster, tmp_path):
    scenario = two_buildings(*FAULTS)
    with twin_services(scenario, database, cluster, tmp_path, "a:1", FROM_A_FILE, SITE) as twins:
        yield twins


def scored_gpus(service):
    query = "MATCH (g:Gpu {cluster: $c}) RETURN count(g.anomaly_score) AS n"
    return service.database.run(query, {"c": service.cluster})[0]["n"]


def test_verdicts_are_those_of_one_process_through_the_loss_of_every_worker(
    twins, workers, monkeypatch
):
    whole_array = RemoteRows.__array__

    def only_on_shards(rows, *more, **options):
        callers = {frame.name for frame in traceback.extract_stack()}
        assert "_run_here" in callers, "the service fetched a whole signal"
        return whole_array(rows, *more, **options)

    monkeypatch.setattr(RemoteRows, "__array__", only_on_shards)
    service = twins.sharded
    assert_alike(*twins.advance(25))
    assert_alike(*twins.advance())
    sharded, whole = twins.advance()
    assert_alike(sharded, whole)
    assert sharded.report.blind_spots == whole.report.blind_spots
    assert holders(service) == {"a", "b", "c"}
    assert {"gpu_thermal", "link_errors"} <= {each.kind for each in sharded.report.incidents}

    hot = next(each for each in sharded.report.incidents if each.kind == "gpu_thermal")
    ours, theirs = (Views(each.database, each.cluster, each) for each in (service, twins.whole))
    assert ours.series(hot.root) == theirs.series(hot.root) != []
    assert ours.rank_map(SPANNING, "clock") == theirs.rank_map(SPANNING, "clock")

    # The holder of the samples from the file dies in the middle of scoring.
    victim = address_of(service.flow.window.holder_of("temperature"))
    workers.before_call = lambda work: "_score_jobs" in repr(work) and workers.kill(victim)
    before = [(each.id, each.root) for each in sharded.report.incidents]
    blind, _ = twins.advance()
    workers.before_call = lambda work: None
    assert blind.report.blind_spots[0].startswith("a shard is being rebuilt")
    assert [(each.id, each.root) for each in blind.report.incidents] == before
    assert not blind.changes and scored_gpus(service) == 0

    assert_alike(*twins.advance())
    assert holders(service) == {"a", "b", "c"} - {victim}
    assert scored_gpus(service) == 128

    workers.residents.clear()
    assert_alike(*twins.advance())
    assert holders(service) == {HERE}

    workers.start("d")
    workers.start("e")
    sharded, whole = twins.advance()
    assert_alike(sharded, whole)
    assert holders(service) == {"d", "e"}
    assert [(each.id, each.root) for each in sharded.report.incidents] == before


def test_history_that_the_service_fetches_for_refused_workers_reaches_them_whole(twins, workers):
    calls, call = [], workers.call

    def counted(address, work):
        calls.append(address)
        try:
            return call(address, work)
        finally:
            calls.pop()

    workers.call = counted
    twins.prometheus.answer = lambda request: (401, b"") if calls else twins.answer(request)
    sharded, whole = twins.advance(25)
    assert any("the service fetches for" in spot for spot in sharded.report.blind_spots)
    assert_alike(sharded, whole)
