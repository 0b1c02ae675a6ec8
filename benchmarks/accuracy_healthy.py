"""Counts the incidents that the live flow opens on a healthy simulated cluster."""

from collections import Counter
from dataclasses import replace
from tempfile import TemporaryDirectory

from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.model.records import Records
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.sim import Simulation, random_scenario, write_incident

DAY_S = 86_400


def false_incidents(database: Database, gpus: int, seed: int, tick_s: float) -> Counter[str]:
    """One day of one cluster, with its decoys and monitoring flaws. Returns the kinds opened."""
    scenario = replace(random_scenario(None, gpus, seed), duration=DAY_S)
    simulation = Simulation(scenario)
    cluster = f"benchmark-healthy-{seed}"
    begin_live(database, cluster)
    try:
        flow = Flow(database, cluster, Window(scenario.interval, 1800))
        with TemporaryDirectory() as folder:
            write_incident(scenario, folder, until=scenario.interval)
            site = read_paths([folder]).records
        flow.feed("site", replace(site, jobs=[], ranks=[], channels=[], steps=[], series=[]))
        opened: Counter[str] = Counter()
        queue = b""
        while simulation.elapsed < DAY_S:
            intervals = [simulation.step() for _ in range(round(tick_s / scenario.interval))]
            if queue != (queue := simulation.squeue()):
                flow.feed("queue", parse(document_from_bytes(queue, Origin("squeue.json"))).records)
            steps = [table for interval in intervals for table in interval.step_tables()]
            flow.feed("samples", Records(series=simulation.batches(intervals), steps=steps))
            for transition, incident in flow.tick(simulation.now).changes:
                if transition == "opened":
                    opened[incident.kind] += 1
                    print(f"  seed {seed}, {simulation.elapsed:.0f} s: {incident.summary}")
        return opened
    finally:
        drop_cluster(database, cluster)
