"""A short run of the week in benchmarks/, and a backup of a local Neo4j."""

import runpy
import time

import pytest

from graphsvc.cli.main import main
from graphsvc.fitness.marks import Mark, Order
from graphsvc.fitness.store import FitnessStore
from graphsvc.graph.connection import connect
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from support import ROOT
from support.pushes import agent_report, stored_xids

pytestmark = pytest.mark.integration


def test_the_stores_stop_growing_once_retention_sets_in(database, cluster, tmp_path):
    soak = runpy.run_path(str(ROOT / "benchmarks" / "soak_week.py"))["soak"]
    rows = list(soak(database, cluster, tmp_path, periods=6, period_s=7200))
    assert rows[-1]["samples_kb"] < 1.25 * rows[2]["samples_kb"]
    assert rows[-1]["nodes"] < 1.1 * rows[2]["nodes"]


def test_a_backup_restores_the_local_graph_in_another_home(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "old"))
    with connect() as database:
        live = LiveService(Config(), database)
        live.push("agent", agent_report("n1", time.time(), ["in the graph"]))
        live.tick(time.time())
        live.stop()
        mark = Mark("gpu/n1/0", "xid_79", "gpu_failure", "faulty", "Xid 79", 1.0, 2.0)
        window = Order("maintenance", "host/n1", 1.0, 2.0, "on-call")
        FitnessStore(database, "kept").save_marks([mark])
        FitnessStore(database, "kept").save_orders([window])
    assert main(["backup", str(tmp_path / "backup.tar")]) == 0
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "new"))
    assert main(["restore", str(tmp_path / "backup.tar")]) == 0
    with connect() as database:
        assert stored_xids(database, "main") == ["in the graph"]
        store = FitnessStore(database, "kept")
        assert (store.marks(0), store.orders(0)) == ([mark], [window])
    assert list(tmp_path.glob("new/live/main/series/samples/*.parquet"))
