"""The site that `scale.py` watches, in a process of its own: its Prometheus, files and users."""

import json
import random
import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from graphsvc.sim import Fault, Interval, Simulation, reference_scenario
from graphsvc.sim.folder import FolderWriter

JOB = "5000"
ALERTS_A_PUSH = 1000
READS = {
    "incidents": "{ incidents(status: open) { nodes { id summary root confidence action path "
    "evidence { part text } victims { job { id state slowdown } } } } }",
    "overview": "{ overview { at blindSpots } }",
    "jobs": "{ jobs { nodes { id user state slowdown } } }",
    "diagnosis": '{ diagnosis(job: "$job") { jobs { state } incidents { root kind } } }',
    "ranks": '{ job(id: "$job") { ranks(first: 50) { nodes { rank gpu { name } } } } }',
    "anomalous parts": "{ parts(anomalousOnly: true) { nodes { name anomalyScore } } }",
    "a GPU's series": '{ part(name: "gpu/$host/0") { findings { text } '
    'series(signals: ["clock"]) { times values low high } } }',
    "blast radius": '{ blastRadius(part: "host/$host") { gpus jobs { job { id } ranks } } }',
    "search": '{ search(text: "$host") { name } }',
    "rank map": '{ rankMap(job: "$job") { values } }',
}
# A page draws it again after each diagnosis, so this is about once a client and interval.
RARE_READS = {"rank map": 0.3}


class Read(NamedTuple):
    name: str
    began: float
    seconds: float


class Site:
    def __init__(self, gpus: int, folder: Path) -> None:
        self._simulation = Simulation(reference_scenario(gpus))
        self._writer = FolderWriter(self._simulation, folder)
        self._intervals: list[Interval] = []
        self._ready: dict[str, bytes] = {}
        self._clients: list[Future[list[Read]]] = []
        self._stopping = threading.Event()
        self._server = HTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def prometheus_url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    def start_fault(self, name: str) -> list[str]:
        return self._simulation.start_fault(Fault(name, job=JOB))

    def advance(self, count: int) -> tuple[float, list[tuple[str, bytes]]]:
        """Returns the time and the pushes. The newest slot's answers are written out beforehand."""
        self._intervals = [self._simulation.step() for _ in range(count)]
        pushes = []
        for interval in self._intervals:
            self._writer.add(replace(interval, recorded=[], alerts=[]))
            pushes += [("steps", body) for body in interval.step_records().values()]
            pushes += [("alerts", body) for body in interval.alert_payloads()]
        self._writer.write_queue()
        self._ready.clear()
        for name, pieces in self._simulation.range_json(self._intervals[-1:]):
            self._ready[name] = b"".join(pieces)
        return self._simulation.now, pushes

    def storm(self, count: int) -> list[tuple[str, bytes]]:
        """Alerts about the GPUs that wait for the fault."""
        cluster = self._simulation.cluster
        since = datetime.fromtimestamp(self._simulation.now, UTC).isoformat()
        gpus = [(host, str(gpu)) for host in cluster.hosts for gpu in range(cluster.gpus_per_host)]
        alerts = [
            {
                "labels": {"alertname": f"GpuIdle{n // len(gpus)}", "Hostname": host, "gpu": gpu},
                "startsAt": since,
                "fingerprint": f"{n:016x}",
            }
            for n in range(count)
            for host, gpu in [gpus[n % len(gpus)]]
        ]
        groups = (alerts[start : start + ALERTS_A_PUSH] for start in range(0, count, ALERTS_A_PUSH))
        return [("alerts", json.dumps({"status": "firing", "alerts": g}).encode()) for g in groups]

    def answer(self, query: dict[str, str]) -> bytes:
        if "query" not in query:
            return json.dumps({"status": "success", "data": list(self._ready)}).encode()
        (name,) = re.findall(r'__name__="(\w+)"', query["query"])
        wanted = [
            i for i in self._intervals if float(query["start"]) <= i.time <= float(query["end"])
        ]
        if len(wanted) == 1 and wanted[0] is self._intervals[-1]:
            return self._ready[name]
        (metric,) = (each for each in wanted[0].scrape if each.name == name)
        narrowed = [replace(each, scrape={metric: each.scrape[metric]}) for each in wanted]
        return b"".join(next(self._simulation.range_json(narrowed))[1])

    def start_reading(self, url: str, clients: int, pause_s: float) -> None:
        self._stopping.clear()
        pool = ThreadPoolExecutor(clients)
        self._clients = [pool.submit(self._read, url, seed, pause_s) for seed in range(clients)]
        pool.shutdown(wait=False)

    def stop_reading(self) -> list[Read]:
        self._stopping.set()
        return [read for client in self._clients for read in client.result()]

    def _read(self, url: str, seed: int, pause_s: float) -> list[Read]:
        chance, reads = random.Random(f"{seed} {self._simulation.now}"), []
        while not self._stopping.wait(chance.uniform(0, 2 * pause_s)):
            (name,) = chance.choices(list(READS), [RARE_READS.get(each, 1) for each in READS])
            host = chance.choice(self._simulation.cluster.hosts)
            body = json.dumps({"query": READS[name].replace("$job", JOB).replace("$host", host)})
            began, connection = time.time(), HTTPConnection(urlsplit(url).netloc)
            connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
            answer = connection.getresponse().read()
            reads.append(Read(name, began, time.time() - began))
            connection.close()
            if b'"errors"' in answer or b'"data"' not in answer:
                raise RuntimeError(f"{name}: {answer[:300]!r}")
        return reads


def _handler(site: Site) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = site.answer(dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    return Handler
