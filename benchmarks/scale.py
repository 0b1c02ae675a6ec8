"""The live service on the reference cluster: its start, cycle, memory, readers and restart.

python benchmarks/scale.py [--gpus 37656] [--jobs 4000] [--skip readers storm restart crash bare]

Another process plays the site, and answers as Prometheus does on loopback. The first run of each
size simulates it and fills a cache, so take figures from a later one. To measure another commit,
put its checkout on PYTHONPATH.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from pathlib import Path
from pkgutil import resolve_name
from statistics import mean, median
from typing import Any

import loading
import numpy as np
import pandas as pd
import psutil
from measuring import (
    Stopwatch,
    in_a_new_process,
    load_average,
    neo4j_cpu_s,
    neo4j_peak_mb,
    new_home,
    peak_mb,
)
from platformdirs import user_cache_path
from scale_recording import HEALTHY, HISTORY, Recording
from scale_site import Read, Site

from graphsvc.graph.clusters import begin_snapshot
from graphsvc.graph.connection import connect
from graphsvc.ingest.collect.settings import FilesSource, PrometheusSource
from graphsvc.scoring.observations import Observations
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.sim import FAULTS
from graphsvc.sim.presets import REFERENCE_GPUS

INTERVAL_S = 30
CLIENTS, STORM_ALERTS = 20, 50_000
BARO_SERIES = 5000
PARTS = ("readers", "storm", "restart", "crash", "bare")
# A commit that lacks one of these counts its time under the stage around it.
STAGES = {
    "fetch": ["ingest.collect.http:Http.get"],
    "parse": ["ingest.metrics.query:RangeParser.parse"],
    "files": ["ingest.collect.watching:FilesCollector.collect"],
    "pushes": ["service.live:LiveService.push"],
    "graph": ["graph.writer:TopologyWriter.update"],
    "window": ["service.flow:Flow.ingest"],
    "score": ["service.flow:assess"],
    "diagnose": ["service.assess:diagnose"],
    "fold": ["service.assess:with_alerts", "service.assess:fold_alerts"],
    "ledger": ["fleet.recorder:FleetRecorder.record"],
    "fitness": ["fitness.recorder:FitnessRecorder.record"],
    "save": ["service.flow:Flow.judge"],
    "other": ["service.live:LiveService.tick"],
}


class Sites(BaseManager):
    pass


Sites.register("Site", Site)


class Bench:
    def __init__(self, live: LiveService, site: Any, in_cpu_time: bool) -> None:
        self.live, self.site, self.now = live, site, 0.0
        self._pushes: list[tuple[Any, bytes]] = []
        self._stopwatch = Stopwatch(time.process_time if in_cpu_time else time.perf_counter)
        live.clock = lambda: self.now
        for stage, places in STAGES.items():
            for place in places:
                cut = max(place.rfind("."), place.rfind(":"))
                with suppress(ImportError, AttributeError):
                    owner = resolve_name(f"graphsvc.{place[:cut]}")
                    self._stopwatch.watch(owner, place[cut + 1 :], stage)

    def prepare(self, intervals: int = 1, alerts: int = 0) -> None:
        scraped, self._pushes = self.site.advance(intervals)
        self._pushes += self.site.storm(alerts)
        self.now = scraped + INTERVAL_S / 2

    def cycle(self, title: str) -> Counter[str]:
        self._stopwatch.seconds.clear()
        cpu = time.process_time()
        self._pushes.reverse()
        while self._pushes:
            self.live.push(*self._pushes.pop())
        report = self.live.tick(self.now).report
        if failing := [status for status in self.live.sources() if not status.healthy]:
            raise RuntimeError(failing)
        took = self._stopwatch.seconds.copy()
        print(
            f"{title:10}{took.total():7.2f}{time.process_time() - cpu:7.2f}",
            *(f"{took[stage]:8.2f}" for stage in STAGES),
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

    def while_read(self, url: str, pause_s: float) -> tuple[Counter[str], list[Read]]:
        """A cycle that begins once the clients are busy, and the reads that began during it."""
        self.prepare()
        self.site.start_reading(url, CLIENTS, pause_s)
        time.sleep(3 * pause_s)
        began = time.time()
        took = self.cycle("read")
        return took, [read for read in self.site.stop_reading() if read.began > began]


@contextmanager
def service(site: Any, folder: Path, in_cpu_time: bool) -> Iterator[Bench]:
    sources = [
        FilesSource(name="files", kind="files", paths=[folder]),
        PrometheusSource(name="prometheus", kind="prometheus", url=site.prometheus_url()),
    ]
    with connect() as database, ExitStack() as cleanup:
        live = LiveService(Config(sources=sources), database)
        cleanup.callback(live.stop)
        yield Bench(live, site, in_cpu_time)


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


def unfetched(cycles: Sequence[Counter[str]]) -> float:
    return mean(each.total() - each["fetch"] for each in cycles)


def measure_cycles(bench: Bench, options: argparse.Namespace) -> tuple[float, float]:
    """Returns the seconds of the first cycle, and of a usual one."""
    print(f"{'seconds':10}{'whole':>7}{'CPU':>7}", *(f"{s:>8}" for s in STAGES), "peak MiB")
    bench.prepare(HISTORY)
    before = neo4j_cpu_s()
    first = bench.cycle("start")
    neo4j_s = neo4j_cpu_s() - before
    healthy, faulty = bench.cycles("healthy", HEALTHY), bench.cycles("fault", 7)[-4:]
    tick, series = bench.live.latest, bench.live.flow.window.series_count()
    assert tick
    named = ", ".join(each.root for each in tick.report.incidents) or "nothing"
    print(f"{options.gpus:,} GPUs, {len(tick.report.jobs):,} jobs, {series:,} series")
    print(f"{load_average()}; planted {bench.site.planted()}; named {named}")
    for title, cycles in (("healthy", healthy), ("with the fault", faulty)):
        rate = f"{series / unfetched(cycles) * 3600 / 1e9:.2f} billion samples an hour"
        print(f"* cycle without the fetch, {title}: {unfetched(cycles):.2f} s, or {rate}")
    print("  by stage:", ", ".join(f"{s} {mean(each[s] for each in faulty):.2f}" for s in STAGES))
    print(f"* peak memory: service {peak_mb():,.0f} MiB, Neo4j {neo4j_peak_mb():,.0f} MiB")
    print(f"* empty database to first diagnosis: {first.total():.1f} s")
    print(f"  Neo4j's CPU time in it: {neo4j_s:.0f} s")
    if find_spec("baro"):
        seen = tick.assessment.seen
        ours = sum(map(len, series_in(seen))) / median(each["score"] for each in faulty)
        theirs = baro_rate(seen)
        print(f"* series a second: {ours:,.0f}; BARO {theirs:,.0f}; {ours / theirs:,.0f} times")
    return first.total(), unfetched(faulty)


def measure_readers(bench: Bench, pause_s: float, cycle_s: float) -> None:
    moved = find_spec("graphsvc.cli.serving")
    hosting = resolve_name("graphsvc.cli.serving.hosting" if moved else "graphsvc.cli.hosting")
    with hosting.bound("127.0.0.1", 0) as listener, hosting.serving(bench.live, listener):
        rounds = [bench.while_read(hosting.url_of(listener), pause_s) for _ in range(3)]
    took, reads = unfetched([took for took, _ in rounds]), [r for _, each in rounds for r in each]
    print(f"* cycle under {CLIENTS} readers: {took:.2f} s, or {took / cycle_s:.2f} times")
    print_reads("all during a cycle", reads)
    for name in sorted({read.name for read in reads}):
        print_reads(name, [read for read in reads if read.name == name])


def measure_storm(bench: Bench) -> None:
    bench.prepare(alerts=STORM_ALERTS)
    took = bench.cycle("storm")["fold"]
    assert bench.live.latest
    folded = sum(len(each.alerts) for each in bench.live.latest.report.incidents)
    print(f"* {STORM_ALERTS:,} more alerts: {folded:,} in all are folded in {took:.2f} s")
    print(f"* peak memory with them: service {peak_mb():,.0f} MiB")


def restart(site: Any, folder: Path, in_cpu_time: bool, now: float) -> float:
    """Returns the time of its first diagnosis."""
    imported = time.time()
    with service(site, folder, in_cpu_time) as bench:
        started = psutil.Process().create_time()
        print(
            f"  Python's start: {imported - started:.1f} s; opening: {time.time() - imported:.1f} s"
        )
        bench.now = now
        bench.cycle("restart")
        return time.time()


def bare_load_s(cluster: str) -> float:
    with connect() as database:
        graph = loading.read_back(database, cluster)
        begin_snapshot(database, "bare")
        return loading.seconds(partial(loading.bare, database, graph, False, "bare"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpus", type=int, default=REFERENCE_GPUS)
    parser.add_argument("--jobs", type=int, default=0, help="of one size, in place of the nine")
    parser.add_argument("--fault", choices=FAULTS, metavar="NAME")
    parser.add_argument("--pause", type=float, default=1.0, help="seconds between a client's reads")
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=[])
    parser.add_argument("--cpu", action="store_true", help="time the stages in CPU time")
    parser.add_argument("--cache", type=Path, default=user_cache_path("graphsvc") / "scale")
    options = parser.parse_args()
    # A small job stays inside its rack, where no uplink can harm it.
    fault = options.fault or ("gpu_thermal" if options.jobs else "uplink_errors")
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(new_home()) / "site"
        sites: Any = cleanup.enter_context(Sites(ctx=get_context("spawn")))
        site = sites.Site(Recording(options.cache, options.gpus, options.jobs, fault), folder)
        cleanup.enter_context(connect())
        with service(site, folder, options.cpu) as bench:
            first_s, cycle_s = measure_cycles(bench, options)
            if "readers" in options.skip:
                bench.prepare(3)
            else:
                measure_readers(bench, options.pause, cycle_s)
            if "storm" in options.skip:
                bench.prepare()
            else:
                measure_storm(bench)
            began = time.time()
        print(f"* the stop: {time.time() - began:.1f} s; peak memory {peak_mb():,.0f} MiB")
        for part in (each for each in ("restart", "crash") if each not in options.skip):
            if part == "restart":
                bench.prepare()
            for kept in folder.parent.glob("live/*/hibernation"):
                print(f"  the stop has kept {kept.stat().st_size >> 20:,} MiB")
                if part == "crash":
                    kept.unlink()
            began = time.time()
            took = in_a_new_process(restart, site, folder, options.cpu, bench.now) - began
            print(f"* {part} to first diagnosis: {took:.1f} s, or {took / cycle_s:.1f} cycles")
        if "bare" not in options.skip:
            took = in_a_new_process(bare_load_s, bench.live.cluster)
            print(f"* bare driver's load: {took:.1f} s; the start took {first_s / took:.1f} times")


if __name__ == "__main__":
    main()
