"""How often the quick look at steady jobs holds back what judging them in full would find.

python benchmarks/steady_jobs.py [--severity 0.1] [--faults gpu_clock ...]

Each fault strikes one of four simulated jobs, with logs and without. No job gets a turn, so only
the quick look can send one to be judged.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.ingest.collect.watching import FilesCollector
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import Records
from graphsvc.scoring import steady as turns
from graphsvc.scoring.score import score
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.sim import FAULTS, Fault, JobSpec, Scenario, Simulation
from graphsvc.sim.folder import FolderWriter

CLUSTER, STRUCK = "benchmark-steady", "1"
HISTORY, WATCHED = 50, 12  # intervals


def watch(database: Database, scenario: Scenario, folder: Path) -> tuple[int | None, Counter[str]]:
    """How many cycles late the struck job was judged, if it had to be; and the others' lot."""
    simulation, flow = Simulation(scenario), Flow(database, CLUSTER, Window(30, 1800))
    writer = FolderWriter(simulation, folder)
    files = FilesCollector(FilesSource(name="files", kind="files", paths=[folder]), Site())
    steady, others, late = turns.SteadyJobs(), Counter[str](), 0
    for count in (HISTORY, *[1] * WATCHED):
        intervals = [simulation.step() for _ in range(count)]
        for interval in intervals:
            writer.add(interval)
        writer.write_queue()
        flow.feed("files", files.collect(simulation.now))
        flow.feed("series", Records(series=simulation.batches(intervals)))
        flow.ingest(simulation.now)
        seen, steps = flow.observe(simulation.now), flow.journal.steps
        unmoved = {job.id for job in steady.unmoved(seen, steps)}
        scores = score(seen)
        standing = scores.standings[STRUCK]
        found = (each.part for each in scores.findings if each.role != "symptom")
        shows = standing.health.state != "healthy" or any(
            names.job_of(part) == STRUCK or part in standing.placed.gpus for part in found
        )
        if count == 1:
            if shows and STRUCK not in unmoved:
                return late, others
            late += shows
            healthy = (j for j, s in scores.standings.items() if s.health.state == "healthy")
            others.update("spared" if j in unmoved else "judged" for j in healthy if j != STRUCK)
        kept = {job: each for job, each in scores.standings.items() if job in unmoved}
        findings = [f for f in scores.findings if STRUCK not in unmoved or not shows]
        steady.remember(replace(seen, steady=kept), steps, scores.standings, findings)
    return late or None, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--severity", type=float, default=0.1)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    turns.ALWAYS_JUDGED = 0
    delays, others = Counter[int | None](), Counter[str]()
    with connect() as database:
        for seed, name in enumerate(options.faults, options.seed):
            for logs in (True, False):
                jobs = [JobSpec(str(n), 16, logs=logs, stages=1) for n in range(1, 5)]
                fault = Fault(name, options.severity, onset=30.0 * HISTORY, job=STRUCK)
                scenario = Scenario(64, "roce", seed, [fault], jobs, series="full")
                begin_live(database, CLUSTER)
                try:
                    with TemporaryDirectory() as folder:
                        late, lot = watch(database, scenario, Path(folder))
                except InputError as error:
                    print(f"{name}: {error}")
                    break
                finally:
                    drop_cluster(database, CLUSTER)
                print(
                    f"{name}, {'with' if logs else 'no'} logs: {late} late", dict(lot), flush=True
                )
                delays[late] += 1
                others += lot
    print(f"not shown even in full: {delays.pop(None, 0)}; cycles late: {dict(delays)}")
    print(f"healthy jobs spared: {others['spared'] / others.total():.0%}")


if __name__ == "__main__":
    main()
