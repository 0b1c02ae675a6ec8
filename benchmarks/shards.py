"""The live service with shards on Dask workers: what they share, and what stays with the service.

python benchmarks/shards.py [--gpus 37656] [--jobs 4000] [--workers 2] [--no-kill] [--record]

It measures cycles with a fault, kills a worker, and measures them again. Every process is on
loopback. The site is that of `scale.py`, whose cache it shares; `--workers 0` is one process.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
from distributed import Client
from measuring import Stopwatch, load_average, neo4j_peak_mb, new_home, peak_mb
from platformdirs import user_cache_path
from scale import INTERVAL_S, Sites
from scale_recording import HEALTHY, HISTORY, Recording

from graphsvc.fitness.recorder import FitnessRecorder
from graphsvc.fleet.recorder import FleetRecorder
from graphsvc.graph.connection import connect
from graphsvc.graph.writer import TopologyWriter
from graphsvc.ingest.collect.prometheus import _MOST_SAMPLES, PrometheusCollector
from graphsvc.ingest.collect.settings import FilesSource, PrometheusSource
from graphsvc.ingest.collect.watching import FilesCollector
from graphsvc.service import assess
from graphsvc.service.config import Config
from graphsvc.service.flow import Flow
from graphsvc.service.live import LiveService
from graphsvc.service.runtime import dask_calls
from graphsvc.sim.presets import REFERENCE_GPUS

UNTIL_NAMED, MEASURED = 3, 4  # cycles
STAGES = [
    (PrometheusCollector, "collect", "fetch and parse"),
    (FilesCollector, "collect", "files"),
    (LiveService, "push", "pushes"),
    (TopologyWriter, "update", "graph"),
    (Flow, "ingest", "window"),
    (assess, "score", "score"),
    (assess, "diagnose", "diagnose"),
    (FleetRecorder, "record", "ledger"),
    (FitnessRecorder, "record", "fitness"),
    (Flow, "judge", "save"),
    (LiveService, "tick", "other"),
]
# Dask would otherwise serve its status pages on every interface, even with no dashboard.
_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}  # or each thread of a worker keeps what it has freed


class Cycle(NamedTuple):
    """Each by stage."""

    seconds: Counter[str]
    service: Counter[str]  # seconds of CPU time
    workers: Counter[str]
    sent: Counter[str]  # MB from the service to its shards
    received: Counter[str]


@contextmanager
def dask_cluster(count: int) -> Iterator[tuple[str | None, list[psutil.Process]]]:
    if not count:
        yield None, []
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    worker = ["distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
    commands = [["distributed.cli.dask_scheduler", f"--port={port}"]]
    with ExitStack() as cleanup:
        processes = []
        for words in commands + [[*worker, "--memory-limit=0"]] * count:
            started = subprocess.Popen(
                [sys.executable, "-m", *words, *_LOOPBACK],
                env=os.environ | _ONE_HEAP,
                stderr=subprocess.DEVNULL,
            )
            cleanup.enter_context(started)
            cleanup.callback(started.kill)
            processes.append(psutil.Process(started.pid))
        with Client(address, timeout=120) as client:
            client.wait_for_workers(count)
        yield address, processes[1:]


class Bench:
    def __init__(self, live: LiveService, site: Any, workers: list[psutil.Process]) -> None:
        self.live, self.site, self.workers = live, site, workers
        self._now, self._bytes = 0.0, Counter[str]()
        live.clock = lambda: self._now
        clocks: list[Callable[[], float]] = [
            time.perf_counter,
            time.process_time,
            lambda: sum(sum(each.cpu_times()[:2]) for each in self.workers),
            lambda: self._bytes["sent"] / 1e6,
            lambda: self._bytes["received"] / 1e6,
        ]
        self._stopwatches = list(map(Stopwatch, clocks))
        for stopwatch in self._stopwatches:
            for stage in STAGES:
                stopwatch.watch(*stage)
        request = dask_calls._request

        async def counted(node: Any, address: str, sent: bytes, connect_s: float) -> Any:
            received = await request(node, address, sent, connect_s)
            self._bytes.update(sent=len(sent), received=len(received))
            return received

        dask_calls._request = counted  # type: ignore[assignment]

    def cycle(self, title: str, intervals: int = 1) -> Cycle:
        scraped, pushes = self.site.advance(intervals)
        self._now = scraped + INTERVAL_S / 2
        for stopwatch in self._stopwatches:
            stopwatch.seconds.clear()
        while pushes:
            self.live.push(*pushes.pop(0))
        tick = self.live.tick(self._now)
        if failing := [each for each in self.live.sources() if not each.healthy]:
            raise RuntimeError(failing)
        if tick.assessment.seen.is_blind or tick.assessment.scores.failures:
            raise RuntimeError(tick.report.blind_spots)
        took = Cycle(*(each.seconds.copy() for each in self._stopwatches))
        named = (f"{each.id} {each.kind} {each.root}" for each in tick.report.incidents)
        print(f"{title:16}", *(f"{each.total():11.2f}" for each in took), *named, flush=True)
        return took

    def measure(self) -> float:
        """Returns the seconds of the median cycle."""
        title = f"{len(self.workers)} workers"
        cycles = [self.cycle(title) for _ in range(MEASURED)]
        for *_, stage in STAGES:
            medians = (median(each[stage] for each in kind) for kind in zip(*cycles, strict=True))
            print(f"  {stage:15}" + " ".join(f"{each:11.2f}" for each in medians))
        seconds, service, workers, *_ = (
            median(each.total() for each in kind) for kind in zip(*cycles, strict=True)
        )
        print(f"* {title}: a cycle takes {seconds:.2f} s with its fetch, at {load_average()}")
        print(f"* the service's share of the CPU time: {service / (service + workers):.0%}")
        peaks = ", ".join(f"{peak_mb(each.pid):,.0f}" for each in self.workers) or "none"
        print(
            f"* peak MiB: service {peak_mb():,.0f}; workers {peaks}; Neo4j {neo4j_peak_mb():,.0f}"
        )
        return seconds


def measure(bench: Bench, kills: bool, waits: bool) -> None:
    headings = ("seconds", "service CPU", "workers CPU", "MB sent", "MB received")
    print(" " * 16, *(f"{each:>11}" for each in headings))
    bench.cycle("start", HISTORY)
    if waits:
        input("press Enter once the machine is idle\n")
    for _ in range(HEALTHY + UNTIL_NAMED):
        bench.cycle("warming")
    assert bench.live.flow.window
    print(f"* {bench.live.flow.window.series_count():,} series; planted {bench.site.planted()}")
    with_all, count = bench.measure(), len(bench.workers)
    if kills and count > 1:
        bench.workers.pop().kill()
        print(f"* the cycle that rebuilds a shard: {bench.cycle('killed').seconds.total():.1f} s")
        bench.cycle("warming")
        print(
            f"* {count} workers are {bench.measure() / with_all:.2f} times as fast as {count - 1}"
        )


def record(recording: Recording) -> None:
    """Writes out every answer that a run asks for, which otherwise slows its start."""
    times = [said.time for said in recording.script.intervals]
    for name in recording.script.metrics:
        for at in times[HISTORY - 1 :]:
            series = recording.answer(name, at, at).count(b'{"metric"')
        points = max(1, _MOST_SAMPLES // series)
        for first in range(0, HISTORY, points):
            recording.answer(name, times[first], times[min(first + points, HISTORY) - 1])
        print(f"recorded {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpus", type=int, default=REFERENCE_GPUS)
    parser.add_argument("--jobs", type=int, default=0, help="of one size, in place of the nine")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-kill", action="store_true")
    parser.add_argument("--wait", action="store_true", help="for Enter, after the long start")
    parser.add_argument("--record", action="store_true", help="only fill the cache")
    parser.add_argument("--cache", type=Path, default=user_cache_path("graphsvc") / "scale")
    options = parser.parse_args()
    fault = "gpu_thermal" if options.jobs else "uplink_errors"
    recording = Recording(options.cache, options.gpus, options.jobs, fault)
    if options.record:
        record(recording)
        return
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(new_home()) / "site"
        scheduler, workers = cleanup.enter_context(dask_cluster(options.workers))
        sites: Any = cleanup.enter_context(Sites(ctx=get_context("spawn")))
        site = sites.Site(recording, folder)
        sources = [
            FilesSource(name="files", kind="files", paths=[folder], timeout_s=300),
            PrometheusSource(
                name="prometheus", kind="prometheus", url=site.prometheus_url(), timeout_s=300
            ),
        ]
        config = Config(sources=sources, dask_scheduler=scheduler)
        live = LiveService(config, cleanup.enter_context(connect()))
        cleanup.callback(live.stop)
        measure(Bench(live, site, workers), not options.no_kill, options.wait)


if __name__ == "__main__":
    main()
