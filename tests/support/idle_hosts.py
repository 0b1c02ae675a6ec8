"""A `LiveService` on hosts with no job, whose readings the test decides."""

from contextlib import contextmanager

import numpy as np

from graphsvc.model.records import (
    CableEnd,
    EventRecord,
    GpuRecord,
    HostRecord,
    PartRef,
    Records,
    SeriesBatch,
    SeriesKey,
)
from graphsvc.service.config import Config
from graphsvc.service.hosts import Hosts
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views
from support.topology import cable, port

STEP_S = 30
IDLE = {"power": 70, "utilization": 0, "remap_failed": 0, "pcie_width": 16, "clock_events": 1}


def ref(part):
    return PartRef(*part.split("/"))


class IdleHosts:
    """n1 and n2 are in rack r0, n3 and n4 in r1. Each has four GPUs and a cable to one leaf."""

    def __init__(self, database, cluster, folder, settings):
        self.database, self.cluster, self.folder = database, cluster, folder
        self.config = Config(cluster=cluster, window_s=900, **settings)
        self.now = 1_800_000_000.0
        self.names = ["n1", "n2", "n3", "n4"]
        self.uuids = {f"gpu/{h}/{i}": f"GPU-{h}-{i}" for h in self.names for i in range(4)}
        self.readings = {gpu: dict(IDLE) for gpu in self.uuids}
        self.readings |= {f"port/leaf/{host[1]}": {"link_up": 1} for host in self.names}
        self.silent, self.facts, self.jobs = set(), {}, []
        self._events, self._random = [], np.random.default_rng(0)
        self.start()

    def start(self):
        self.service = LiveService(
            self.config, self.database, clock=lambda: self.now, folder=self.folder
        )

    @property
    def hosts(self):
        return Hosts(Views(self.database, self.cluster, self.service))

    @property
    def verdicts(self):
        """Of the hosts that are not fit, as the graph has them."""
        return {h.name[5:]: h.fitness for h in self.hosts.fitness() if h.fitness != "fit"}

    def log(self, kind, part, code=None, **facts):
        self._events.append(EventRecord(kind, ref(part), self.now + 1, code, facts=facts))

    def advance(self, minutes=5):
        """One diagnosis, after that long."""
        before, self.now = self.now, self.now + minutes * 60
        self.service._timekeeper.accept(self.now)  # that time has passed, however long
        times = np.arange(max(before, self.now - 900), self.now, STEP_S) + STEP_S
        self.service.flow.feed("hardware", self._hardware())
        self.service.flow.feed("samples", Records(series=self._series(times), events=self._events))
        self._events = []
        self.service.tick(self.now)
        return self.verdicts

    def _hardware(self):
        records = Records(jobs=list(self.jobs))
        for number, host in enumerate(self.names):
            records.hosts.append(
                HostRecord(host, f"r{number // 2}", facts=self.facts.get(host, {}))
            )
            records.cables.append(cable(CableEnd("nic", host, "mlx5_0"), port("leaf", host[1])))
        for gpu, uuid in self.uuids.items():
            records.gpus.append(GpuRecord(ref(gpu).owner, int(ref(gpu).local), uuid))
        return records

    def _series(self, times):
        batches = []
        for signal in (*IDLE, "link_up"):
            parts = [p for p, read in self.readings.items() if signal in read]
            parts = [part for part in parts if part not in self.silent]
            values = np.array([[self.readings[p][signal]] * len(times) for p in parts], float)
            values = values.reshape(len(parts), len(times))
            if signal == "power":
                values += self._random.random(values.shape)
            batches.append(SeriesBatch(signal, [SeriesKey(ref(p)) for p in parts], times, values))
        return batches


@contextmanager
def idle_hosts(database, cluster, folder, **settings):
    site = IdleHosts(database, cluster, folder, settings)
    try:
        yield site
    finally:
        site.service.stop()
