"""The live service on the reference cluster: its cycle, its diagnosis, a storm and its readers.

python benchmarks/scale.py [--gpus 37656] [--fault uplink_errors]

Another process simulates the site, and answers as Prometheus does on loopback. Each cycle's bytes
are ready before its clock starts.
"""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from measuring import Stopwatch, load_average, neo4j_peak_mb, new_home, peak_mb
from scale_site import Read, Site

from graphsvc.cli.serving import hosting
from graphsvc.fitness.recorder import FitnessRecorder
from graphsvc.fleet.recorder import FleetRecorder
from graphsvc.graph.connection import connect
from graphsvc.graph.writer import TopologyWriter
from graphsvc.ingest.collect.http import Http
from graphsvc.ingest.collect.settings import FilesSource, PrometheusSource
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.scoring.observations import Observations
from graphsvc.service import assess, flow
from graphsvc.service.config import Config
from graphsvc.service.flow import Flow
from graphsvc.service.live import LiveService
from graphsvc.sim import FAULTS
from graphsvc.sim.presets import REFERENCE_GPUS

INTERVAL_S, SLOTS = 30, 60
CLIENTS, STORM_ALERTS = 20, 50_000
BARO_SERIES = 5000
STAGES = [
    (Http, "get", "fetch"),
    (RangeParser, "parse", "parse"),
    (LiveService, "push", "pushes"),
    (TopologyWriter, "update", "graph"),
    (Flow, "ingest", "window"),
    (flow, "score", "score"),
    (assess, "diagnose", "diagnose"),
    (assess, "with_alerts", "fold"),
    (FleetRecorder, "record", "ledger"),
    (FitnessRecorder, "record", "fitness"),
    (Flow, "judge", "save"),
    (LiveService, "tick", "other"),
]


class Sites(BaseManager):
    pass


Sites.register("Site", Site)


class Bench:
    def __init__(self, live: LiveService, site: Any) -> None:
        self.live, self.site, self.now = live, site, 0.0
        self._pushes: list[tuple[Any, bytes]] = []
        self._stopwatch = Stopwatch()
        live.clock = lambda: self.now
        for stage in STAGES:
            self._stopwatch.watch(*stage)

    def prepare(self, intervals: int = 1, alerts: int = 0) -> None:
        scraped, self._pushes = self.site.advance(intervals)
        self._pushes += self.site.storm(alerts)
        self.now = scraped + INTERVAL_S / 2

    def cycle(self, title: str) -> Counter[str]:
        self._stopwatch.seconds.clear()
        cpu = time.process_time()
        while self._pushes:
            self.live.push(*self._pushes.pop(0))
        report = self.live.tick(self.now).report
        if failing := [status for status in self.live.sources() if not status.healthy]:
            raise RuntimeError(failing)
        took = self._stopwatch.seconds.copy()
        print(
            f"{title:10}{took.total():7.2f}{time.process_time() - cpu:7.2f}",
            *(f"{took[stage]:8.2f}" for *_, stage in STAGES),
            f"{peak_mb():7,.0f}",
            *(f"{each.kind} {each.root}" for each in report.incidents),
            flush=True,
        )
        return took

    def cycles(self, title: str, count: int) -> list[Counter[str]]:
        took = []
        for _ in range(count):
            self.prepare()
            took.append(self.cycle(title))
        return took

    def while_read(self, url: str, pause_s: float) -> tuple[list[Read], list[Read]]:
        """The reads of a whole interval, and those of them that began during its cycle."""
        self.prepare()
        self.site.start_reading(url, CLIENTS, pause_s)
        began = time.time()
        self.cycle("read")
        ended = time.time()
        time.sleep(max(0.0, began + INTERVAL_S - ended))
        reads = self.site.stop_reading()
        return reads, [read for read in reads if read.began < ended]


def series_in(seen: Observations) -> list[np.ndarray]:
    return [series.values for name in seen.window.signal_names() if (series := seen.series(name))]


def baro_rate(seen: Observations) -> float:
    """Series a second, on an even sample of the same window."""
    from baro.root_cause_analysis import robust_scorer

    matrices = series_in(seen)
    every = max(1, sum(map(len, matrices)) // BARO_SERIES)
    values = np.nan_to_num(np.vstack([each[::every] for each in matrices]).astype(np.float64))
    table = pd.DataFrame(values.T, columns=[str(number) for number in range(len(values))])
    table["time"] = seen.times
    began = time.perf_counter()
    robust_scorer(table, inject_time=seen.times[-10])
    return len(values) / (time.perf_counter() - began)


def print_reads(title: str, reads: Sequence[Read]) -> None:
    if reads:
        half, most = np.quantile([read.seconds for read in reads], [0.5, 0.95])
        print(f"  {title}: {len(reads)} reads, median {half:.3f} s, 95th percentile {most:.3f} s")


def measure(bench: Bench, url: str, options: argparse.Namespace) -> None:
    print(f"{'seconds':10}{'whole':>7}{'CPU':>7}", *(f"{s:>8}" for *_, s in STAGES), "peak MiB")
    bench.prepare(SLOTS + 1)
    bench.cycle("start")
    healthy = bench.cycles("healthy", 4)
    roots = bench.site.start_fault(options.fault)
    faulty = bench.cycles("fault", 8)[-4:]
    rounds = [bench.while_read(url, options.pause) for _ in range(options.read_intervals)]
    bench.prepare(alerts=STORM_ALERTS)
    storm = bench.cycle("storm")
    bench.cycles("after", 1)

    tick = bench.live.latest
    assert tick
    incidents, seen = tick.report.incidents, tick.assessment.seen
    series = bench.live.flow.window.series_count()
    print(f"\n{options.gpus:,} GPUs, {series:,} series, {load_average()}")
    print(f"planted {roots[0]}; named {', '.join(each.root for each in incidents) or 'nothing'}")
    for title, cycles in (("healthy", healthy), ("with the fault", faulty)):
        mean = sum(each.total() - each["fetch"] for each in cycles) / len(cycles)
        rate = f"{series / mean * 3600 / 1e9:.2f} billion samples an hour"
        print(f"cycle without the fetch, {title}: {mean:.2f} s, or {rate}")
    print(f"diagnosis: {median(each['diagnose'] for each in faulty):.2f} s")
    folded = sum(len(each.alerts) for each in incidents)
    print(f"{STORM_ALERTS:,} more alerts: {folded:,} in all are folded in {storm['fold']:.2f} s")
    print(f"peak memory: service {peak_mb():,.0f} MiB, Neo4j {neo4j_peak_mb():,.0f} MiB")
    if find_spec("baro"):
        ours = sum(map(len, series_in(seen))) / median(each["score"] for each in faulty)
        theirs = baro_rate(seen)
        print(f"series a second: {ours:,.0f}; BARO {theirs:,.0f}; {ours / theirs:,.0f} times")
    reads = [read for whole, _ in rounds for read in whole]
    print(f"{CLIENTS} clients, each pausing {options.pause:g} s on average")
    print_reads("all", reads)
    print_reads("during a cycle", [read for _, during in rounds for read in during])
    for name in sorted({read.name for read in reads}):
        print_reads(name, [read for read in reads if read.name == name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpus", type=int, default=REFERENCE_GPUS)
    parser.add_argument("--fault", choices=FAULTS, default="uplink_errors", metavar="NAME")
    parser.add_argument("--pause", type=float, default=1.0, help="seconds between a client's reads")
    parser.add_argument("--read-intervals", type=int, default=2)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(new_home())
        sites: Any = cleanup.enter_context(Sites(ctx=get_context("spawn")))
        site = sites.Site(options.gpus, folder / "site")
        database = cleanup.enter_context(connect())
        sources = [
            FilesSource(name="files", kind="files", paths=[folder / "site"]),
            PrometheusSource(name="prometheus", kind="prometheus", url=site.prometheus_url()),
        ]
        live = LiveService(Config(sources=sources), database)
        cleanup.callback(live.stop)
        bench = Bench(live, site)
        listener = cleanup.enter_context(hosting.bound("127.0.0.1", 0))
        cleanup.enter_context(hosting.serving(live, listener))
        measure(bench, hosting.url_of(listener), options)


if __name__ == "__main__":
    main()
