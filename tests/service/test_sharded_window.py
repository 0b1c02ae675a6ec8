"""Shards hold what one window holds, whatever happens to names, sources and workers."""

import json
import pickle
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource
from graphsvc.model.errors import SourceError
from graphsvc.model.records import StepTable
from graphsvc.scoring.step_copies import send_steps, steps_sent_to
from graphsvc.series.steps import Steps
from graphsvc.series.window import Window
from graphsvc.service.config import Retention
from graphsvc.service.shards.source import ShardedCollector
from graphsvc.service.shards.window import sharded_window
from graphsvc.service.stores.archive import Archive
from support.http_server import http_server
from support.twin_services import PicklingWorkers

METRICS = ["DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_DEV_POWER_USAGE", "DCGM_FI_DEV_SM_CLOCK"]
SITE = Site(30, 300)


class Pair:
    """Two windows on one store, in which `hosts` each have two GPUs of job 7."""

    def __init__(self, server, workers, archive, folder):
        self.hosts, self.prefix, self.now = ["n1", "n2"], "", 3015.0
        self.workers, self.server, server.answer = workers, server, self.answer
        source = PrometheusSource(name="store", kind="prometheus", url=server.url)
        self.sharded, self.whole = sharded_window(workers, SITE, folder, archive), Window(30, 300)
        self.collectors = {
            self.sharded: ShardedCollector(source, SITE, self.sharded),
            self.whole: PrometheusCollector(source, SITE),
        }

    def answer(self, request):
        if "query" not in request.query:
            return 200, {"data": METRICS}
        name = request.query["query"].split('"')[1]
        times = np.arange(float(request.query["start"]), float(request.query["end"]) + 1, 30)
        result = [
            {
                "metric": {"__name__": name, "Hostname": host, "gpu": str(gpu), "hpc_job": "7"},
                "values": [[at, str((at / 30 + gpu + len(name)) % 70)] for at in times.tolist()],
            }
            for host in self.hosts
            for gpu in range(2)
        ]
        return 200, json.dumps({"data": {"result": result}}).encode()

    def resolve(self, part):
        return f"gpu/{self.prefix}{part.owner}/{part.local}"

    def advance(self):
        """What the sharded collector said."""
        self.now += 30
        ours, theirs = (each.collect(self.now) for each in self.collectors.values())
        assert (ours.gpus, ours.hosts, ours.jobs) == (theirs.gpus, theirs.hosts, theirs.jobs)
        for window, records in ((self.sharded, ours), (self.whole, theirs)):
            for batch in records.series:
                window.add(batch, self.resolve, self.now)
            window.settle()
        assert self.sharded.signal_names() == ["clock", "power", "temperature"]
        for signal in self.whole.signal_names():
            assert self.sharded.get(signal).parts == self.whole.get(signal).parts
            np.testing.assert_array_equal(
                self.sharded.get(signal).values[:], self.whole.get(signal).values
            )
        return ours

    def wait(self):
        """A cycle in which the source has said nothing."""
        self.now += 30
        self.sharded.advance(self.now)
        self.sharded.settle()


@pytest.fixture
def pair(tmp_path):
    with http_server() as server, closing(Archive(tmp_path, Retention())) as archive:
        pair = Pair(server, PicklingWorkers("a", "b"), archive, tmp_path)
        yield pair
        pair.sharded.shards.close()
        for collector in pair.collectors.values():
            collector.close()
        assert not any(each.kept for each in pair.workers.residents.values())


def test_the_service_is_told_of_parts_and_jobs_but_given_no_sample(pair):
    first, second = pair.advance(), pair.advance()
    assert [job.job for job in second.jobs] == ["7"] and len(second.gpus) == 4
    assert all(np.isnan(batch.values).all() for batch in second.series)
    assert first.series[0].keys is second.series[0].keys
    assert len(pair.sharded.holders()) == 2


def test_history_follows_new_names_and_departed_parts_are_forgotten(pair):
    pair.advance()
    pair.prefix = "rack1-"
    for window in pair.collectors:
        window.forget_names()
    pair.advance()
    assert pair.sharded.get("power").parts[0] == "gpu/rack1-n1/0"
    for number in range(30):
        pair.hosts = ["n1", f"pod{number}"]
        pair.advance()
    shards = [shard for each in pair.workers.residents.values() for shard in each.kept.values()]
    assert len(pair.sharded._told) < 12 and all(len(shard._known) < 60 for shard in shards)


def test_no_signal_is_shown_until_a_lost_one_has_its_history_again(pair):
    pair.advance()
    pair.workers.kill("a")
    for _ in range(6):
        pair.wait()
        assert pair.sharded.signal_names() == []
    pair.advance()


def test_a_source_that_is_down_is_not_waited_for_once_its_samples_are_stale(pair):
    pair.advance()
    pair.workers.kill("a")
    pair.server.answer = lambda _: (503, b"")
    with pytest.raises(SourceError, match="503"):
        pair.collectors[pair.sharded].collect(pair.now)
    blind = [pair.wait() or bool(pair.sharded.lost) for _ in range(5)]
    assert blind == [True, True, True, True, False]
    pair.server.answer = pair.answer
    pair.advance()


def test_the_service_fetches_for_workers_that_are_refused(pair):
    calls, call = SimpleNamespace(open=0), pair.workers.call

    def counted(address, work):
        calls.open += 1
        try:
            return call(address, work)
        finally:
            calls.open -= 1

    pair.workers.call = counted
    pair.server.answer = lambda request: (401, b"") if calls.open else pair.answer(request)
    for _ in range(2):
        (problem,) = pair.advance().problems
        assert "needs a token" in problem.cause and "the service fetches for" in problem.cause


def test_a_shard_is_sent_only_the_new_steps_of_its_large_job(pair):
    pair.advance()
    holder, steps, sizes = pair.sharded.holders()[0], Steps(), []
    pair.workers.before_call = lambda work: sizes.append(len(pickle.dumps(work)))
    for step in range(60):
        rows = {"step": step, "rank": np.arange(500), "time": 10.0 * step, "loss": 1 / (step + 1)}
        late = [{**rows, "step": step - 3, "time": 10.0 * step - 35}] if step == 50 else []
        steps.add("7", [StepTable("7", pd.DataFrame(each)) for each in (rows, *late)])
        steps.forget(10.0 * step - 300)
        send_steps(pair.sharded, holder, steps.rows)
        (shard,) = pair.workers.residents[holder.split()[-1]].kept.values()
        pd.testing.assert_frame_equal(steps_sent_to(shard)["7"], steps["7"])
    assert np.median(sizes[30:]) < steps.rows["7"].values.nbytes / 20
