"""A real Dask scheduler, and workers that are processes of their own."""

import os
import sys
from contextlib import closing, contextmanager

import psutil
from distributed import Client

from support.components.daemons import Daemons, eventually, free_ports, is_loopback

# Dask would otherwise serve its status pages on every interface, even with no dashboard.
_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class DaskCluster:
    def __init__(self, daemons):
        self._daemons, self._started = daemons, 0
        (self._port,) = free_ports(1)
        self.address = f"tcp://127.0.0.1:{self._port}"

    def start_scheduler(self):
        self._start("scheduler", f"--port={self._port}")

    def start_workers(self, count):
        for _ in range(count):
            self._start("worker", self.address, "--nthreads=1", "--no-nanny", "--memory-limit=0")

    def wait_for_workers(self, count):
        with self.client() as client:
            eventually(lambda: len(client.nthreads()) == count, f"{count} workers")
            assert all(is_loopback(each.laddr.ip) for each in _listening(client))

    def client(self):
        return closing(Client(self.address, timeout=90, set_as_default=False))

    def tasks_run(self):
        """By each worker that is alive."""
        with self.client() as client:
            return client.run(lambda dask_worker: dask_worker.state.executed_count)

    def _start(self, kind, *words):
        self._started += 1
        program = [sys.executable, "-m", f"distributed.cli.dask_{kind}"]
        self._daemons.start(f"{kind}-{self._started}", [*program, *words, *_LOOPBACK])


def _listening(client):
    for pid in (client.run_on_scheduler(os.getpid), *client.run(os.getpid).values()):
        connections = psutil.Process(pid).net_connections()
        yield from (each for each in connections if each.status == psutil.CONN_LISTEN)


@contextmanager
def running_dask(workers):
    with Daemons() as daemons:
        cluster = DaskCluster(daemons)
        cluster.start_scheduler()
        cluster.start_workers(workers)
        cluster.wait_for_workers(workers)
        yield cluster
