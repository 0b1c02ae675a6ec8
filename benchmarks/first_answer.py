"""`graphsvc diagnose` of one log with no database running, beside Neo4j's own start and stop.

python benchmarks/first_answer.py [--rounds 3] [LOG]

To measure another commit, put its checkout on PYTHONPATH.
"""

import argparse
import subprocess
import sys
import time
from inspect import signature
from pathlib import Path
from statistics import median

from measuring import load_average, new_home

from graphsvc.graph.local.server import LocalServer

LOG = Path(__file__).parents[1] / "tests/fixtures/torchrun/python_exception.log"


def start_and_stop(home: Path, **options: bool) -> float:
    began, server = time.perf_counter(), LocalServer(home, **options)
    with server.held():
        server.wait()
    return time.perf_counter() - began


def diagnose(log: Path, home: Path) -> tuple[float, float, float]:
    """The seconds until its first line, its last line, and its end."""
    began, command = time.perf_counter(), [sys.executable, "-m", "graphsvc", "diagnose", log]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=home
    ) as run:
        lines = [time.perf_counter() - began for _ in run.stdout or ()]
    if run.returncode:
        raise RuntimeError(f"diagnose ended with {run.returncode}")
    return lines[0], lines[-1], time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", nargs="?", type=Path, default=LOG)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    log = options.log.absolute()
    with new_home() as home:
        print(f"the first ever, which makes the store: {diagnose(log, home)[-1]:.1f} s")
        rounds = [(start_and_stop(home), *diagnose(log, home)) for _ in range(options.rounds)]
        if "brief" in signature(LocalServer).parameters:
            alike = median(start_and_stop(home, brief=True) for _ in range(options.rounds))
            print(f"Neo4j's start and stop with the options of a small diagnosis: {alike:.1f} s")
    own, first, report, whole = map(median, zip(*rounds, strict=True))
    print(f"Neo4j's own start and stop: {own:.1f} s; {load_average()}")
    print(f"* diagnose: {whole:.1f} s, or {whole / own:.2f} times; its report at {report:.1f} s")
    print(f"* its first line: {first:.1f} s, or {first / whole:.0%} of the command")


if __name__ == "__main__":
    main()
