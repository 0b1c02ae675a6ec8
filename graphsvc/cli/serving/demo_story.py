"""What happens in the demo: a cable goes bad, is diagnosed, is mended, and later another does."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from graphsvc.cli.serving.simulated_cluster import SimulatedSite
from graphsvc.cli.terminal import print_report
from graphsvc.graph.connection import ensure_running
from graphsvc.model.errors import DatabaseError
from graphsvc.model.times import clock, duration
from graphsvc.service.live import LiveService
from graphsvc.sim import Simulation, demo_scenario

# These count scrape intervals.
_HEALTHY = 20
_UNFOLDING = 8  # from the fault's beginning until its alerts have all fired
_LASTING = 36
_RECOVERING = 30  # at most
_CALM = 20
_UNFOLDING_SPEED = 30.0


class Story:
    def __init__(self, gpus: int, folder: Path, speed: float) -> None:
        scenario = demo_scenario(gpus)
        self._fault, *others = scenario.faults
        self._interval, self._speed = scenario.interval, speed
        # The first diagnosis is shown at about the real time of day.
        start = (time.time() // self._interval - _HEALTHY - _UNFOLDING) * self._interval
        self.site = SimulatedSite(Simulation(replace(scenario, faults=others), start), folder)
        self._due = 0.0

    def begin(self, live: LiveService) -> None:
        cluster = self.site.simulation.cluster
        print(
            f"Loading {cluster.gpus:,} GPUs on an Ethernet (RoCE) fabric, "
            f"and {duration(_HEALTHY * self._interval)} of their past.",
            flush=True,
        )
        self.site.backfill(live, _HEALTHY)

    def tell(self, live: LiveService, addresses: str, pause: Callable[[float], None]) -> None:
        """Never returns."""
        live.listen(lambda change, incident: self._say(f"Incident {incident.id} {change}."))

        def pass_time(intervals: int, speed: float = self._speed) -> None:
            for _ in range(intervals):
                pause(self._due - time.monotonic())
                self._due = time.monotonic() + self._interval / speed
                try:
                    self.site.advance(live)
                except DatabaseError:
                    if not ensure_running():
                        raise

        print()
        while True:
            self._say(self._pace(live))
            cable, *_ends = self.site.simulation.start_fault(self._fault)
            self._say(f"The simulator makes {cable} lose packets. graphsvc is not told.")
            for _ in range(_UNFOLDING // 2):
                pass_time(2, max(self._speed, _UNFOLDING_SPEED))
                self._say(self._pace(live))
            self._show(live, addresses)
            pass_time(_LASTING)
            self.site.simulation.end_faults(self._fault.name)
            self._say("The simulator mends the cable.")
            for _ in range(_RECOVERING):
                if live.latest and live.latest.report.incidents:
                    pass_time(1)
            self._say(f"{self._pace(live)} The next fault comes in {self._real(_CALM)}.")
            pass_time(_CALM)
            print()

    def _show(self, live: LiveService, addresses: str) -> None:
        assert live.latest
        print()
        print_report(live.latest.report)
        print(
            f"\n{addresses}\n\n"
            f"The simulated clock runs at {self._speed:g}× real time. "
            f"The cable is mended in {self._real(_LASTING)}. Ctrl-C ends the demo.\n",
            flush=True,
        )

    def _pace(self, live: LiveService) -> str:
        assert live.latest
        firing = sum(alert.firing for alert in live.flow.journal.alerts.values())
        step_s = next(
            job.step_time_s for job in live.latest.report.jobs if job.id == self._fault.job
        )
        pace = f"takes {step_s:.1f} s a step" if step_s else "has no known pace"
        return f"Job {self._fault.job} {pace}. Alerts firing: {firing:,}."

    def _real(self, intervals: int) -> str:
        return duration(intervals * self._interval / self._speed)

    def _say(self, text: str) -> None:
        print(f"{clock(self.site.clock())}  {text}", flush=True)
