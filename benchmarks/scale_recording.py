"""What the simulated site of `scale.py` says, kept on disk for every later run."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from graphsvc.sim import Fault, Interval, JobSpec, Scenario, Simulation, reference_scenario

JOB = "5000"
HISTORY, HEALTHY, INTERVALS = 61, 3, 77  # the fault begins after the first two
_HOSTS_A_RACK, GPUS_A_HOST = 16, 4  # that take jobs


class Said(NamedTuple):
    """One interval, without its series."""

    time: float
    logs: dict[str, bytes]
    pushes: list[tuple[str, bytes]]
    queue: bytes


class Script(NamedTuple):
    files: list[tuple[str, bytes]]
    hosts: list[str]
    metrics: list[str]
    root: str
    intervals: list[Said]


@dataclass
class Recording:
    cache: Path
    gpus: int
    jobs: int  # 0 for those of the reference cluster
    fault: str

    @cached_property
    def script(self) -> Script:
        script: Script = pickle.loads(self._kept("script", self._simulate))
        return script

    def answer(self, metric: str, start: float, end: float) -> bytes:
        """To a range query. It is written out the first time that it is asked for."""
        numbers = [n for n, said in enumerate(self.script.intervals) if start <= said.time <= end]

        def write() -> bytes:
            scrapes = [pickle.loads(self._kept(f"{metric}.{n}")) for n in numbers]
            times = (self.script.intervals[n].time for n in numbers)
            wanted = [Interval(*each, {}, {}, [], []) for each in zip(times, scrapes, strict=True)]
            return b"".join(next(self._simulation.range_json(wanted))[1])

        return self._kept(f"{metric}.{numbers[0]}-{numbers[-1]}", write)

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self._scenario())

    def _scenario(self) -> Scenario:
        scenario = reference_scenario(self.gpus)
        if not self.jobs:
            return scenario
        size = ceil(self.gpus / 72) * _HOSTS_A_RACK // self.jobs * GPUS_A_HOST
        jobs = [
            JobSpec(str(int(JOB) + n), size, 1.0 + 0.2 * (n % 8), started=-7200.0 - 7 * n)
            for n in range(self.jobs)
        ]
        return replace(scenario, jobs=jobs)

    def _simulate(self) -> bytes:
        simulation, intervals, root = self._simulation, [], ""
        for number in range(INTERVALS):
            if number == HISTORY + HEALTHY:
                root = simulation.start_fault(Fault(self.fault, job=JOB))[0]
            interval = simulation.step()
            for metric, values in interval.scrape.items():
                self._keep(f"{metric.name}.{number}", pickle.dumps({metric: values}))
            pushes = [("steps", body) for body in interval.step_records().values()]
            pushes += [("alerts", body) for body in interval.alert_payloads()]
            intervals.append(Said(interval.time, interval.logs, pushes, simulation.squeue()))
        files, metrics = list(simulation.static_files()), [each.name for each in interval.scrape]
        return pickle.dumps(Script(files, simulation.cluster.hosts, metrics, root, intervals))

    def _path(self, name: str) -> Path:
        return self.cache / f"{self.gpus}-{self.jobs}-{self.fault}" / name

    def _kept(self, name: str, make: Callable[[], bytes] | None = None) -> Any:
        if make and not self._path(name).exists():
            return self._keep(name, make())
        packed = memoryview(self._path(name).read_bytes())
        return pa.decompress(packed[8:], int.from_bytes(packed[:8]), "lz4", asbytes=True)

    def _keep(self, name: str, content: bytes) -> bytes:
        draft = self._path(f"{name}.new")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(len(content).to_bytes(8) + pa.compress(content, "lz4", asbytes=True))
        draft.replace(self._path(name))
        return content
