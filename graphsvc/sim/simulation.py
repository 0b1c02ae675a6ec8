"""The engine: a cluster that is stepped one scrape interval at a time, without end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphsvc.model.records import SeriesBatch
from graphsvc.sim.alerts import Alert, Alerter
from graphsvc.sim.catalogue import variant_of
from graphsvc.sim.cluster import Cluster
from graphsvc.sim.effects import Effects
from graphsvc.sim.exposition import Exposition
from graphsvc.sim.fabric_faults import CableFault
from graphsvc.sim.fat_tree import build_fat_tree
from graphsvc.sim.imported import import_cluster
from graphsvc.sim.interval import Interval, RecordedSteps
from graphsvc.sim.jobs import LoggedStep, Progress
from graphsvc.sim.logs import Journal
from graphsvc.sim.mechanism import Mechanism, World
from graphsvc.sim.metrics import Labeller
from graphsvc.sim.network import Network
from graphsvc.sim.scenario import START_TIME, Fault, Scenario
from graphsvc.sim.scheduler import Scheduler, draw_jobs
from graphsvc.sim.scraper import Scraper
from graphsvc.sim.sensors import Sensors
from graphsvc.sim.site_files import site_files, squeue
from graphsvc.sim.truth import Truth, establish


def build_cluster(scenario: Scenario) -> Cluster:
    return import_cluster(scenario.topology) if scenario.topology else build_fat_tree(scenario)


class Simulation:
    def __init__(self, scenario: Scenario, start_time: float = START_TIME) -> None:
        self.scenario, self.start_time, self.now = scenario, start_time, start_time
        self.cluster = cluster = build_cluster(scenario)
        streams = np.random.default_rng(scenario.seed).spawn(7)
        placing, planting, self._stepping, sensing, scraping, alerting, behaving = streams
        network, labeller, journal = Network(cluster), Labeller(cluster), Journal(cluster)
        specs = list(scenario.jobs) or draw_jobs(cluster, placing)
        scheduler = Scheduler(cluster, network, specs, start_time, placing)
        scheduler.give_habits(specs, behaving)
        self._world = World(cluster, network, scheduler, journal, start_time, planting)
        self._sensors = Sensors(cluster, journal, scenario.interval, sensing)
        self._scraper = Scraper(scenario, cluster, scraping)
        self._alerter = Alerter(scenario, cluster, labeller, alerting)
        self._exposition = Exposition(labeller)
        self._planted: list[Mechanism] = []
        self._unfinished: list[Mechanism] = []
        for fault in scenario.faults:
            self._plant(fault)

    @property
    def elapsed(self) -> float:
        return self.now - self.start_time

    def start_fault(self, fault: Fault) -> list[str]:
        """Begins a fault now, whatever its `onset`, and keeps its length. Returns its roots."""
        end = None if fault.end is None else self.elapsed + fault.end - fault.onset
        return self._plant(replace(fault, onset=self.elapsed, end=end)).roots()

    def end_faults(self, name: str | None = None) -> None:
        """Ends the faults that have begun: all of them, or those of one variant."""
        for each in self._unfinished:
            if each.begun and name in (None, each.fault.name):
                each.fault = replace(each.fault, end=self.elapsed)

    def step(self) -> Interval:
        start, end = self.now, self.now + self.scenario.interval
        scheduler, journal = self._world.scheduler, self._world.journal
        effects = self._act(start, end)
        scheduler.update(start, [m.place for m in self._unfinished if m.begun and m.fatal])
        running = [job for job in scheduler.jobs if job.start < end and job.end is None]
        work = [job.run(start, end, effects, self._stepping) for job in running]
        for progress in work:
            journal.training(progress)
        readings = self._sensors.read(end, work, effects)
        scrape = self._scraper.scrape(readings, effects)
        alerts = self._alerter.evaluate(end, readings, scrape)
        self.now = end
        return Interval(end, scrape, *journal.drain(), alerts, _recorded(work))

    def static_files(self) -> Iterator[tuple[str, bytes]]:
        """Cabling, inventory and `nvidia-smi topo -m`, by path within an incident folder."""
        return site_files(self.cluster)

    def squeue(self) -> bytes:
        return squeue(self._world.scheduler.listed(self.now))

    def metrics_text(self, interval: Interval, timestamps: bool = True) -> bytes:
        return self._exposition.text(interval.scrape, interval.time if timestamps else None)

    def range_json(self, intervals: Sequence[Interval]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """For each metric, its name and the pieces of a range query's response."""
        times = np.array([interval.time for interval in intervals])
        for metric in intervals[0].scrape:
            values = np.column_stack([interval.scrape[metric] for interval in intervals])
            yield metric.name, self._exposition.range_json(metric, times, values)

    def batches(self, intervals: Sequence[Interval]) -> list[SeriesBatch]:
        """The samples as parsers would give them, without going through text."""
        times = np.array([interval.time for interval in intervals])
        return self._exposition.batches(times, [interval.scrape for interval in intervals])

    def truth(self, alerts: Sequence[Alert] = ()) -> Truth:
        """What is wrong as of now. It sorts the given alerts into caused and unrelated."""
        begun = [each for each in self._planted if each.begun]
        dark = self._scraper.dark_hosts
        return establish(self.scenario, self._world, begun, dark, alerts, self.elapsed)

    def strikes_dark_host(self) -> bool:
        """Whether a harmful fault was planted at a host that has no telemetry."""
        dark = self._scraper.dark_hosts
        return any(each.host in dark for each in self._planted if each.slows != "nothing")

    def _plant(self, fault: Fault) -> Mechanism:
        planted = variant_of(fault.name)(fault, self._world)
        if isinstance(planted, CableFault) and fault.error_counter != "working":
            scraper = self._scraper
            broken = scraper.saturated if fault.error_counter == "saturated" else scraper.missing
            broken.append(planted.end ^ 1)
        self._planted.append(planted)
        self._unfinished.append(planted)
        return planted

    def _act(self, start: float, end: float) -> Effects:
        """A fault acts on a whole interval, at the strength that it has in the middle."""
        effects, middle = Effects(self.cluster), (start + end) / 2 - self.start_time
        for each in list(self._unfinished):
            fault = each.fault
            if not each.begun and middle >= fault.onset:
                each.begun = True
                each.begin(start if fault.onset >= 0 else self.start_time + fault.onset)
            if fault.end is not None and middle >= fault.end:
                each.finish(start)
                self._unfinished.remove(each)
            elif level := fault.level(middle):
                each.apply(effects, level)
                each.go_on(end - 1)
        return effects


def _recorded(work: list[Progress]) -> list[RecordedSteps]:
    recorded = []
    for progress in work:
        logged = [entry for entry in progress.entries if isinstance(entry, LoggedStep)]
        if steps := [step for step in logged if step.ranks is not None]:
            recorded.append(RecordedSteps(progress.job, steps))
    return recorded
