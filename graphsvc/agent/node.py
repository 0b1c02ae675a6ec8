"""One host's reports, and the loop that hands them out."""

import threading
import time
from pathlib import Path

from graphsvc.agent.events import Events
from graphsvc.agent.exposition import Exposition
from graphsvc.agent.gpus import find_gpus
from graphsvc.agent.nics import find_nics
from graphsvc.agent.push import Pusher, Report
from graphsvc.agent.sampler import Sampler

_LAST_PUSH_SECONDS = 5


class Node:
    def __init__(self, name: str, sysfs: Path, *, gpus: bool = True, patience: float = 10) -> None:
        self.stopping = threading.Event()
        self.exposition = Exposition(name)
        self._name = name
        self._sysfs = sysfs
        self._events = Events()
        self._sampler = Sampler(patience)
        self._gpus = find_gpus(self._events, self.stopping) if gpus else []

    def report(self) -> Report:
        now = time.time()
        samples = self._sampler.sample([*self._gpus, *find_nics(self._sysfs)])
        metrics = self.exposition.show(samples)
        return Report(host=self._name, time=now, metrics=metrics, events=self._events.take())

    def run(self, interval: float, pusher: Pusher | None) -> None:
        """Reports until interrupted."""
        pushing = (
            threading.Thread(target=pusher.run, args=[self.stopping], daemon=True)
            if pusher
            else None
        )
        if pushing:
            pushing.start()
        try:
            while True:
                due = time.monotonic() + interval
                report = self.report()
                if pusher:
                    pusher.add(report)
                time.sleep(max(0, due - time.monotonic()))
        finally:
            self.stopping.set()
            if pushing:
                pushing.join(_LAST_PUSH_SECONDS)
