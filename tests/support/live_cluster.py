"""A `LiveService` on a small simulated cluster, with a clock that moves only when told to.

with live_cluster(database, cluster, tmp_path) as live:
    incident = live.break_cable()  # job 4096 is slow, and the incident is open
    create_app(live.service)
    live.mend()  # it has resolved
"""

from contextlib import contextmanager
from dataclasses import replace

from graphsvc.cli.serving.simulated_cluster import SimulatedSite
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.sim import Fault, Simulation, demo_scenario

JOB = "4096"
LOSSY_CABLE = Fault("uplink_errors", severity=1.0, job=JOB)


class Live:
    def __init__(self, database, cluster, folder, scenario, settings):
        self.simulation = Simulation(scenario)
        self.site = SimulatedSite(self.simulation, folder / "site")
        self.data = folder / "data"
        sources = [self.site.source, *settings.pop("sources", ())]
        self.config = Config(cluster=cluster, sources=sources, **settings)
        self.database = database
        self.changes = []  # each (transition, the incident's id), across restarts
        self.roots = []  # of the last fault that `start` began
        self._open()

    @property
    def now(self):
        return self.simulation.now

    @property
    def incidents(self):
        return self.service.latest.report.incidents

    def advance(self, intervals=1):
        for _ in range(intervals):
            tick = self.site.advance(self.service)
        return tick

    def advance_until(self, holds, most=40):
        for _ in range(most):
            if found := holds(self.advance()):
                return found
        raise AssertionError(f"not so after {most} intervals: {self.service.latest.report}")

    def start(self, fault):
        """Returns the incident, once one names the fault's root."""
        self.roots = self.simulation.start_fault(fault)
        return self.advance_until(
            lambda tick: next((i for i in tick.report.incidents if i.root in self.roots), None)
        )

    def break_cable(self):
        return self.start(LOSSY_CABLE)

    def mend(self):
        self.simulation.end_faults()
        self.advance_until(lambda tick: not tick.report.incidents)

    def restart(self, away=0):
        """`away` intervals pass with no service."""
        self.service.stop()
        for _ in range(away):
            self.site.step(None)
        self._open()

    def _open(self):
        self.service = LiveService(
            self.config, self.database, clock=self.site.clock, folder=self.data
        )
        self.service.listen(lambda change, incident: self.changes.append((change, incident.id)))


@contextmanager
def live_cluster(database, cluster, folder, *, gpus=64, scenario=None, history=24, **settings):
    """Healthy, and diagnosed once after `history` intervals. `settings` are keys of `Config`."""
    scenario = scenario or replace(demo_scenario(gpus), faults=[])
    live = Live(database, cluster, folder, scenario, settings)
    try:
        if history:
            live.site.backfill(live.service, history)
        yield live
    finally:
        live.service.stop()
