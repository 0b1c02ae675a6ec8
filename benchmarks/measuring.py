"""Times the stages of the real flow from outside, and reads the memory of it and of its Neo4j."""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import wraps
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from graphsvc.graph.connection import home
from graphsvc.graph.local.server import LocalServer


class Stopwatch:
    """A stage's time leaves out that of the stages within it."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock = clock
        self.seconds: Counter[str] = Counter()
        self.peaks_mb: dict[str, float] = {}  # of the process, when the stage last ended

    def watch(self, owner: object, name: str, stage: str) -> None:
        setattr(owner, name, self.timed(getattr(owner, name), stage))

    def timed(self, work: Callable[..., Any], stage: str) -> Callable[..., Any]:
        @wraps(work)
        def run(*arguments: Any, **options: Any) -> Any:
            if threading.current_thread() is not threading.main_thread():
                return work(*arguments, **options)  # it overlaps a stage that is being timed
            began = self._clock() - self.seconds.total()
            try:
                return work(*arguments, **options)
            finally:
                self.seconds[stage] += self._clock() - self.seconds.total() - began
                self.peaks_mb[stage] = peak_mb()

        return run


def peak_mb(pid: int | str = "self") -> float:
    """Of resident memory, on Linux."""
    return int(re.findall(r"VmHWM:(.*)kB", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


@contextmanager
def new_home() -> Iterator[Path]:
    """From here on, `connect` starts a local Neo4j of the benchmark's own, in any process."""
    with TemporaryDirectory() as folder:
        os.environ.pop("GRAPHSVC_NEO4J_URI", None)
        os.environ["GRAPHSVC_HOME"] = folder
        yield Path(folder)


def _neo4j() -> psutil.Process:
    process = LocalServer(home()).state.process()
    assert process, "Neo4j has ended"
    return process


def neo4j_peak_mb() -> float:
    return peak_mb(_neo4j().pid)


def neo4j_cpu_s() -> float:
    return sum(_neo4j().cpu_times()[:2])


def load_average() -> str:
    return f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
