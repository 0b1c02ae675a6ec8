"""A simulated cluster that reaches a live service as a real one would: by files and by pushes."""

from dataclasses import replace
from pathlib import Path

from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.service.flow import Tick
from graphsvc.service.live import LiveService
from graphsvc.sim import Interval, Simulation
from graphsvc.sim.folder import FolderWriter


class SimulatedSite:
    """Its folder holds cabling, logs, the queue and the newest scrape."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self.simulation, self.folder = simulation, folder
        self._writer = FolderWriter(simulation, folder)
        every_s = simulation.scenario.interval
        self.source = FilesSource(
            name="simulator", kind="files", paths=[folder], interval_s=every_s
        )

    def clock(self) -> float:
        return self.simulation.now

    def backfill(self, service: LiveService, intervals: int) -> Tick:
        """Runs through a past at once, with one diagnosis at its end."""
        self.write_history(service, intervals)
        tick = service.tick(self.clock())
        for history in self.folder.glob("metrics/*.json.gz"):
            history.unlink()
        return tick

    def write_history(self, service: LiveService | None, intervals: int) -> None:
        self._writer.write_history([self.step(service, scrape=False) for _ in range(intervals)])

    def advance(self, service: LiveService) -> Tick:
        self.step(service)
        return service.tick(self.clock())

    def step(self, service: LiveService | None, *, scrape: bool = True) -> Interval:
        """One interval, with no diagnosis. With no service, its pushes are lost."""
        interval = self.simulation.step()
        self._writer.add(replace(interval, recorded=[], alerts=[]))
        self._writer.write_queue()
        if scrape:
            self._writer.replace("metrics/current.prom", self.simulation.metrics_text(interval))
        if service:
            for body in interval.step_records().values():
                service.push("steps", body)
            for body in interval.alert_payloads():
                service.push("alerts", body)
        return interval
