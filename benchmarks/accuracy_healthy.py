"""Counts the incidents that the live flow opens on a healthy simulated cluster of lively jobs.

python benchmarks/accuracy_healthy.py --days 30 --seed 10000
"""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from uuid import uuid4

from graphsvc.faults.catalogue import BLAME
from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.document import document_from_bytes
from graphsvc.ingest.read import parse
from graphsvc.ingest.source import Origin
from graphsvc.model.records import Records
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.sim import Interval, Simulation, lively_scenario, write_incident

DAY_S = 86_400
TICK_S = 900.0


def false_incidents(database: Database, gpus: int, seed: int, tick_s: float) -> Counter[str]:
    """One day of one cluster, with its decoys and monitoring flaws. Returns the kinds opened."""
    scenario = replace(lively_scenario(None, gpus, seed), duration=DAY_S)
    simulation = Simulation(scenario)
    cluster = f"benchmark-healthy-{uuid4().hex[:8]}"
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
            flow.feed("samples", samples_of(simulation, intervals))
            for transition, incident in flow.tick(simulation.now).changes:
                if transition == "opened":
                    opened[incident.kind] += 1
                    print(
                        f"  seed {seed}, {simulation.elapsed:.0f} s: {incident.summary}", flush=True
                    )
        return opened
    finally:
        drop_cluster(database, cluster)


def samples_of(simulation: Simulation, intervals: Sequence[Interval]) -> Records:
    """The series, the step records, and the steps and checkpoints of the jobs' logs."""
    steps = [table for interval in intervals for table in interval.step_tables()]
    records = Records(series=simulation.batches(intervals), steps=steps)
    for file in {file for each in intervals for file in each.logs if file.startswith("slurm-")}:
        text = b"".join(each.logs.get(file, b"") for each in intervals)
        if b"consumed samples" in text:
            origin = Origin(file, job=file.removeprefix("slurm-").removesuffix(".out"))
            logged = parse(document_from_bytes(text, origin)).records
            records.steps += logged.steps
            records.events += logged.events
    return records


def run_days(database: Database, days: int, seed: int, tick_s: float) -> None:
    opened: Counter[str] = Counter()
    began = time.process_time()
    for day in range(days):
        opened += false_incidents(database, 256, seed + day, tick_s)
        hardware = sum(count for kind, count in opened.items() if BLAME[kind] == "hardware")
        print(
            f"{opened.total()} false incidents, {hardware} of them blaming hardware, in {day + 1} "
            f"healthy days, ticking every {tick_s:g} s ({time.process_time() - began:.0f} CPU s)",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="at 256 GPUs")
    parser.add_argument("--seed", type=int, default=10_000, help="of the first day")
    parser.add_argument("--tick", type=float, default=TICK_S, help="seconds between diagnoses")
    options = parser.parse_args()
    with connect() as database:
        run_days(database, options.days, options.seed, options.tick)


if __name__ == "__main__":
    main()
