"""The time and memory of each stage of `graphsvc diagnose`, on simulated folders of several sizes.

python benchmarks/stages.py [--gpus 1024 10240] [--minutes 30] [--series usual]

Each folder is written first, and then diagnosed by a new process.
"""

import argparse
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from measuring import Stopwatch, in_a_new_process, load_average, neo4j_peak_mb, new_home, peak_mb

from graphsvc.fleet.recorder import FleetRecorder
from graphsvc.graph.connection import connect
from graphsvc.graph.writer import TopologyWriter
from graphsvc.service import assess, snapshot
from graphsvc.service.flow import Flow
from graphsvc.sim import Fault, reference_scenario, write_incident

WARM_UP_GPUS = 1024
STAGES = [
    (snapshot, "read_paths", "read the files"),
    (TopologyWriter, "update", "load the graph"),
    (Flow, "ingest", "fill the window"),
    (Flow, "observe", "read the placement"),
    (assess, "score", "score"),
    (assess, "diagnose", "diagnose"),
    (FleetRecorder, "record", "book the ledger"),
    (Flow, "judge", "fold and save"),
]


def write(folder: Path, gpus: int, minutes: int, series: Any) -> list[str]:
    fault = Fault("uplink_errors", onset=minutes * 30.0, job="5000")
    scenario = replace(
        reference_scenario(gpus), faults=[fault], duration=minutes * 60, series=series
    )
    return list(write_incident(scenario, folder).causes[0].roots)


def diagnose(folder: Path, cluster: str) -> tuple[Stopwatch, float, list[str]]:
    stopwatch, idle_mb = Stopwatch(), peak_mb()
    for stage in STAGES:
        stopwatch.watch(*stage)
    with connect() as database:
        report = snapshot.diagnose_paths([folder], database, cluster=cluster).report
    return stopwatch, idle_mb, [incident.root for incident in report.incidents]


def measure(gpus: int, minutes: int, series: str) -> tuple[Stopwatch, float, str]:
    with tempfile.TemporaryDirectory() as folder:
        roots = in_a_new_process(write, folder, gpus, minutes, series)
        stopwatch, idle_mb, named = in_a_new_process(diagnose, folder, uuid.uuid4().hex)
    return stopwatch, idle_mb, f"planted {roots[0]}, named {', '.join(named) or 'nothing'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpus", type=int, nargs="+", default=[1024, 10240])
    parser.add_argument("--minutes", type=int, default=30, help="of data")
    parser.add_argument("--series", choices=("default", "usual", "full"), default="usual")
    options = parser.parse_args()
    totals = []
    with new_home(), connect():
        # Neo4j first compiles its statements, which would flatter the ratio.
        measure(WARM_UP_GPUS, options.minutes, options.series)
        for gpus in options.gpus:
            stopwatch, idle_mb, verdict = measure(gpus, options.minutes, options.series)
            print(f"\n{gpus:,} GPUs, {load_average()}; {verdict}")
            for *_, stage in STAGES:
                seconds, peak = stopwatch.seconds[stage], stopwatch.peaks_mb[stage]
                print(f"{stage:20}{seconds:8.2f} s{peak:8,.0f} MiB")
            seconds, grown = stopwatch.seconds.total(), max(stopwatch.peaks_mb.values()) - idle_mb
            print(f"{'all':20}{seconds:8.2f} s{grown:8,.0f} MiB above the {idle_mb:.0f} at rest")
            print(f"Neo4j's peak so far: {neo4j_peak_mb():,.0f} MiB", flush=True)
            totals.append((gpus, seconds, grown))
    for later in totals[1:]:
        gpus, seconds, memory = (each / first for each, first in zip(later, totals[0], strict=True))
        print(f"{gpus:.1f} times the GPUs: {seconds:.1f} times the time, {memory:.1f} the memory")


if __name__ == "__main__":
    main()
