"""Writes a simulation as an incident folder."""

import gzip
from collections.abc import Sequence
from pathlib import Path

from graphsvc.model.errors import InputError
from graphsvc.sim.interval import Interval
from graphsvc.sim.recording import record_as
from graphsvc.sim.scenario import Scenario
from graphsvc.sim.simulation import Simulation
from graphsvc.sim.truth import Truth


class FolderWriter:
    def __init__(self, simulation: Simulation, folder: Path) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError("is not an empty folder", str(folder))
        self._simulation, self._folder = simulation, folder
        for name, content in simulation.static_files():
            self._path(name).write_bytes(content)

    def add(self, interval: Interval) -> None:
        """Appends the interval's logs, step records and alerts."""
        for name, content in interval.logs.items():
            self._append(name, content)
        for name, content in interval.dumps.items():
            self.replace(name, content)
        for steps in interval.recorded:
            name = f"jobs/{steps.job.id}/steps.csv"
            self._append(name, steps.csv(header=not (self._folder / name).exists()))
        for payload in interval.alert_payloads():
            self._append("alerts.jsonl", payload + b"\n")

    def write_history(self, intervals: Sequence[Interval]) -> None:
        for metric, pieces in self._simulation.range_json(intervals):
            path = self._path(f"metrics/{metric}.json.gz")
            with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
                file.writelines(pieces)

    def write_queue(self) -> None:
        self.replace("squeue.json", self._simulation.squeue())

    def replace(self, name: str, content: bytes) -> None:
        path = self._path(name)
        unfinished = path.with_name(f".{path.name}.tmp")
        unfinished.write_bytes(content)
        unfinished.replace(path)

    def _append(self, name: str, content: bytes) -> None:
        with self._path(name).open("ab") as file:
            file.write(content)

    def _path(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def write_incident(scenario: Scenario, folder: Path | str, until: float | None = None) -> Truth:
    """`until` cuts the data that many seconds after its start; what comes before is unchanged."""
    count = int((scenario.duration if until is None else until) // scenario.interval)
    if count < 1:
        raise InputError(f"until must be at least one interval, {scenario.interval:g} s")
    simulation = Simulation(scenario)
    writer = FolderWriter(simulation, Path(folder))
    intervals = [simulation.step() for _ in range(count)]
    for interval in intervals:
        writer.add(interval)
    writer.write_history(intervals)
    writer.write_queue()
    record_as(Path(folder), scenario.conditions.recording, scenario.seed)
    return simulation.truth([alert for interval in intervals for alert in interval.alerts])
