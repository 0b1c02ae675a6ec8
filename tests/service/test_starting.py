"""A service draws the graph while it fetches the window's history."""

import re
import time
from contextlib import contextmanager

import numpy as np
import pytest

from graphsvc.graph.clusters import begin_live
from graphsvc.ingest.collect.store.survey import roll_calls
from graphsvc.ingest.metrics.table import Table
from graphsvc.model.records import PartRef, Records, SeriesBatch, SeriesKey
from graphsvc.series.window import Window
from graphsvc.service.config import Config
from graphsvc.service.flow import Flow
from graphsvc.service.live import LiveService
from support.components.daemons import eventually
from support.http_server import http_server

NOW = 1_790_000_015.0
SIGNALS = {"DCGM_FI_DEV_SM_CLOCK": "clock", "DCGM_FI_DEV_GPU_TEMP": "temperature"}
(ROLL_CALL,) = roll_calls(SIGNALS, Table(()))
(OTHER,) = SIGNALS.keys() - {ROLL_CALL}
GPUS = ["gpu/n1/0", "gpu/n2/0"]


def store(before_history):
    """n2 fell silent 10 minutes ago."""

    def answer(request):
        if request.path.endswith("/values"):
            return 200, {"data": list(SIGNALS)}
        (name,) = re.findall(r'__name__="(\w+)"', request.query["query"])
        start, end = (int(float(request.query[key])) for key in ("start", "end"))
        if name == OTHER and start < end and (refusal := before_history()):
            return refusal
        result = [
            {"metric": {"__name__": name, "Hostname": host, "gpu": "0"}, "values": values}
            for host, until in (("n1", end), ("n2", min(end, int(NOW) - 600)))
            if (values := [[time, "60"] for time in range(start, until + 1, 30)])
        ]
        return 200, {"status": "success", "data": {"resultType": "matrix", "result": result}}

    return answer


@contextmanager
def watching(answer, database, cluster, folder):
    began = time.monotonic()
    with http_server(answer) as server:
        source = {"name": "store", "kind": "prometheus", "url": server.url}
        service = LiveService(
            Config(cluster=cluster, sources=[source]),
            database,
            clock=lambda: NOW + time.monotonic() - began,
            folder=folder,
        )
        try:
            yield service
        finally:
            service.stop()


def stored_gpus(database, cluster):
    match = "MATCH (g:Gpu {cluster: $cluster})-[m:MEMBER_OF]->() WHERE m.from = 0"
    rows = database.run(f"{match} RETURN g.name AS name ORDER BY name", {"cluster": cluster})
    return [row["name"] for row in rows]


def slots_with_samples(window):
    series = window.get(SIGNALS[OTHER])
    return [int((series.values[series.row_of[gpu]] == 60).sum()) for gpu in GPUS]


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_the_graph_is_loaded_before_the_history_comes_and_the_diagnosis_waits_for_it(
    database, cluster, tmp_path, is_scheduled
):
    diagnoses = []

    def wait_for_the_graph():
        eventually(lambda: stored_gpus(database, cluster) == GPUS, "the graph")
        diagnoses.append(service.latest)

    with watching(store(wait_for_the_graph), database, cluster, tmp_path) as service:
        if is_scheduled:
            service.start()
            eventually(lambda: service.latest, "the first diagnosis")
        else:
            service.tick(NOW)
        with service.lock:
            whole, cut_short = slots_with_samples(service.flow.window)
    assert diagnoses[0] is None
    assert whole >= 55 and whole - cut_short >= 20 and cut_short >= 35


def test_history_that_fails_after_its_outline_is_unknown_until_it_is_fetched_whole(
    database, cluster, tmp_path
):
    refusals = [(503, b"")]
    answer = store(lambda: refusals and refusals.pop())
    with watching(answer, database, cluster, tmp_path) as service:
        spots = service.tick(NOW).report.blind_spots
        assert any("source store is failing" in spot for spot in spots)
        assert service.flow.window.series_count() == 0
        service.tick(NOW + 30)
        assert slots_with_samples(service.flow.window) == [60, 39]


def test_only_history_that_its_source_keeps_is_let_go(database, cluster):
    begin_live(database, cluster)
    flow = Flow(database, cluster, Window(30, 300), stores={"store"})
    times = NOW - 5 - 30 * np.arange(4.0)[::-1]
    batches = {}
    for source, host in (("store", "n1"), ("push", "n2")):
        keys = [SeriesKey(PartRef("gpu", host, "0"))]
        batches[source] = SeriesBatch(SIGNALS[OTHER], keys, times, np.full((1, 4), 60.0))
        flow.feed(source, Records(series=[batches[source]]))
    flow.ingest(NOW)
    assert slots_with_samples(flow.window) == [4, 4]
    assert [batch.values.size for batch in batches.values()] == [1, 4]
