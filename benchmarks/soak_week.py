"""Runs a simulated cluster for days at full speed, and prints its memory and its stores.

python benchmarks/soak_week.py --days 7

Jobs come and go, and a cable goes bad for half an hour twice a day. Retention is cut to one day.
"""

import argparse
import gc
import json
import sys
import tempfile
import uuid
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from graphsvc.graph.clusters import drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.sim import Conditions, JobSpec, Scenario
from support.live_cluster import JOB, LOSSY_CABLE, live_cluster

DAY_S = 86_400
NODES = "MATCH (n:Part|Attempt|Finding|Event|Incident {cluster: $cluster}) RETURN count(n) AS nodes"


def soak(database, cluster, folder, *, periods, period_s=DAY_S / 2, interval_s=300):
    """One row for each period. A period has one fault, and two periods are retained."""
    jobs = [JobSpec(JOB, 24, interval_s / 20), JobSpec("5000", 8, 20, runs_for=period_s / 3)]
    noise = Conditions(unrelated_alerts=1)
    scenario = Scenario(32, "roce", 1, (), jobs, noise, interval=interval_s)
    days = 2 * period_s / DAY_S
    settings = {
        "interval_s": interval_s,
        "window_s": 20 * interval_s,
        "retention": {"graph_days": days, "incident_days": days, "sample_days": days},
    }
    with live_cluster(database, cluster, folder, scenario=scenario, **settings) as live:
        for period in range(1, periods + 1):
            live.simulation.start_fault(LOSSY_CABLE)
            live.advance(6)
            live.simulation.end_faults()
            live.advance(int(period_s / interval_s) - 6)
            gc.collect()
            stored = live.service.registry.get_sample_value("graphsvc_stored_bytes")
            yield {
                "day": round(period * period_s / DAY_S, 2),
                "memory_mb": round(psutil.Process().memory_info().rss / 2**20),
                "samples_kb": round(stored / 1024),
                "nodes": database.run(NODES, {"cluster": cluster})[0]["nodes"],
                "incidents_opened": sum(change == "opened" for change, _ in live.changes),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--interval", type=int, default=300, help="seconds between diagnoses")
    arguments = parser.parse_args()
    name = f"soak-{uuid.uuid4().hex[:8]}"
    with connect() as database, tempfile.TemporaryDirectory() as scratch:
        try:
            periods, interval_s = 2 * arguments.days, arguments.interval
            for row in soak(database, name, Path(scratch), periods=periods, interval_s=interval_s):
                print(json.dumps(row), flush=True)
        finally:
            drop_cluster(database, name)
