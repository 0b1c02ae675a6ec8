"""One simulated site, watched by a service with shards and by one without."""

import pickle
import re
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.service.runtime.dask_calls import Resident, WorkerLostError
from graphsvc.service.shards.shard import address_of
from graphsvc.sim import Simulation
from graphsvc.sim.folder import FolderWriter
from support.http_server import http_server


class PicklingWorkers:
    """Stands in for `Workers`: it copies calls and answers as they do, but in this process."""

    trouble = None

    def __init__(self, *addresses):
        self.residents = {}
        self.before_call = lambda work: None
        for address in addresses:
            self.start(address)

    def start(self, address):
        self.residents[address] = Resident(self.call)

    def kill(self, address):
        self.residents.pop(address, None)

    def addresses(self):
        return list(self.residents)

    def call(self, address, work):
        self.before_call(work)
        if address not in self.residents:
            raise WorkerLostError
        answer = pickle.loads(pickle.dumps(work))(self.residents[address])
        return pickle.loads(pickle.dumps(answer))

    def close(self):
        pass


class Twins:
    """`pushed` are the metrics that come from a file, and not from Prometheus."""

    def __init__(self, scenario, folder, pushed):
        self.simulation, self._pushed = Simulation(scenario), pushed
        self._writer = FolderWriter(self.simulation, folder)
        self._past = []
        self.data = folder.with_name("sharded")
        self.sharded = self.whole = self.prometheus = None

    def answer(self, request):
        metrics = {metric.name: metric for metric in self._past[-1].scrape}
        if request.path.endswith("/values"):
            return 200, {"data": [name for name in metrics if name not in self._pushed]}
        metric = metrics[re.findall(r'__name__="(\w+)"', request.query["query"])[0]]
        start, end = float(request.query["start"]), float(request.query["end"])
        wanted = [each for each in self._past if start <= each.time <= end]
        return 200, self._range(metric, wanted) if wanted else {"data": {"result": []}}

    def advance(self, intervals=1):
        """The tick of each service."""
        new = [self.simulation.step() for _ in range(intervals)]
        self._past += new
        for interval in new:
            self._writer.add(replace(interval, recorded=[], alerts=[]))
            for body in interval.step_records().values():
                self.sharded.push("steps", body)
                self.whole.push("steps", body)
        self._writer.write_queue()
        for metric in (each for each in new[0].scrape if each.name in self._pushed):
            text = self._range(metric, new)
            self._writer.replace(f"metrics/{metric.name}-{len(self._past)}.json", text)
        return self.sharded.tick(self.clock()), self.whole.tick(self.clock())

    def restart(self, **changes):
        """The sharded twin alone."""
        old = self.sharded
        old.stop()
        config = old.config.model_copy(update=changes)
        self.sharded = LiveService(config, old.database, clock=self.clock, folder=self.data)

    def clock(self):
        return self.simulation.now + 15

    def _range(self, metric, intervals):
        narrowed = [replace(each, scrape={metric: each.scrape[metric]}) for each in intervals]
        return b"".join(next(self.simulation.range_json(narrowed))[1])


def assert_alike(sharded, whole):
    """To the last digit of every finding."""
    ours, theirs = sharded.assessment.scores, whole.assessment.scores
    assert repr(ours.findings) == repr(theirs.findings)
    assert repr(ours.standings) == repr(theirs.standings)
    assert (ours.seen_parts, ours.coverage) == (theirs.seen_parts, theirs.coverage)
    assert not ours.failures
    assert _verdicts(sharded) == _verdicts(whole)


def holders(service):
    window = service.flow.window
    return {address_of(window.holder_of(signal)) for signal in window.signal_names()}


def _verdicts(tick):
    return [
        (each.root, each.kind, each.confidence, each.evidence) for each in tick.report.incidents
    ]


@contextmanager
def twin_services(scenario, database, cluster, folder, scheduler, pushed=(), faults=None):
    twins = Twins(scenario, folder / "site", pushed)
    with http_server(twins.answer) as twins.prometheus, ExitStack() as cleanup:
        sources = [
            {"name": "prometheus", "kind": "prometheus", "url": twins.prometheus.url},
            {"name": "site", "kind": "files", "paths": [folder / "site"]},
        ]
        for name, address in (("sharded", scheduler), ("whole", None)):
            config = Config(
                cluster=f"{cluster}-{name}",
                sources=sources,
                dask_scheduler=address,
                faults=faults or {},
            )
            service = LiveService(config, database, clock=twins.clock, folder=folder / name)
            cleanup.callback(lambda name=name: getattr(twins, name).stop())
            setattr(twins, name, service)
        yield twins
