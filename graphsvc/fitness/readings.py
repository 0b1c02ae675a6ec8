"""What shows that a part is well. The absence of a finding does not: the part may be unseen."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Event, JobHealth
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.host.bandwidth_tests import bandwidth_passes, compare_runs
from graphsvc.scoring.host.gpu_tests import diag_passes
from graphsvc.scoring.observations import Observations

XID_GAUGE = "last_xid"
WORKS_FOR_S = 600.0
_BUSY = 0.5
_NETWORK = ("nic", "port", "link", "switch")
_FEWEST_SLOTS = 3


@dataclass
class Readings:
    seen: Observations
    jobs: Iterable[JobHealth]
    reporting: Container[str]  # the parts with fresh telemetry
    watched: Container[str]  # the hosts whose GPUs all have it

    @property
    def now(self) -> float:
        return self.seen.now

    @cached_property
    def passed_tests(self) -> list[Event]:
        told = (event for event in self.seen.events if event.kind == "test_passed")
        return [*told, *diag_passes(self.seen), *bandwidth_passes(compare_runs(self.seen.events))]

    def gauge_showed(self, part: str, signal: str) -> bool:
        codes = self.seen.matrix(XID_GAUGE, [part]) if signal.startswith("xid_") else None
        return codes is not None and any(f"xid_{code:.0f}" == signal for code in codes[0])

    def reads_normally(self, part: str, signal: str) -> bool:
        """Asked once a signal's finding has ended."""
        if signal == XID_GAUGE:  # it holds its code until the driver starts again
            return not self.seen.recent(signal, part) and self._is_alive(part)
        if signal == "frozen":
            return self._is_alive(part)
        if signal in self.seen.signals:
            return self.seen.recent(signal, part) is not None
        return part in (self.watched if names.kind_of(part) == "host" else self.reporting)

    def has_worked(self, part: str, hosts: Iterable[str], after: float) -> bool:
        if self.now - after < WORKS_FOR_S:
            return False
        if names.kind_of(part) in _NETWORK:
            return not self._hosts_that_send.isdisjoint(hosts)
        if names.kind_of(part) != "gpu":
            return not self._in_healthy_jobs.isdisjoint(hosts)
        if part in self._in_healthy_jobs:
            return True
        load = self._lately("utilization", part)
        is_busy = len(load) >= _FEWEST_SLOTS and float(np.mean(load > _BUSY)) > 0.8
        return is_busy and self._is_alive(part) and part not in self._in_harmed_jobs

    def _is_alive(self, gpu: str) -> bool:
        """An exporter repeats the last readings of a GPU that is off the bus."""
        return gpu in self.reporting and any(
            len(set(self._lately(signal, gpu).tolist())) > 1 for signal in ("power", "temperature")
        )

    def _lately(self, signal: str, part: str) -> np.typing.NDArray[np.floating]:
        values = self.seen.matrix(signal, [part])
        if values is None:
            return np.zeros(0)
        tail = values[0, -max(_FEWEST_SLOTS, round(WORKS_FOR_S / self.seen.step)) :]
        return tail[np.isfinite(tail)]

    @cached_property
    def _healthy_jobs(self) -> list[PlacedJob]:
        healthy = {job.id for job in self.jobs if job.running and job.state == "healthy"}
        return [
            job
            for job in self.seen.jobs
            if job.id in healthy and job.end is None and self.now - (job.start or 0) >= WORKS_FOR_S
        ]

    @cached_property
    def _in_healthy_jobs(self) -> set[str]:
        parts: set[str] = set()
        for job in self._healthy_jobs:
            parts.update(job.gpus, map(names.host, set(job.hosts)))
        return parts

    @cached_property
    def _hosts_that_send(self) -> set[str]:
        """A job on one host leaves the network untried."""
        spans = (set(job.hosts) - {""} for job in self._healthy_jobs)
        return {names.host(host) for hosts in spans if len(hosts) > 1 for host in hosts}

    @cached_property
    def _in_harmed_jobs(self) -> set[str]:
        harmed = {job.id for job in self.jobs if job.running and job.state in ("slow", "hung")}
        return {gpu for job in self.seen.jobs if job.id in harmed for gpu in job.gpus}
